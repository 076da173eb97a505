//! Reads lines from all over a dump, because its start is not like the rest: the oldest items are the largest.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::Result;
use wikiparq_backend::in_parallel;
use wikiparq_proto::{Input, Plan};
use wikiparq_tables::dump::{Chunk, Lines, sniff, text};
use wikiparq_tables::sort::{BlockRows, Run};
use wikiparq_tables::{Error as TableError, Flusher, Parser};

use super::SourceHandle;
use super::dump::expansion;
use super::source_file::SourceFile;
use super::web::CONNECTIONS;

const PLACES: u64 = 24;
/// About this much JSON is read at each place. In all that is about one run, so it compresses as a run does.
const PLACE_JSON: u64 = 4 << 20;
/// A gzip file can be read only from the start of a member, and one is looked for this far.
const MAX_SEARCH_BYTES: u64 = 400 << 20;
/// After this many places, a download is sampled no further once this share of it has been read.
const MIN_PLACES: u64 = 3;
const MAX_DOWNLOADED_SHARE: u64 = 8;

/// Some of a dump's lines.
pub(super) struct Sample {
    /// The text at each place. It may end in the middle of a line.
    pub(super) texts: Vec<Vec<u8>>,
    /// How much of the source they stand for.
    pub(super) source_bytes: u64,
    /// The speed of one connection, if the source is on the web.
    pub(super) bytes_per_second: Option<f64>,
}

/// What has been read of the source, and how long that took.
#[derive(Default)]
struct Traffic {
    bytes: AtomicU64,
    micros: AtomicU64,
}

struct Metered<'a>(Box<dyn Read + Send>, &'a Traffic);

impl Read for Metered<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        let count = self.0.read(out)?;
        self.1.bytes.fetch_add(count as u64, Relaxed);
        self.1.micros.fetch_add(began.elapsed().as_micros() as u64, Relaxed);
        Ok(count)
    }
}

impl Sample {
    pub(super) fn take(plan: &Plan, handle: &SourceHandle) -> Result<Sample> {
        let source_file = handle.source_file(plan)?;
        let size = plan.source.size;
        let traffic = Traffic::default();
        let open = |start: u64| Metered(source_file.read_lazily(&handle.head, start..size), &traffic);
        let is_download = matches!(source_file, SourceFile::Web(_));
        let place_bytes = PLACE_JSON / expansion(plan.source.compression());
        let is_small = size <= place_bytes * if is_download { MIN_PLACES } else { PLACES };
        let mut places = Vec::new();
        if plan.input() == Input::Ranges && source_file.serves_ranges() && !is_small {
            let found = in_parallel(CONNECTIONS, 0..PLACES, |place| {
                if is_download && place >= MIN_PLACES && traffic.bytes.load(Relaxed) > size / MAX_DOWNLOADED_SHARE {
                    return Ok(None);
                }
                // Steps of the golden ratio spread evenly wherever they stop, and do not fall in step with the dump's
                // shards.
                let start = (((place + 1) as f64 * 0.618_033_988_75).fract() * (size - place_bytes) as f64) as u64;
                read_at(open(start), plan, start, place_bytes)
            })?;
            places.extend(found.into_iter().flatten());
        }
        if places.is_empty() {
            let before = traffic.bytes.load(Relaxed);
            let mut lines = Vec::new();
            let share = if is_small || !is_download { PLACES } else { MIN_PLACES };
            let read = text(open(0), sniff(&handle.head)?)?.take(share * PLACE_JSON).read_to_end(&mut lines);
            unless_bad_source(read)?;
            places.push((lines, traffic.bytes.load(Relaxed) - before));
        }
        let bytes = traffic.bytes.load(Relaxed) as f64;
        let seconds = traffic.micros.load(Relaxed).max(1) as f64 / 1e6;
        Ok(Sample {
            source_bytes: places.iter().map(|(_, bytes)| bytes).sum(),
            texts: places.into_iter().map(|(text, _)| text).collect(),
            bytes_per_second: is_download.then_some(bytes / seconds),
        })
    }
}

/// The text of about `length` bytes of the source, from the first unit after `start` on, and how many they were.
fn read_at(reader: impl Read, plan: &Plan, start: u64, length: u64) -> Result<Option<(Vec<u8>, u64)>> {
    let range = start..plan.source.size.min(start + MAX_SEARCH_BYTES);
    let Some(mut chunk) = unless_bad_source(Chunk::open(reader, plan.source.compression(), range))? else {
        return Ok(None);
    };
    let Some(began) = chunk.frame().map(|frame| frame.began / 8) else { return Ok(None) };
    let mut text = Vec::new();
    let mut step = vec![0; 64 << 10];
    let mut end = began;
    // The read that passes the length has only begun its bzip2 block, so it is left out.
    while let Some(count @ 1..) = unless_bad_source(chunk.read(&mut step))?
        && chunk.offset() <= began + length
        && (text.len() as u64) < 4 * PLACE_JSON
    {
        text.extend_from_slice(&step[..count]);
        end = chunk.offset();
    }
    Ok((end > began).then_some((text, end - began)))
}

/// Ignores a fault in the source, which the release itself will report.
fn unless_bad_source<T>(result: Result<T, impl Into<TableError>>) -> Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(TableError::BadSource(_)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// The values of `--languages` and `--sites` that occur in a sample of the source, each spelled with its flag.
pub(crate) fn keys_in_sample(plan: &Plan, handle: &SourceHandle) -> Result<Vec<String>> {
    let mut texts = vec![Vec::new()];
    if plan.is_pipe() {
        unless_bad_source(
            text(&handle.head[..], sniff(&handle.head)?)?.take(PLACES * PLACE_JSON).read_to_end(&mut texts[0]),
        )?;
    } else if plan.is_dump() {
        texts = Sample::take(plan, handle)?.texts;
    }
    let mut parser = Parser::new(plan);
    let mut run = Run::default();
    parse(&texts, &mut parser, &mut run, &mut Flusher::new(plan, 0, &mut |_, _, _: &str, _: BlockRows| Ok(())))?;
    Ok(parser.into_notes().matched)
}

/// Does with a sample's texts what a partition job would.
pub(super) fn parse(texts: &[Vec<u8>], parser: &mut Parser, run: &mut Run, flusher: &mut Flusher) -> Result<()> {
    for text in texts {
        let mut lines = Lines::new(&text[..]);
        while let Some((_, line)) = lines.next(|_, _| String::new())? {
            // A text may end in the middle of a line, and the release itself will report real faults.
            _ = parser.line(line, run);
            flusher.flush_if_full(run)?;
        }
    }
    Ok(flusher.flush(run)?)
}
