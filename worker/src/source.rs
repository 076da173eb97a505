//! Reads a dump where it is, or from the pieces that the coordinator fetched.

use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use wikiparq_proto::checksummed::{self, Checksum};
use wikiparq_proto::{Plan, SourceRead, Stage, Step};
use wikiparq_release::{Access, Release, ReleaseError, Result};

/// The dump from the start of `likely` to its end.
pub fn open<'a>(
    release: &'a Release,
    plan: &'a Plan,
    access: &Access,
    likely: Range<u64>,
) -> Result<Box<dyn Read + 'a>> {
    if plan.fetch {
        return Ok(Box::new(Pieces { release, plan, offset: likely.start, current: Bytes::new() }));
    }
    let (store, path) = access.file(&plan.source.location)?;
    if store.size(&path)? != plan.source.size {
        return Err(ReleaseError::Fatal(changed(plan)));
    }
    Ok(store.stream(&path, plan.source.size, likely)?)
}

/// Hashes what a chunk reads of a file, so that a later edit of those bytes can be noticed.
pub(crate) struct Hashing<R> {
    reader: R,
    length: u64,
    hash: Option<Checksum>,
}

impl<R> Hashing<R> {
    /// Fetched pieces need no hashing, because their records have hashes.
    pub(crate) fn new(reader: R, is_needed: bool) -> Hashing<R> {
        Hashing { reader, length: 0, hash: is_needed.then(Checksum::new) }
    }

    pub(crate) fn finish(self) -> Option<SourceRead> {
        self.hash.map(|hash| SourceRead { length: self.length, hash: hash.digest() })
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out)?;
        self.hash.iter_mut().for_each(|hash| hash.update(&out[..count]));
        self.length += count as u64;
        Ok(count)
    }
}

/// What to say of a source that is no longer the plan's.
pub fn changed(plan: &Plan) -> String {
    format!("{} has changed since the plan was made: use --restart, or another --name", plan.source.location)
}

/// The bytes of a fetched piece.
fn piece(release: &Release, plan: &Plan, index: u32) -> Result<Bytes> {
    let task = Stage::whole(Step::Fetch).task(index);
    release.records(plan.id(), [task])?;
    let path = release.layout.piece(task);
    let bytes = release.store.read(&path).map_err(|error| ReleaseError::blame(task, &path, error))?;
    checksummed::strip(&bytes).ok_or_else(|| ReleaseError::damaged(task, format!("{path}: it fails its checksum")))
}

struct Pieces<'a> {
    release: &'a Release,
    plan: &'a Plan,
    /// The offset in the source at which `current` ends.
    offset: u64,
    current: Bytes,
}

impl Read for Pieces<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() && self.offset < self.plan.source.size {
            let index = self.plan.piece_at(self.offset);
            let range = self.plan.piece_range(index);
            // Frees the last piece's memory before the next is read.
            self.current = Bytes::new();
            self.current = piece(self.release, self.plan, index)
                .map_err(io::Error::other)?
                .slice((self.offset - range.start) as usize..);
            self.offset = range.end;
        }
        (&mut self.current).reader().read(out)
    }
}
