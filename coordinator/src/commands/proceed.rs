//! The commands that go on with a stored plan: `group`, `finalise`, `promote` and `resume`.

use std::io::Write;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_proto::{Input, Plan, Stage, Step};
use wikiparq_worker::{Access, Release};

use super::Shelf;
use super::adopt::{Found, adopt};
use super::runner::Runner;
use crate::arguments::{Contact, Running};
use crate::finish::{self, Pointer, cards};
use crate::planner::{Goal, Ledger, Planner};
use crate::source::{self, Request, Supply};
use crate::{catalogue, words};

fn stored(shelf: &Shelf) -> Result<(Release, Plan)> {
    let release = shelf.current()?;
    let plan = release
        .plan()?
        .with_context(|| format!("{} is promoted, and its work has been deleted", release.layout.name()))?;
    Ok((release, plan))
}

/// `group` and `finalise`.
pub(crate) fn stage(shelf: &Shelf, running: &Running, goal: Goal, out: &mut dyn Write) -> Result<()> {
    let (runner, (release, plan)) = (Runner::new(shelf, running)?, stored(shelf)?);
    if let Goal::Finalise(Some(set)) = goal
        && !plan.sets().contains(&set)
    {
        bail!("{} has no set {set}: processed tables without a release are all `main`", plan.name);
    }
    let ledger = Ledger::load(&release, &plan)?;
    let standings = Planner::new(&plan, goal).standings(&ledger);
    let needed =
        [(Step::Partition, "chunks are not COMPLETE", "partition"), (Step::Group, "groups are unfinished", "group")];
    for (step, what, verb) in needed.into_iter().take(if goal == Goal::Group { 1 } else { 2 }) {
        let stage = Stage::whole(step);
        let size = standings.iter().find(|standing| standing.stage == stage).and_then(|standing| standing.size);
        // A stream that has not been read to its end has at least one more chunk.
        let size = size.unwrap_or(if step == Step::Partition { ledger.count(stage.at(Step::Ingest)) + 1 } else { 0 });
        let missing = (0..size).map(|index| stage.task(index)).filter(|&task| !ledger.has(task)).collect_vec();
        if !missing.is_empty() {
            let names = words::some(missing.into_iter().map(|task| plan.describe(task)));
            bail!(
                "these {what}: {names}. Run `wikiparq {verb}` again, or go on to the end with:  {}",
                shelf.command("resume", &plan.name)
            );
        }
    }
    release.delete(
        &cards::stale_figures(&plan, &ledger).into_iter().map(|task| release.layout.record(task)).collect_vec(),
    )?;
    runner.run(plan, goal, &Supply::default(), out)
}

pub(crate) fn resume(
    shelf: &Shelf,
    running: &Running,
    skip_bad_lines: bool,
    contact: Contact,
    out: &mut dyn Write,
) -> Result<()> {
    let (runner, (release, mut plan)) = (Runner::new(shelf, running)?, stored(shelf)?);
    if release.record(plan.id(), Stage::whole(Step::Check).task(0))?.is_none() {
        match plan.input() {
            Input::Ranges | Input::Stream => {
                plan.source.version = source::check_unchanged(&release, &plan, &Access::Unlimited)?
            }
            // A chunk that failed may have been replaced.
            Input::Processed | Input::ProcessedAlone => {
                let request = Request {
                    name: Some(plan.name.clone()),
                    part_size: Some(plan.part_size),
                    filters: plan.filters.clone(),
                    ..Request::default()
                };
                if let Found::Begun(today) =
                    adopt(&release, source::examine(&plan.source.location, &request)?.0, false)?
                {
                    plan = today;
                }
            }
            Input::Subset => {}
        }
    }
    runner.run(
        Plan { skip_bad_lines: skip_bad_lines || plan.skip_bad_lines, ..plan },
        Goal::Release,
        &Supply::for_resuming(contact.contact),
        out,
    )
}

pub(crate) fn promote(shelf: &Shelf, out: &mut dyn Write) -> Result<()> {
    let (release, meter) = (shelf.current()?, shelf.screen.spinner("promoting"));
    let name = release.layout.name();
    let manifest = match release.plan()? {
        Some(plan) => finish::promote(&release, &plan, &Ledger::load(&release, &plan)?, Pointer::Move)?,
        None => {
            let manifest = shelf.published(name)?.manifest;
            if catalogue::is_link(&release) && manifest.name != name {
                bail!("{name} is a link to {0}, and no release of its own. Promote {0}", manifest.name);
            }
            catalogue::latest::point_at(&release, &manifest)?;
            release.store.remove_if_empty(&release.layout.temporary());
            manifest
        }
    };
    drop(meter);
    let remark = shelf.latest_remark(&release, &manifest)?.unwrap_or_else(|| "It is the latest".into());
    Ok(writeln!(out, "Promoted {name}, in {}/{name}. {remark}", shelf.location)?)
}
