//! Reads sorted parts from a store.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::Store;
use wikiparq_proto::{Part, Stage, Step};
use wikiparq_tables::parquet::{ReadAt, Reader, Wanted};
use wikiparq_tables::rows::Record;
use wikiparq_tables::{Error as TableError, schema};

use crate::{JobError, Result};

/// A file of known size in a store.
#[derive(Clone)]
pub struct StoredFile {
    /// Its store.
    pub store: Arc<dyn Store>,
    /// Its path there.
    pub path: String,
    /// Its length.
    pub size: u64,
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
    /// The file of a part.
    pub fn of(store: &Arc<dyn Store>, part: &Part) -> StoredFile {
        StoredFile { store: store.clone(), path: part.path.clone(), size: part.size }
    }

    /// Opens it as Parquet, and names it in any error of `read`.
    pub fn read<T>(&self, read: impl FnOnce(Reader) -> Result<T, TableError>) -> Result<T> {
        self.naming(Reader::open(Arc::new(self.clone())).and_then(read))
    }

    /// As [`StoredFile::read`], for a few ids.
    pub fn look_up<T>(&self, read: impl FnOnce(Reader) -> Result<T, TableError>) -> Result<T> {
        self.naming(Reader::open_for_look_ups(Arc::new(self.clone())).and_then(read))
    }

    /// Names it in an error.
    pub fn naming<T>(&self, result: Result<T, TableError>) -> Result<T> {
        result.map_err(|error| match error {
            TableError::BadFile(cause) => JobError::Fatal(format!(
                "{} is damaged, so its release has to be made again (--restart): {cause}",
                self.path
            )),
            other => JobError::in_file(&self.path, other),
        })
    }
}

/// Reads a small part of scratch whole, and checks it first.
pub(crate) fn scan_checked(
    store: &dyn Store,
    stage: Stage,
    part: &Part,
    wanted: &dyn Wanted,
    emit: &mut dyn FnMut(Record),
) -> Result<()> {
    let scanned = store.read(&part.path).map_err(TableError::from).and_then(|bytes| {
        if hex::encode(Sha256::digest(&bytes)) != part.sha256 {
            return Err(TableError::BadFile("it fails its checksum".into()));
        }
        Reader::open(Arc::new(bytes))?.scan(schema::columns(stage.table.unwrap_or_default()), wanted, &mut |record| {
            emit(record);
            Ok(())
        })
    });
    scanned.map_err(|error| JobError::blame(stage.at(Step::Sort).task(part.task), &part.path, error))
}

/// Measures and hashes what is written through it.
pub struct Hashed<W> {
    out: W,
    size: u64,
    sha256: Sha256,
}

impl<W> Hashed<W> {
    /// Wraps a writer.
    pub fn new(out: W) -> Hashed<W> {
        Hashed { out, size: 0, sha256: Sha256::new() }
    }

    /// The writer, the size, and the SHA-256 in hexadecimal.
    pub fn finish(self) -> (W, u64, String) {
        (self.out, self.size, hex::encode(self.sha256.finalize()))
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write_all(bytes)?;
        self.sha256.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    /// A draft is flushed when it is committed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
