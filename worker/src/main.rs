//! `wikiparq-worker`: takes jobs from RabbitMQ until it is told to stop.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info};
use wikiparq_backend::queue::{BrokerUrl, Queue, Rabbit};
use wikiparq_backend::runtime;
use wikiparq_backend::store::Location;
use wikiparq_backend::telemetry::{Telemetry, metrics};
use wikiparq_proto::PROTOCOL_VERSION;
use wikiparq_release::Access;
use wikiparq_worker::cli::{LogFormat, Resources, broker_or_exit, keep_freed_memory};
use wikiparq_worker::{Worker, register_metrics, serve};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the jobs that `wikiparq --amqp` sends. Start as many as you like, at any time.
///
/// A job names its store; S3 is set up by the usual AWS_* variables. SIGTERM finishes the jobs in hand and exits. A
/// second signal exits at once, and the broker gives them to other workers.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The broker, as amqp[s]://user:password@host[:port][/vhost]
    #[arg(long, env = "WIKIPARQ_AMQP", hide_env_values = true, value_name = "URL")]
    amqp: String,

    /// Touch only stores and sources under this folder or s3://bucket/prefix. May be repeated [default: any bucket,
    /// and no local path]
    #[arg(long, env = "WIKIPARQ_ALLOW", value_name = "PREFIX")]
    allow: Vec<Location>,

    /// How log lines look
    #[arg(long, env = "WIKIPARQ_LOG_FORMAT", value_enum, default_value_t, value_name = "FORMAT")]
    log_format: LogFormat,

    #[command(flatten)]
    resources: Resources,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let broker = broker_or_exit(&arguments.amqp);
    let telemetry = Telemetry::start("wikiparq-worker", arguments.log_format == LogFormat::Json);
    let result = match &telemetry {
        Ok(_) => run(&broker, arguments).inspect_err(|error| error!("{error}")).is_ok(),
        Err(error) => {
            eprintln!("error: {error}");
            false
        }
    };
    if result { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(broker: &BrokerUrl, arguments: Arguments) -> io::Result<()> {
    if let Some(address) = arguments.resources.metrics {
        metrics::serve(address, register_metrics)?;
    }
    static STOP: AtomicBool = AtomicBool::new(false);
    let connected = Arc::new(std::sync::OnceLock::<std::sync::Weak<Rabbit>>::new());
    let (mut terminate, mut interrupt) = runtime()
        .block_on(async { io::Result::Ok((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)) })?;
    let on_signal = connected.clone();
    std::thread::spawn(move || {
        loop {
            runtime().block_on(async {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            });
            match on_signal.get().and_then(std::sync::Weak::upgrade) {
                Some(queue) if !STOP.swap(true, Relaxed) => {
                    info!("finishing the jobs in hand");
                    queue.unsubscribe();
                }
                _ => std::process::exit(0),
            }
        }
    });

    let queue = Arc::new(Rabbit::connect(broker, PROTOCOL_VERSION)?);
    connected.get_or_init(|| Arc::downgrade(&queue));
    let capacity = arguments.resources.capacity();
    queue.subscribe(capacity.held());
    info!("taking jobs from {broker}, {} at a time", capacity.held());
    keep_freed_memory();
    serve(Worker::new(queue, Access::Under(arguments.allow)), capacity, &STOP);
    Ok(())
}
