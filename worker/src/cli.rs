//! What both binaries share: some flags, and settings of the whole process. No library code uses it.

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use bytesize::ByteSize;
use wikiparq_backend::queue::BrokerUrl;

use crate::capacity::JOB_MEMORY;
use crate::{Capacity, threads_or_cores};

/// What a process that runs jobs may use. None of it changes a release's bytes.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct Resources {
    /// Jobs to run at once [default: the number of cores]
    #[arg(long, env = "WIKIPARQ_THREADS", value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// Memory to use, such as 4GB. Each 256MB allows one job at a time [default: half of the machine's or container's]
    #[arg(long, env = "WIKIPARQ_MEMORY", value_name = "SIZE")]
    pub memory: Option<ByteSize>,

    /// Serve /metrics and /healthz at this address, such as 127.0.0.1:9100
    #[arg(long, env = "WIKIPARQ_METRICS", value_name = "ADDR")]
    pub metrics: Option<SocketAddr>,
}

impl Resources {
    /// The threads to use.
    pub fn threads(&self) -> usize {
        threads_or_cores(self.threads)
    }

    /// The jobs that fit.
    pub fn capacity(&self) -> Capacity {
        Capacity::new(self.threads, self.memory.map(|size| size.as_u64()))
    }
}

/// Tells the allocator to keep freed memory for a while.
///
/// The next job needs what the last one freed, and memory that went back to the kernel has to be zeroed again.
pub fn keep_freed_memory() {
    const MILLISECONDS: std::ffi::c_long = 1_000;
    const UP_TO_KIB: std::ffi::c_long = (JOB_MEMORY >> 10) as _;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, UP_TO_KIB);
}

/// Reads `--amqp`. A bad URL is wrong usage, but clap would quote it, password and all.
pub fn broker_or_exit(url: &str) -> BrokerUrl {
    url.parse()
        .unwrap_or_else(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{error}\n")).exit())
}

/// How log lines look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}
