//! The commands that make a plan and run it: `release`, `partition` and `subset`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use tracing::{info, warn};
use url::Url;
use wikiparq_proto::{Plan, sealed};

use super::Shelf;
use super::adopt::{Found, adopt};
use super::runner::Runner;
use crate::arguments::{Format, FromSource, Subset};
use crate::finish::{self, Pointer, cards, summary};
use crate::planner::{Goal, Ledger};
use crate::published::Published;
use crate::source::estimate::{check_room, estimate};
use crate::source::subset::{self, Choice};
use crate::source::{self, Request, Supply, site};
use crate::{ids, words};

/// `release` and `partition`.
pub(crate) fn from_source(shelf: &Shelf, from: &FromSource, goal: Goal, out: &mut dyn Write) -> Result<()> {
    let runner = Runner::new(shelf, &from.running)?;
    let FromSource { chunk_size, part_size, skip_bad_lines, .. } = *from;
    let request =
        Request { name: shelf.name.clone(), chunk_size, part_size, filters: from.filters.to_filters(), skip_bad_lines };
    let Some(OnSite { mirror, date, extension }) = OnSite::of(from) else {
        let (plan, supply) = source::examine(&from.source, &request)?;
        return begin(shelf, &runner, from, plan, &supply, goal, out);
    };
    if date.is_none() && !from.restart && !from.dry_run {
        for plan in unfinished_latest(shelf, &request)? {
            info!("finishing {} first", plan.name);
            // It is fetched from today's mirror if that has it.
            let extension = plan.source.location.rsplit('.').next().unwrap_or(extension);
            let moved = site::resolve(&mirror, plan.source.date.as_deref(), extension).map(|(_, url)| url.to_string());
            let request = Request {
                name: Some(plan.name),
                chunk_size: Some(plan.chunk_size),
                part_size: Some(plan.part_size),
                ..request.clone()
            };
            match source::examine(moved.as_ref().unwrap_or(&plan.source.location), &request) {
                Ok((mut plan, supply)) => {
                    plan.source.from_latest = true;
                    begin(shelf, &runner, from, plan, &supply, goal, out)?;
                }
                // The site keeps only a few weeks' dumps.
                Err(error) => warn!("it cannot be finished, and is left as it is: {error:#}"),
            }
        }
    }
    let (resolved, url) = site::resolve(&mirror, date.as_deref(), extension)?;
    let release = shelf.release(request.name.as_ref().unwrap_or(&resolved))?;
    if let Some(Published { manifest, .. }) = Published::find(&release)?
        && source::is_dump_of(&manifest.source.name, &resolved)
        && manifest.options.filters == request.filters
    {
        if let Some(plan) = release.plan()?.filter(|_| !from.dry_run) {
            finish::promote(&release, &plan, &Ledger::default(), Pointer::Leave)?;
        }
        return Ok(writeln!(out, "The dump of {resolved} is already released, as {}", manifest.name)?);
    }
    let (mut plan, supply) = source::examine(url.as_str(), &request)?;
    plan.source.from_latest = date.is_none();
    begin(shelf, &runner, from, plan, &supply, goal, out)
}

/// A dump that has to be looked up on a site.
struct OnSite {
    mirror: Url,
    /// `None` for the newest.
    date: Option<String>,
    extension: &'static str,
}

impl OnSite {
    fn of(from: &FromSource) -> Option<OnSite> {
        let extension = if matches!(from.format, Format::Gz) { "gz" } else { "bz2" };
        let digits = from.source.replace('-', "");
        let is_date = digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit());
        if (from.source == "latest" || is_date) && !std::path::Path::new(&from.source).is_file() {
            return Some(OnSite { mirror: from.mirror.clone(), date: is_date.then_some(digits), extension });
        }
        // The site's own `latest-all` changes under a running download.
        let url: Url = from.source.parse().ok().filter(|_| source::is_url(&from.source))?;
        let extension = ["gz", "bz2"]
            .into_iter()
            .find(|extension| url.path().ends_with(&format!("/latest-all.json.{extension}")))?;
        Some(OnSite { mirror: url.join(".").ok()?, date: None, extension })
    }
}

/// The releases that an earlier `latest` with the same filters began, and that nobody has cancelled.
fn unfinished_latest(shelf: &Shelf, request: &Request) -> Result<Vec<Plan>> {
    let unfinished = shelf.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted);
    let plans: Vec<Plan> = unfinished.filter_map(|(release, _)| release.plan().ok()?).collect();
    let is_ours =
        |plan: &Plan| request.name.as_ref().is_none_or(|name| *name == plan.name) && plan.filters == request.filters;
    Ok(plans.into_iter().filter(|plan| plan.source.from_latest && !plan.cancelled && is_ours(plan)).collect())
}

fn begin(
    shelf: &Shelf,
    runner: &Runner,
    from: &FromSource,
    plan: Plan,
    supply: &Supply,
    goal: Goal,
    out: &mut dyn Write,
) -> Result<()> {
    let (release, plan) =
        (shelf.release(&plan.name)?, runner.fit(Plan { file_per_key: goal == Goal::Partition, ..plan }));
    if from.dry_run {
        return describe(shelf, &plan, supply, out);
    }
    let plan = match adopt(&release, plan, from.restart)? {
        Found::Whole(manifest) => {
            return Ok(summary::write(out, &manifest, &shelf.location, runner.began.elapsed().as_secs_f64())?);
        }
        Found::New(plan) => {
            shelf.store.free_space().map(|free| check_room(&plan, supply, &shelf.location, free)).transpose()?;
            plan
        }
        Found::Begun(plan) => {
            source::check_same_pipe(&release, &plan, supply)?;
            plan
        }
    };
    info!("{}: {} of {}", plan.name, how(&plan), plan.source.location);
    runner.run(plan, goal, supply, out)
}

fn how(plan: &Plan) -> String {
    plan.chunk_count().map_or("one stream".to_owned(), |count| words::counted(count, "chunk"))
}

/// `--dry-run`.
fn describe(shelf: &Shelf, plan: &Plan, supply: &Supply, out: &mut dyn Write) -> Result<()> {
    let source = &plan.source;
    writeln!(out, "Release:  {} in {}", plan.name, shelf.location)?;
    writeln!(out, "Source:   {} ({}, {})", source.location, words::size(source.size), source.compression())?;
    let chunk_size = if plan.is_dump() { format!(" --chunk-size {},", plan.chunk_size) } else { String::new() };
    writeln!(out, "Plan:     {},{chunk_size} --part-size {}", how(plan), plan.part_size)?;
    if !plan.filters.is_empty() {
        writeln!(out, "Filters:  {}", cards::flags(&plan.filters).join(" "))?;
    }
    let Some(estimate) = estimate(plan, supply)? else {
        return Ok(writeln!(out, "Space:    not known, because the source is a pipe")?);
    };
    writeln!(out, "Space:    about {} at the peak, estimated from a sample", words::size(estimate.peak()))?;
    let tables = estimate.tables.iter().filter(|_| plan.is_dump()).map(|(table, &bytes)| (format!("  {table}"), bytes));
    let others = [("scratch", estimate.scratch), ("copy of the source", estimate.copy)]
        .map(|(what, bytes)| (what.to_owned(), bytes));
    let free = shelf.store.free_space().map(|free| ("free now".to_owned(), free));
    let rows = [("published".to_owned(), estimate.published())].into_iter().chain(tables).chain(others).chain(free);
    Ok(writeln!(out, "\n{}", words::table(&["", "size"], 1, rows.map(|(what, bytes)| vec![what, words::size(bytes)])))?)
}

pub(crate) fn subset(shelf: &Shelf, options: &Subset, out: &mut dyn Write) -> Result<()> {
    let (runner, parent) = (Runner::new(shelf, &options.running)?, shelf.finished()?);
    let choice = match &options.ids {
        Some(file) => Choice::Ids(ids::read_ids(file)?),
        None => Choice::InstancesOf(options.instance_of.iter().cloned().sorted().dedup().collect()),
    };
    let request = Request { part_size: options.part_size, ..Request::default() };
    let (plan, selection, unknown) =
        subset::examine(&parent, choice, &options.to, options.running.resources.threads(), &request)?;
    let release = shelf.release(&plan.name)?;
    match adopt(&release, plan, options.restart)? {
        Found::Whole(manifest) => {
            summary::write(out, &manifest, &shelf.location, runner.began.elapsed().as_secs_f64())?
        }
        Found::New(plan) | Found::Begun(plan) => {
            release.put(&release.layout.selection(), &sealed::seal(selection))?;
            runner.run(plan, Goal::Release, &Supply::default(), out)?;
        }
    }
    if !unknown.is_empty() {
        writeln!(
            out,
            "Not found in {} ({}): {}",
            parent.manifest.name,
            words::count(unknown.len() as u64),
            words::some(unknown)
        )?;
    }
    Ok(())
}
