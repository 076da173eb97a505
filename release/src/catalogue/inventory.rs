//! Everything that a store has, with sizes and states.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use tracing::info;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::Store;
use wikiparq_proto::{Layout, WORK};

use super::series::Series;
use super::state::{State, is_link};
use crate::{Inspected, Release};

/// A release as `list` shows it.
#[derive(Serialize)]
pub struct Entry {
    /// The release's name, which is also its folder in the store.
    pub name: String,
    /// Whether it is running, promoted or something else.
    pub state: State,
    /// Whether `latest.json` names it.
    pub latest: bool,
    /// Whether it is filtered, or a subset.
    pub partial: bool,
    /// Whether it is a download that lacks files, or lies under another name than it was made for.
    pub copy: bool,
    /// The dump's date as YYYYMMDD.
    pub date: Option<String>,
    /// When it was promoted, in RFC 3339.
    pub promoted: Option<String>,
    /// The bytes in its folder.
    pub size: u64,
    /// The bytes in its work folder.
    pub work_size: u64,
    #[serde(skip)]
    pub(super) release: Release,
    #[serde(skip)]
    pub(super) series: Option<Series>,
    #[serde(skip)]
    pub(super) entities: u64,
    /// Whether its source was only the start of a dump.
    #[serde(skip)]
    pub(super) is_cut_off: bool,
    /// Whether its filters have left it no entity.
    #[serde(skip)]
    pub(super) is_empty: bool,
}

/// Every release, oldest first: by the dump's date, and among equals by the time of promotion.
pub fn inventory(store: &Arc<dyn Store>, latest: Option<&str>) -> Result<Vec<Entry>> {
    let read = in_parallel(store.concurrency(), folder_names(store)?, |name| {
        let release = Release::new(store.clone(), &name)?;
        if release.exists()? { Entry::of(release, latest).map(Some) } else { Ok(None) }
    })?;
    let (mut entries, others): (Vec<Entry>, Vec<String>) = read.into_iter().flatten().partition_result();
    others.iter().for_each(|why| info!("{why}"));
    entries.sort_by_cached_key(|entry| {
        let day_promoted =
            entry.promoted.as_ref().map(|time| time.chars().filter(char::is_ascii_digit).take(8).collect());
        let day: Option<String> = entry.date.clone().or(day_promoted);
        (day.is_none(), day, entry.promoted.is_none(), entry.promoted.clone())
    });
    Ok(entries)
}

impl Entry {
    /// Describes a release. The inner error says why the folder is not a release.
    pub(super) fn of(release: Release, latest: Option<&str>) -> Result<Result<Entry, String>> {
        let layout = &release.layout;
        let name = release.layout.name().to_owned();
        if is_link(&release) {
            return Ok(Err(format!("{name} is a link, and no release of its own")));
        }
        let size = |folder: String| {
            release.store.list_in_place(&folder).map(|listing| listing.files.iter().map(|(_, size)| size).sum())
        };
        let sizes = in_parallel(2, [layout.folder(), layout.work()], size)?;
        let plan = release.plan().ok().flatten();
        let mut entry = Entry {
            latest: latest == Some(&name),
            name,
            state: State::of(&release)?,
            partial: plan.as_ref().is_some_and(|plan| !plan.filters.is_empty()),
            copy: false,
            date: plan.as_ref().and_then(|plan| plan.source.date.clone()),
            promoted: None,
            size: sizes[0],
            work_size: sizes[1],
            release: release.clone(),
            series: plan.as_ref().map(Series::of_plan),
            entities: 0,
            is_cut_off: false,
            is_empty: false,
        };
        match Inspected::of(&release)? {
            Inspected::Nothing => {}
            Inspected::Damaged(_) => entry.state = State::Damaged,
            Inspected::Foreign(cause) => {
                return Ok(Err(format!("{} is no release of this wikiparq: {cause}", entry.name)));
            }
            Inspected::Readable(promoted) => {
                let manifest = &promoted.manifest;
                if !promoted.lost_parts()?.is_empty() {
                    entry.state = State::Damaged;
                }
                entry.partial = !manifest.options.filters.is_empty();
                entry.copy = promoted.is_copy();
                entry.date = manifest.source.date.clone();
                entry.promoted = Some(manifest.created.clone());
                entry.series = Some(Series::of(manifest));
                entry.entities = manifest.counts.entities;
                entry.is_empty = manifest.is_empty();
                entry.is_cut_off = manifest.counts.bracket_never_closed;
            }
        }
        Ok(Ok(entry))
    }
}

/// The names of the store's folders that may be releases.
pub(super) fn folder_names(store: &Arc<dyn Store>) -> Result<BTreeSet<String>> {
    let folders = [store.folders("")?, store.folders(WORK)?].into_iter().flatten();
    Ok(folders.filter(|name| Layout::new(name).is_ok()).collect())
}
