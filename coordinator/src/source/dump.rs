//! The plan for a dump: what it is, how to know it again, and how to divide it into chunks.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use bytes::{Buf, Bytes};
use wikiparq_backend::store::{Location, Store};
use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::{Compression, Input, Plan, Source};
use wikiparq_tables::check_entity_form;
use wikiparq_tables::dump::{HEAD_BYTES, has_member_start, sniff};

use super::{Request, SourceHandle, fingerprint};

/// Each chunk costs a block for every key, so a small source has few chunks. Each row is a number of chunks, and the
/// least JSON in each. The row that gives the smaller chunks applies.
const CHUNKS: [(u64, u64); 2] = [(8, 12_000_000), (32, 64_000_000)];
const MAX_CHUNK_JSON: u64 = 800_000_000;
/// A pipe's size is not known, so its pieces have this much JSON.
const PIPE_CHUNK_JSON: u64 = 64_000_000;
/// A piece is held in memory several times on its way, and is one request, whose latency should hardly count.
const PIECE_BYTES: Range<u64> = 1 << 20..16 << 20;

/// How many bytes of JSON a byte of the official dump holds.
pub(super) fn expansion(compression: Compression) -> u64 {
    match compression {
        Compression::Plain => 1,
        Compression::Gzip | Compression::Zstd => 12,
        Compression::Bzip2 => 18,
    }
}

/// The plan for a dump that begins with `head`. `size` is 0 for a pipe.
pub(super) fn plan(location: &str, size: u64, fingerprint: u64, head: &[u8], request: &Request) -> Result<Plan> {
    if head.is_empty() {
        bail!("{location}: it is empty, and holds no entities");
    }
    let form = sniff(head).and_then(|form| check_entity_form(head, form).map(|()| form));
    let form = form.map_err(|error| anyhow!("{location}: {error}"))?;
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
    let input = if form.is_divisible() && size > 0 { Input::Ranges } else { Input::Stream };
    let location = location.to_owned();
    let fingerprint = format!("{fingerprint:016x}");
    let source = Source { location, size, fingerprint, compression: form.compression.into(), ..Source::default() };
    let piece_bytes = Some((chunk_size / 2).clamp(PIECE_BYTES.start, PIECE_BYTES.end));
    Ok(Plan { source, input: input.into(), chunk_size, piece_bytes, ..Plan::default() })
}

pub(super) fn from_file(
    location: &Location,
    store: &dyn Store,
    name: &str,
    size: u64,
    request: &Request,
) -> Result<(Plan, SourceHandle)> {
    let version = store.version(name)?;
    let head = store.read_range(name, 0..size.min(HEAD_BYTES))?;
    let mut plan = plan(&location.to_string(), size, fingerprint::of_file(store, name, size)?, &head, request)?;
    plan.source.version = version;
    Ok((plan, SourceHandle { head, ..SourceHandle::default() }))
}

/// Streams a gzip file that is mostly one member, since one job would otherwise have to do it all.
///
/// This may read much of the file, so it is left until a release is known to be new.
pub(crate) fn choose_input(plan: &mut Plan, handle: &SourceHandle) -> Result<()> {
    let size = plan.source.size;
    if plan.input() == Input::Ranges && plan.source.compression() == Compression::Gzip && size > 4 * plan.chunk_size {
        // The search ends at the first member that it finds. It begins past the official dump's large first ones.
        let reader = handle.source_file(plan)?.read_lazily(&handle.head, size / 32..size);
        if !has_member_start(reader, size / 2)? {
            plan.set_input(Input::Stream);
        }
    }
    Ok(())
}

pub(super) fn from_pipe(
    location: &str,
    mut pipe: Box<dyn Read + Send>,
    request: &Request,
) -> Result<(Plan, SourceHandle)> {
    let mut head = Vec::new();
    pipe.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let head = Bytes::from(head);
    let plan = plan(location, 0, checksum(&head), &head, request)?;
    let pipe: Box<dyn Read + Send> = Box::new(head.clone().reader().chain(pipe));
    Ok((plan, SourceHandle { head, pipe: Arc::new(Mutex::new(Some(pipe))), ..SourceHandle::default() }))
}

/// Whether the plan is for a dump that takes only seconds.
pub(crate) fn is_small(plan: &Plan) -> bool {
    const JSON_BYTES: u64 = 3_000_000_000;
    plan.is_dump() && (1..JSON_BYTES / expansion(plan.source.compression())).contains(&plan.source.size)
}
