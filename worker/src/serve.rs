//! Takes jobs on many threads until told to stop.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use crate::worker::TRANSIENT_ATTEMPTS;
use crate::{Worker, stats};

/// What one job may need: a run or a merge's open blocks, a row group, and buffers.
const JOB_MEMORY: u64 = 256_000_000;
/// A commit of many small files can take longer than the next job does.
const WAITING_COMMITS: u16 = 2;

/// How much a worker does at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Jobs that are at work.
    pub working: usize,
    overlaps: bool,
}

impl Capacity {
    /// For a worker on a broker, which holds no job that it cannot start: another worker might be idle.
    pub fn new(threads: usize, memory: u64) -> Capacity {
        let working = threads.min((memory / JOB_MEMORY).min(4096) as usize).clamp(1, 4096);
        Capacity { working, overlaps: false }
    }

    /// For the only worker, which starts the next job while the last one waits for the store.
    pub fn overlapping(self) -> Capacity {
        Capacity { overlaps: true, ..self }
    }

    /// Jobs that are held: those at work, and those that only wait for their commit.
    pub fn held(self) -> u16 {
        self.working as u16 * if self.overlaps { 2 + WAITING_COMMITS } else { 1 }
    }
}

/// The next job needs what the last one freed, and memory that went back to the kernel has to be zeroed again.
fn keep_freed_memory() {
    const MILLISECONDS: std::ffi::c_long = 30_000;
    const UP_TO_KIB: std::ffi::c_long = (JOB_MEMORY >> 10) as _;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, UP_TO_KIB);
}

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
    keep_freed_memory();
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
