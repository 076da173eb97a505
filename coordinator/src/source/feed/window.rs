//! Holds a feeder back while it is far enough ahead of the jobs.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// How many chunks to have ready: one for each job at work, one that waits behind it, and one more while a finished job
/// commits.
pub(crate) fn chunks_ahead(slots: u32) -> u32 {
    2 * slots.max(1) + 1
}

/// How much of the source the jobs need in the store.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// The pieces before this chunk's have been deleted.
    pub(crate) first_unfinished: u32,
    /// How many chunks from there on should have their pieces. Chunks inside another's gzip member do not count.
    pub(crate) chunks: u32,
    /// A job or the driver waits for the pieces below this index, however far ahead they are.
    pub(crate) awaited_pieces: u32,
}

/// Shared by the driver, which sets the demand, and a feeder.
#[derive(Default)]
pub(crate) struct Window {
    demand: Mutex<Demand>,
    changed: Condvar,
    pub(super) stop: Arc<AtomicBool>,
}

impl Window {
    pub(crate) fn set(&self, demand: Demand) {
        if std::mem::replace(&mut *self.demand.lock().unwrap_or_else(PoisonError::into_inner), demand) != demand {
            self.changed.notify_all();
        }
    }

    /// Tells the feeder to end.
    pub(crate) fn close(&self) {
        let _locked = self.demand.lock();
        self.stop.store(true, Relaxed);
        self.changed.notify_all();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Returns when `piece` may be stored, or the window is closed. `ready` has, for each piece that is in the store,
    /// how many chunks it and those before it make ready.
    pub(super) fn wait_for_room(&self, piece: u32, ready: &mut BTreeSet<u32>) {
        let demand = self.demand.lock().unwrap_or_else(PoisonError::into_inner);
        let _demand = self.changed.wait_while(demand, |demand| {
            ready.retain(|&chunks| chunks > demand.first_unfinished);
            !self.is_closed() && ready.len() >= demand.chunks as usize && piece >= demand.awaited_pieces
        });
    }
}
