//! The commands that make a plan and run it: `release`, `partition` and `subset`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use tracing::info;
use wikiparq_proto::{Plan, sealed};
use wikiparq_worker::Access;

use super::adopt::{Found, adopt};
use super::runner::Runner;
use super::{Shelf, dry_run, on_site};
use crate::arguments::{FromSource, Subset};
use crate::planner::Goal;
use crate::source::estimate::check_room;
use crate::source::feed::compare_stream;
use crate::source::subset::{self, Choice};
use crate::source::{self, Request, Supply};
use crate::{ids, keys, words};

/// A `release` or `partition` command.
pub(super) struct Beginning<'a> {
    pub(super) shelf: &'a Shelf,
    pub(super) from: &'a FromSource,
    runner: Runner<'a>,
    goal: Goal,
}

/// `release` and `partition`.
pub(crate) fn from_source(shelf: &Shelf, from: &FromSource, goal: Goal, out: &mut dyn Write) -> Result<()> {
    let beginning = Beginning { shelf, from, runner: Runner::new(shelf, &from.running)?, goal };
    let request = Request {
        name: shelf.name.clone(),
        chunk_size: from.chunk_size,
        part_size: from.part_size,
        filters: from.filters.to_filters(),
        skip_bad_lines: from.skip_bad_lines,
        contact: from.contact.contact.clone(),
    };
    if let Some(wanted) = on_site::Wanted::of(from)? {
        let filters = keys::read_filters(&request.filters, || Ok(Vec::new()))?;
        return on_site::release(&beginning, &wanted, &Request { filters, ..request }, out);
    }
    let (plan, supply) = source::examine(&from.source, &request)?;
    let filters = keys::read_filters(&plan.filters, || source::keys_in_sample(&plan, &supply))?;
    beginning.run(Plan { filters, ..plan }, &supply, out)
}

impl Beginning<'_> {
    /// Starts a plan, or goes on with what its name holds of it.
    pub(super) fn run(&self, plan: Plan, supply: &Supply, out: &mut dyn Write) -> Result<()> {
        let Beginning { shelf, from, runner, goal } = self;
        let (release, plan) = (shelf.release(&plan.name)?, Plan { file_per_key: *goal == Goal::Partition, ..plan });
        let meter = shelf.screen.spinner(format!("examining {}", source::file_name(&plan.source.location)));
        let settled = |mut plan: Plan| source::choose_input(&mut plan, supply).map(|()| runner.fit(plan));
        let slots = from.running.resources.capacity().working;
        if from.dry_run {
            let report = dry_run::report(shelf, &settled(plan)?, supply, slots)?;
            drop(meter);
            return Ok(write!(out, "{report}")?);
        }
        let plan = match adopt(&release, plan, from.restart)? {
            Found::Whole(manifest) => {
                drop(meter);
                return shelf.summarise(&release, &manifest, runner.began.elapsed().as_secs_f64(), out);
            }
            Found::New(plan) => {
                let plan = settled(plan)?;
                shelf
                    .store
                    .free_space()
                    .map(|free| check_room(&plan, supply, slots, &shelf.location, free))
                    .transpose()?;
                plan
            }
            // A pipe is known only by its start.
            Found::Begun(plan) if source::is_pipe(&plan) => compare_stream(&release, &plan, supply).map(|()| plan)?,
            Found::Begun(mut plan) => {
                plan.source.version = source::check_unchanged(&release, &plan, &Access::Unlimited)?;
                plan
            }
        };
        drop(meter);
        info!("{}: {} of {}", plan.name, dry_run::chunks(&plan), plan.source.location);
        runner.run(plan, *goal, supply, out)
    }
}

pub(crate) fn subset(shelf: &Shelf, options: &Subset, out: &mut dyn Write) -> Result<()> {
    let (runner, parent) = (Runner::new(shelf, &options.running)?, shelf.finished()?);
    let choice = match &options.ids {
        Some(file) => {
            let _meter = shelf.screen.spinner("reading the ids");
            Choice::Ids(ids::read_ids(file)?)
        }
        None => Choice::InstancesOf(options.instance_of.iter().cloned().sorted().dedup().collect()),
    };
    let request = Request { part_size: options.part_size, ..Request::default() };
    let (plan, selection, unknown) =
        subset::examine(&parent, choice, &options.to, options.running.resources.threads(), shelf.screen, &request)?;
    let release = shelf.release(&plan.name)?;
    match adopt(&release, plan, options.restart)? {
        Found::Whole(manifest) => shelf.summarise(&release, &manifest, runner.began.elapsed().as_secs_f64(), out)?,
        Found::New(plan) | Found::Begun(plan) => {
            runner.release(&plan)?.put(&release.layout.selection(), &sealed::encode(&selection.to_stored()))?;
            drop(selection);
            runner.run(plan, Goal::Release, &Supply::default(), out)?;
        }
    }
    if unknown.count() > 0 {
        writeln!(
            out,
            "Not found in {} ({}): {}",
            parent.manifest.name,
            words::count(unknown.count()),
            words::some(unknown.iter())
        )?;
    }
    Ok(())
}
