//! Takes jobs on many threads until told to stop.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::{Worker, stats};

/// What one job may need: a run or a merge's open blocks, a row group, and buffers.
const JOB_MEMORY: u64 = 256_000_000;

/// How much a worker does at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Jobs that are at work.
    pub working: usize,
    /// Jobs that are held: those at work, and those that only wait for their commit.
    pub held: usize,
}

impl Capacity {
    /// For a worker on a broker, which holds no job that it cannot start: another worker might be idle.
    pub fn new(threads: usize, memory: u64) -> Capacity {
        let working = threads.min((memory / JOB_MEMORY).min(4096) as usize).clamp(1, 4096);
        Capacity { working, held: working }
    }

    /// For the only worker, which starts the next job while the last one waits for the store.
    pub fn overlapping(self) -> Capacity {
        Capacity { held: 2 * self.working, ..self }
    }
}

/// Returns once `stop` is set, the queue has been unsubscribed, and the jobs in hand are finished.
pub fn serve(worker: &Worker, capacity: Capacity, stop: &AtomicBool) {
    let (free, freed) = (Mutex::new(capacity.working), Condvar::new());
    let work_on_next = || {
        *freed
            .wait_while(free.lock().unwrap_or_else(PoisonError::into_inner), |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        let attempt = worker.queue().take(Duration::from_secs(1)).map(|delivery| {
            stats::add_busy(1.0);
            worker.work(delivery)
        });
        *free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        freed.notify_one();
        attempt
    };
    stats::set_slots(capacity.held);
    std::thread::scope(|scope| {
        for _ in 0..capacity.held {
            scope.spawn(|| {
                loop {
                    match work_on_next() {
                        Some(attempt) => attempt.into_iter().for_each(|attempt| worker.finish(attempt)),
                        None if stop.load(Relaxed) => break,
                        None => continue,
                    }
                    stats::add_busy(-1.0);
                }
            });
        }
    });
}
