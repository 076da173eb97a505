//! Runs a driver for real: with a clock, a heartbeat, threads that bring the source in, and workers if there is no broker.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tracing::{info, warn};
use wikiparq_backend::process_name;
use wikiparq_backend::queue::{BrokerUrl, Depth, Local, Queue, Rabbit};
use wikiparq_proto::{Heartbeat, Message, PROTOCOL_VERSION, Plan, Reply, Stage, Task, now_ms, sealed};
use wikiparq_worker::options::Resources;
use wikiparq_worker::{Access, Release, Worker, serve};

use super::progress::{self, Reporter, Snapshot};
use super::{Driver, Ending};
use crate::planner::{Goal, Ledger};
use crate::source::{Feeder, Supply};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(3);
/// A coordinator whose heartbeat is older than this is taken for dead.
pub(crate) const HEARTBEAT_LASTS_MS: i64 = 15_000;
const SHOW_EVERY: Duration = Duration::from_millis(200);
const LOOK_AROUND_EVERY: Duration = Duration::from_secs(2);
/// After this much silence the ledger is listed, in case a reply was lost.
const LIST_AFTER: Duration = Duration::from_secs(6);
/// After this much, with nothing queued, jobs may have been lost too. It doubles each time, as they may only be long.
const REPUBLISH_AFTER: Duration = Duration::from_secs(90);

/// Where jobs run.
pub(crate) struct Setting<'a> {
    pub(crate) store: String,
    pub(crate) broker: Option<&'a BrokerUrl>,
    pub(crate) resources: &'a Resources,
    pub(crate) may_draw: bool,
    pub(crate) invocation: &'a str,
}

/// Drives a plan until it ends. Its workers have stopped by the time it returns.
pub(crate) fn run(setting: &Setting, plan: &Plan, goal: Goal, supply: &Supply) -> Result<(Ending, Ledger)> {
    let queue: Arc<dyn Queue> = match setting.broker {
        Some(url) => Arc::new(Rabbit::connect(url, PROTOCOL_VERSION)?),
        None => Arc::new(Local::default()),
    };
    queue.listen(setting.invocation)?;
    let driver = Driver::new(Access::Unlimited, &setting.store, plan.clone(), goal, queue.clone(), setting.invocation)?;
    let stop = Arc::new(AtomicBool::new(false));
    let mut session =
        Session { driver, setting, supply, stop: stop.clone(), feeders: HashMap::new(), last_progress_ms: now_ms() };
    let ending = std::thread::scope(|scope| {
        if setting.broker.is_none() {
            let capacity = setting.resources.capacity().overlapping();
            queue.subscribe(capacity.held());
            let (worker, stop) = (Worker::new(queue.clone(), Access::Unlimited), &stop);
            scope.spawn(move || serve(&worker, capacity, stop));
        }
        let _stopper = Stopper(&stop, &*queue);
        session.drive()
    })?;
    Ok((ending, session.driver.ledger))
}

/// Stops the threads on every way out, so that the scope can end.
struct Stopper<'a>(&'a AtomicBool, &'a dyn Queue);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        self.1.unsubscribe();
    }
}

/// Runs `work` while telling `status` and `prune` that a coordinator is alive.
pub(crate) fn with_heartbeat<T>(release: &Release, work: impl FnOnce() -> T) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let (path, since_ms) = (release.layout.heartbeat(), now_ms());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            // A release that has been deleted must not come back as a heartbeat.
            while release.store.size(&release.layout.plan()).is_ok() || release.plan().is_err() {
                _ = release
                    .put(&path, &sealed::encode(&Heartbeat { coordinator: process_name(), at_ms: now_ms(), since_ms }));
                if ended.recv_timeout(HEARTBEAT_EVERY) != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
            _ = release.delete(&[path]);
        });
        let _alive = alive;
        work()
    })
}

struct Session<'a> {
    driver: Driver,
    setting: &'a Setting<'a>,
    supply: &'a Supply,
    stop: Arc<AtomicBool>,
    /// Not scoped: one may be blocked on a pipe when the release fails.
    feeders: HashMap<Stage, JoinHandle<Result<()>>>,
    last_progress_ms: i64,
}

impl Session<'_> {
    fn drive(&mut self) -> Result<Ending> {
        let mut reporter = Reporter::new(self.setting.may_draw);
        let (mut shown, mut looked, mut heard) = (Instant::now(), Instant::now(), Instant::now());
        let (mut patience, mut lacks_workers) = (REPUBLISH_AFTER, false);
        self.show(&mut reporter);
        loop {
            self.reap_feeders()?;
            if let Some(ending) = self.driver.advance()? {
                self.show(&mut reporter);
                return Ok(ending);
            }
            self.start_feeders();
            let replies = self.driver.queue.replies(SHOW_EVERY);
            if !replies.is_empty() {
                (heard, self.last_progress_ms) = (Instant::now(), now_ms());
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
            progress::export_depth(depth);
            if depth.workers == 0 && !lacks_workers {
                warn!("waiting for a worker: start one with `wikiparq-worker --amqp URL`");
            }
            // With no worker to hold a job and none queued, any that are outstanding have been lost.
            let is_deserted = lacks_workers && depth == Depth { ready: 0, workers: 0 };
            lacks_workers = depth.workers == 0;
            if heard.elapsed() >= LIST_AFTER && self.driver.refresh()? {
                (heard, self.last_progress_ms) = (Instant::now(), now_ms());
            } else if is_deserted {
                self.driver.start_over()?;
            } else if heard.elapsed() >= patience && depth.ready == 0 && self.setting.broker.is_some() {
                info!("nothing has been heard or is queued, so the open jobs are published again");
                self.driver.start_over()?;
                (heard, patience) = (Instant::now(), patience * 2);
            }
        }
    }

    fn show(&self, reporter: &mut Reporter) {
        let Driver { planner, ledger, standings, plan, .. } = &self.driver;
        let mut snapshot = Snapshot {
            standings: standings.clone(),
            progress: planner.progress(ledger, standings),
            is_running: true,
            last_progress_ms: self.last_progress_ms,
            ..Snapshot::default()
        };
        reporter.show(&mut snapshot, planner.partitioned(ledger) * plan.source.size as f64);
        if self.setting.resources.metrics.is_some() {
            snapshot.export();
        }
    }

    fn start_feeders(&mut self) {
        for stage in self.driver.feeds().collect::<Vec<_>>() {
            let Driver { release, plan, queue, invocation, .. } = &self.driver;
            self.feeders.entry(stage).or_insert_with(|| {
                let (queue, invocation) = (queue.clone(), invocation.clone());
                let announce = move |task: Task| {
                    _ = queue.reply(&invocation, Reply { task: task.to_string(), ..Reply::default() }.encode_to_vec())
                };
                let (release, plan, supply, stop) =
                    (release.clone(), plan.clone(), self.supply.clone(), self.stop.clone());
                let feeder = Feeder { release, plan, supply, stop, announce: Box::new(announce) };
                let span = tracing::info_span!("stage", otel.name = %stage);
                std::thread::spawn(move || span.in_scope(|| feeder.run(stage.step)))
            });
        }
    }

    fn reap_feeders(&mut self) -> Result<()> {
        let finished: Vec<_> = self.feeders.extract_if(|_, feeder| feeder.is_finished()).collect();
        for (stage, feeder) in finished {
            feeder.join().map_err(|_| anyhow!("{stage} panicked"))??;
            self.driver.refresh()?;
        }
        Ok(())
    }
}
