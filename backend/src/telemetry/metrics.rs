//! `/metrics` and `/healthz`, and the series that stores and queues count.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics::{counter, describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::runtime;

const SECONDS: [f64; 12] = [0.01, 0.05, 0.25, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 640.0];
const REQUESTS: &str = "wikiparq_store_requests_total";
const BYTES: &str = "wikiparq_store_bytes_total";
const RETRIES: &str = "wikiparq_retries_total";
const MEMORY: &str = "wikiparq_memory_bytes";

/// A kind of request to a store.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Operation {
    Get,
    Put,
    Head,
    List,
    Delete,
}

/// Something whose faults are retried.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Service {
    /// S3.
    Store,
    /// RabbitMQ.
    Broker,
    /// The site that a dump is downloaded from.
    Source,
}

pub(crate) fn count_request(operation: Operation, bytes: usize) {
    counter!(REQUESTS, "operation" => <&str>::from(operation)).increment(1);
    count_bytes(operation, bytes);
}

pub(crate) fn count_bytes(operation: Operation, bytes: usize) {
    if matches!(operation, Operation::Get | Operation::Put) {
        counter!(BYTES, "operation" => <&str>::from(operation)).increment(bytes as u64);
    }
}

/// Counts one more attempt.
pub(crate) fn count_retry(service: Service) {
    counter!(RETRIES, "service" => <&str>::from(service)).increment(1);
}

/// Starts to collect metrics, and serves them for the rest of the process's life. `register` must touch each of the
/// caller's series, so that all are there at the first scrape.
pub fn serve(address: SocketAddr, register: impl FnOnce()) -> io::Result<()> {
    let recorder = PrometheusBuilder::new()
        .set_buckets(&SECONDS)
        .and_then(PrometheusBuilder::install_recorder)
        .map_err(io::Error::other)?;
    describe_counter!(REQUESTS, "Requests to the store, retries included");
    describe_counter!(BYTES, "Bytes read from and written to the store");
    describe_counter!(RETRIES, "Requests that were made again after a fault");
    describe_gauge!(MEMORY, "Resident memory of this process");
    for &operation in <Operation as strum::VariantArray>::VARIANTS {
        counter!(REQUESTS, "operation" => <&str>::from(operation)).increment(0);
        count_bytes(operation, 0);
    }
    for &service in <Service as strum::VariantArray>::VARIANTS {
        counter!(RETRIES, "service" => <&str>::from(service)).increment(0);
    }
    register();

    let scrape = move || async move {
        gauge!(MEMORY).set(resident_memory().unwrap_or(0) as f64);
        ([(CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render())
    };
    let routes = Router::new().route("/metrics", get(scrape)).route("/healthz", get(|| async { "ok\n" }));
    let bound = runtime().block_on(tokio::net::TcpListener::bind(address));
    let listener = bound.map_err(|error| io::Error::new(error.kind(), format!("--metrics {address}: {error}")))?;
    runtime().spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn resident_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    Some(system.process(pid)?.memory())
}
