//! A release as its readers see it: by its manifest alone.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::manifest::{File, Latest, Manifest};
use wikiparq_proto::{FORMAT_VERSION, LATEST, check_format};
use wikiparq_worker::Release;
use wikiparq_worker::parts::StoredFile;

/// A promoted release.
pub(crate) struct Published {
    pub(crate) release: Release,
    pub(crate) manifest: Manifest,
}

/// What a release's folder has in the manifest's place.
pub(crate) enum Inspected {
    Nothing,
    Readable(Box<Published>),
    /// wikiparq wrote it, and it has been cut or changed since.
    Damaged(String),
    /// It is another program's, or a later wikiparq's.
    Foreign(String),
}

impl Inspected {
    pub(crate) fn of(release: &Release) -> Result<Inspected> {
        let path = release.layout.manifest();
        let Some(json) = release.get(&path)? else { return Ok(Inspected::Nothing) };
        let cause = match Manifest::parse(&json) {
            Ok(manifest) => return Ok(Inspected::Readable(Box::new(Published { release: release.clone(), manifest }))),
            Err(error) => format!("{path}: {error}"),
        };
        let is_ours = match serde_json::from_slice::<serde_json::Value>(&json) {
            Ok(other) => other["format_version"] == FORMAT_VERSION,
            Err(_) => json.starts_with(b"{\n  \"format_version\"") || release.has(&release.layout.plan())?,
        };
        Ok(if is_ours { Inspected::Damaged(cause) } else { Inspected::Foreign(cause) })
    }

    pub(crate) fn readable(self) -> Option<Published> {
        if let Inspected::Readable(published) = self { Some(*published) } else { None }
    }
}

impl Published {
    /// `None` if it has not been promoted.
    pub(crate) fn find(release: &Release) -> Result<Option<Published>> {
        let name = release.layout.name();
        match Inspected::of(release)? {
            Inspected::Damaged(cause) => {
                bail!("{cause}. Make {name} again with --restart, or `wikiparq delete {name}`")
            }
            Inspected::Foreign(cause) => bail!(cause),
            other => Ok(other.readable()),
        }
    }

    /// Whether it is a download that lacks files, or lies under another name than it was made for.
    pub(crate) fn is_copy(&self) -> bool {
        self.manifest.is_partial_copy || self.manifest.name != self.release.layout.name()
    }

    /// Refuses a copy in which an absent row may only not have been downloaded.
    pub(crate) fn check_whole(&self) -> Result<()> {
        let name = self.release.layout.name();
        ensure!(!self.manifest.is_partial_copy, "{name} is a copy of only some files: download the others first");
        Ok(())
    }

    pub(crate) fn file(&self, file: &File) -> StoredFile {
        StoredFile::of(&self.release.store, &file.to_part(&self.release.layout))
    }
}

/// What `latest.json` says.
pub(crate) fn latest(store: &Arc<dyn Store>) -> Result<Option<Latest>> {
    let latest = optional(store.read(LATEST))?
        .map(|json| serde_json::from_slice::<Latest>(&json))
        .transpose()
        .with_context(|| format!("{LATEST} cannot be read, and `wikiparq promote NAME` writes it anew"))?;
    latest.as_ref().map(|latest| check_format(LATEST, latest.format_version)).transpose()?;
    Ok(latest)
}
