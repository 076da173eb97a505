//! The releases of a store as a whole: which there are, which is the latest, and which may go.

pub(crate) mod latest;
pub(crate) mod prune;
pub(crate) mod removal;
mod series;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::Store;
use wikiparq_proto::{Failure, Heartbeat, Layout, WORK, now_ms};
use wikiparq_worker::Release;

use self::series::Series;
use crate::published::Inspected;

/// A coordinator whose heartbeat is older than this is taken for dead.
const HEARTBEAT_LASTS_MS: i64 = 15_000;

/// Where a release stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum State {
    Running,
    /// Its coordinator has ended without a failure, or died.
    Unfinished,
    Failed,
    Cancelled,
    Promoted,
    /// It was promoted, and its manifest cannot be read.
    Damaged,
}

/// A release as `list` shows it.
#[derive(Serialize)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) state: State,
    pub(crate) latest: bool,
    /// A filtered release or a subset.
    pub(crate) partial: bool,
    pub(crate) copy: bool,
    pub(crate) date: Option<String>,
    pub(crate) promoted: Option<String>,
    pub(crate) size: u64,
    pub(crate) work_size: u64,
    #[serde(skip)]
    pub(crate) release: Release,
    #[serde(skip)]
    series: Option<Series>,
    #[serde(skip)]
    entities: u64,
    /// Its source was only the start of a dump.
    #[serde(skip)]
    is_cut: bool,
}

/// All that a store has.
pub(crate) struct Catalogue {
    /// Oldest first: by the dump's date, and among equals by the time of promotion.
    pub(crate) entries: Vec<Entry>,
    /// What looks like a release and is none, with the reason.
    pub(crate) others: Vec<String>,
}

impl Catalogue {
    pub(crate) fn read(store: &Arc<dyn Store>, latest: Option<&str>) -> Result<Catalogue> {
        let read = in_parallel(store.concurrency(), names(store)?, |name| {
            let release = Release::new(store.clone(), &name)?;
            if !release.has(&release.layout.manifest())? && !release.has(&release.layout.plan())? {
                return Ok(None);
            }
            Entry::of(release, latest).map(Some)
        })?;
        let (mut entries, others): (Vec<Entry>, _) = read.into_iter().flatten().partition_result();
        entries.sort_by_cached_key(|entry| {
            let day_promoted =
                entry.promoted.as_ref().map(|time| time.chars().filter(char::is_ascii_digit).take(8).collect());
            let day: Option<String> = entry.date.clone().or(day_promoted);
            (day.is_none(), day, entry.promoted.is_none(), entry.promoted.clone())
        });
        Ok(Catalogue { entries, others })
    }
}

impl Entry {
    /// The inner error says why it is no release.
    pub(crate) fn of(release: Release, latest: Option<&str>) -> Result<Result<Entry, String>> {
        let (layout, name) = (&release.layout, release.layout.name().to_owned());
        if is_link(&release) {
            return Ok(Err(format!("{name} is a link, and no release of its own")));
        }
        let size = |folder: String| {
            release.store.list_in_place(&folder).map(|listing| listing.files.iter().map(|(_, size)| size).sum())
        };
        let sizes = in_parallel(2, [layout.published(), layout.work()], size)?;
        let plan = release.plan().ok().flatten();
        let mut entry = Entry {
            latest: latest == Some(&name),
            name,
            state: state(&release)?,
            partial: plan.as_ref().is_some_and(|plan| !plan.filters.is_empty()),
            copy: false,
            date: plan.as_ref().and_then(|plan| plan.source.date.clone()),
            promoted: None,
            size: sizes[0],
            work_size: sizes[1],
            release: release.clone(),
            series: plan.as_ref().map(Series::of_plan),
            entities: 0,
            is_cut: false,
        };
        match Inspected::of(&release)? {
            Inspected::Nothing => {}
            Inspected::Damaged(_) => entry.state = State::Damaged,
            Inspected::Foreign(cause) => {
                return Ok(Err(format!("{} is no release of this wikiparq: {cause}", entry.name)));
            }
            Inspected::Readable(published) => {
                let manifest = &published.manifest;
                entry.partial = !manifest.options.filters.is_empty();
                entry.copy = published.is_copy();
                entry.date = manifest.source.date.clone();
                entry.promoted = Some(manifest.created.clone());
                entry.series = Some(Series::of(manifest));
                entry.entities = manifest.counts.entities;
                entry.is_cut = manifest.counts.bracket_never_closed;
            }
        }
        Ok(Ok(entry))
    }
}

fn names(store: &Arc<dyn Store>) -> Result<BTreeSet<String>> {
    let folders = [store.folders("")?, store.folders(WORK)?].into_iter().flatten();
    Ok(folders.filter(|name| Layout::new(name).is_ok()).collect())
}

/// Every release that has a plan or a manifest, with whether it has the manifest. It is quicker than a [`Catalogue`].
pub(crate) fn releases(store: &Arc<dyn Store>) -> Result<Vec<(Release, bool)>> {
    let found = in_parallel(store.concurrency(), names(store)?, |name| {
        let release = Release::new(store.clone(), &name)?;
        let is_promoted = release.has(&release.layout.manifest())?;
        let is_release = (is_promoted || release.has(&release.layout.plan())?) && !is_link(&release);
        anyhow::Ok(is_release.then_some((release, is_promoted)))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether the name is only another way to some folder. A promoted release lives in its published folder, and any
/// other in its work folder.
pub(crate) fn is_link(release: &Release) -> bool {
    let Release { store, layout } = release;
    store.is_link(&layout.published()) || (store.is_link(&layout.work()) && store.size(&layout.manifest()).is_err())
}

/// The heartbeat of the coordinator that is at work on a release.
pub(crate) fn coordinator(release: &Release) -> Result<Option<Heartbeat>> {
    let is_alive = |beat: &Heartbeat| {
        now_ms() - beat.at_ms < HEARTBEAT_LASTS_MS && !wikiparq_backend::has_ended(&beat.coordinator)
    };
    Ok(release.message(&release.layout.heartbeat())?.filter(is_alive))
}

/// What ended the last run.
pub(crate) fn failures(release: &Release) -> Result<Vec<Failure>> {
    let files = release.store.list(&release.layout.failures())?;
    Ok(in_parallel(release.store.concurrency(), files, |(path, _)| release.message(&path))?
        .into_iter()
        .flatten()
        .collect())
}

pub(crate) fn state(release: &Release) -> Result<State> {
    Ok(if release.has(&release.layout.manifest())? {
        State::Promoted
    } else if coordinator(release)?.is_some() {
        State::Running
    } else if release.plan().is_ok_and(|plan| plan.is_some_and(|plan| plan.cancelled)) {
        State::Cancelled
    } else if !failures(release)?.is_empty() {
        State::Failed
    } else {
        State::Unfinished
    })
}
