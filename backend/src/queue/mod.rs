//! Jobs from coordinators to workers, and replies back.

mod inbox;
mod local;
mod rabbit;
mod rabbit_connection;

use std::io;
use std::time::Duration;

pub use local::Local;
pub use rabbit::Rabbit;
pub use rabbit_connection::BrokerUrl;

use crate::telemetry::TraceHeaders;

/// A job is delivered again at most this many times. Then it is a dead letter. Restarts of workers use up
/// deliveries too, so there is room for many.
pub const DELIVERY_LIMIT: u32 = 20;

/// A job as a queue carries it.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// The encoded job.
    pub body: Vec<u8>,
    /// The trace that the job belongs to.
    pub trace: TraceHeaders,
}

/// How many jobs and workers a queue has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth {
    /// Jobs that no worker has taken. Jobs in progress are not counted, so 0 does not mean finished.
    pub ready: u32,
    /// Workers that are taking jobs.
    pub workers: u32,
}

/// Delivers each job at least once: perhaps twice, late, or to two workers at the same time.
pub trait Queue: Send + Sync {
    /// Returns once the queue has stored the jobs. Each protocol version has its own queue.
    fn send(&self, protocol: u32, jobs: Vec<Envelope>) -> io::Result<()>;

    /// Starts to take jobs. At most `capacity` are held at a time, until they are settled: acknowledged or retried.
    fn subscribe(&self, capacity: u16);

    /// Stops taking jobs. Jobs that have arrived can still be taken and settled.
    fn unsubscribe(&self);

    /// The next job, if one comes in time.
    fn take(&self, wait: Duration) -> Option<Box<dyn Delivery>>;

    /// The jobs that have used up their deliveries.
    fn dead_letters(&self) -> io::Result<Vec<Box<dyn Delivery>>>;

    /// Starts to collect the replies to an invocation.
    fn listen(&self, invocation: &str) -> io::Result<()>;

    /// Sends a reply. It is dropped if nobody has listened for it lately.
    fn reply(&self, invocation: &str, body: Vec<u8>) -> io::Result<()>;

    /// Waits for one reply, and returns it with all others that have arrived.
    fn replies(&self, wait: Duration) -> Vec<Vec<u8>>;

    /// Counts the waiting jobs and the workers.
    fn depth(&self) -> io::Result<Depth>;
}

/// A job that a worker holds. If it is never settled, it is delivered again when the worker is gone.
pub trait Delivery: Send {
    /// The job.
    fn envelope(&self) -> &Envelope;

    /// Which delivery of the job this is, counted from 1.
    fn attempt(&self) -> u32;

    /// Removes the job from the queue.
    fn acknowledge(self: Box<Self>);

    /// Puts the job back in the queue, which uses up one of its deliveries.
    fn retry(self: Box<Self>);
}
