//! The folder of a download, and which files in it are the download's own.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use wikiparq_backend::store::{Draft, Folder, Store, is_draft, optional};
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Layout, MANIFEST, Set};

use crate::texts::is_edited;
use crate::{Release, human};

const TEMPORARY: &str = ".wikiparq-tmp/";
/// Names the release while its download is unfinished, and so has no manifest.
const MARKER: &str = ".wikiparq-download";

pub(super) struct Target {
    pub(super) store: Arc<dyn Store>,
    folder: String,
    marker: String,
    is_unfinished: bool,
    /// The manifest of an earlier download of the same release.
    pub(super) earlier: Option<Manifest>,
}

impl Target {
    /// Refuses a folder that holds anything of another release.
    pub(super) fn open(path: &Path, manifest: &Manifest) -> Result<Target> {
        let absolute = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.display().to_string();
        let store: Arc<dyn Store> = Arc::new(Folder::new(absolute.clone()));
        let in_store = absolute.parent().zip(absolute.file_name().and_then(|name| name.to_str()));
        if let Some(Ok(release)) =
            in_store.map(|(parent, name)| Release::new(Arc::new(Folder::new(parent.into())), name))
            && release.has(&release.layout.plan())?
        {
            bail!("{folder} is a release of the store that it is in. Choose an empty folder");
        }
        let is_release =
            |outer: &&Path| std::fs::read(outer.join(MANIFEST)).is_ok_and(|json| Manifest::parse(&json).is_ok());
        if let Some(outer) = absolute.ancestors().skip(1).find(is_release) {
            bail!("{folder} is inside the release in {}. Choose a folder outside it", outer.display());
        }
        let earlier = match optional(store.read(MANIFEST))?.map(|json| Manifest::parse(&json)) {
            Some(Err(error)) => {
                bail!("{folder} holds a {MANIFEST} that is not a release's ({error}). Choose an empty folder")
            }
            Some(Ok(other)) if (&other.name, &other.created) != (&manifest.name, &manifest.created) => {
                bail!("{folder} holds another release, {}. Choose an empty folder", other.name)
            }
            earlier => earlier.transpose()?,
        };
        let marker = format!("{}, promoted at {}", manifest.name, manifest.created);
        let found = optional(store.read(MARKER))?;
        if let Some(other) = found.as_ref().filter(|&found| *found != marker) {
            let other = human::printable(&String::from_utf8_lossy(other));
            bail!(
                "{folder} holds an unfinished download of another release, {other}. Finish that with --name, or choose an empty folder"
            );
        }
        let known: HashSet<_> = manifest.files.iter().map(|file| &file.path).collect();
        for set in Set::EACH {
            let present = store.list(&format!("{set}/"))?;
            if let Some((stray, _)) = present.iter().find(|(path, _)| Layout::is_part(path) && !known.contains(path)) {
                bail!("{folder} holds {stray}, which is not part of {}. Choose an empty folder", manifest.name);
            }
        }
        Ok(Target { store, folder, marker, is_unfinished: found.is_some(), earlier })
    }

    /// Refuses to replace a file that no download wrote. `parts` are absent or unsound; `texts` are the views and cards.
    pub(super) fn check_replaceable<'a>(
        &self,
        parts: impl Iterator<Item = &'a str>,
        texts: &'a [(String, Bytes)],
    ) -> Result<()> {
        let refuse = |path: &str| {
            bail!("{} holds {path}, which this download would replace. Move it, or choose an empty folder", self.folder)
        };
        let mut has_same_text = false;
        for (path, text) in texts {
            match optional(self.store.read(path))? {
                Some(present) if present == text => has_same_text = true,
                present if self.store.is_link(path) || present.as_deref().is_some_and(is_edited) => {
                    return refuse(path);
                }
                _ => {}
            }
        }
        let is_own = |path: &str| match &self.earlier {
            Some(earlier) => earlier.files.iter().any(|file| file.path == path),
            None => has_same_text || self.is_unfinished,
        };
        for path in parts {
            if (self.store.is_link(path) || optional(self.store.size(path))?.is_some()) && !is_own(path) {
                return refuse(path);
            }
        }
        Ok(())
    }

    pub(super) fn begin(&self) -> io::Result<()> {
        self.store.commit(vec![self.draft_of(MARKER, self.marker.as_bytes())?])
    }

    pub(super) fn draft(&self, path: &str) -> Box<dyn Draft> {
        self.store.draft(path, TEMPORARY)
    }

    pub(super) fn draft_of(&self, path: &str, bytes: &[u8]) -> io::Result<Box<dyn Draft>> {
        let mut draft = self.draft(path);
        draft.write_all(bytes).map(|()| draft)
    }

    /// Writes the manifest, and clears up.
    pub(super) fn finish(&self, manifest: &Manifest) -> Result<()> {
        self.store.commit(vec![self.draft_of(MANIFEST, &serde_json::to_vec_pretty(manifest)?)?])?;
        let drafts = self.store.list_in_place(TEMPORARY)?.files.into_iter().map(|(path, _)| path);
        let drafts = drafts.filter(|path| path.strip_prefix(TEMPORARY).is_some_and(is_draft));
        self.store.delete(&drafts.chain([MARKER.to_owned()]).collect::<Vec<_>>())?;
        self.store.remove_if_empty(TEMPORARY);
        Ok(())
    }
}
