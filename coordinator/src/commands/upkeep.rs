//! `list`, `cancel`, `delete` and `prune`.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;
use wikiparq_backend::in_parallel;
use wikiparq_proto::Input;
use wikiparq_worker::Release;

use super::Shelf;
use super::adopt::{discard, end_epoch};
use super::shelf::{self, State};
use crate::published::Published;
use crate::words;

/// A line of `list`.
#[derive(Serialize)]
struct Entry {
    name: String,
    state: State,
    latest: bool,
    /// A filtered release or a subset.
    partial: bool,
    date: Option<String>,
    promoted: Option<String>,
    size: u64,
    work_size: u64,
    #[serde(skip)]
    release: Release,
}

impl Entry {
    fn of(release: Release, latest: Option<&str>) -> Result<Entry> {
        let size = |folder: String| release.store.list(&folder).map(|files| files.iter().map(|(_, size)| size).sum());
        let sizes = in_parallel(2, [release.layout.published(), release.layout.work()], size)?;
        let manifest = Published::find(&release)?.map(|published| published.manifest);
        let (date, filters) = match &manifest {
            Some(manifest) => (manifest.source.date.clone(), manifest.options.filters.clone()),
            None => release.plan().ok().flatten().map(|plan| (plan.source.date, plan.filters)).unwrap_or_default(),
        };
        Ok(Entry {
            name: release.layout.name().to_owned(),
            state: shelf::state(&release)?,
            latest: latest == Some(release.layout.name()),
            partial: !filters.is_empty(),
            date,
            promoted: manifest.map(|manifest| manifest.created),
            size: sizes[0],
            work_size: sizes[1],
            release,
        })
    }
}

/// Oldest first: by the dump's date, and among equals by the time of promotion.
fn entries(shelf: &Shelf) -> Result<Vec<Entry>> {
    let _meter = shelf.screen.spinner("listing the releases");
    let (latest, at_once) = (shelf.latest_name()?, shelf.store.concurrency());
    let mut entries = in_parallel(at_once, shelf.releases()?, |(release, _)| Entry::of(release, latest.as_deref()))?;
    entries.sort_by_cached_key(|entry| {
        let day_promoted =
            entry.promoted.as_ref().map(|time| time.chars().filter(char::is_ascii_digit).take(8).collect());
        let day: Option<String> = entry.date.clone().or(day_promoted);
        (day.is_none(), day, entry.promoted.is_none(), entry.promoted.clone())
    });
    Ok(entries)
}

pub(crate) fn list(shelf: &Shelf, json: bool, out: &mut dyn Write) -> Result<()> {
    let entries = entries(shelf)?;
    let row = |entry: &Entry| {
        let marks = [(entry.latest, ", latest"), (entry.partial, ", partial")]
            .into_iter()
            .filter_map(|(applies, mark)| applies.then_some(mark));
        let state = format!("{}{}", entry.state, marks.format(""));
        vec![
            entry.name.clone(),
            state,
            entry.promoted.clone().unwrap_or_default(),
            words::size(entry.size),
            words::size(entry.work_size),
        ]
    };
    match json {
        true => writeln!(out, "{}", serde_json::to_string_pretty(&entries)?)?,
        false if entries.is_empty() => writeln!(out, "{} has no releases", shelf.location)?,
        false => writeln!(
            out,
            "{}",
            words::table(&["name", "state", "promoted", "size", "work"], 3, entries.iter().map(row))
        )?,
    }
    Ok(())
}

pub(crate) fn cancel(shelf: &Shelf, out: &mut dyn Write) -> Result<()> {
    let release = shelf.current()?;
    let name = release.layout.name();
    if shelf::state(&release)? == State::Promoted {
        bail!("{name} is promoted, so there is nothing to cancel");
    }
    end_epoch(&release, true)?;
    Ok(writeln!(out, "Cancelled {name}. What is done is kept. To go on:  {}", shelf.command("resume", name))?)
}

pub(crate) fn delete(shelf: &Shelf, name: &str, yes: bool, out: &mut dyn Write) -> Result<()> {
    let Some((release, _)) = shelf.releases()?.into_iter().find(|(release, _)| release.layout.name() == name) else {
        bail!("{} has no release named {name}", shelf.location)
    };
    remove(shelf, &[Entry::of(release, shelf.latest_name()?.as_deref())?], yes, out)
}

pub(crate) fn prune(shelf: &Shelf, keep: usize, yes: bool, out: &mut dyn Write) -> Result<()> {
    // A source without a date may be anything, so it never takes the place of a dump with one.
    let whole = entries(shelf)?.into_iter().filter(|entry| !entry.partial);
    let (dated, undated) = whole.partition(|entry| entry.date.is_some());
    let mut whole = [dated, undated].into_iter().flat_map(|entries| all_but_newest(entries, keep)).collect_vec();
    let parents = parents_in_use(shelf)?;
    whole.retain(|entry| !entry.latest && entry.state != State::Running && !parents.contains_key(&entry.name));
    if whole.is_empty() { Ok(writeln!(out, "There is nothing to prune")?) } else { remove(shelf, &whole, yes, out) }
}

/// An unfinished release goes only if it is older than all that are kept, and so will never be wanted.
fn all_but_newest(mut entries: Vec<Entry>, keep: usize) -> Vec<Entry> {
    let promoted = entries.iter().positions(|entry| entry.state == State::Promoted).collect_vec();
    let first_kept =
        promoted.get(promoted.len().saturating_sub(keep)).copied().or(promoted.last().map(|last| last + 1));
    entries.truncate(first_kept.unwrap_or(0));
    entries
}

/// The releases that a running subset reads, each with that subset's name.
fn parents_in_use(shelf: &Shelf) -> Result<HashMap<String, String>> {
    let mut parents = HashMap::new();
    for (release, _) in shelf.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted) {
        if let Some(plan) = release.plan().ok().flatten().filter(|plan| plan.input() == Input::Subset)
            && shelf::coordinator(&release)?.is_some()
        {
            parents.insert(plan.source.location, plan.name);
        }
    }
    Ok(parents)
}

fn check_removable(shelf: &Shelf, Entry { name, release, .. }: &Entry) -> Result<()> {
    if shelf.latest_name()?.as_ref() == Some(name) {
        bail!("{name} is the latest release. Promote another first");
    }
    if shelf::coordinator(release)?.is_some() {
        bail!("{name} is running. Cancel it first");
    }
    if let Some(subset) = parents_in_use(shelf)?.get(name) {
        bail!("the subset {subset} is being taken from {name}. Cancel it first");
    }
    Ok(())
}

fn remove(shelf: &Shelf, entries: &[Entry], yes: bool, out: &mut dyn Write) -> Result<()> {
    entries.iter().try_for_each(|entry| check_removable(shelf, entry))?;
    let size = words::size(entries.iter().map(|entry| entry.size + entry.work_size).sum());
    let question =
        format!("Delete {} ({size}) from {}?", entries.iter().map(|entry| &entry.name).join(", "), shelf.location);
    if !yes && !std::io::stdin().is_terminal() {
        bail!("{question} There is no terminal to ask on, so say --yes");
    }
    if !yes && !dialoguer::Confirm::new().with_prompt(question).default(false).interact()? {
        bail!("nothing was deleted");
    }
    for entry in entries {
        // The answer may have taken a while.
        check_removable(shelf, entry)?;
        let meter = shelf.screen.spinner(format!("deleting {}", entry.name));
        discard(&entry.release)?;
        drop(meter);
        writeln!(out, "Deleted {}", entry.name)?;
    }
    Ok(())
}
