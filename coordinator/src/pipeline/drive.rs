//! Runs drivers until one reaches the goal. A download may have to be mended, or a source read in another way.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tracing::{info, warn};
use wikiparq_proto::{Failure, Input, Plan, Set};
use wikiparq_release::catalogue::{discard, end_epoch};
use wikiparq_release::{Ledger, Promoted, Release, ReleaseError};

use crate::driver::Ending;
use crate::driver::session::{self, Invocation};
use crate::planner::Goal;
use crate::source::feed::refetch;
use crate::source::{BadDownload, SourceHandle};

/// A chunk whose bytes differ this often, and still have a fault, is not fetched again.
const MAX_MENDINGS: u32 = 8;

/// How driving ended, if not with an error.
pub(super) enum Driven {
    /// The goal is reached. The plan may have changed on the way.
    Reached(Box<Plan>, Box<Ledger>),
    /// The rest needs the other set, which the goal does not include.
    Waiting { set: Set, other: Set },
}

/// Tasks that cannot succeed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failed {
    message: String,
    pub(super) failures: Vec<Failure>,
}

pub(super) fn drive(
    invocation: &Invocation,
    release: &Release,
    mut plan: Plan,
    goal: Goal,
    source: &SourceHandle,
) -> Result<Driven> {
    let mut mendings = HashMap::<u64, u32>::new();
    let mut may_stream_again = !plan.is_pipe();
    loop {
        let (mut ending, ledger) = match session::run(invocation, release, &plan, goal, source) {
            // Nothing tells where in a stream the wrong byte was.
            Err(error) if error.is::<BadDownload>() && plan.input() == Input::Stream && may_stream_again => {
                ensure!(Promoted::find(release)?.is_none(), ReleaseError::Stale);
                warn!("{error:#}, and is downloaded once more");
                plan.epoch = discard(release)?.epoch;
                may_stream_again = false;
                release.put_plan(&plan)?;
                continue;
            }
            other => other?,
        };
        if let Ending::SuspectDownload { suspect, otherwise } = ending {
            let _meter = invocation.progress.spinner(format!("fetching again from byte {}", suspect.start));
            let times = mendings.entry(suspect.start).or_default();
            (plan.epoch, *times) = (end_epoch(release, false)?, *times + 1);
            if *times <= MAX_MENDINGS && refetch::fetch_again(release, &plan, source, suspect)? {
                continue;
            }
            ending = *otherwise;
        }
        match ending {
            Ending::Reached => return Ok(Driven::Reached(Box::new(plan), Box::new(ledger))),
            Ending::Waiting { stage, on } => return Ok(Driven::Waiting { set: stage.set, other: on.set }),
            Ending::Failed(failures) => {
                let describe = |failure: &Failure| {
                    format!(
                        "{} failed: {}",
                        failure.task.parse().map_or_else(|_| failure.task.clone(), |task| plan.describe(task)),
                        failure.cause
                    )
                };
                bail!(Failed { message: failures.iter().map(describe).join("\n"), failures });
            }
            Ending::MustStream => plan = stream_instead(release, plan)?,
            Ending::Replanned | Ending::SuspectDownload { .. } => plan = release.plan()?.ok_or(ReleaseError::Stale)?,
        }
    }
}

/// Changes the plan to stream the source from its start, and deletes what the chunks have written.
fn stream_instead(release: &Release, old: Plan) -> Result<Plan> {
    info!("{} cannot be read in ranges, so it is read from its start", old.source.location);
    let layout = &release.layout;
    let epoch = end_epoch(release, false)?;
    let plan = Plan { input: Input::Stream.into(), fetch: false, epoch, ..old };
    release.put_plan(&plan)?;
    let work = release.files_by_owner(&layout.work())?.own.into_iter();
    let is_stale = |path: &String| {
        ![layout.temporary(), layout.plan(), layout.heartbeat()].iter().any(|kept| path.starts_with(kept))
    };
    release.delete(&work.filter(is_stale).collect_vec())?;
    Ok(plan)
}
