//! Reads a part from a store, and checks what it reads.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::{Footer, Part};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{ReadAt, Reader, TAIL_BYTES};

use crate::{Hashed, ReleaseError, Result};

/// A file of known size in a store.
#[derive(Clone)]
pub struct StoredFile {
    /// The store that holds the file.
    pub store: Arc<dyn Store>,
    /// The file's path in the store.
    pub path: String,
    /// The file's length in bytes.
    pub size: u64,
    /// The expected SHA-256 in hexadecimal, or empty if it is not known.
    sha256: String,
    footer: Option<Footer>,
}

impl ReadAt for StoredFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.store.read_range(&self.path, range)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        in_parallel(self.store.concurrency(), ranges, |range| self.read_at(range.clone()))
    }
}

impl StoredFile {
    /// A file that has no checksums.
    pub fn new(store: Arc<dyn Store>, path: String, size: u64) -> StoredFile {
        StoredFile { store, path, size, sha256: String::new(), footer: None }
    }

    /// The file of a part.
    pub fn of(store: &Arc<dyn Store>, part: &Part) -> StoredFile {
        StoredFile {
            sha256: part.sha256.clone(),
            footer: part.footer,
            ..StoredFile::new(store.clone(), part.path.clone(), part.size)
        }
    }

    /// Opens the file as Parquet, and names it in any error of `read`.
    pub fn read<T>(&self, read: impl FnOnce(Reader) -> Result<T, TableError>) -> Result<T> {
        self.naming(self.open(false).and_then(read))
    }

    /// Opens the file as Parquet with its page index, to read a few ids, and names it in any error of `read`.
    pub fn look_up<T>(&self, read: impl FnOnce(Reader) -> Result<T, TableError>) -> Result<T> {
        self.naming(self.open(true).and_then(read))
    }

    /// Checks the footer first. Pages have their own checksums, but the footer that says where to look has none.
    fn open(&self, reads_page_index: bool) -> Result<Reader, TableError> {
        let footer_length = self.footer.map_or(0, |footer| u64::from(footer.length));
        let tail = self.read_at(self.size.saturating_sub(footer_length.max(TAIL_BYTES))..self.size)?;
        let has_sound_footer = |footer: Footer| {
            tail.len()
                .checked_sub(footer.length as usize)
                .is_some_and(|start| checksum(&tail[start..]) == footer.checksum)
        };
        let is_sound = match tail.len() as u64 == self.size {
            _ if self.sha256.is_empty() => true,
            true => hex::encode(Sha256::digest(&tail)) == self.sha256,
            false => self.footer.is_some_and(has_sound_footer) || self.copy_checked(io::sink())?.is_some(),
        };
        if !is_sound {
            return Err(TableError::BadFile("it fails its checksum".into()));
        }
        Reader::with_tail(Arc::new(self.clone()), tail, reads_page_index)
    }

    /// Copies the file to `out`, and returns `out`. Returns `None` if the file is missing, or does not have its
    /// SHA-256.
    pub fn copy_checked<W: Write>(&self, out: W) -> io::Result<Option<W>> {
        let mut hashed = Hashed::new(out);
        let copied = self.store.stream(&self.path, self.size, 0..self.size).and_then(|stream| {
            io::copy(&mut io::BufReader::with_capacity(self.size.clamp(1, 1 << 20) as usize, stream), &mut hashed)
        });
        if copied.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
            || optional(copied)?.is_none()
        {
            return Ok(None);
        }
        let (out, size, sha256) = hashed.finish();
        Ok((size == self.size && sha256 == self.sha256).then_some(out))
    }

    /// Copies the file to `out`, and returns `out`. Fails if the file is missing, or does not have its SHA-256.
    pub fn copy_sound<W: Write>(&self, out: W) -> io::Result<W> {
        self.copy_checked(out)?.ok_or_else(|| self.unsound())
    }

    /// The error for a file that is not the one that its manifest lists.
    pub fn unsound(&self) -> io::Error {
        io::Error::other(format!("{} is missing or is not what the manifest says. Run `wikiparq verify`", self.path))
    }

    /// Adds the file's path to an error from reading it.
    pub fn naming<T>(&self, result: Result<T, TableError>) -> Result<T> {
        result.map_err(|error| match error {
            TableError::BadFile(cause) => ReleaseError::Fatal(format!(
                "{} is damaged, so its release has to be made again (--restart): {cause}",
                self.path
            )),
            TableError::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                ReleaseError::Fatal(format!("{} is damaged: it ends early", self.path))
            }
            other => ReleaseError::in_file(&self.path, other),
        })
    }
}
