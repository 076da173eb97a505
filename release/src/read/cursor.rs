//! Steps through one key's parts an id at a time.

use std::collections::VecDeque;

use wikiparq_backend::in_parallel;
use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::schema::Columns;
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{Reader, Wanted};

use crate::{Result, StoredFile};

/// Row groups are decoded a few at a time, so that one huge key does not leave the other cores idle.
const ROW_GROUPS_AT_ONCE: usize = 8;
const THREADS: usize = 2;

/// The ids of a row group, each with a hash of its rows.
#[derive(Default)]
struct Digests {
    ids: Vec<u8>,
    /// Where each id ends, and its hash.
    entries: Vec<(usize, u64)>,
}

impl Digests {
    fn get(&self, index: usize) -> Option<(&[u8], u64)> {
        let &(end, digest) = self.entries.get(index)?;
        let start = index.checked_sub(1).map_or(0, |previous| self.entries[previous].0);
        Some((&self.ids[start..end], digest))
    }
}

/// A position among one key's ids. It holds the ids of a few row groups, and none of their rows.
pub struct Cursor<'a> {
    files: std::vec::IntoIter<StoredFile>,
    columns: Columns,
    wanted: &'a (dyn Wanted + Sync),
    open: Option<(StoredFile, Reader, usize)>,
    ahead: VecDeque<Digests>,
    /// The current id's place in the first of `ahead`.
    index: usize,
}

impl<'a> Cursor<'a> {
    /// Starts at the first id that is wanted.
    pub fn new(files: Vec<StoredFile>, columns: Columns, wanted: &'a (dyn Wanted + Sync)) -> Result<Cursor<'a>> {
        let mut cursor =
            Cursor { files: files.into_iter(), columns, wanted, open: None, ahead: VecDeque::new(), index: 0 };
        cursor.settle()?;
        Ok(cursor)
    }

    /// The current id and a hash of its rows, unless the parts have ended.
    #[inline]
    pub fn current(&self) -> Option<(&[u8], u64)> {
        self.ahead.front()?.get(self.index)
    }

    /// The current id.
    #[inline]
    pub fn id(&self) -> Option<&[u8]> {
        self.current().map(|(id, _)| id)
    }

    /// Moves to the next id.
    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        self.settle()
    }

    /// Reads on until there is a current id, or no more to read.
    fn settle(&mut self) -> Result<()> {
        while self.current().is_none() {
            self.index = 0;
            if self.ahead.pop_front().is_none() && !self.read_on()? {
                break;
            }
        }
        Ok(())
    }

    /// Decodes the next row groups, or opens the next part. Returns whether there may be more.
    fn read_on(&mut self) -> Result<bool> {
        let columns = self.columns;
        let wanted = self.wanted;
        match &mut self.open {
            Some((file, reader, next)) if *next < reader.row_groups() => {
                let row_groups = *next..reader.row_groups().min(*next + ROW_GROUPS_AT_ONCE);
                *next = row_groups.end;
                let read = in_parallel(THREADS, row_groups, |row_group| digests(reader, row_group, columns, wanted));
                self.ahead = file.naming(read)?.into();
            }
            open => {
                let read = |file: &StoredFile| if wanted.is_sparse() { file.look_up(Ok) } else { file.read(Ok) };
                *open = self.files.next().map(|file| read(&file).map(|reader| (file, reader, 0))).transpose()?
            }
        }
        Ok(self.open.is_some())
    }
}

/// Hashes each id's rows in a row group. An id's rows are never in two row groups, but may come as several bundles.
fn digests(reader: &Reader, row_group: usize, columns: Columns, wanted: &dyn Wanted) -> Result<Digests, TableError> {
    let mut digests = Digests::default();
    let mut rows = Vec::new();
    reader.scan_row_group(row_group, columns, wanted, &mut |bundle| {
        let last = digests.entries.len().checked_sub(1).and_then(|last| digests.get(last));
        if last.is_some_and(|(id, _)| id == bundle.id) {
            digests.entries.pop();
        } else {
            digests.ids.extend_from_slice(bundle.id);
            rows.clear();
        }
        rows.extend_from_slice(bundle.packed);
        digests.entries.push((digests.ids.len(), checksum(&rows)));
        Ok(())
    })?;
    Ok(digests)
}
