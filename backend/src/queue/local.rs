//! A queue within one process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::inbox::Inbox;
use super::{DELIVERY_LIMIT, Delivery, Depth, Envelope, Queue};

/// Serves one coordinator and the workers in its process.
#[derive(Default)]
pub struct Local {
    jobs: Arc<Jobs>,
    subscribed: AtomicBool,
    invocation: OnceLock<String>,
    replies: Inbox<Vec<u8>>,
}

#[derive(Default)]
struct Jobs {
    ready: Inbox<(Envelope, u32)>,
    dead: Inbox<(Envelope, u32)>,
}

struct LocalDelivery {
    jobs: Arc<Jobs>,
    envelope: Envelope,
    attempt: u32,
}

impl Local {
    fn deliver(&self, (envelope, attempt): (Envelope, u32)) -> Box<dyn Delivery> {
        Box::new(LocalDelivery { jobs: self.jobs.clone(), envelope, attempt })
    }
}

impl Queue for Local {
    fn send(&self, _: u32, jobs: Vec<Envelope>) -> io::Result<()> {
        jobs.into_iter().for_each(|job| self.jobs.ready.push((job, 1)));
        Ok(())
    }

    fn subscribe(&self, _: u16) {
        self.subscribed.store(true, Relaxed);
    }

    fn unsubscribe(&self) {
        self.subscribed.store(false, Relaxed);
        self.jobs.ready.close();
    }

    fn take(&self, wait: Duration) -> Option<Box<dyn Delivery>> {
        self.subscribed.load(Relaxed).then(|| self.jobs.ready.pop(wait))?.map(|job| self.deliver(job))
    }

    fn dead_letters(&self) -> io::Result<Vec<Box<dyn Delivery>>> {
        Ok(self.jobs.dead.drain(Duration::ZERO).into_iter().map(|job| self.deliver(job)).collect())
    }

    fn listen(&self, invocation: &str) -> io::Result<()> {
        self.invocation.get_or_init(|| invocation.to_owned());
        Ok(())
    }

    fn reply(&self, invocation: &str, body: Vec<u8>) -> io::Result<()> {
        if self.invocation.get().is_some_and(|listening| listening == invocation) {
            self.replies.push(body);
        }
        Ok(())
    }

    fn replies(&self, wait: Duration) -> Vec<Vec<u8>> {
        self.replies.drain(wait)
    }

    fn depth(&self) -> io::Result<Depth> {
        Ok(Depth { ready: self.jobs.ready.len() as u32, workers: self.subscribed.load(Relaxed).into() })
    }
}

impl Delivery for LocalDelivery {
    fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    fn attempt(&self) -> u32 {
        self.attempt
    }

    fn acknowledge(self: Box<Self>) {}

    fn retry(self: Box<Self>) {
        let inbox = if self.attempt > DELIVERY_LIMIT { &self.jobs.dead } else { &self.jobs.ready };
        inbox.push((self.envelope, self.attempt + 1));
    }
}
