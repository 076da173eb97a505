//! Logs, traces and metrics.

pub mod metrics;

use std::collections::HashMap;
use std::io::{self, IsTerminal};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{EnvFilter, FilterExt, filter_fn};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// `traceparent` and `tracestate`, as a message carries them.
pub type TraceHeaders = HashMap<String, String>;

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs to standard error, filtered by `RUST_LOG`. Traces are sent only if an OTLP endpoint is set.
    pub fn start(service: &'static str, json: bool) -> io::Result<Telemetry> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let provider = if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build().map_err(io::Error::other)?;
            let resource = if is_set("OTEL_SERVICE_NAME") {
                Resource::builder()
            } else {
                Resource::builder().with_service_name(service)
            };
            Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build())
        } else {
            None
        };
        let ours = || filter_fn(|metadata| metadata.target().starts_with("wikiparq"));
        let traces = provider
            .as_ref()
            .map(|provider| tracing_opentelemetry::layer().with_tracer(provider.tracer(service)).with_filter(ours()));

        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("wikiparq=info"));
        // Libraries may log only warnings and errors: below that, the AWS SDK logs access keys and lapin whole frames.
        let safe = ours().or(filter_fn(|metadata| *metadata.level() <= tracing::Level::WARN));
        // Internal errors are off: the report of a closed standard error would go to standard error, and panic.
        let logs =
            tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        let logs = if json {
            logs.json().flatten_event(true).with_span_list(false).boxed()
        } else {
            logs.with_ansi(io::stderr().is_terminal()).with_filter(filter_fn(|metadata| metadata.is_event())).boxed()
        };
        tracing_subscriber::registry().with(traces).with(logs.with_filter(filter.and(safe))).init();
        Ok(Telemetry(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown()) {
            tracing::warn!("the last spans were not sent: {error}");
        }
    }
}

/// The headers that make another process's span a child of this one.
pub fn trace_headers(span: &Span) -> TraceHeaders {
    let mut headers = TraceHeaders::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers
}

/// Makes a span, which must not have been entered yet, a child of the one that wrote the headers.
pub fn adopt(span: &Span, headers: &TraceHeaders) {
    // This fails whenever tracing is off, and that must not fail the job.
    _ = span.set_parent(TraceContextPropagator::new().extract(headers));
}
