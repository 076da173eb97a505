//! The releases of a store, and which one a command means.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{self, Location, Store, optional};
use wikiparq_proto::{Failure, Heartbeat, Layout, WORK, now_ms};
use wikiparq_worker::Release;

use crate::driver::session::HEARTBEAT_LASTS_MS;
use crate::meter::Screen;
use crate::published::{Published, latest};
use crate::words;

pub(crate) struct Shelf {
    pub(super) store: Arc<dyn Store>,
    pub(super) location: String,
    /// `--name`.
    pub(super) name: Option<String>,
    pub(crate) screen: Screen,
}

/// Where a release stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum State {
    Running,
    /// Its coordinator has ended without a failure, or died.
    Unfinished,
    Failed,
    Cancelled,
    Promoted,
}

impl Shelf {
    pub(crate) fn new(location: &Location, name: Option<String>, screen: Screen) -> Shelf {
        Shelf { store: store::open(location), location: location.to_string(), name, screen }
    }

    pub(super) fn release(&self, name: &str) -> Result<Release> {
        Ok(Release::new(self.store.clone(), name)?)
    }

    /// Every release that has a plan or a manifest, with whether it is promoted.
    pub(super) fn releases(&self) -> Result<Vec<(Release, bool)>> {
        let names: BTreeSet<String> =
            [self.store.folders("")?, self.store.folders(WORK)?].into_iter().flatten().collect();
        let found =
            in_parallel(self.store.concurrency(), names.iter().filter(|name| Layout::new(name).is_ok()), |name| {
                let release = self.release(name)?;
                let is_promoted = exists(&release, &release.layout.manifest())?;
                anyhow::Ok((is_promoted || exists(&release, &release.layout.plan())?).then_some((release, is_promoted)))
            })?;
        Ok(found.into_iter().flatten().collect())
    }

    pub(super) fn latest_name(&self) -> Result<Option<String>> {
        Ok(latest(&self.store)?.map(|latest| latest.name))
    }

    /// The release that a command which runs or watches means.
    pub(super) fn current(&self) -> Result<Release> {
        if let Some(name) = &self.name {
            let release = self.release(name)?;
            if !exists(&release, &release.layout.plan())? && !exists(&release, &release.layout.manifest())? {
                bail!("{} has no release named {name}", self.location);
            }
            return Ok(release);
        }
        let unfinished: Vec<_> =
            self.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted).map(|(release, _)| release).collect();
        match &unfinished[..] {
            [] => self.finished().map(|published| published.release),
            [only] => Ok(only.clone()),
            several => bail!(
                "{} are unfinished: choose one with --name",
                words::some(several.iter().map(|release| release.layout.name()))
            ),
        }
    }

    /// The release that a command which reads means.
    pub(crate) fn finished(&self) -> Result<Published> {
        if let Some(name) = self.name.clone().map_or_else(|| self.latest_name(), |name| Ok(Some(name)))? {
            return self.published(&name);
        }
        // A filtered release never becomes the latest, but it may be all that a store has, besides its subsets.
        let promoted: Vec<_> =
            self.releases()?.into_iter().filter(|(_, is_promoted)| *is_promoted).map(|(release, _)| release).collect();
        let mut promoted: Vec<_> =
            promoted.iter().map(|release| self.published(release.layout.name())).try_collect()?;
        if promoted.iter().any(|published| !published.manifest.options.filters.is_subset()) {
            promoted.retain(|published| !published.manifest.options.filters.is_subset());
        }
        match &promoted[..] {
            [] => bail!(
                "{} has no promoted release. Make one with `wikiparq release`, or give another --store",
                self.location
            ),
            [_] => Ok(promoted.remove(0)),
            several => bail!(
                "there is no latest release: choose among {} with --name",
                words::some(several.iter().map(|published| published.release.layout.name()))
            ),
        }
    }

    pub(crate) fn published(&self, name: &str) -> Result<Published> {
        Published::find(&self.release(name)?)?
            .with_context(|| format!("{} has no promoted release named {name}", self.location))
    }

    /// A command on a release, for a user to paste.
    pub(super) fn command(&self, verb: &str, name: &str) -> String {
        format!("wikiparq {verb} --store {} --name {name}", words::shell(&self.location))
    }
}

pub(super) fn exists(release: &Release, path: &str) -> Result<bool> {
    Ok(optional(release.store.size(path))?.is_some())
}

/// The heartbeat of the coordinator that is at work on a release.
pub(super) fn coordinator(release: &Release) -> Result<Option<Heartbeat>> {
    let is_alive = |beat: &Heartbeat| {
        now_ms() - beat.at_ms < HEARTBEAT_LASTS_MS && !wikiparq_backend::has_ended(&beat.coordinator)
    };
    Ok(release.message(&release.layout.heartbeat())?.filter(is_alive))
}

/// What ended the last run.
pub(super) fn failures(release: &Release) -> Result<Vec<Failure>> {
    let files = release.store.list(&release.layout.failures())?;
    Ok(in_parallel(release.store.concurrency(), files, |(path, _)| release.message(&path))?
        .into_iter()
        .flatten()
        .collect())
}

pub(super) fn state(release: &Release) -> Result<State> {
    Ok(if exists(release, &release.layout.manifest())? {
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
