//! A release as its readers see it: by its manifest alone.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::manifest::{File, Latest, Manifest};
use wikiparq_proto::{LATEST, check_format};
use wikiparq_worker::Release;
use wikiparq_worker::parts::StoredFile;

/// A promoted release.
pub(crate) struct Published {
    pub(crate) release: Release,
    pub(crate) manifest: Manifest,
}

impl Published {
    /// `None` if it has not been promoted.
    pub(crate) fn find(release: &Release) -> Result<Option<Published>> {
        let path = release.layout.manifest();
        let manifest = release.get(&path)?.map(|json| Manifest::parse(&json)).transpose().context(path)?;
        Ok(manifest.map(|manifest| Published { release: release.clone(), manifest }))
    }

    /// Refuses a copy in which an absent row may only not have been downloaded.
    pub(crate) fn check_whole(&self) -> Result<()> {
        let name = self.release.layout.name();
        ensure!(!self.manifest.is_partial_copy, "{name} is a copy of only some files: download the others first");
        Ok(())
    }

    pub(crate) fn file(&self, file: &File) -> StoredFile {
        StoredFile { store: self.release.store.clone(), path: self.release.layout.file(&file.path), size: file.size }
    }
}

/// What `latest.json` says.
pub(crate) fn latest(store: &Arc<dyn Store>) -> Result<Option<Latest>> {
    let latest = optional(store.read(LATEST))?
        .map(|json| serde_json::from_slice::<Latest>(&json))
        .transpose()
        .context(LATEST)?;
    latest.as_ref().map(|latest| check_format(LATEST, latest.format_version)).transpose()?;
    Ok(latest)
}
