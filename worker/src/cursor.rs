//! Steps through one key's parts an id at a time.

use wikiparq_backend::in_parallel;
use wikiparq_proto::sealed::checksum;
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{IdRange, Reader};
use wikiparq_tables::schema::Columns;

use crate::Result;
use crate::parts::StoredFile;

/// Row groups are decoded a few at a time, so that one huge key does not leave the other cores idle.
const GROUPS_AT_ONCE: usize = 8;
const THREADS: usize = 2;

/// Each id, with a hash of its rows.
type Digests = Vec<(Vec<u8>, u64)>;

/// It holds the ids of a few row groups, and none of their rows.
pub struct Cursor {
    files: std::vec::IntoIter<StoredFile>,
    columns: Columns,
    open: Option<(StoredFile, Reader, usize)>,
    ahead: std::iter::Flatten<std::vec::IntoIter<Digests>>,
    /// The current id, unless the parts have ended.
    pub id: Option<Vec<u8>>,
    /// A hash of its rows.
    pub digest: u64,
}

impl Cursor {
    /// Starts at the first id.
    pub fn new(files: Vec<StoredFile>, columns: Columns) -> Result<Cursor> {
        let ahead = Vec::new().into_iter().flatten();
        let mut cursor = Cursor { files: files.into_iter(), columns, open: None, ahead, id: None, digest: 0 };
        cursor.advance()?;
        Ok(cursor)
    }

    /// Moves to the next id.
    pub fn advance(&mut self) -> Result<()> {
        let mut next = self.ahead.next();
        while next.is_none() && self.read_on()? {
            next = self.ahead.next();
        }
        (self.id, self.digest) = next.map_or((None, 0), |(id, digest)| (Some(id), digest));
        Ok(())
    }

    /// Returns whether there may be more.
    fn read_on(&mut self) -> Result<bool> {
        match &mut self.open {
            Some((file, reader, next)) if *next < reader.groups() => {
                let groups = *next..reader.groups().min(*next + GROUPS_AT_ONCE);
                *next = groups.end;
                let read = in_parallel(THREADS, groups, |group| digests(reader, group, self.columns));
                self.ahead = file.naming(read)?.into_iter().flatten();
            }
            open => *open = self.files.next().map(|file| file.read(Ok).map(|reader| (file, reader, 0))).transpose()?,
        }
        Ok(self.open.is_some())
    }
}

/// An id's rows are never in two row groups, but may come as several records.
fn digests(reader: &Reader, group: usize, columns: Columns) -> Result<Digests, TableError> {
    let (mut digests, mut rows) = (Digests::new(), Vec::new());
    reader.scan_group(group, columns, &IdRange::default(), &mut |record| {
        if digests.pop_if(|(id, _)| id == record.id).is_none() {
            rows.clear();
        }
        rows.extend_from_slice(record.packed);
        digests.push((record.id.to_vec(), checksum(&rows)));
        Ok(())
    })?;
    Ok(digests)
}
