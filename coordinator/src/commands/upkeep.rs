//! `list`, `cancel`, `delete` and `prune`.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use tracing::{info, warn};
use wikiparq_proto::Input;

use super::Shelf;
use crate::catalogue::removal::{discard, end_epoch, is_damaged};
use crate::catalogue::{self, Catalogue, Entry, State};
use crate::published::Inspected;
use crate::words;

fn entries(shelf: &Shelf, latest: Option<&str>) -> Result<Vec<Entry>> {
    let _meter = shelf.screen.spinner("listing the releases");
    let Catalogue { entries, others } = Catalogue::read(&shelf.store, latest)?;
    others.iter().for_each(|other| info!("{other}"));
    Ok(entries)
}

pub(crate) fn list(shelf: &Shelf, json: bool, out: &mut dyn Write) -> Result<()> {
    let latest = shelf.latest_name().inspect_err(|error| warn!("{error:#}")).unwrap_or_default();
    let entries = entries(shelf, latest.as_deref())?;
    let row = |entry: &Entry| {
        let marks = [(entry.latest, ", latest"), (entry.partial, ", partial"), (entry.copy, ", copy")]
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
    if catalogue::state(&release)? == State::Promoted {
        bail!("{name} is promoted, so there is nothing to cancel");
    }
    end_epoch(&release, true)?;
    Ok(writeln!(out, "Cancelled {name}. What is done is kept. To go on:  {}", shelf.command("resume", name))?)
}

pub(crate) fn delete(shelf: &Shelf, name: &str, yes: bool, out: &mut dyn Write) -> Result<()> {
    let release = shelf.release(name)?;
    if !release.has(&release.layout.manifest())? && !release.has(&release.layout.plan())? {
        bail!("{} has no release named {name}", shelf.location)
    }
    let entry =
        Entry::of(release, shelf.latest_name()?.as_deref())?.map_err(|why| anyhow!("{why}. It is left as it is"))?;
    let meter = shelf.screen.spinner(format!("{name} is the latest: looking whether it is damaged"));
    let may_be_latest = entry.latest && (entry.state != State::Promoted || is_damaged(&entry.release)?);
    drop(meter);
    remove(shelf, &[&entry], may_be_latest, yes, out)
}

pub(crate) fn prune(shelf: &Shelf, keep: usize, yes: bool, out: &mut dyn Write) -> Result<()> {
    let (entries, in_use) = (entries(shelf, shelf.latest_name()?.as_deref())?, in_use(shelf)?);
    let mut surplus = catalogue::prune::surplus(&entries, keep);
    surplus.retain(|entry| !in_use.contains_key(&entry.name));
    if surplus.is_empty() {
        Ok(writeln!(out, "There is nothing to prune")?)
    } else {
        remove(shelf, &surplus, false, yes, out)
    }
}

/// The releases that something else depends on, each with why it cannot be deleted.
fn in_use(shelf: &Shelf) -> Result<HashMap<String, String>> {
    let mut in_use = HashMap::new();
    for (release, _) in shelf.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted) {
        if let Some(plan) = release.plan().ok().flatten().filter(|plan| plan.input() == Input::Subset)
            && catalogue::coordinator(&release)?.is_some()
        {
            let why = format!("the subset {} is being taken from {}. Cancel it first", plan.name, plan.source.location);
            in_use.insert(plan.source.location, why);
        }
    }
    if let Some(link) = shelf.latest_name()?.map(|name| shelf.release(&name)).transpose()?.filter(catalogue::is_link)
        && let Some(target) = Inspected::of(&link)?.readable()
    {
        let why =
            format!("the latest, {}, is a link to {}. Promote another first", link.layout.name(), target.manifest.name);
        in_use.insert(target.manifest.name, why);
    }
    Ok(in_use)
}

fn check_removable(shelf: &Shelf, Entry { name, release, .. }: &Entry, may_be_latest: bool) -> Result<()> {
    if !may_be_latest && shelf.latest_name()?.as_ref() == Some(name) {
        bail!("{name} is the latest release. Promote another first");
    }
    if catalogue::coordinator(release)?.is_some() {
        let is_cancelled = release.plan().ok().flatten().is_some_and(|plan| plan.cancelled);
        ensure!(!is_cancelled, "{name} is cancelled, but its run has not stopped yet. Try again in a few seconds");
        bail!("{name} is running. Cancel it first");
    }
    in_use(shelf)?.remove(name).map_or(Ok(()), |why| Err(anyhow!(why)))
}

fn remove(shelf: &Shelf, entries: &[&Entry], may_be_latest: bool, yes: bool, out: &mut dyn Write) -> Result<()> {
    entries.iter().try_for_each(|entry| check_removable(shelf, entry, may_be_latest))?;
    let size = words::size(entries.iter().map(|entry| entry.size + entry.work_size).sum());
    let question =
        format!("Delete {} ({size}) from {}?", entries.iter().map(|entry| &entry.name).join(", "), shelf.location);
    if !yes && !std::io::stdin().is_terminal() {
        bail!("{question} There is no terminal to ask on, so say --yes");
    }
    if !yes
        && !dialoguer::Confirm::new()
            .with_prompt(question)
            .default(false)
            .interact()
            .inspect_err(crate::interrupt::wait_if_interrupted)?
    {
        bail!("nothing was deleted");
    }
    for entry in entries {
        // The answer may have taken a while.
        check_removable(shelf, entry, may_be_latest)?;
        let meter = shelf.screen.spinner(format!("deleting {}", entry.name));
        catalogue::latest::vacate(&entry.release)?;
        let left = discard(&entry.release)?.left;
        drop(meter);
        writeln!(out, "Deleted {}", entry.name)?;
        words::left(&left).map(|left| writeln!(out, "{left}")).transpose()?;
    }
    Ok(())
}
