//! Where a coordinator's jobs run.

use wikiparq_backend::queue::BrokerUrl;
use wikiparq_worker::{Capacity, threads_or_cores};

/// None of it changes a release's bytes.
#[derive(Clone)]
pub struct Settings {
    /// The RabbitMQ that workers take jobs from. Without one, jobs run in this process.
    pub broker: Option<BrokerUrl>,
    /// How many jobs this process runs at once.
    pub capacity: Capacity,
    /// How many files it reads at once to choose a subset.
    pub threads: usize,
    /// Whether anybody reads its gauges.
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
