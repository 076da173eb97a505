//! Opens a store, and finds the release that a name, or the lack of one, means.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{self, Location, Store, optional};
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{LATEST, Layout, MANIFEST, WORK};

use super::inventory::folder_names;
use super::latest::{self, read_latest};
use super::state::is_link;
use crate::{Inspected, Promoted, Release, human};

/// The releases of one store.
pub struct Catalogue {
    /// The store that holds the releases.
    pub store: Arc<dyn Store>,
    /// The store's location as text, for messages and for jobs.
    pub location: String,
}

impl Catalogue {
    /// Refuses a location that is one release's own folder, and not a store. A store need not exist yet.
    pub fn open(location: &Location) -> Result<Catalogue> {
        let store = store::open(location);
        if let Some(manifest) = manifest_at_root(&*store)? {
            return Err(not_a_store(location, &manifest));
        }
        Ok(Catalogue { store, location: location.to_string() })
    }

    /// The promoted release that `name` means in a store. The location may also be the release's own folder.
    pub fn open_promoted(location: &Location, name: Option<&str>) -> Result<Promoted> {
        let store = store::open(location);
        let Some(manifest) = manifest_at_root(&*store)? else {
            return Catalogue { store, location: location.to_string() }.promoted(name);
        };
        if name.is_some_and(|name| name != manifest.name && name != location.split().1) {
            return Err(not_a_store(location, &manifest));
        }
        let layout = Layout::new(&manifest.name)?.at_root();
        Ok(Promoted { release: Release { store, layout }, manifest })
    }

    /// The release of this name, which need not exist.
    pub fn release(&self, name: &str) -> Result<Release> {
        Ok(Release::new(self.store.clone(), name)?)
    }

    /// The release of this name, which must exist.
    pub fn existing(&self, name: &str) -> Result<Release> {
        let release = self.release(name)?;
        if !release.exists()? {
            bail!("{} has no release named {name}", self.location);
        }
        Ok(release)
    }

    /// Every release, with whether it is promoted. It is quicker than an [`inventory`](super::inventory).
    pub fn releases(&self) -> Result<Vec<(Release, bool)>> {
        let found = in_parallel(self.store.concurrency(), folder_names(&self.store)?, |name| {
            let release = self.release(&name)?;
            let is_promoted = release.has(&release.layout.manifest())?;
            let is_release = (is_promoted || release.has(&release.layout.plan())?) && !is_link(&release);
            anyhow::Ok(is_release.then_some((release, is_promoted)))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The releases that have been begun, and are not promoted.
    pub fn unfinished(&self) -> Result<Vec<Release>> {
        Ok(self.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted).map(|(release, _)| release).collect())
    }

    /// The name in `latest.json`.
    pub fn latest_name(&self) -> Result<Option<String>> {
        Ok(read_latest(&self.store)?.map(|latest| latest.name))
    }

    /// The release to go on with or to watch. Without a name it is the only unfinished one, or else the latest.
    pub fn current(&self, name: Option<&str>) -> Result<Release> {
        if let Some(name) = name {
            return self.existing(name);
        }
        match &self.unfinished()?[..] {
            [] => self.promoted(None).map(|promoted| promoted.release),
            [only] => Ok(only.clone()),
            several => bail!(
                "{} are unfinished: choose one with --name",
                human::first_few(several.iter().map(|release| release.layout.name()))
            ),
        }
    }

    /// The release to read. Without a name it is the latest, or else the only one.
    pub fn promoted(&self, name: Option<&str>) -> Result<Promoted> {
        if let Some(name) = name {
            return Promoted::find(&self.release(name)?)?
                .with_context(|| format!("{} has no promoted release named {name}", self.location));
        }
        if let Some(latest) = self.latest_name()? {
            return Promoted::find(&self.release(&latest)?)?.with_context(|| {
                format!("{} has no promoted release named {latest}, which was its latest. Choose another with `wikiparq promote NAME`", self.location)
            });
        }
        // A store may have only downloads, or subsets.
        let promoted = self.releases()?.into_iter().filter(|(_, is_promoted)| *is_promoted);
        let inspected: Vec<_> = promoted.map(|(release, _)| Inspected::of(&release)).try_collect()?;
        let promoted = inspected.into_iter().filter_map(Inspected::readable);
        let mut promoted = promoted.min_set_by_key(|promoted| promoted.manifest.options.filters.is_subset());
        match &promoted[..] {
            [] => bail!(
                "{} has no promoted release. Make one with `wikiparq release`, or give another --store",
                self.location
            ),
            [_] => Ok(promoted.remove(0)),
            several => bail!(
                "there is no latest release: choose among {} with --name",
                human::first_few(several.iter().map(|promoted| promoted.release.layout.name()))
            ),
        }
    }

    /// A command on a release, for a user to paste.
    pub fn command(&self, verb: &str, name: &str) -> String {
        format!("wikiparq {verb} --store {} --name {name}", human::shell(&self.location))
    }

    /// Why a promoted release is not the latest, and how to change that. `None` if it is the latest.
    pub fn latest_remark(&self, release: &Release, manifest: &Manifest) -> Result<Option<String>> {
        let name = release.layout.name();
        if self.latest_name()?.is_some_and(|latest| latest == name) {
            return Ok(None);
        }
        let why = latest::objection(release, manifest)?.unwrap_or_else(|| "another was promoted later".into());
        Ok(Some(format!("It is not the latest, because {why}. To make it so:  {}", self.command("promote", name))))
    }
}

/// The manifest of a folder that is one release, and has nothing of a store.
fn manifest_at_root(store: &dyn Store) -> Result<Option<Manifest>> {
    let Some(manifest) = optional(store.read(MANIFEST))?.and_then(|json| Manifest::parse(&json).ok()) else {
        return Ok(None);
    };
    let is_store = optional(store.size(LATEST))?.is_some() || !store.folders(WORK)?.is_empty();
    Ok((!is_store).then_some(manifest))
}

fn not_a_store(location: &Location, manifest: &Manifest) -> anyhow::Error {
    let (parent, folder) = location.split();
    anyhow::anyhow!(
        "{location} is the folder of the release {}, and not a store. Its store is:  --store {} --name {}",
        manifest.name,
        human::shell(&parent.to_string()),
        human::shell(&folder)
    )
}
