//! How many jobs fit in a process.

use std::num::NonZeroUsize;

/// What one job may need: a run or a merge's open blocks, a row group, and buffers.
pub(crate) const JOB_MEMORY: u64 = 256_000_000;
/// How many finished jobs of a slot may queue for their commit. Committing many small files can outlast the next job.
pub(crate) const WAITING_COMMITS: u16 = 2;

/// How much a worker does at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// How many jobs are at work at once.
    pub working: usize,
    pub(crate) overlaps: bool,
}

impl Capacity {
    /// The capacity of a worker on a broker, which holds no job that it cannot start: another worker might be idle.
    ///
    /// Without limits, it uses every core, and half of the machine's or the container's memory.
    pub fn new(threads: Option<NonZeroUsize>, memory: Option<u64>) -> Capacity {
        let memory = memory.or_else(|| Some(wikiparq_backend::memory_limit()? / 2)).unwrap_or(u64::MAX);
        let working = threads_or_cores(threads).min((memory / JOB_MEMORY).min(4096) as usize).clamp(1, 4096);
        Capacity { working, overlaps: false }
    }

    /// The capacity of the only worker, which starts the next job while the last one waits for the store.
    pub fn overlapping(self) -> Capacity {
        Capacity { overlaps: true, ..self }
    }

    /// How many jobs the worker holds: those at work, and those that only wait for their commit.
    pub fn held(self) -> u16 {
        self.working as u16 * if self.overlaps { 2 + WAITING_COMMITS } else { 1 }
    }
}

/// The threads asked for, or else the cores that this process may use.
pub fn threads_or_cores(threads: Option<NonZeroUsize>) -> usize {
    threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}
