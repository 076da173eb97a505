//! Tells the user of a release's speed and time left.

use std::time::Instant;

use wikiparq_proto::Step;
use wikiparq_release::{Meter, Progress, human};

use crate::status::Snapshot;

const BAR_STEPS: u64 = 1000;

pub(super) struct Reporter {
    meter: Box<dyn Meter>,
    began: Instant,
    /// The progress, and the bytes of source partitioned, that earlier invocations left.
    inherited: Option<(f64, f64)>,
    rate: f64,
}

impl Reporter {
    pub(super) fn new(progress: &dyn Progress) -> Reporter {
        Reporter { meter: progress.meter("starting", BAR_STEPS), began: Instant::now(), inherited: None, rate: 0.0 }
    }

    /// Shows a snapshot, and fills in its time left.
    pub(super) fn show(&mut self, snapshot: &mut Snapshot, source_bytes: f64) {
        let (progress_before, bytes_before) = *self.inherited.get_or_insert((snapshot.progress, source_bytes));
        let elapsed = self.began.elapsed().as_secs_f64();
        let gained = snapshot.progress - progress_before;
        snapshot.seconds_left =
            (gained > 0.0 && !snapshot.lacks_workers).then(|| elapsed * (1.0 - snapshot.progress) / gained);
        if snapshot.states.iter().any(|state| state.stage.step == Step::Partition && state.is_open) {
            self.rate = (source_bytes - bytes_before) / elapsed;
        }
        let left = snapshot.seconds_left.map_or("?".to_owned(), human::duration);
        self.meter.set((snapshot.progress * BAR_STEPS as f64) as u64);
        self.meter.say(format!("{}/s, {left} left: {}", human::size(self.rate as u64), snapshot.doing()));
    }
}
