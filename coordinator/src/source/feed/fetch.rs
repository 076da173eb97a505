//! Copies a dump's bytes into the store in order, and hashes them on the way.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::mpsc::sync_channel;
use std::thread::ScopedJoinHandle;

use anyhow::{Result, bail};
use bytes::Bytes;
use wikiparq_proto::checksummed::{self, checksum};
use wikiparq_proto::{Compression, Fetched, Plan, Record, Stage, Step, Task, now_ms};
use wikiparq_release::{Ledger, Release};
use wikiparq_tables::dump::{LOOK_AHEAD_BYTES, last_member_start};
use wikiparq_worker::source;

use super::Feeder;
use super::pieces::stored_paths;
use crate::source::checksum::state_after;
use crate::source::web::Pace;

/// This many pieces may wait for the store while the next is read and hashed.
const WAITING_WRITES: usize = 1;
/// A piece that is needed again gets this many tries to come as it did the first time.
const ATTEMPTS: usize = 3;

pub(super) fn task(piece: u32) -> Task {
    Stage::whole(Step::Fetch).task(piece)
}

/// A piece on its way into the store.
struct Writing<'scope> {
    piece: u32,
    started_ms: i64,
    fetched: Fetched,
    file: Option<ScopedJoinHandle<'scope, io::Result<()>>>,
}

impl Feeder {
    pub(super) fn fetch(&self) -> Result<()> {
        let release = &self.release;
        let plan = &self.plan;
        let ledger = Ledger::load(release, plan)?;
        let present = stored_paths(release)?;
        let is_present = |piece: u32| present.contains(&release.layout.piece(task(piece)));
        let is_done = |piece: u32| ledger.has(task(piece)) && !self.lost.contains(&piece);
        // A piece that is present without its record only has to be hashed.
        let absent = (0..plan.fetch_count()).filter(|&piece| !is_done(piece) && !is_present(piece));
        let mut download = self.download(absent, Pace::Ahead)?;
        std::thread::scope(|scope| {
            let (writings, to_record) = sync_channel::<Writing>(WAITING_WRITES);
            // Records are written in order, because each one's hash goes on from the one before.
            let recorder = scope.spawn(|| {
                to_record.into_iter().try_for_each(|writing| self.finish(writing)).inspect_err(|_| self.window.close())
            });
            let mut previous = Fetched::default();
            let mut ready = BTreeSet::new();
            let read = (0..plan.fetch_count()).try_for_each(|piece| {
                let known = ledger.fetched(piece);
                if let Some(known) = known.filter(|_| is_done(piece)) {
                    ready.extend(is_present(piece).then_some(known.ready_chunks));
                    previous = known.clone();
                    return Ok(());
                }
                if !is_present(piece) {
                    self.window.wait_for_room(piece, &mut ready);
                }
                let started_ms = now_ms();
                let stored = if is_present(piece) { stored_piece(release, piece)? } else { None };
                let is_stored = stored.is_some();
                let bytes = match stored {
                    Some(bytes) => bytes.into(),
                    None if is_present(piece) => self.download_alone(piece)?,
                    None => read_piece(&mut download, plan, piece)?,
                };
                let (bytes, fetched) = match known {
                    Some(known) => (self.as_before(piece, bytes, known)?, known.clone()),
                    None => describe(plan, piece, &bytes, &previous).map(|fetched| (bytes, fetched))?,
                };
                ready.insert(fetched.ready_chunks);
                previous = fetched.clone();
                let file = (!is_stored).then(|| scope.spawn(move || put_piece(release, piece, bytes)));
                // If the recorder thread has ended, joining it gives the real error.
                writings.send(Writing { piece, started_ms, fetched, file }).or_else(|_| bail!("stopped"))
            });
            drop(writings);
            recorder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
        })
    }

    fn finish(&self, Writing { piece, started_ms, fetched, file }: Writing) -> Result<()> {
        file.map(|file| file.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).transpose()?;
        self.record(task(piece), started_ms, Record { fetched: Some(fetched), ..Record::default() })
    }

    /// A reader of these pieces in order. The source is not opened if there is nothing to read.
    fn download(&self, pieces: impl Iterator<Item = u32>, pace: Pace) -> Result<Box<dyn Read + Send>> {
        let ranges: Vec<_> = pieces.map(|piece| self.plan.piece_range(piece)).collect();
        if ranges.is_empty() {
            return Ok(Box::new(io::empty()));
        }
        Ok(self.handle.source_file(&self.plan)?.read(ranges, pace, self.window.stop.clone()))
    }

    fn download_alone(&self, piece: u32) -> Result<Vec<u8>> {
        read_piece(&mut self.download([piece].into_iter(), Pace::OnDemand)?, &self.plan, piece)
    }

    /// Fetches a piece again until it has the hash in its record. If it never does, the source has changed.
    fn as_before(&self, piece: u32, mut bytes: Vec<u8>, known: &Fetched) -> Result<Vec<u8>> {
        for _ in 1..ATTEMPTS {
            if checksum(&bytes) != known.hash {
                bytes = self.download_alone(piece)?;
            }
        }
        if checksum(&bytes) == known.hash { Ok(bytes) } else { bail!(source::changed(&self.plan)) }
    }
}

pub(super) fn read_piece(download: &mut dyn Read, plan: &Plan, piece: u32) -> Result<Vec<u8>> {
    let range = plan.piece_range(piece);
    let mut bytes = vec![0; (range.end - range.start) as usize + size_of::<u64>()];
    // The room that is left over is for the checksum.
    bytes.truncate((range.end - range.start) as usize);
    download.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// A piece's bytes from the store, or `None` if it is missing or damaged.
pub(super) fn stored_piece(release: &Release, piece: u32) -> Result<Option<Bytes>> {
    Ok(release.get(&release.layout.piece(task(piece)))?.and_then(|bytes| checksummed::strip(&bytes)))
}

pub(super) fn put_piece(release: &Release, piece: u32, bytes: Vec<u8>) -> io::Result<()> {
    release.put(&release.layout.piece(task(piece)), &checksummed::append(bytes))
}

/// Works out what goes into a piece's record.
fn describe(plan: &Plan, piece: u32, bytes: &[u8], previous: &Fetched) -> Result<Fetched> {
    let range = plan.piece_range(piece);
    // A chunk reads on to the end of its last gzip member, which may be many pieces later.
    let last_boundary = match plan.source.compression() {
        Compression::Gzip => last_member_start(bytes).map_or(previous.last_boundary, |at| range.start + at as u64),
        _ => range.end.saturating_sub(LOOK_AHEAD_BYTES),
    };
    let readable_boundary =
        if last_boundary + LOOK_AHEAD_BYTES <= range.end { last_boundary } else { previous.last_boundary };
    let is_last = range.end == plan.source.size;
    Ok(Fetched {
        hash: checksum(bytes),
        sha1_state: if plan.source.sha1.is_some() { state_after(&previous.sha1_state, bytes)? } else { Vec::new() },
        last_boundary,
        ready_chunks: plan.chunk_count().filter(|_| is_last).unwrap_or(plan.chunk_at(readable_boundary)),
    })
}
