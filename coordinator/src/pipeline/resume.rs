//! Goes on with a stored plan: to the end, or by one stage. See `Catalogue::current` for what a name of `None` means.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_proto::{Input, Plan, Set, Stage, Step};
use wikiparq_release::texts::cards;
use wikiparq_release::{Access, Ledger, Release, human};

use super::admit::{Existing, reconcile};
use crate::planner::{Goal, Planner};
use crate::source::{self, SourceHandle};
use crate::{Coordinator, Outcome, Request};

impl Coordinator<'_> {
    /// Goes on to a promoted release. `contact` is as in a [`Request`].
    pub fn resume(&self, name: Option<&str>, skip_bad_lines: bool, contact: Option<String>) -> Result<Outcome> {
        let (release, mut plan) = self.stored(name)?;
        if release.record(plan.id(), Stage::whole(Step::Check).task(0))?.is_none() {
            plan = with_todays_source(&release, plan)?;
        }
        plan.skip_bad_lines |= skip_bad_lines;
        self.supervise(plan, Goal::Release, &SourceHandle::for_resuming(contact))
    }

    /// Merges the runs of consecutive chunks, which must all be partitioned.
    pub fn group(&self, name: Option<&str>) -> Result<Outcome> {
        self.one_stage(name, Goal::Group)
    }

    /// Sorts the tables of one set or of both, and writes their cards.
    pub fn finalise(&self, name: Option<&str>, set: Option<Set>) -> Result<Outcome> {
        self.one_stage(name, Goal::Finalise(set))
    }

    fn one_stage(&self, name: Option<&str>, goal: Goal) -> Result<Outcome> {
        let (release, plan) = self.stored(name)?;
        if let Goal::Finalise(Some(set)) = goal
            && !plan.sets().contains(&set)
        {
            bail!("{} has no set {set}: processed tables without a release are all `main`", plan.name);
        }
        let ledger = Ledger::load(&release, &plan)?;
        let states = Planner::new(&plan, goal).states(&ledger);
        let needed = [
            (Step::Partition, "chunks are not COMPLETE", "partition"),
            (Step::Group, "groups are unfinished", "group"),
        ];
        for (step, what, verb) in needed.into_iter().take(if goal == Goal::Group { 1 } else { 2 }) {
            let stage = Stage::whole(step);
            let size = states.iter().find(|state| state.stage == stage).and_then(|state| state.size);
            // A stream that has not been read to its end has at least one more chunk.
            let size =
                size.unwrap_or(if step == Step::Partition { ledger.count(stage.at(Step::Ingest)) + 1 } else { 0 });
            let missing = (0..size).map(|index| stage.task(index)).filter(|&task| !ledger.has(task)).collect_vec();
            if !missing.is_empty() {
                let names = human::first_few(missing.into_iter().map(|task| plan.describe(task)));
                bail!(
                    "these {what}: {names}. Run `wikiparq {verb}` again, or go on to the end with:  {}",
                    self.catalogue.command("resume", &plan.name)
                );
            }
        }
        release.delete(
            &cards::stale_figures(&plan, &ledger).into_iter().map(|task| release.layout.record(task)).collect_vec(),
        )?;
        self.supervise(plan, goal, &SourceHandle::default())
    }

    fn stored(&self, name: Option<&str>) -> Result<(Release, Plan)> {
        let release = self.catalogue.current(name)?;
        let plan = release.plan()?;
        let plan =
            plan.with_context(|| format!("{} is promoted, and its work has been deleted", release.layout.name()))?;
        Ok((release, plan))
    }
}

/// Refuses a source that has changed where it has been read. A chunk of processed tables that failed may be replaced.
fn with_todays_source(release: &Release, mut plan: Plan) -> Result<Plan> {
    match plan.input() {
        Input::Ranges | Input::Stream => {
            plan.source.version = source::check_unchanged(release, &plan, &Access::Unlimited)?
        }
        Input::Processed | Input::ProcessedAlone => {
            let request = Request {
                name: Some(plan.name.clone()),
                part_size: Some(plan.part_size),
                filters: plan.filters.clone(),
                ..Request::of(&plan.source.location)
            };
            if let Existing::Begun(today) = reconcile(release, source::examine(&request)?.0, false)? {
                plan = Plan { skip_bad_lines: plan.skip_bad_lines, ..today };
            }
        }
        Input::Subset => {}
    }
    Ok(plan)
}
