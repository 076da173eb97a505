//! Notices that a file has been edited while its release was being made.

use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Result, ensure};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::sealed::Checksum;
use wikiparq_proto::{Input, Plan, Stage, Step};
use wikiparq_worker::{Access, Release, source};

use super::feed::compare_stream;
use super::{Supply, is_pipe, is_url};
use crate::planner::Ledger;

/// A file is known by this many samples, and a small one by all its bytes.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: u64 = 256 << 10;
const THREADS: usize = 4;

pub(super) fn fingerprint(store: &dyn Store, name: &str, size: u64) -> io::Result<u64> {
    let length = size.div_ceil(SAMPLES).min(SAMPLE_BYTES);
    let starts = (0..SAMPLES).map(|sample| (size - length) * sample / (SAMPLES - 1));
    let mut hash = Checksum::new();
    let samples = in_parallel(store.concurrency(), starts, |start| store.read_range(name, start..start + length))?;
    samples.iter().for_each(|bytes| hash.update(bytes));
    Ok(hash.digest())
}

/// Refuses a file that no longer has the bytes that were read of it. One that has been moved away since is no fault.
///
/// Only if its times or its ETag have changed is all of that read again. Returns what they are now.
pub(crate) fn check_unchanged(release: &Release, plan: &Plan, access: &Access) -> Result<Option<String>> {
    let known = &plan.source;
    if !plan.is_dump() || is_url(&known.location) || is_pipe(plan) {
        return Ok(None);
    }
    let (store, name) = access.file(&known.location)?;
    let Some(size) = optional(store.size(&name))? else { return Ok(known.version.clone()) };
    let version = store.version(&name)?;
    let is_alike = size == known.size && format!("{:016x}", fingerprint(&*store, &name, size)?) == known.fingerprint;
    ensure!(is_alike, source::changed(plan));
    if version.is_none() || version == known.version {
        return Ok(version);
    }
    if plan.input() == Input::Stream {
        return compare_stream(release, plan, &Supply::default()).map(|()| version);
    }
    let ledger = Ledger::load(release, plan)?;
    let by_chunks = ledger.of(Stage::whole(Step::Partition)).filter_map(|(chunk, record)| {
        let (start, read) = (plan.chunk_range(chunk).start, record.source_read?);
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
    let (mut hash, mut buffer) = (Checksum::new(), vec![0; 256 << 10]);
    while let count @ 1.. = stream.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.digest())
}
