//! Runs a driver for real: with a clock, a thread that brings the source in, and workers if there is no broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tracing::{info, warn};
use wikiparq_backend::queue::{Depth, Local, Queue, Rabbit};
use wikiparq_proto::{Message, PROTOCOL_VERSION, Plan, Reply, Stage, Step, Task, now_ms};
use wikiparq_release::{Access, Ledger, Progress, Release};
use wikiparq_worker::{Worker, serve};

use super::reporter::Reporter;
use super::{Driver, Ending};
use crate::Settings;
use crate::planner::Goal;
use crate::source::SourceHandle;
use crate::source::feed::{Feeder, Window};
use crate::status::{Snapshot, gauges};

const SHOW_EVERY: Duration = Duration::from_millis(200);
const LOOK_AROUND_EVERY: Duration = Duration::from_secs(2);
/// After this much silence the ledger is listed, in case a reply was lost.
const LIST_AFTER: Duration = Duration::from_secs(6);
/// After this much silence with nothing queued, jobs are sent again in case they were lost. The wait doubles each time,
/// because the jobs may only be slow.
const RESEND_AFTER: Duration = Duration::from_secs(90);

/// One go of one coordinator at a release.
pub(crate) struct Invocation<'a> {
    /// The address of the queue that replies go to.
    pub(crate) id: &'a str,
    /// The store, as jobs name it.
    pub(crate) store: &'a str,
    pub(crate) settings: &'a Settings,
    pub(crate) progress: &'a dyn Progress,
    /// Set while the broker has no worker.
    pub(crate) lacks_workers: &'a AtomicBool,
}

/// Drives a plan until it ends. Its workers have stopped by the time it returns.
pub(crate) fn run(
    invocation: &Invocation,
    release: &Release,
    plan: &Plan,
    goal: Goal,
    handle: &SourceHandle,
) -> Result<(Ending, Ledger)> {
    let queue: Arc<dyn Queue> = match invocation.settings.broker.as_ref() {
        Some(url) => Arc::new(Rabbit::connect(url, PROTOCOL_VERSION)?),
        None => Arc::new(Local::default()),
    };
    queue.listen(invocation.id)?;
    let mut driver =
        Driver::new(Access::Unlimited, invocation.store, plan.clone(), goal, queue.clone(), invocation.id)?;
    driver.release = release.clone();
    let stop = AtomicBool::new(false);
    let workers = queue.depth()?.workers;
    invocation.lacks_workers.store(invocation.settings.broker.is_some() && workers == 0, Relaxed);
    let mut session = Session { driver, invocation, handle, feeding: None, workers, last_progress_ms: now_ms() };
    let ending = std::thread::scope(|scope| {
        if invocation.settings.broker.is_none() {
            let capacity = invocation.settings.capacity.overlapping();
            queue.subscribe(capacity.held());
            session.driver.slots_per_worker = capacity.working as u32;
            let worker = Worker::new(queue.clone(), Access::Unlimited);
            let stop = &stop;
            scope.spawn(move || serve(worker, capacity, stop));
        }
        let _stopper = Stopper(&stop, &*queue);
        session.drive()
    });
    session.stop_feeder();
    Ok((ending?, session.driver.ledger))
}

/// Stops the threads on every way out, so that the scope can end.
struct Stopper<'a>(&'a AtomicBool, &'a dyn Queue);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        self.1.unsubscribe();
    }
}

struct Session<'a> {
    driver: Driver,
    invocation: &'a Invocation<'a>,
    handle: &'a SourceHandle,
    feeding: Option<Feeding>,
    workers: u32,
    last_progress_ms: i64,
}

/// A feeder at work.
struct Feeding {
    stage: Stage,
    window: Arc<Window>,
    /// The driver's count of losses when this feeder began. A later loss needs a new feeder.
    losses: u32,
    /// The thread is not scoped, because it may be blocked on a pipe when the release fails.
    thread: JoinHandle<Result<()>>,
}

impl Session<'_> {
    fn drive(&mut self) -> Result<Ending> {
        let mut reporter = Reporter::new(self.invocation.progress);
        let mut shown = Instant::now();
        let mut looked = Instant::now();
        let mut heard = Instant::now();
        let mut patience = RESEND_AFTER;
        let mut lacks_workers = false;
        self.show(&mut reporter);
        loop {
            self.reap_feeder()?;
            if let Some(ending) = self.driver.advance()? {
                self.show(&mut reporter);
                return Ok(ending);
            }
            self.feed();
            let replies = self.driver.queue.replies(SHOW_EVERY);
            if !replies.is_empty() {
                heard = Instant::now();
                self.last_progress_ms = now_ms();
                self.driver.receive(replies)?;
            }
            if shown.elapsed() >= SHOW_EVERY {
                shown = Instant::now();
                self.show(&mut reporter);
            }
            if looked.elapsed() < LOOK_AROUND_EVERY {
                continue;
            }
            looked = Instant::now();
            self.driver.check_plan()?;
            self.driver.forward_dead_letters()?;
            let depth = self.driver.queue.depth()?;
            gauges::export_depth(depth);
            self.workers = depth.workers;
            if depth.workers == 0 && !lacks_workers {
                warn!("waiting for a worker: start one with `wikiparq-worker --amqp URL`");
            }
            // With no worker to hold a job and none queued, any that are outstanding have been lost.
            let is_deserted = lacks_workers && depth == Depth { ready: 0, workers: 0 };
            lacks_workers = depth.workers == 0;
            self.invocation.lacks_workers.store(lacks_workers, Relaxed);
            if heard.elapsed() >= LIST_AFTER && self.driver.refresh()? {
                heard = Instant::now();
                self.last_progress_ms = now_ms();
            } else if is_deserted {
                self.driver.start_over()?;
            } else if heard.elapsed() >= patience && depth.ready == 0 && self.invocation.settings.broker.is_some() {
                info!("nothing has been heard or is queued, so the open jobs are sent again");
                self.driver.start_over()?;
                heard = Instant::now();
                patience *= 2;
            }
        }
    }

    fn show(&self, reporter: &mut Reporter) {
        let Driver { planner, ledger, states, plan, .. } = &self.driver;
        let mut snapshot = Snapshot {
            states: states.clone(),
            progress: planner.progress(ledger, states),
            is_running: true,
            lacks_workers: self.invocation.lacks_workers.load(Relaxed),
            last_progress_ms: self.last_progress_ms,
            ..Snapshot::default()
        };
        reporter.show(&mut snapshot, planner.partitioned(ledger) * plan.source.size as f64);
        if self.invocation.settings.exports_metrics {
            snapshot.export();
        }
    }

    /// Keeps a feeder at work while the source has to be brought in, and tells it what the jobs need.
    fn feed(&mut self) {
        if self.feeding.as_ref().is_some_and(|feeding| feeding.losses != self.driver.pieces.losses) {
            self.stop_feeder();
        }
        if self.feeding.is_none() {
            self.feeding = self.driver.feed().map(|stage| self.start_feeder(stage));
        }
        if let Some(feeding) = &self.feeding {
            feeding.window.set(self.driver.demand(self.workers.max(1) * self.driver.slots_per_worker));
        }
    }

    fn start_feeder(&self, stage: Stage) -> Feeding {
        let Driver { release, plan, queue, invocation, pieces, .. } = &self.driver;
        let queue = queue.clone();
        let invocation = invocation.clone();
        let window = Arc::<Window>::default();
        let announce = move |task: Task| {
            _ = queue.reply(&invocation, Reply { task: task.to_string(), ..Reply::default() }.encode_to_vec())
        };
        let feeder = Feeder {
            release: release.clone(),
            plan: plan.clone(),
            handle: self.handle.clone(),
            window: window.clone(),
            lost: pieces.lost.clone(),
            announce: Box::new(announce),
        };
        let span = tracing::info_span!("stage", otel.name = %stage);
        Feeding {
            stage,
            window,
            losses: pieces.losses,
            thread: std::thread::spawn(move || span.in_scope(|| feeder.run())),
        }
    }

    /// Waits until a feeder that fetches has stored what has arrived, so that it writes nothing later.
    fn stop_feeder(&mut self) {
        if let Some(Feeding { stage, window, thread, .. }) = self.feeding.take() {
            window.close();
            if stage.step == Step::Fetch {
                _ = thread.join();
            }
        }
    }

    fn reap_feeder(&mut self) -> Result<()> {
        if let Some(Feeding { stage, thread, .. }) = self.feeding.take_if(|feeding| feeding.thread.is_finished()) {
            thread.join().map_err(|_| anyhow!("{stage} panicked"))??;
            self.driver.refresh()?;
        }
        Ok(())
    }
}
