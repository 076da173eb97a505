//! Makes a finalised release whole: checks it, writes its manifest, and points `latest.json` at it.

use std::collections::HashMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::location::public_name;
use wikiparq_proto::manifest::{Counts, File, Manifest, Options, Origin};
use wikiparq_proto::{FORMAT_VERSION, Layout, Plan, Set, Stage, Table};

use crate::catalogue::latest;
use crate::promoted::Promoted;
use crate::texts::views;
use crate::{FilesByOwner, Ledger, LostParts, Release, human};

/// What promotion does with `latest.json` when the release is promoted already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LatestUpdate {
    /// Do only what an interrupted promotion left undone.
    IfUnfinished,
    /// Point `latest.json` at the release.
    Force,
}

/// Promotes a release. Each step can be repeated, so a promotion that was cut off is finished by the next.
pub fn promote(release: &Release, plan: &Plan, ledger: &Ledger, update: LatestUpdate) -> Result<Manifest> {
    let layout = &release.layout;
    let (manifest, insists) = match Promoted::find(release)? {
        Some(promoted) => {
            promoted.check_parts()?;
            (promoted.manifest, update == LatestUpdate::Force)
        }
        None => (write_manifest(release, plan, ledger)?, false),
    };
    if insists || release.get(&layout.promoted())?.is_none() {
        if insists || latest::objection(release, &manifest)?.is_none() {
            latest::point_at(release, &manifest)?;
        }
        release.put(&layout.promoted(), &[])?;
    }
    sweep(release)?;
    Ok(manifest)
}

/// Deletes what is left of the source, and the scratch that late jobs left.
fn sweep(release: &Release) -> Result<()> {
    let FilesByOwner { mut own, others } = release.files_by_owner(&release.layout.work())?;
    own.retain(|path| !release.layout.is_kept(path));
    human::left_paths(&others).inspect(|left| tracing::info!("{left}"));
    Ok(release.delete(&own)?)
}

fn write_manifest(release: &Release, plan: &Plan, ledger: &Ledger) -> Result<Manifest> {
    let unfinished: Vec<_> = plan.sets().iter().filter(|&&set| ledger.only(Stage::finish(set)).is_none()).collect();
    if !unfinished.is_empty() {
        bail!(
            "{} cannot be promoted: there is no finalise.done for {}. Run `wikiparq finalise`",
            plan.name,
            human::first_few(unfinished)
        );
    }
    let files = reconciled_files(release, plan, ledger)?;
    check_files(release, &files)?;
    let location = &plan.source.location;
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        name: plan.name.clone(),
        created: format!("{:.3}", jiff::Timestamp::now()),
        source: Origin {
            name: public_name(location).to_owned(),
            size: plan.source.size,
            fingerprint: plan.source.fingerprint.clone(),
            date: plan.source.date.clone(),
            sha1: plan.source.sha1.clone(),
        },
        options: Options { chunk_size: plan.chunk_size, part_size: plan.part_size, filters: plan.filters.clone() },
        counts: counts(plan, ledger),
        unmapped: ledger
            .sealed(Set::Both, Table::Unmapped)
            .map(|record| record.unmapped_paths.clone())
            .unwrap_or_default(),
        is_partial_copy: false,
        files,
    };
    views::write(release, &manifest)?;
    release.put(&release.layout.manifest(), &serde_json::to_vec_pretty(&manifest)?)?;
    Ok(manifest)
}

fn readable_tables(sets: &[Set]) -> impl Iterator<Item = (Set, Table)> {
    let homes = Table::readable().flat_map(|table| sets.iter().map(move |&set| (table.home(set), table)));
    homes.sorted().dedup()
}

/// The release's parts, provided that their rows are those that the parser counted before any transform.
fn reconciled_files(release: &Release, plan: &Plan, ledger: &Ledger) -> Result<Vec<File>> {
    let mut files = Vec::new();
    let mut faults = Vec::new();
    for (set, table) in readable_tables(plan.sets()).filter(|&(_, table)| plan.includes(table)) {
        let parts = ledger.sealed(set, table).map_or(&[][..], |record| &record.parts);
        let written = parts.iter().map(|part| part.rows).sum::<u64>();
        let expected = ledger.tallies().get(set, table).expected();
        if written as i64 != expected {
            faults.push(format!("{set} {table} has {written} rows, but the parser counted {expected}"));
        }
        files.extend(parts.iter().map(|part| File::of(&release.layout, set, table, part)));
    }
    if !faults.is_empty() {
        bail!("{} is not promoted, because its rows do not add up: {}", plan.name, faults.join("; "));
    }
    Ok(files)
}

/// Makes sure that the release's folder has these parts, and no others of wikiparq's own.
fn check_files(release: &Release, files: &[File]) -> Result<()> {
    let folders = readable_tables(&Set::EACH).map(|(set, table)| release.layout.table(set, table));
    let listed = in_parallel(release.store.concurrency().max(4), folders, |folder| release.store.list(&folder))?;
    let mut present: HashMap<String, u64> = listed.into_iter().flatten().collect();
    let wrong: Vec<_> =
        files.iter().filter(|file| present.remove(&release.layout.file(&file.path)) != Some(file.size)).collect();
    LostParts::check(release.layout.name(), &wrong)?;
    if present.keys().any(|path| Layout::is_part(path)) {
        let mut stale = release.files_by_owner(&release.layout.folder())?.own;
        stale.retain(|path| Layout::is_part(path) && present.contains_key(path));
        release.delete(&stale)?;
    }
    Ok(())
}

fn counts(plan: &Plan, ledger: &Ledger) -> Counts {
    let notes = ledger.notes();
    let tallies = ledger.tallies();
    let superseded_entities = tallies.get(Set::Both, Table::Revisions).superseded;
    let entities = Set::EACH.map(|set| tallies.get(set, Table::Entities));
    let entities = match plan.builds(Table::Entities) {
        true => entities.iter().map(|tally| tally.expected() as u64).sum(),
        false => plan.selected.unwrap_or(entities.iter().map(|tally| tally.parsed).sum::<u64>() - superseded_entities),
    };
    let is_parsed = plan.input() != wikiparq_proto::Input::Subset;
    Counts {
        entities,
        json_bytes: notes.json_bytes,
        superseded_entities,
        filtered_rows: tallies.by_table(|tally| tally.filtered),
        null_rows: tallies.by_table(|tally| tally.null),
        bad_lines: notes.bad_lines,
        lone_surrogates: notes.lone_surrogates,
        bracket_never_closed: notes.brackets_closed < notes.brackets_opened,
        unmatched_filters: plan
            .filters
            .values()
            .into_iter()
            .filter(|value| is_parsed && !notes.matched.contains(value))
            .collect(),
    }
}
