//! The life of one job, from its delivery to its acknowledgement.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{Span, debug, info_span, warn};
use wikiparq_backend::queue::{Delivery, Queue};
use wikiparq_backend::{process_name, telemetry};
use wikiparq_proto::{Failure, Job, Message, PROTOCOL_VERSION, Reply, Task, now_ms};
use wikiparq_release::{Access, Release, ReleaseError, Result};

use crate::context::{Context, Output};
use crate::jobs;
use crate::stats::{self, Outcome};

/// A job fails for good when a service could not be reached in this many of its deliveries.
pub(crate) const TRANSIENT_ATTEMPTS: u32 = 8;

/// Does the jobs that it is handed.
pub struct Worker {
    queue: Arc<dyn Queue>,
    access: Access,
    name: String,
    /// A job that is given back returns at once, so without a pause a short outage would use up its deliveries.
    pub retry_pause: Duration,
    /// How many jobs the worker does at once, which it tells the coordinator.
    pub(crate) slots: u32,
}

/// A job whose work is over, and of which nothing is visible yet.
pub struct Attempt {
    delivery: Box<dyn Delivery>,
    job: Job,
    task: Task,
    span: Span,
    started: (Instant, i64),
    /// `None` if the task was done already.
    output: Result<Option<Output>>,
}

impl Worker {
    /// A worker that replies on `queue`.
    pub fn new(queue: Arc<dyn Queue>, access: Access) -> Worker {
        Worker { queue, access, name: process_name(), retry_pause: Duration::from_secs(2), slots: 1 }
    }

    pub(crate) fn queue(&self) -> &dyn Queue {
        &*self.queue
    }

    /// The first half of a job, which needs a processor. Returns `None` if the message is not a job for this worker.
    pub fn work(&self, delivery: Box<dyn Delivery>) -> Option<Attempt> {
        let job = Job::decode(&delivery.envelope().body[..]).ok();
        if let Some(other) =
            job.as_ref().map(|job| job.protocol).filter(|&other| other != PROTOCOL_VERSION && other > 0)
        {
            // In its own queue the job waits for a worker of its version, with all its deliveries left.
            match self.queue.send(other, vec![delivery.envelope().clone()]) {
                Ok(()) => delivery.acknowledge(),
                Err(_) => delivery.retry(),
            }
            return None;
        }
        let Some((task, job)) = job.and_then(|job| Some((job.task.parse::<Task>().ok()?, job))) else {
            warn!("dropped a message that is not a job");
            delivery.acknowledge();
            return None;
        };
        let span = info_span!("job", otel.name = %format!("{} job", task.stage), release = job.release, %task, attempt = delivery.attempt());
        telemetry::adopt(&span, &delivery.envelope().trace);
        let started = (Instant::now(), now_ms());
        let output = span.in_scope(|| {
            let release = self.release(&job)?;
            let Some(plan) = release.still_to_do(job.plan, job.epoch, task)? else { return Ok(None) };
            let context = Context { release: &release, plan: &plan, plan_id: job.plan, task, access: &self.access };
            catch_unwind(AssertUnwindSafe(|| jobs::run(&context)))
                .unwrap_or_else(|panic| Err(panicked(&*panic)))
                .map(Some)
        });
        Some(Attempt { delivery, job, task, span, started, output })
    }

    /// The second half of a job, which commits and replies, and mostly waits for the store.
    pub fn finish(&self, attempt: Attempt) {
        let Attempt { delivery, job, task, span, started, output } = attempt;
        let _entered = span.enter();
        let committed = output.and_then(|output| {
            output.map_or(Ok(Outcome::Duplicate), |output| self.commit(&job, task, started.1, output))
        });
        // An error means nothing if another worker has finished the job, and its inputs have been deleted since.
        let result = committed.or_else(|error| {
            match self.release(&job).and_then(|release| release.still_to_do(job.plan, job.epoch, task)) {
                Ok(None) => Ok(Outcome::Duplicate),
                Ok(Some(_)) => Err(error),
                Err(other) => Err(other),
            }
        });
        let outcome = match result {
            Ok(outcome) => {
                debug!("{} {task}: {outcome} in {:.3?}", job.release, started.0.elapsed());
                self.reply(delivery, &job, None);
                outcome
            }
            Err(ReleaseError::Transient(cause)) if delivery.attempt() < TRANSIENT_ATTEMPTS => {
                warn!("{} {task}: {cause}; it will be tried again", job.release);
                std::thread::sleep(self.retry_pause);
                delivery.retry();
                Outcome::Retried
            }
            Err(error) => {
                let is_failure = matches!(
                    error,
                    ReleaseError::Transient(_) | ReleaseError::Fatal(_) | ReleaseError::BadSource { .. }
                );
                // A coordinator in this process reports the failure itself.
                if is_failure && !matches!(self.access, Access::Unlimited) {
                    warn!("{:?} {task}: {error}", job.release);
                }
                let failure = error.into_failure(task, &self.name, delivery.attempt());
                self.reply(delivery, &job, Some(failure));
                if is_failure { Outcome::Failed } else { Outcome::Dropped }
            }
        };
        stats::count_job(task.stage.step, outcome, started.0.elapsed());
    }

    fn release(&self, job: &Job) -> Result<Release> {
        let release = Release::new(self.access.store(&job.store)?, &job.release)?;
        let id = job.plan;
        let epoch = job.epoch;
        Ok(release
            .fenced(move |release| Ok(release.plan()?.is_some_and(|plan| (plan.id(), plan.epoch) == (id, epoch)))))
    }

    fn commit(&self, job: &Job, task: Task, started_ms: i64, output: Output) -> Result<Outcome> {
        let release = self.release(job)?;
        if release.still_to_do(job.plan, job.epoch, task)?.is_none() {
            return Ok(Outcome::Duplicate);
        }
        release.store.commit(output.files)?;
        let record = release.put_record(job.plan, task, started_ms, output.record)?;
        stats::count_record(task.stage.step, &record);
        // If this fails, promotion sweeps up.
        release.delete(&output.needless)?;
        Ok(Outcome::Done)
    }

    /// The job is acknowledged only once its coordinator is sure to hear of it.
    fn reply(&self, delivery: Box<dyn Delivery>, job: &Job, failure: Option<Failure>) {
        let reply = Reply { task: job.task.clone(), round: job.round, failure, slots: Some(self.slots) };
        match self.queue.reply(&job.invocation, reply.encode_to_vec()) {
            Ok(()) => delivery.acknowledge(),
            Err(_) => delivery.retry(),
        }
    }
}

fn panicked(panic: &(dyn std::any::Any + Send)) -> ReleaseError {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    ReleaseError::Fatal(format!("the job panicked: {}", message.unwrap_or("for no stated reason")))
}
