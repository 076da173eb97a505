//! Sends what the planner says is ready, and keeps the ledger in memory up to date.
//!
//! ```text
//! waiting ─▶ ready ─▶ sent ─▶ (worker) outputs, RECORD, reply ─▶ done
//!              ▲          ├─ early: parked until its input is done ─┐     │ its file is damaged:
//!              │          └─ failed: ends the release               │     │ the record is withdrawn
//!              └────────────────────────────────────────────────────┴─────┘
//! ```
//!
//! [`Driver`] has no thread or clock of its own, so a simulation can step it. `session` runs it for real.

mod chunks;
mod ending;
mod failures;
mod local;
mod repair;
mod reporter;
pub(crate) mod session;
mod state;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use tracing::{Span, info, info_span};
use wikiparq_backend::queue::{DELIVERY_LIMIT, Envelope, Queue};
use wikiparq_backend::telemetry::trace_headers;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Failure, Input, Job, Message, PROTOCOL_VERSION, Plan, Reply, Stage, Step, Task};
use wikiparq_release::{Access, Ledger, Release, ReleaseError};

use self::state::{Front, Pieces, Repairs};
use crate::planner::{Goal, Planner, StageState};
use crate::source::feed::piece_stage;

pub use self::ending::Ending;
pub use self::state::Driver;

impl Driver {
    /// The plan must be in the store, and the queue must be listening for `invocation`.
    pub fn new(
        access: Access,
        store: &str,
        plan: Plan,
        goal: Goal,
        queue: Arc<dyn Queue>,
        invocation: &str,
    ) -> Result<Driver> {
        let release = Release::new(access.store(store)?, &plan.name)?;
        let planner = Planner::new(&plan, goal);
        let ledger = Ledger::load(&release, &plan)?;
        let mut driver = Driver {
            states: Vec::new(),
            release,
            store: store.to_owned(),
            access,
            queue,
            plan,
            goal,
            planner,
            ledger,
            invocation: invocation.to_owned(),
            // An invocation may have had another driver before, whose replies are still on their way.
            round: fastrand::u32(..u32::MAX / 2),
            issued: HashMap::new(),
            unanswered: HashSet::new(),
            parked: Vec::new(),
            failures: BTreeMap::new(),
            repairs: Repairs::default(),
            front: Front::default(),
            pieces: Pieces::default(),
            slots_per_worker: 1,
            ending: None,
            spans: HashMap::new(),
        };
        driver.forget_lost_pieces()?;
        driver.states = driver.planner.states(&driver.ledger);
        Ok(driver)
    }

    /// The records of the finished tasks.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Sends the jobs that have become ready, and does the coordinator's own quick tasks.
    pub fn advance(&mut self) -> Result<Option<Ending>> {
        while self.ending.is_none() {
            if self.is_repair_due() {
                self.start_over()?;
            }
            self.states = self.planner.states(&self.ledger);
            self.ending = self.move_front()?.or_else(|| self.verdict());
            let (jobs, own): (Vec<Task>, Vec<Task>) =
                self.newly_ready().into_iter().partition(|task| task.stage.step.is_job());
            if self.ending.is_none() {
                self.send(&jobs)?;
            }
            if own.is_empty() || self.ending.is_some() {
                break;
            }
            own.into_iter().try_for_each(|task| self.run_locally(task))?;
        }
        let wanted = || self.states.iter().filter(|state| state.is_wanted);
        self.spans.retain(|stage, _| wanted().any(|state| state.stage == *stage && state.is_open));
        if self.ending.is_some() || wanted().any(|state| state.is_open) {
            return Ok(self.ending.take());
        }
        let blocked = wanted().find_map(|state| Some(Ending::Waiting { stage: state.stage, on: state.waits_for? }));
        Ok(Some(blocked.unwrap_or(Ending::Reached)))
    }

    fn newly_ready(&mut self) -> Vec<Task> {
        let mut tasks: Vec<Task> =
            self.parked.extract_if(.., |(input, _)| self.ledger.has(*input)).map(|(_, task)| task).collect();
        for &StageState { stage, ready, .. } in
            self.states.iter().filter(|state| state.ready > 0 && !is_feed(state.stage))
        {
            let issued = self.issued.entry(stage).or_default();
            tasks.extend((*issued..ready).map(|index| stage.task(index)).filter(|&task| !self.ledger.has(task)));
            *issued = ready.max(*issued);
        }
        tasks
    }

    /// The stage that brings the source in, while it is open. It takes long, so the caller runs it on a thread.
    pub(crate) fn feed(&self) -> Option<Stage> {
        self.states.iter().find(|state| state.is_open && is_feed(state.stage)).map(|state| state.stage)
    }

    fn span(&mut self, stage: Stage) -> &Span {
        self.spans.entry(stage).or_insert_with(|| info_span!("stage", otel.name = %stage))
    }

    fn send(&mut self, tasks: &[Task]) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let job = Job {
            protocol: PROTOCOL_VERSION,
            store: self.store.clone(),
            release: self.plan.name.clone(),
            plan: self.plan.id(),
            epoch: self.plan.epoch,
            task: String::new(),
            invocation: self.invocation.clone(),
            round: self.round,
        };
        let envelope = |task: &Task| Envelope {
            body: Job { task: task.to_string(), ..job.clone() }.encode_to_vec(),
            trace: trace_headers(self.span(task.stage)),
        };
        let envelopes = tasks.iter().map(envelope).collect();
        self.unanswered.extend(tasks);
        Ok(self.queue.send(PROTOCOL_VERSION, envelopes)?)
    }

    /// Takes in replies. Each is only a hint: a record beats any failure, and a reply without one counts for nothing.
    pub fn receive(&mut self, replies: Vec<Vec<u8>>) -> Result<()> {
        let replies = replies.iter().filter_map(|bytes| Reply::decode(&bytes[..]).ok());
        let news: Vec<(Task, Reply)> = replies
            .filter_map(|reply| Some((reply.task.parse().ok()?, reply)))
            .filter(|&(task, _)| !self.ledger.has(task))
            .collect();
        let release = &self.release;
        let plan = self.plan.id();
        let records =
            wikiparq_backend::in_parallel(release.store.concurrency(), &news, |&(task, _)| release.record(plan, task))?;
        for ((task, reply), record) in news.into_iter().zip(records) {
            self.slots_per_worker = self.slots_per_worker.max(reply.slots());
            if record.is_some() || reply.round == self.round {
                self.unanswered.remove(&task);
            }
            if record.is_some() && is_feed(task.stage) {
                self.pieces.lost.remove(&task.index);
            }
            match (record, reply.failure) {
                (Some(record), _) => self.ledger.insert(task, record),
                _ if reply.round != self.round => {}
                (None, Some(failure)) => self.on_failure(task, failure)?,
                // The job succeeded, but another coordinator has withdrawn its record.
                (None, None) => self.start_over()?,
            }
        }
        Ok(())
    }

    fn on_failure(&mut self, task: Task, failure: Failure) -> Result<()> {
        let inputs: Vec<Task> = failure.inputs.iter().filter_map(|input| input.parse().ok()).collect();
        match (failure.kind(), &inputs[..]) {
            (Kind::Stale, _) => self.check_plan()?,
            (Kind::Early, &[input])
                if self.ledger.has(input) && self.release.record(self.plan.id(), input)?.is_none() =>
            {
                self.start_over()?
            }
            (Kind::Early, &[input]) => self.park(task, input),
            // The piece is already known to be lost, and is being brought in again.
            (Kind::Damaged, &[input]) if Some(input.stage) == piece_stage(&self.plan) && !self.ledger.has(input) => {
                self.parked.push((input, task))
            }
            (Kind::Damaged, writers) if self.repairs.blame(writers, &failure.cause) => {}
            _ => _ = self.failures.insert(task, failure),
        }
        Ok(())
    }

    /// Holds a job back until `input` is done. A partition job then starts over, so one that ran out of pieces waits
    /// for twice as many as it has read.
    fn park(&mut self, task: Task, mut input: Task) {
        if input.stage.step == Step::Fetch && self.plan.input() == Input::Ranges {
            let read = input.index.saturating_sub(self.plan.piece_at(self.plan.chunk_range(task.index).start));
            let further =
                (input.index..self.plan.fetch_count().min(input.index + read)).map(|piece| input.stage.task(piece));
            input = further.rev().find(|&piece| !self.ledger.has(piece)).unwrap_or(input);
        }
        self.parked.push((input, task));
    }

    /// Reads the ledger anew, and sends again whatever is not in it. Jobs are idempotent, so this is always safe.
    pub fn start_over(&mut self) -> Result<()> {
        self.withdraw_damaged()?;
        self.ledger = Ledger::load(&self.release, &self.plan)?;
        self.forget_lost_pieces()?;
        self.front = Front::default();
        self.round += 1;
        self.issued.clear();
        self.unanswered.clear();
        self.parked.clear();
        Ok(())
    }

    /// Reads the records whose replies may have been lost. Returns whether there were any.
    pub fn refresh(&mut self) -> Result<bool> {
        let before = self.ledger.all().count();
        self.ledger.refresh(&self.release, &self.plan)?;
        self.forget_lost_pieces()?;
        Ok(self.ledger.all().count() > before)
    }

    /// Notices if the release has been cancelled, restarted or deleted.
    pub fn check_plan(&mut self) -> Result<()> {
        match self.release.plan()? {
            Some(plan) if plan.cancelled => bail!("{} was cancelled", plan.name),
            Some(plan) if plan.id() != self.plan.id() && plan.identity() == self.plan.identity() => {
                self.ending = Some(Ending::Replanned)
            }
            Some(plan) if plan.id() == self.plan.id() => {
                if plan.epoch != self.plan.epoch {
                    self.planner = Planner::new(&plan, self.goal);
                    self.plan = plan;
                    self.start_over()?;
                }
            }
            _ => bail!("{} was deleted or restarted by someone else", self.plan.name),
        }
        Ok(())
    }

    /// Tells each dead letter's coordinator, this or another, that its job has failed. A worker that is killed for
    /// memory reports nothing itself.
    pub fn forward_dead_letters(&self) -> Result<()> {
        for letter in self.queue.dead_letters()? {
            if let Ok(job) = Job::decode(&letter.envelope().body[..])
                && let Ok(task) = job.task.parse()
            {
                let cause = "every worker that took it died or lost its connection. It may need more memory".to_owned();
                let failure = Some(ReleaseError::Fatal(cause).into_failure(task, "unknown", DELIVERY_LIMIT + 1));
                self.queue.reply(
                    &job.invocation,
                    Reply { task: job.task, round: job.round, failure, slots: None }.encode_to_vec(),
                )?;
                info!("{:?} {task} is a dead letter", job.release);
            }
            letter.acknowledge();
        }
        Ok(())
    }
}

fn is_feed(stage: Stage) -> bool {
    matches!(stage.step, Step::Fetch | Step::Ingest)
}
