//! A channel whose readers can all be told to stop waiting.

use std::sync::Mutex;
use std::time::Duration;

use flume::{Receiver, Selector, Sender};

pub(super) struct Inbox<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    /// Nothing is sent on this second channel. Dropping its sender wakes every reader.
    while_open: Mutex<Option<Sender<()>>>,
    closed: Receiver<()>,
}

impl<T> Default for Inbox<T> {
    fn default() -> Inbox<T> {
        let (sender, receiver) = flume::unbounded();
        let (while_open, closed) = flume::bounded(0);
        Inbox { sender, receiver, while_open: Mutex::new(Some(while_open)), closed }
    }
}

impl<T> Inbox<T> {
    pub(super) fn push(&self, item: T) {
        // The inbox holds a receiver itself, so this cannot fail.
        _ = self.sender.send(item);
    }

    pub(super) fn pop(&self, wait: Duration) -> Option<T> {
        let waited = Selector::new().recv(&self.receiver, Result::ok).recv(&self.closed, |_| None).wait_timeout(wait);
        waited.ok().flatten().or_else(|| self.receiver.try_recv().ok())
    }

    /// Waits for one item, and returns it with all others that have arrived.
    pub(super) fn drain(&self, wait: Duration) -> Vec<T> {
        let first = self.pop(wait);
        first.into_iter().chain(self.receiver.drain()).collect()
    }

    /// Wakes every reader, and makes later reads return without waiting.
    pub(super) fn close(&self) {
        _ = self.while_open.lock().map(|mut sender| sender.take());
    }

    pub(super) fn len(&self) -> usize {
        self.receiver.len()
    }
}
