//! The releases of a store, and which one a command means.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_backend::store::{self, Location, Store, optional};
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{LATEST, Layout, MANIFEST, WORK};
use wikiparq_worker::Release;

use crate::catalogue;
use crate::finish::summary;
use crate::interrupt::Advice;
use crate::meter::Screen;
use crate::published::{Inspected, Published, latest};
use crate::words;

pub(crate) struct Shelf {
    pub(super) store: Arc<dyn Store>,
    pub(super) location: String,
    /// `--name`.
    pub(super) name: Option<String>,
    pub(crate) screen: Screen,
    pub(super) advice: Advice,
    /// Set if `--store` is no store, but a release's own folder.
    own_folder: Option<Manifest>,
}

impl Shelf {
    pub(crate) fn open(location: &Location, name: Option<String>, screen: Screen, advice: Advice) -> Shelf {
        let store = store::open(location);
        Shelf { store, location: location.to_string(), name, screen, advice, own_folder: None }
    }

    /// Notices a `--store` that is a release's own folder. Only a command that `reads_one` release can use that.
    pub(crate) fn check_location(&mut self, location: &Location, reads_one: bool) -> Result<()> {
        let Some(manifest) = optional(self.store.read(MANIFEST))?.and_then(|json| Manifest::parse(&json).ok()) else {
            return Ok(());
        };
        if optional(self.store.size(LATEST))?.is_some() || !self.store.folders(WORK)?.is_empty() {
            return Ok(());
        }
        let (parent, folder) = location.split();
        if !reads_one || self.name.as_ref().is_some_and(|name| *name != manifest.name && *name != folder) {
            let (parent, folder) = (words::shell(&parent.to_string()), words::shell(&folder));
            bail!(
                "{location} is the folder of the release {}, and not a store. Its store is:  --store {parent} --name {folder}",
                manifest.name
            );
        }
        self.own_folder = Some(manifest);
        Ok(())
    }

    pub(super) fn release(&self, name: &str) -> Result<Release> {
        Ok(Release::new(self.store.clone(), name)?)
    }

    /// Every release that has a plan or a manifest, with whether it is promoted.
    pub(super) fn releases(&self) -> Result<Vec<(Release, bool)>> {
        catalogue::releases(&self.store)
    }

    pub(super) fn latest_name(&self) -> Result<Option<String>> {
        Ok(latest(&self.store)?.map(|latest| latest.name))
    }

    /// The release that a command which runs or watches means.
    pub(super) fn current(&self) -> Result<Release> {
        if let Some(name) = &self.name {
            let release = self.release(name)?;
            if !release.has(&release.layout.plan())? && !release.has(&release.layout.manifest())? {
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
        if let Some(manifest) = self.own_folder.clone() {
            let layout = Layout::new(&manifest.name)?.at_root();
            return Ok(Published { release: Release { store: self.store.clone(), layout }, manifest });
        }
        if let Some(name) = self.name.clone().map_or_else(|| self.latest_name(), |name| Ok(Some(name)))? {
            return self.published(&name);
        }
        // A store may have only downloads, or subsets.
        let promoted = self.releases()?.into_iter().filter(|(_, is_promoted)| *is_promoted);
        let inspected: Vec<_> = promoted.map(|(release, _)| Inspected::of(&release)).try_collect()?;
        let promoted = inspected.into_iter().filter_map(Inspected::readable);
        let mut promoted = promoted.min_set_by_key(|published| published.manifest.options.filters.is_subset());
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

    /// Whether a promoted release is the latest and, if not, why and how to change that.
    pub(super) fn latest_remark(&self, release: &Release, manifest: &Manifest) -> Result<Option<String>> {
        let name = release.layout.name();
        if self.latest_name()?.is_some_and(|latest| latest == name) {
            return Ok(None);
        }
        let why =
            catalogue::latest::objection(release, manifest)?.unwrap_or_else(|| "another was promoted later".into());
        Ok(Some(format!("It is not the latest, because {why}. To make it so:  {}", self.command("promote", name))))
    }

    /// Tells the user of a release that is done.
    pub(super) fn summarise(
        &self,
        release: &Release,
        manifest: &Manifest,
        seconds: f64,
        out: &mut dyn Write,
    ) -> Result<()> {
        let folder = format!("{}/{}", self.location, release.layout.name());
        Ok(summary::write(out, manifest, &folder, seconds, self.latest_remark(release, manifest)?)?)
    }
}
