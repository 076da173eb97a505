//! Streams a source that cannot be read in ranges, into compressed pieces of whole lines.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Context, Result, bail, ensure};
use wikiparq_backend::store::Draft;
use wikiparq_proto::checksummed::Checksum;
use wikiparq_proto::location::is_url;
use wikiparq_proto::{Piece, Plan, Record, Stage, Step, now_ms};
use wikiparq_release::{Access, Ledger, Release, ReleaseError};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::dump::{HEAD_BYTES, Lines, sniff, text};
use wikiparq_worker::source;

use super::{Feeder, lost_pieces};
use crate::planner::{Goal, Planner};
use crate::source::checksum::Checked;
use crate::source::dump::expansion;
use crate::source::web::Pace;
use crate::source::{BadDownload, SourceHandle};

/// Lines go from the thread that unpacks to the thread that packs in batches of this size.
const BATCH_BYTES: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 1;

/// Some lines. If they end a piece, `ends` has whether it is the last, and how much of the source has been read.
struct Batch {
    text: Vec<u8>,
    ends: Option<(bool, u64)>,
}

struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&count| self.1.set(self.1.get() + count as u64))
    }
}

/// If a stream was read to its end before, reads it again and compares it all. Otherwise that happens as it goes on.
pub(crate) fn compare_stream(release: &Release, plan: &Plan, handle: &SourceHandle) -> Result<()> {
    let ledger = Ledger::load(release, plan)?;
    let planner = Planner::new(plan, Goal::Partition);
    let lost = lost_pieces(release, plan, &ledger, &BTreeSet::new())?;
    // If pieces are needed again, the stream is compared while they are stored.
    if planner.chunks(&ledger) == Some(ledger.count(Stage::whole(Step::Ingest))) && lost.is_empty() {
        let release = release.clone();
        let plan = plan.clone();
        let handle = handle.clone();
        Feeder { release, plan, handle, window: Default::default(), lost, announce: Box::new(drop) }.ingest()?;
    }
    Ok(())
}

impl Feeder {
    /// Streams the source into pieces. A piece that has a record is only compared, which shows that a pipe has the same
    /// content as before.
    pub(super) fn ingest(&self) -> Result<()> {
        let (plan, (sender, receiver)) = (&self.plan, sync_channel(4));
        let location = &plan.source.location;
        let size = plan.source.size;
        let reader: Box<dyn Read> = if plan.is_pipe() {
            self.handle
                .take_pipe()
                .context("the source was a pipe, and is needed again: pipe it into the same command")?
        } else if is_url(location) {
            let pieces = (0..=plan.piece_at(size - 1)).map(|piece| plan.piece_range(piece)).collect();
            let download = self.handle.source_file(plan)?.read(pieces, Pace::Ahead, self.window.stop.clone());
            Box::new(Checked::new(download, plan.source.sha1.clone()))
        } else {
            source::open(&self.release, plan, &Access::Unlimited, 0..size)?
        };
        std::thread::scope(|scope| {
            let packer = scope.spawn(|| self.pack(receiver));
            let unpacked = self.unpack(reader, sender);
            packer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            match unpacked.map_err(|error| ReleaseError::in_file(location, error)) {
                Err(error @ ReleaseError::BadSource { .. }) if is_url(location) => {
                    bail!(BadDownload(error.to_string()))
                }
                other => Ok(other?),
            }
        })
    }

    fn unpack(&self, reader: impl Read, batches: SyncSender<Batch>) -> Result<(), TableError> {
        let read = Cell::new(0);
        let mut head = Vec::new();
        let mut reader = Counted(reader, &read);
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let form = sniff(&head)?;
        let mut lines = Lines::new(text(head.chain(reader), form)?);
        let piece_bytes = self.plan.chunk_size.saturating_mul(expansion(form.compression));
        let mut held = 0;
        let mut text = Vec::new();
        while let Some((_, line)) = lines.next(|_, offset| format!("byte {offset} of the text"))? {
            if held >= piece_bytes || text.len() >= BATCH_BYTES {
                let ends = (held >= piece_bytes).then(|| (false, read.get())).inspect(|_| held = 0);
                let text = std::mem::replace(&mut text, Vec::with_capacity(BATCH_BYTES + line.len()));
                // If the packing thread has ended, joining it gives the real error.
                if batches.send(Batch { text, ends }).is_err() {
                    return Ok(());
                }
            }
            text.extend_from_slice(line);
            text.push(b'\n');
            held += line.len() as u64 + 1;
        }
        _ = batches.send(Batch { text, ends: Some((true, read.get())) });
        Ok(())
    }

    fn pack(&self, batches: Receiver<Batch>) -> Result<()> {
        let release = &self.release;
        let plan = &self.plan;
        let ledger = Ledger::load(release, plan)?;
        let mut text_offset = 0;
        let mut ready = BTreeSet::new();
        for task in (0..).map(|index| Stage::whole(Step::Ingest).task(index)) {
            let known = ledger.get(task).and_then(|record| record.piece);
            let has_to_be_stored = known.is_none() || self.lost.contains(&task.index);
            if has_to_be_stored {
                self.window.wait_for_room(task.index, &mut ready);
            }
            let started = now_ms();
            let mut encoder =
                has_to_be_stored.then(|| encoder(release.draft(&release.layout.piece(task)))).transpose()?;
            let mut hash = Checksum::new();
            let mut length = 0;
            let (last, source_bytes) = loop {
                let Ok(Batch { text, ends }) = batches.recv() else { return Ok(()) };
                hash.update(&text);
                length += text.len() as u64;
                encoder.as_mut().map(|encoder| encoder.write_all(&text)).transpose()?;
                if let Some(ends) = ends {
                    break ends;
                }
            };
            let piece = Piece { text_offset, hash: hash.digest(), last, source_bytes };
            if known.is_some_and(|known| (known.hash, known.last) != (piece.hash, last)) {
                let location = &plan.source.location;
                ensure!(
                    !is_url(location),
                    BadDownload(format!("{location}: it differs from what was downloaded before"))
                );
                bail!(source::changed(plan));
            }
            ensure!(!self.window.is_closed(), "stopped");
            if let Some(encoder) = encoder {
                release.store.commit(vec![encoder.finish()?])?;
                self.record(task, started, Record { piece: Some(piece), ..Record::default() })?;
            }
            if last {
                break;
            }
            if !ledger.has(Stage::whole(Step::Partition).task(task.index)) {
                ready.insert(task.index + 1);
            }
            text_offset += length;
        }
        Ok(())
    }
}

fn encoder(draft: Box<dyn Draft>) -> io::Result<zstd::Encoder<'static, Box<dyn Draft>>> {
    let mut encoder = zstd::Encoder::new(draft, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    Ok(encoder)
}
