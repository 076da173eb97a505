//! A queue between threads that any number can wait on.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(super) struct Inbox<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    items: VecDeque<T>,
    closed: bool,
}

impl<T> Default for Inbox<T> {
    fn default() -> Inbox<T> {
        Inbox { state: Mutex::new(State { items: VecDeque::new(), closed: false }), changed: Condvar::new() }
    }
}

impl<T> Inbox<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self, wait: Duration) -> MutexGuard<'_, State<T>> {
        let waited =
            self.changed.wait_timeout_while(self.lock(), wait, |state| state.items.is_empty() && !state.closed);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn push(&self, item: T) {
        self.lock().items.push_back(item);
        self.changed.notify_one();
    }

    pub(super) fn pop(&self, wait: Duration) -> Option<T> {
        self.wait(wait).items.pop_front()
    }

    pub(super) fn drain(&self, wait: Duration) -> Vec<T> {
        self.wait(wait).items.drain(..).collect()
    }

    /// From now on nobody waits.
    pub(super) fn close(&self) {
        self.lock().closed = true;
        self.changed.notify_all();
    }

    pub(super) fn len(&self) -> usize {
        self.lock().items.len()
    }
}
