//! Stores for files, queues for jobs, and telemetry.
//!
//! [`store::Store`] is a folder or S3, and [`queue::Queue`] is in-process or RabbitMQ. Both are plain blocking
//! interfaces, because their callers are threads that parse and encode. tokio does the waiting behind them.

mod parallel;
pub mod queue;
pub mod retry;
pub mod store;
pub mod telemetry;

use std::io;
use std::sync::LazyLock;

pub use parallel::in_parallel;
use tokio::runtime::{Builder, Runtime};

/// The runtime behind every network call. It starts on first use, so a release in a folder never pays for it.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("the system can start a thread")
    });
    &RUNTIME
}

/// A transient error: the service did not answer, or asked the caller to wait.
pub fn unavailable(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, message.into())
}

/// Whether an error is [`unavailable`].
pub fn is_transient(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::ResourceBusy
}

/// An error with all its causes, on one line.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}

/// The memory of the machine or, if that is less, of the container.
pub fn memory_limit() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    Some(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

/// Turns off huge pages for this process. Each is zeroed whole, which pays only if it is then used many times.
pub fn use_small_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Whether a [`process_name`] names a process of this host that has ended. For other hosts it is `false`.
pub fn has_ended(process: &str) -> bool {
    let local = process.rsplit_once(':').filter(|(host, _)| sysinfo::System::host_name().is_ok_and(|own| own == *host));
    let pid = local.and_then(|(_, pid)| rustix::process::Pid::from_raw(pid.parse().ok()?));
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// Names this process in the ledger: `host:pid`.
pub fn process_name() -> String {
    format!("{}:{}", sysinfo::System::host_name().unwrap_or_default(), std::process::id())
}
