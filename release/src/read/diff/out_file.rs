//! The file of `diff --out`, which appears whole, and replaces only an earlier one of its kind.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wikiparq_backend::store::{Folder, optional};
use wikiparq_tables::diff_file::{Change, ChangeWriter, holds_changes};

use crate::StoredFile;

pub(super) struct OutFile {
    path: PathBuf,
    /// Where the file is written until it is whole. A pipe or a device has no such place.
    draft: Option<PathBuf>,
    writer: ChangeWriter<File>,
}

impl OutFile {
    pub(super) fn create(given: &Path) -> Result<OutFile> {
        let create = || {
            let existing = optional(given.metadata())?;
            let is_dangling_link = existing.is_none() && given.is_symlink();
            if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
                return Ok(OutFile {
                    path: given.into(),
                    draft: None,
                    writer: ChangeWriter::new(File::create(given)?)?,
                });
            }
            let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
            let (folder, name) = path.parent().zip(path.file_name()).context("it is not a file's name")?;
            let name = name.to_string_lossy();
            let size = existing.map_or(0, |existing| existing.len());
            let stored = StoredFile::new(Arc::new(Folder::new(folder.into())), name.to_string(), size);
            ensure!(
                (size == 0 && !is_dangling_link) || holds_changes(Arc::new(stored)),
                "it exists, and `diff` did not write it. Move it, or choose another --out"
            );
            let draft = folder.join(format!(".{name}.wikiparq-tmp"));
            let writer = ChangeWriter::new(File::create(&draft)?)?;
            Ok(OutFile { path, draft: Some(draft), writer })
        };
        create().with_context(|| given.display().to_string())
    }

    pub(super) fn push(&mut self, change: &Change) -> Result<()> {
        self.writer.push(change).with_context(|| self.path.display().to_string())
    }

    pub(super) fn finish(self) -> Result<()> {
        let OutFile { path, draft, writer } = self;
        writer.finish().with_context(|| path.display().to_string())?;
        draft.map_or(Ok(()), |draft| fs::rename(draft, &path)).with_context(|| path.display().to_string())
    }
}
