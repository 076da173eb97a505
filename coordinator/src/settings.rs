//! Where a coordinator's jobs run.

use wikiparq_backend::queue::BrokerUrl;
use wikiparq_worker::{Capacity, threads_or_cores};

/// How a coordinator runs its jobs. No setting changes a release's bytes.
#[derive(Clone)]
pub struct Settings {
    /// The RabbitMQ that workers take jobs from. Without one, jobs run in this process.
    pub broker: Option<BrokerUrl>,
    /// How many jobs this process runs at once.
    pub capacity: Capacity,
    /// How many files are read at once to choose a subset.
    pub threads: usize,
    /// Whether metrics are served, so that the gauges have to be kept up to date.
    pub exports_metrics: bool,
}

/// Jobs run in this process, on every core.
impl Default for Settings {
    fn default() -> Settings {
        Settings {
            broker: None,
            capacity: Capacity::new(None, None),
            threads: threads_or_cores(None),
            exports_metrics: false,
        }
    }
}
