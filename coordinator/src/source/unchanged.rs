//! Notices that a file has been edited while its release was being made.

use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Result, ensure};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::checksummed::Checksum;
use wikiparq_proto::location::is_url;
use wikiparq_proto::{Input, Plan, Stage, Step};
use wikiparq_release::{Access, Ledger, Release};
use wikiparq_worker::source;

use super::feed::compare_stream;
use super::{SourceHandle, fingerprint};

const THREADS: usize = 4;

/// Refuses a file that no longer has the bytes that were read of it. One that has been moved away since is no fault.
///
/// Those bytes are read again only if the file's version (its times or ETag) has changed. Returns the current version.
pub(crate) fn check_unchanged(release: &Release, plan: &Plan, access: &Access) -> Result<Option<String>> {
    let known = &plan.source;
    if !plan.is_dump() || is_url(&known.location) || plan.is_pipe() {
        return Ok(None);
    }
    let (store, name) = access.file(&known.location)?;
    let Some(size) = optional(store.size(&name))? else { return Ok(known.version.clone()) };
    let version = store.version(&name)?;
    let is_alike =
        size == known.size && format!("{:016x}", fingerprint::of_file(&*store, &name, size)?) == known.fingerprint;
    ensure!(is_alike, source::changed(plan));
    if version.is_none() || version == known.version {
        return Ok(version);
    }
    if plan.input() == Input::Stream {
        return compare_stream(release, plan, &SourceHandle::default()).map(|()| version);
    }
    let ledger = Ledger::load(release, plan)?;
    let by_chunks = ledger.of(Stage::whole(Step::Partition)).filter_map(|(chunk, record)| {
        let start = plan.chunk_range(chunk).start;
        let read = record.source_read?;
        Some((start..start + read.length, read.hash))
    });
    let by_pieces = ledger.of(Stage::whole(Step::Fetch));
    let by_pieces =
        by_pieces.filter_map(|(piece, record)| Some((plan.piece_range(piece), record.fetched.as_ref()?.hash)));
    in_parallel(THREADS, by_chunks.chain(by_pieces), |(range, hash)| {
        ensure!(hash_of(&*store, &name, size, range)? == hash, source::changed(plan));
        Ok(())
    })?;
    Ok(version)
}

fn hash_of(store: &dyn Store, name: &str, size: u64, range: Range<u64>) -> io::Result<u64> {
    let mut stream = store.stream(name, size, range.clone())?.take(range.end - range.start);
    let mut hash = Checksum::new();
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = stream.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.digest())
}
