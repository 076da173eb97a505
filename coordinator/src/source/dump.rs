//! The plan for a dump: what it is, how to know it again, and how to cut it.

use std::io::{self, Read};

use anyhow::{Result, anyhow, bail};
use bytes::{Buf, Bytes};
use sha1::{Digest, Sha1};
use url::Url;
use wikiparq_backend::store::{Location, Store, optional};
use wikiparq_backend::{in_parallel, with_causes};
use wikiparq_proto::sealed::{Checksum, checksum};
use wikiparq_proto::{Compression, Input, Plan, Source};
use wikiparq_tables::dump::{HEAD_BYTES, has_member_start, sniff};
use wikiparq_worker::{Access, source};

use super::web::{self, Web};
use super::{Request, Supply, site};

/// Each chunk costs a block for every key, so a small source has few. Each row is a number of chunks, and the least
/// JSON in each. The row that gives the smaller chunks applies.
const CHUNKS: [(u64, u64); 2] = [(8, 12_000_000), (32, 64_000_000)];
const MAX_CHUNK_JSON: u64 = 800_000_000;
/// A pipe's size is not known, so its pieces have this much JSON.
const PIPE_CHUNK_JSON: u64 = 64_000_000;
/// A gzip file with no member in so long a stretch is streamed. Official members are about 70 MB.
const MAX_MEMBER: u64 = 200_000_000;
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
fn plan(location: &str, size: u64, fingerprint: u64, head: &[u8], request: &Request) -> Result<Plan> {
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
    let mut plan = plan(&location.to_string(), size, fingerprint(store, name, size)?, &head, request)?;
    if plan.source.compression() == Compression::Gzip && size > 4 * plan.chunk_size {
        let stretch = size / 8..size / 8 + (size * 5 / 8).min(MAX_MEMBER);
        if !has_member_start(store.stream(name, size, stretch.start..stretch.start)?, stretch.end - stretch.start)? {
            plan.set_input(Input::Stream);
        }
    }
    Ok((plan, Supply { head, ..Supply::default() }))
}

pub(super) fn from_pipe(location: &str, mut pipe: Box<dyn Read + Send>, request: &Request) -> Result<(Plan, Supply)> {
    let mut head = Vec::new();
    pipe.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let supply = Supply { head: Bytes::from(head), ..Supply::default() };
    let plan = plan(location, 0, checksum(&supply.head), &supply.head, request)?;
    supply.put_pipe(Box::new(supply.head.clone().reader().chain(pipe)));
    Ok((plan, supply))
}

pub(super) fn from_web(url: Url, request: &Request) -> Result<(Plan, Supply)> {
    let (web, location) = (Web::new()?, web::public(&url));
    let remote = web.probe(&url)?;
    let sha1 = match site::published_checksum(&web, &url) {
        // A signature is for one file only.
        Err(error) if url.query().is_some() => {
            tracing::warn!("the download will not be compared with a checksum: {error:#}");
            None
        }
        other => other?,
    };
    let Some(size) = remote.size else {
        let download =
            Checked { reader: web.open(&url)?, location: location.clone(), sha1: Sha1::new(), published: sha1 };
        return from_pipe(&location, Box::new(download), request);
    };
    let mut plan = plan(&location, size, remote.fingerprint(sha1.as_deref()), &remote.head, request)?;
    plan.source.sha1 = sha1;
    Ok((plan, Supply { url: Some(url), head: remote.head, ..Supply::default() }))
}

/// A download of unknown size, whose end is an error unless it matches its published checksum.
struct Checked<R> {
    reader: R,
    location: String,
    sha1: Sha1,
    published: Option<String>,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self
            .reader
            .read(out)
            .map_err(|error| io::Error::other(format!("{}: {}", self.location, with_causes(&error))))?;
        self.sha1.update(&out[..count]);
        if let Some(published) = self.published.as_ref().filter(|_| count == 0 && !out.is_empty()) {
            site::check_sum(&self.location, self.sha1.clone(), published).map_err(io::Error::other)?;
        }
        Ok(count)
    }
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

impl Supply {
    fn put_pipe(&self, pipe: Box<dyn Read + Send>) {
        *self.pipe.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = Some(pipe);
    }

    pub(super) fn take_pipe(&self) -> Option<Box<dyn Read + Send>> {
        self.pipe.lock().ok()?.take()
    }
}
