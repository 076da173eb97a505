//! The plan for a dump: what it is, how to know it again, and how to cut it.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use bytes::{Buf, Bytes};
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Location, Store, optional};
use wikiparq_proto::sealed::{Checksum, checksum};
use wikiparq_proto::{Compression, Input, Plan, Source};
use wikiparq_tables::dump::{HEAD_BYTES, has_member_start, sniff};
use wikiparq_worker::{Access, source};

use super::{Request, Supply};

/// Each chunk costs a block for every key, so a small source has few. Each row is a number of chunks, and the least
/// JSON in each. The row that gives the smaller chunks applies.
const CHUNKS: [(u64, u64); 2] = [(8, 12_000_000), (32, 64_000_000)];
const MAX_CHUNK_JSON: u64 = 800_000_000;
/// A pipe's size is not known, so its pieces have this much JSON.
const PIPE_CHUNK_JSON: u64 = 64_000_000;
/// A file is known by this many samples, and a small one by all its bytes.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: u64 = 256 << 10;

/// How many bytes of JSON a byte of the official dump holds.
pub(super) fn expansion(compression: Compression) -> u64 {
    match compression {
        Compression::Plain => 1,
        Compression::Gzip | Compression::Zstd => 12,
        Compression::Bzip2 => 18,
    }
}

/// `size` is 0 for a pipe.
pub(super) fn plan(location: &str, size: u64, fingerprint: u64, head: &[u8], request: &Request) -> Result<Plan> {
    if head.is_empty() {
        bail!("{location}: it is empty, and holds no entities");
    }
    let form = sniff(head).map_err(|error| anyhow!("{location}: {error}"))?;
    let holding = |json: u64| json / expansion(form.compression);
    let chunk_size = request.chunk_size.unwrap_or_else(|| match size {
        0 => holding(PIPE_CHUNK_JSON),
        _ => {
            let sizes = CHUNKS.map(|(count, least)| size.div_ceil(count).max(holding(least)));
            sizes.into_iter().fold(holding(MAX_CHUNK_JSON), u64::min)
        }
    });
    if size / chunk_size > 1_000_000 {
        bail!("--chunk-size {chunk_size} would make more than a million chunks of {location}");
    }
    let input = if form.can_be_cut() && size > 0 { Input::Ranges } else { Input::Stream };
    let (location, fingerprint) = (location.to_owned(), format!("{fingerprint:016x}"));
    let source = Source { location, size, fingerprint, compression: form.compression.into(), ..Source::default() };
    Ok(Plan { source, input: input.into(), chunk_size, ..Plan::default() })
}

pub(super) fn from_file(
    location: &Location,
    store: &dyn Store,
    name: &str,
    size: u64,
    request: &Request,
) -> Result<(Plan, Supply)> {
    let head = store.read_range(name, 0..size.min(HEAD_BYTES))?;
    let plan = plan(&location.to_string(), size, fingerprint(store, name, size)?, &head, request)?;
    Ok((plan, Supply { head, ..Supply::default() }))
}

/// Streams a gzip file that is mostly one member, since one job would otherwise have to do it all.
///
/// This may read much of the file, so it is left until a release is known to be new.
pub(crate) fn choose_input(plan: &mut Plan, supply: &Supply) -> Result<()> {
    let size = plan.source.size;
    if plan.input() == Input::Ranges && plan.source.compression() == Compression::Gzip && size > 4 * plan.chunk_size {
        // The search ends at the first member that it finds. It begins past the official dump's large first ones.
        let reader = supply.original(plan)?.read_lazily(&supply.head, size / 32..size);
        if !has_member_start(reader, size / 2)? {
            plan.set_input(Input::Stream);
        }
    }
    Ok(())
}

pub(super) fn from_pipe(location: &str, mut pipe: Box<dyn Read + Send>, request: &Request) -> Result<(Plan, Supply)> {
    let mut head = Vec::new();
    pipe.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let head = Bytes::from(head);
    let plan = plan(location, 0, checksum(&head), &head, request)?;
    let pipe: Box<dyn Read + Send> = Box::new(head.clone().reader().chain(pipe));
    Ok((plan, Supply { head, pipe: Arc::new(Mutex::new(Some(pipe))), ..Supply::default() }))
}

fn fingerprint(store: &dyn Store, name: &str, size: u64) -> io::Result<u64> {
    let length = size.div_ceil(SAMPLES).min(SAMPLE_BYTES);
    let starts = (0..SAMPLES).map(|sample| (size - length) * sample / (SAMPLES - 1));
    let mut hash = Checksum::new();
    in_parallel(store.concurrency(), starts, |start| store.read_range(name, start..start + length))?
        .iter()
        .for_each(|bytes| hash.update(bytes));
    Ok(hash.digest())
}

/// Refuses a file that has changed while it was read. One that has been moved away since is no fault.
pub(crate) fn check_unchanged(plan: &Plan, access: &Access) -> Result<()> {
    if super::is_url(&plan.source.location) || super::is_pipe(plan) {
        return Ok(());
    }
    let (store, name) = access.file(&plan.source.location)?;
    if let Some(size) = optional(store.size(&name))?
        && (size != plan.source.size
            || format!("{:016x}", fingerprint(&*store, &name, size)?) != plan.source.fingerprint)
    {
        bail!(source::changed(plan));
    }
    Ok(())
}
