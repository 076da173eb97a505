//! A release as its readers see it: by its manifest alone.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use wikiparq_proto::FORMAT_VERSION;
use wikiparq_proto::manifest::{File, Manifest};

use crate::{Release, StoredFile, human};

/// A promoted release.
pub struct Promoted {
    /// The release's store and paths.
    pub release: Release,
    /// The release's files, counts and options.
    pub manifest: Manifest,
}

/// What a release's folder has in the manifest's place.
pub enum Inspected {
    /// No file.
    Nothing,
    /// A sound manifest.
    Readable(Box<Promoted>),
    /// wikiparq wrote the file, and it has been cut off or changed since.
    Damaged(String),
    /// The file is another program's, or a later wikiparq's.
    Foreign(String),
}

/// Parts that were sorted are gone or have changed. Resuming cannot bring them back.
#[derive(Debug, thiserror::Error)]
#[error(
    "{name} has parts that are missing or have changed: {paths}\nMake it again with --restart, or `wikiparq delete {name}`"
)]
pub struct LostParts {
    name: String,
    paths: String,
}

impl LostParts {
    /// An error unless `lost` is empty.
    pub(crate) fn check(name: &str, lost: &[&File]) -> Result<()> {
        let paths = human::first_few(lost.iter().map(|file| &file.path));
        ensure!(lost.is_empty(), LostParts { name: name.to_owned(), paths });
        Ok(())
    }
}

impl Inspected {
    /// Reads the manifest, and judges it.
    pub fn of(release: &Release) -> Result<Inspected> {
        let path = release.layout.manifest();
        let Some(json) = release.get(&path)? else { return Ok(Inspected::Nothing) };
        let cause = match Manifest::parse(&json) {
            Ok(manifest) => return Ok(Inspected::Readable(Box::new(Promoted { release: release.clone(), manifest }))),
            Err(error) => format!("{path}: {error}"),
        };
        let is_ours = match serde_json::from_slice::<serde_json::Value>(&json) {
            Ok(other) => other["format_version"] == FORMAT_VERSION,
            Err(_) => json.starts_with(b"{\n  \"format_version\"") || release.has(&release.layout.plan())?,
        };
        Ok(if is_ours { Inspected::Damaged(cause) } else { Inspected::Foreign(cause) })
    }

    /// The release, if its manifest is sound.
    pub fn readable(self) -> Option<Promoted> {
        if let Inspected::Readable(promoted) = self { Some(*promoted) } else { None }
    }
}

impl Promoted {
    /// Reads a release's manifest. `None` if it has not been promoted, and an error if the manifest is not sound.
    pub fn find(release: &Release) -> Result<Option<Promoted>> {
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
    pub fn is_copy(&self) -> bool {
        self.manifest.is_partial_copy || self.manifest.name != self.release.layout.name()
    }

    /// Refuses a partial copy, in which a row may be absent only because it was not downloaded.
    pub fn check_whole(&self) -> Result<()> {
        let name = self.release.layout.name();
        ensure!(!self.manifest.is_partial_copy, "{name} is a copy of only some files: download the others first");
        Ok(())
    }

    /// The parts that its folder lacks, or has at another size. This costs one listing, and reads no part.
    pub(crate) fn lost_parts(&self) -> Result<Vec<&File>> {
        let Release { store, layout } = &self.release;
        let sizes: HashMap<String, u64> = store.list(&layout.folder())?.into_iter().collect();
        Ok(self.manifest.files.iter().filter(|file| sizes.get(&layout.file(&file.path)) != Some(&file.size)).collect())
    }

    /// Refuses a release that has lost parts, so that nobody is told that it is whole.
    pub fn check_parts(&self) -> Result<()> {
        LostParts::check(self.release.layout.name(), &self.lost_parts()?)
    }

    /// How many files are worth reading at once, given `threads` threads.
    pub(crate) fn parallelism(&self, threads: usize) -> usize {
        threads.max(self.release.store.concurrency())
    }

    /// One of its parts, to read.
    pub fn file(&self, file: &File) -> StoredFile {
        StoredFile::of(&self.release.store, &file.to_part(&self.release.layout))
    }
}
