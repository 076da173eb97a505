//! Decides whether releases may be deleted, so that a caller can ask its user before they are.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use wikiparq_proto::Input;

use super::discard::{discard, is_damaged};
use super::inventory::{Entry, inventory};
use super::state::{State, heartbeat, is_link};
use super::{latest, prune};
use crate::{Catalogue, Inspected, Progress};

/// Releases that may be deleted.
pub struct Deletion<'a> {
    catalogue: &'a Catalogue,
    /// The releases, oldest first.
    pub entries: Vec<Entry>,
    /// Whether the latest release is damaged or empty, so that it may go too.
    may_be_latest: bool,
}

impl<'a> Deletion<'a> {
    /// The deletion of one release. Fails if the release is running, is in use, or is the latest and sound.
    pub fn of_release(catalogue: &'a Catalogue, name: &str, progress: &dyn Progress) -> Result<Deletion<'a>> {
        let entry = Entry::of(catalogue.existing(name)?, catalogue.latest_name()?.as_deref())?
            .map_err(|why| anyhow!("{why}. It is left as it is"))?;
        let meter = progress.spinner(format!("{name} is the latest: looking whether it is damaged"));
        let may_be_latest =
            entry.latest && (entry.state != State::Promoted || entry.is_empty || is_damaged(&entry.release)?);
        drop(meter);
        Deletion { catalogue, entries: vec![entry], may_be_latest }.checked()
    }

    /// What `prune` removes if `keep` releases of each series are to stay.
    pub fn of_surplus(catalogue: &'a Catalogue, keep: usize, progress: &dyn Progress) -> Result<Deletion<'a>> {
        let _meter = progress.spinner("listing the releases");
        let mut entries = inventory(&catalogue.store, catalogue.latest_name()?.as_deref())?;
        let surplus = prune::surplus(&entries, keep);
        let in_use = in_use(catalogue)?;
        entries.retain(|entry| surplus.contains(&entry.name) && !in_use.contains_key(&entry.name));
        Deletion { catalogue, entries, may_be_latest: false }.checked()
    }

    /// Deletes one of its entries. Returns the paths that were left, because wikiparq did not write them.
    pub fn delete(&self, entry: &Entry, progress: &dyn Progress) -> Result<Vec<String>> {
        // The user may have taken a while to answer.
        self.check(entry)?;
        let _meter = progress.spinner(format!("deleting {}", entry.name));
        latest::hand_over(&entry.release)?;
        Ok(discard(&entry.release)?.left)
    }

    fn checked(self) -> Result<Deletion<'a>> {
        self.entries.iter().try_for_each(|entry| self.check(entry))?;
        Ok(self)
    }

    fn check(&self, Entry { name, release, .. }: &Entry) -> Result<()> {
        if !self.may_be_latest && self.catalogue.latest_name()?.as_ref() == Some(name) {
            bail!("{name} is the latest release. Promote another first, or make one with another --name");
        }
        if heartbeat(release)?.is_some() {
            let is_cancelled = release.plan().ok().flatten().is_some_and(|plan| plan.cancelled);
            ensure!(
                !is_cancelled,
                "{name} is cancelled, but its coordinator has not stopped yet. Try again in a few seconds"
            );
            bail!("{name} is running. Cancel it first");
        }
        in_use(self.catalogue)?.remove(name).map_or(Ok(()), |why| Err(anyhow!(why)))
    }
}

/// The releases that something else depends on, each with why it cannot be deleted.
fn in_use(catalogue: &Catalogue) -> Result<HashMap<String, String>> {
    let mut in_use = HashMap::new();
    for release in catalogue.unfinished()? {
        if let Some(plan) = release.plan().ok().flatten().filter(|plan| plan.input() == Input::Subset)
            && heartbeat(&release)?.is_some()
        {
            let why = format!("the subset {} is being taken from {}. Cancel it first", plan.name, plan.source.location);
            in_use.insert(plan.source.location, why);
        }
    }
    if let Some(link) = catalogue.latest_name()?.map(|name| catalogue.release(&name)).transpose()?.filter(is_link)
        && let Some(target) = Inspected::of(&link)?.readable()
    {
        let why =
            format!("the latest, {}, is a link to {}. Promote another first", link.layout.name(), target.manifest.name);
        in_use.insert(target.manifest.name, why);
    }
    Ok(in_use)
}
