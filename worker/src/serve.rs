//! Takes jobs on many threads until told to stop.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use crate::capacity::WAITING_COMMITS;
use crate::worker::TRANSIENT_ATTEMPTS;
use crate::{Capacity, Worker, stats};

/// A job that has come back this often may be what kills its workers, and it costs every job beside it a delivery. So
/// such jobs run alone, in an order left to chance, and the harmless ones among them get through.
fn take_turn(turns: &RwLock<()>, attempt: u32) -> impl Sized {
    if attempt <= TRANSIENT_ATTEMPTS {
        return (turns.read().ok(), None);
    }
    std::thread::sleep(Duration::from_millis(fastrand::u64(..500)));
    (None, turns.write().ok())
}

/// Returns once `stop` is set, the queue has been unsubscribed, and the jobs in hand are finished.
pub fn serve(mut worker: Worker, capacity: Capacity, stop: &AtomicBool) {
    worker.slots = capacity.working as u32;
    let worker = &worker;
    stats::set_slots(capacity.working);
    let turns = &RwLock::new(());
    std::thread::scope(|scope| {
        for _ in 0..capacity.working {
            // Each slot has a thread that works, and keeps its memory warm, and one that waits for the store.
            let (worked, to_finish) = sync_channel(WAITING_COMMITS.into());
            scope.spawn(move || to_finish.into_iter().for_each(|attempt| worker.finish(attempt)));
            scope.spawn(move || {
                loop {
                    let Some(delivery) = worker.queue().take(Duration::from_secs(1)) else {
                        if stop.load(Relaxed) { break } else { continue }
                    };
                    let _turn = take_turn(turns, delivery.attempt());
                    stats::add_busy(1.0);
                    match worker.work(delivery) {
                        Some(attempt) if capacity.overlaps => _ = worked.send(attempt),
                        Some(attempt) => worker.finish(attempt),
                        None => {}
                    }
                    stats::add_busy(-1.0);
                }
            });
        }
    });
}
