//! Jobs from coordinators to workers, and replies back.

mod inbox;
mod local;
mod rabbit;
mod rabbit_link;

use std::io;
use std::time::Duration;

pub use local::Local;
pub use rabbit::Rabbit;
pub use rabbit_link::BrokerUrl;

use crate::telemetry::TraceHeaders;

/// A job is delivered this many times more after its first. Then it is a dead letter. Restarts of workers use up
/// deliveries too, so there is room for many.
pub const DELIVERY_LIMIT: u32 = 20;

/// A job on its way.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// The encoded job.
    pub body: Vec<u8>,
    /// The trace that it belongs to.
    pub trace: TraceHeaders,
}

/// What is in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth {
    /// Jobs that no worker has taken. Those in progress are not counted, so 0 does not mean finished.
    pub ready: u32,
    /// Workers that are taking jobs.
    pub workers: u32,
}

/// Delivers each job at least once: perhaps twice, late, or to two workers at the same time.
pub trait Queue: Send + Sync {
    /// Returns once the jobs are safe. Each protocol version has its own queue.
    fn send(&self, protocol: u32, jobs: Vec<Envelope>) -> io::Result<()>;

    /// Starts to take jobs, at most `capacity` of them unsettled at a time.
    fn subscribe(&self, capacity: u16);

    /// Takes no more. Those that have arrived can still be taken and settled.
    fn unsubscribe(&self);

    /// The next job, if one comes in time.
    fn take(&self, wait: Duration) -> Option<Box<dyn Delivery>>;

    /// The jobs that have used up their deliveries.
    fn dead_letters(&self) -> io::Result<Vec<Box<dyn Delivery>>>;

    /// Starts to collect the replies to an invocation.
    fn listen(&self, invocation: &str) -> io::Result<()>;

    /// Sends a reply. It is dropped if nobody has listened for it lately.
    fn reply(&self, invocation: &str, body: Vec<u8>) -> io::Result<()>;

    /// The replies that have arrived, after waiting for the first.
    fn replies(&self, wait: Duration) -> Vec<Vec<u8>>;

    /// What is in the queue.
    fn depth(&self) -> io::Result<Depth>;
}

/// A job that a worker holds. If it is never settled, it is delivered again when the worker is gone.
pub trait Delivery: Send {
    /// The job.
    fn envelope(&self) -> &Envelope;

    /// 1 on its first delivery.
    fn attempt(&self) -> u32;

    /// Removes it from the queue.
    fn acknowledge(self: Box<Self>);

    /// Gives it back, at the cost of a delivery.
    fn retry(self: Box<Self>);
}
