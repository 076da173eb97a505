//! Feeds an assignment's merges with their blocks, fetched ahead in few requests.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use wikiparq_backend::in_parallel;
use wikiparq_proto::{Assignment, Block, Merge, Set, Stage, Step, Table, Task};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::Reader;
use wikiparq_tables::repeats::{Losers, Origin};
use wikiparq_tables::rows::Record;
use wikiparq_tables::scratch::{Codec, merge, opening_order, survey};

use crate::jobs::Context;
use crate::{JobError, Result, parts};

/// How much is fetched ahead. A remote store's requests are dear, and more of them can be joined in a larger window.
const LOCAL_WINDOW: u64 = 8 << 20;
const REMOTE_WINDOW: u64 = 48 << 20;
/// Reading a gap this small is cheaper than a second request.
const MAX_GAP: u64 = 32 << 10;

/// Runs the merges of an assignment, which must be asked for in order.
pub(crate) struct Merger<'a> {
    context: &'a Context<'a>,
    table: Table,
    assignment: &'a Assignment,
    losers: Losers,
    codec: Codec,
    /// Every block that has not been fetched, in the order in which it will be needed.
    unfetched: VecDeque<&'a Block>,
    /// The window: stretches by file and offset, and the Parquet files that have been opened from them.
    stretches: Vec<(u32, u64, Bytes)>,
    readers: HashMap<u32, Reader>,
    /// How many blocks of the window have not been asked for.
    left: usize,
}

impl<'a> Merger<'a> {
    pub(crate) fn new(context: &'a Context<'a>, table: Table, assignment: &'a Assignment) -> Result<Merger<'a>> {
        let in_order = |merge: &'a Merge| opening_order(&merge.blocks).into_iter().map(|index| &merge.blocks[index]);
        Ok(Merger {
            context,
            table,
            assignment,
            losers: losers(context, table, assignment)?,
            codec: Codec::default(),
            unfetched: assignment.merges.iter().flat_map(in_order).collect(),
            stretches: Vec::new(),
            readers: HashMap::new(),
            left: 0,
        })
    }

    /// Hands `emit` the merge's records in order. Returns how many rows it dropped as superseded.
    pub(crate) fn run(&mut self, plan: &Merge, mut emit: impl FnMut(Record) -> Result<(), TableError>) -> Result<u64> {
        let (files, losers) = (&self.assignment.files, std::mem::take(&mut self.losers));
        let mut dropped = 0;
        // Every block starts before the range ends, so each is loaded, and the window never falls out of step.
        let mut load = |index: usize| Ok(self.load(&plan.blocks[index])?);
        merge(&plan.blocks, survey::range_of(plan), &mut load, |index, record| {
            let block = &plan.blocks[index];
            if losers.any()
                && files[block.file() as usize]
                    .chunk
                    .is_some_and(|chunk| losers.contains(record.id, Origin { chunk, run: block.run }))
            {
                dropped += u64::from(record.count);
                return Ok(());
            }
            emit(record)
        })?;
        self.losers = losers;
        Ok(dropped)
    }

    fn load(&mut self, block: &Block) -> Result<Vec<u8>> {
        if self.left == 0 {
            self.fetch()?;
        }
        self.left -= 1;
        self.decode(block).map_err(|error| self.blame(block.file(), error))
    }

    fn decode(&mut self, block: &Block) -> Result<Vec<u8>, TableError> {
        let file = block.file();
        if let Some(footer) = self.assignment.files[file as usize].footer.filter(|_| !self.readers.contains_key(&file))
        {
            self.readers.insert(file, Codec::open_footer(&footer, self.fetched(file, footer.offset, footer.length))?);
        }
        let bytes = self.fetched(file, block.offset, block.length);
        self.codec.decode(self.table, block, bytes, self.readers.get(&file))
    }

    fn fetched(&self, file: u32, offset: u64, length: u32) -> Bytes {
        let after = self.stretches.partition_point(|stretch| (stretch.0, stretch.1) <= (file, offset));
        let (_, start, bytes) = &self.stretches[after - 1];
        bytes.slice((offset - start) as usize..).slice(..length as usize)
    }

    fn fetch(&mut self) -> Result<()> {
        let store = &self.context.release.store;
        let window = if store.concurrency() > 1 { REMOTE_WINDOW } else { LOCAL_WINDOW };
        let (mut wanted, mut size) = (Vec::new(), 0);
        while let Some(block) = self.unfetched.pop_front_if(|_| size < window) {
            let footer =
                self.assignment.files[block.file() as usize].footer.map(|footer| (footer.offset, footer.length));
            let pieces = footer.into_iter().chain([(block.offset, block.length)]);
            wanted.extend(pieces.map(|(offset, length)| (block.file(), offset, offset + u64::from(length))));
            size += u64::from(block.length);
            self.left += 1;
        }
        wanted.sort_unstable();
        let mut requests: Vec<(u32, Range<u64>)> = Vec::new();
        for (file, start, end) in wanted {
            match requests.last_mut().filter(|(last, range)| *last == file && start <= range.end + MAX_GAP) {
                Some((_, range)) => range.end = range.end.max(end),
                None => requests.push((file, start..end)),
            }
        }
        self.stretches.clear();
        self.readers.clear();
        let files = &self.assignment.files;
        let read = |(file, range): (u32, Range<u64>)| match store.read_range(&files[file as usize].path, range.clone())
        {
            Ok(bytes) => Ok((file, range.start, bytes)),
            Err(error) => Err((file, error)),
        };
        self.stretches =
            in_parallel(store.concurrency(), requests, read).map_err(|(file, error)| self.blame(file, error.into()))?;
        Ok(())
    }

    fn blame(&self, file: u32, error: TableError) -> JobError {
        let file = &self.assignment.files[file as usize];
        file.writer.parse::<Task>().map_or_else(JobError::from, |writer| JobError::blame(writer, &file.path, error))
    }
}

/// The superseded revisions that an assignment could meet. Nearly always there are none.
fn losers(context: &Context, table: Table, assignment: &Assignment) -> Result<Losers> {
    let mut losers = Losers::default();
    let may_hold_losers = assignment.files.iter().any(|file| file.chunk.is_some());
    if may_hold_losers && context.plan.builds(Table::Revisions) && !matches!(table, Table::Revisions | Table::Refs) {
        let stage = Stage::of(Set::Both, Table::Revisions, Step::Seal);
        for part in
            context.record(stage)?.parts.iter().filter(|part| survey::touches(assignment, &part.min_id, &part.max_id))
        {
            parts::scan_checked(&*context.release.store, stage, part, &mut |record| losers.add(record))?;
        }
    }
    Ok(losers)
}
