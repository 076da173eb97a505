//! Takes an admitted plan to its goal, and leaves the store in order however that ends.

use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use tracing::{info_span, warn};
use wikiparq_proto::failure::Kind;
use wikiparq_proto::location::is_url;
use wikiparq_proto::{Failure, Plan, Stage, Step, checksummed};
use wikiparq_release::catalogue::{discard, end_epoch};
use wikiparq_release::{LostParts, Promoted, Release, ReleaseError};

use super::drive::{Driven, Failed, drive};
use super::heartbeat::with_heartbeat;
use crate::driver::session::Invocation;
use crate::planner::Goal;
use crate::source::{BadDownload, SourceHandle};
use crate::{Coordinator, Outcome};

impl Coordinator<'_> {
    pub(super) fn supervise(&self, plan: Plan, goal: Goal, source: &SourceHandle) -> Result<Outcome> {
        let plan = self.adapt_plan(plan);
        let release = self.fenced(&plan)?;
        let _span = info_span!("release", release = plan.name).entered();
        if release.plan().ok().flatten().as_ref() != Some(&plan) {
            release.put_plan(&plan)?;
        }
        release.delete(&[release.layout.failures()])?;
        self.observer.starting(&plan);
        let invocation = Invocation {
            id: &format!("{:016x}", fastrand::u64(..)),
            store: &self.catalogue.location,
            settings: &self.settings,
            progress: self.progress(),
            lacks_workers: &AtomicBool::new(self.settings.broker.is_some()),
        };
        let result = with_heartbeat(&release, invocation.lacks_workers, || {
            match drive(&invocation, &release, plan.clone(), goal, source)? {
                Driven::Reached(plan, ledger) => self.conclude(&release, &plan, &ledger, goal),
                Driven::Waiting { set, other } => Ok(Outcome::Waiting { set, other }),
            }
        });
        result.map_err(|error| {
            if let Err(unrecorded) = store_failure(&invocation, &release, &error) {
                warn!("the failure could not be recorded: {unrecorded:#}");
            }
            if error.is::<LostParts>() { error } else { anyhow!("{error:#}\n{}", self.advice(&plan, &error)) }
        })
    }

    /// How to go on after an error.
    fn advice(&self, plan: &Plan, error: &anyhow::Error) -> String {
        let more = match plan.is_dump() && blames_source(error) {
            true if is_url(&plan.source.location) => {
                "\nIf the server's copy is at fault, give `release` another --mirror or URL: what is done is kept"
            }
            true => {
                "\nA source that has been mended or replaced is another source: run its command again with --restart"
            }
            false if plan.is_pipe() => "\nIf the source was not read to its end, run the first command again instead",
            false => "",
        };
        format!("To go on once the cause is gone:  {}{more}", self.catalogue.command("resume", &plan.name))
    }
}

/// Drops the release's queued jobs, and leaves the cause for `status`.
fn store_failure(invocation: &Invocation, release: &Release, error: &anyhow::Error) -> Result<()> {
    let Some(plan) = release.plan()?.filter(|plan| !plan.cancelled) else { return Ok(()) };
    if Promoted::find(release)?.is_some() {
        return Ok(());
    }
    if error.is::<BadDownload>() {
        let epoch = discard(release)?.epoch;
        release.put_plan(&Plan { epoch, discarded: Some(true), ..plan })?;
    } else if invocation.settings.broker.is_some() && error.is::<Failed>() {
        end_epoch(release, false)?;
    }
    let own = ReleaseError::Fatal(format!("{error:#}")).into_failure(
        Stage::whole(Step::Check).task(0),
        &wikiparq_backend::process_name(),
        1,
    );
    let own = [Failure { task: "coordinator".into(), ..own }];
    let failures = error.downcast_ref::<Failed>().map_or(&own[..], |failed| &failed.failures);
    let draft = |(number, failure)| {
        release.draft_of(&release.layout.failure(invocation.id, number), &checksummed::encode(failure))
    };
    Ok(release.store.commit(failures.iter().enumerate().map(draft).try_collect()?)?)
}

fn blames_source(error: &anyhow::Error) -> bool {
    let in_job = error
        .downcast_ref::<Failed>()
        .is_some_and(|failed| failed.failures.iter().any(|failure| failure.kind() == Kind::BadSource));
    in_job || matches!(error.downcast_ref(), Some(ReleaseError::BadSource { .. }))
}
