//! Feeds an assignment's merges with their blocks, fetched ahead in few requests.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use wikiparq_backend::{in_parallel, is_transient};
use wikiparq_proto::{Assignment, Block, Merge, ScratchFile, Table, Task};
use wikiparq_release::{ReleaseError, Result};
use wikiparq_tables::parquet::Reader;
use wikiparq_tables::repeated_ids::{Origin, Superseded};
use wikiparq_tables::rows::Bundle;
use wikiparq_tables::sort::{Codec, merge, opening_order, survey};
use wikiparq_tables::{Error as TableError, join_ranges};

use crate::context::Context;
use crate::damage::Damage;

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
    superseded: &'a Superseded,
    codec: Codec,
    /// Every block that has not been asked for, in the order in which it will be.
    unread: VecDeque<&'a Block>,
    /// How many of the unread blocks are in the window.
    fetched: usize,
    /// The window: stretches by file and offset, and the Parquet files that have been opened from them.
    stretches: Vec<(u32, u64, Bytes)>,
    readers: HashMap<u32, Reader>,
    damage: Damage,
    damaged_files: HashSet<u32>,
}

impl<'a> Merger<'a> {
    pub(crate) fn new(
        context: &'a Context<'a>,
        table: Table,
        assignment: &'a Assignment,
        superseded: &'a Superseded,
    ) -> Merger<'a> {
        let in_order = |merge: &'a Merge| opening_order(&merge.blocks).into_iter().map(|index| &merge.blocks[index]);
        Merger {
            context,
            table,
            assignment,
            superseded,
            codec: Codec::default(),
            unread: assignment.merges.iter().flat_map(in_order).collect(),
            fetched: 0,
            stretches: Vec::new(),
            readers: HashMap::new(),
            damage: Damage::default(),
            damaged_files: HashSet::new(),
        }
    }

    /// Hands `emit` the merge's bundles in order. Returns how many rows it dropped as superseded.
    pub(crate) fn run(&mut self, plan: &Merge, mut emit: impl FnMut(Bundle) -> Result<(), TableError>) -> Result<u64> {
        let files = &self.assignment.files;
        let superseded = self.superseded;
        let mut dropped = 0;
        // Every block starts before the range ends, so each is loaded, and the window never falls out of step.
        let mut load = |_| Ok(self.load()?);
        merge(&plan.blocks, survey::range_of(plan), &mut load, |index, bundle| {
            let block = &plan.blocks[index];
            if superseded.any()
                && files[block.file() as usize]
                    .chunk
                    .is_some_and(|chunk| superseded.contains(bundle.id, Origin { chunk, run: block.run }))
            {
                dropped += u64::from(bundle.count);
                return Ok(());
            }
            emit(bundle)
        })?;
        Ok(dropped)
    }

    /// The next block. If it is damaged, all the others are read too, so that the error names every damaged file.
    fn load(&mut self) -> Result<Vec<u8>> {
        if let Some(block) = self.read_next()? {
            return Ok(block);
        }
        while !self.unread.is_empty() {
            self.read_next()?;
        }
        std::mem::take(&mut self.damage).check()?;
        Err(ReleaseError::Fatal("a merge asked for more blocks than it has".into()))
    }

    /// The next unread block, or `None` if its file is damaged.
    fn read_next(&mut self) -> Result<Option<Vec<u8>>> {
        if self.fetched == 0 {
            self.fetch()?;
        }
        let Some(block) = self.unread.pop_front() else { return Ok(None) };
        self.fetched -= 1;
        if self.damaged_files.contains(&block.file()) {
            return Ok(None);
        }
        let decoded = self.decode(block);
        self.unless_damaged(block.file(), decoded)
    }

    fn decode(&mut self, block: &Block) -> Result<Vec<u8>, TableError> {
        let file = block.file();
        if let Some(footer) = self.assignment.files[file as usize].footer.filter(|_| !self.readers.contains_key(&file))
        {
            self.readers.insert(file, Codec::open_footer(&footer, self.stretch(file, footer.offset, footer.length))?);
        }
        let bytes = self.stretch(file, block.offset, block.length);
        self.codec.decode(self.table, block, bytes, self.readers.get(&file))
    }

    fn stretch(&self, file: u32, offset: u64, length: u32) -> Bytes {
        let after = self.stretches.partition_point(|stretch| (stretch.0, stretch.1) <= (file, offset));
        let (_, start, bytes) = &self.stretches[after - 1];
        bytes.slice((offset - start) as usize..).slice(..length as usize)
    }

    fn fetch(&mut self) -> Result<()> {
        let store = &self.context.release.store;
        let window = if store.concurrency() > 1 { REMOTE_WINDOW } else { LOCAL_WINDOW };
        let mut wanted = Vec::new();
        let mut size = 0;
        while let Some(block) = self.unread.get(self.fetched).filter(|_| size < window) {
            let footer =
                self.assignment.files[block.file() as usize].footer.map(|footer| (footer.offset, footer.length));
            let spans = footer.into_iter().chain([(block.offset, block.length)]);
            wanted.extend(spans.map(|(offset, length)| (block.file(), offset, offset + u64::from(length))));
            size += u64::from(block.length);
            self.fetched += 1;
        }
        wanted.sort_unstable();
        let requests = wanted.chunk_by(|a, b| a.0 == b.0).flat_map(|of_file| {
            let ranges = of_file.iter().map(|&(_, start, end)| start..end);
            join_ranges(ranges, MAX_GAP).map(|range| (of_file[0].0, range))
        });
        self.stretches.clear();
        self.readers.clear();
        let files = &self.assignment.files;
        let read = |(file, range): (u32, Range<u64>)| match store.read_range(&files[file as usize].path, range.clone())
        {
            Err(error) if is_transient(&error) => Err(error),
            result => Ok((file, range.start, result)),
        };
        for (file, start, result) in in_parallel(store.concurrency(), requests, read)? {
            if let Some(bytes) = self.unless_damaged(file, result.map_err(TableError::from))? {
                self.stretches.push((file, start, bytes));
            }
        }
        Ok(())
    }

    /// Notes an error that shows a file to be damaged, and passes any other on.
    fn unless_damaged<T>(&mut self, file: u32, result: Result<T, TableError>) -> Result<Option<T>> {
        let Err(error) = result else { return Ok(result.ok()) };
        let ScratchFile { writer, path, .. } = &self.assignment.files[file as usize];
        self.damaged_files.insert(file);
        self.damage.note(Err(ReleaseError::blame(writer.parse::<Task>()?, path, error)))
    }
}
