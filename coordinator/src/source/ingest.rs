//! Streams a source that cannot be cut into compressed pieces of whole lines.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Context, Result, bail};
use wikiparq_backend::store::Draft;
use wikiparq_proto::sealed::Checksum;
use wikiparq_proto::{Piece, Plan, Record, Stage, Step, now_ms};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::dump::{HEAD_BYTES, Lines, sniff, text};
use wikiparq_worker::{Access, JobError, Release, source};

use super::dump::expansion;
use super::{BadDownload, Feeder, Supply};
use crate::planner::{Goal, Ledger, Planner};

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

/// A pipe is known only by its start. If it was read to its end before, this reads it again and compares it all.
pub(crate) fn check_same_pipe(release: &Release, plan: &Plan, supply: &Supply) -> Result<()> {
    if !super::is_pipe(plan) {
        return Ok(());
    }
    let (ledger, planner) = (Ledger::load(release, plan)?, Planner::new(plan, Goal::Partition));
    if planner.chunks(&ledger) == Some(ledger.count(Stage::whole(Step::Ingest))) {
        let (release, plan, supply) = (release.clone(), plan.clone(), supply.clone());
        Feeder { release, plan, supply, stop: Default::default(), announce: Box::new(drop) }.ingest()?;
    }
    Ok(())
}

impl Feeder {
    /// Pieces that have a record are only compared, so this also shows that a pipe is the one that it was before.
    pub(super) fn ingest(&self) -> Result<()> {
        let (plan, (sender, receiver)) = (&self.plan, sync_channel(4));
        let reader = match super::is_pipe(plan) {
            true => self.supply.take_pipe().context("the source was a pipe: pipe it into the same command again")?,
            false => source::open(&self.release, plan, &Access::Unlimited, 0..plan.source.size)?,
        };
        std::thread::scope(|scope| {
            let packer = scope.spawn(|| self.pack(receiver));
            let unpacked = self.unpack(reader, sender);
            packer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            match unpacked.map_err(|error| JobError::in_file(&plan.source.location, error)) {
                Err(error @ (JobError::Damaged { .. } | JobError::BadSource { .. })) if plan.fetch => {
                    bail!(BadDownload(error.to_string()))
                }
                other => Ok(other?),
            }
        })
    }

    fn unpack(&self, reader: impl Read, batches: SyncSender<Batch>) -> Result<(), TableError> {
        let (read, mut head) = (Cell::new(0), Vec::new());
        let mut reader = Counted(reader, &read);
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let form = sniff(&head)?;
        let mut lines = Lines::new(text(head.chain(reader), form)?);
        let (piece_bytes, mut held, mut text) =
            (self.plan.chunk_size.saturating_mul(expansion(form.compression)), 0, Vec::new());
        while let Some((_, line)) = lines.next(|_, offset| format!("byte {offset} of the text"))? {
            if held >= piece_bytes || text.len() >= BATCH_BYTES {
                let ends = (held >= piece_bytes).then(|| (false, read.get())).inspect(|_| held = 0);
                let text = std::mem::replace(&mut text, Vec::with_capacity(BATCH_BYTES + line.len()));
                // If the other thread has gone, it has the error.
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
        let (ledger, mut text_offset) = (Ledger::load(&self.release, &self.plan)?, 0);
        for task in (0..).map(|index| Stage::whole(Step::Ingest).task(index)) {
            let (started, stored) = (now_ms(), ledger.get(task).and_then(|record| record.piece));
            let mut encoder =
                stored.is_none().then(|| encoder(self.release.draft(&self.release.layout.piece(task)))).transpose()?;
            let (mut hash, mut length) = (Checksum::new(), 0);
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
            match (encoder, stored) {
                (Some(encoder), _) => self.commit(
                    task,
                    started,
                    vec![encoder.finish()?],
                    Record { piece: Some(piece), ..Record::default() },
                )?,
                (None, Some(stored)) if (stored.hash, stored.last) == (piece.hash, last) => {}
                (None, _) => bail!(source::changed(&self.plan)),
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
