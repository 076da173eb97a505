//! Which entities differ between two releases, by their content.
//!
//! One pass reads both releases. If too many ids differ to hold, it leaves the higher ones to further passes, each of
//! which reads only its own range of ids.

mod differences;
mod out_file;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::checksummed::checksum;
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Set, Table};
use wikiparq_tables::diff_file::ChangeKind;
use wikiparq_tables::parquet::{IdRange, Sparse, Wanted};

use self::differences::{Differences, is_compared};
use self::out_file::OutFile;
use super::cursor::Cursor;
use crate::promoted::Promoted;
use crate::{Meter, Progress};

/// Progress is reported after this many ids.
const COUNT_EVERY: u64 = 1 << 14;

/// One key's parts in the old and the new release.
struct Key<'a> {
    table: Table,
    name: &'a str,
    files: [Vec<&'a File>; 2],
}

/// How many entities differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    /// Entities that only the new release has.
    pub added: u64,
    /// Entities that only the old release has.
    pub removed: u64,
    /// Entities whose rows differ.
    pub changed: u64,
}

/// Counts the entities that differ and, if a `file` is given, lists them in it as Parquet.
pub fn diff(
    old: &Promoted,
    new: &Promoted,
    file: Option<&Path>,
    threads: usize,
    progress: &dyn Progress,
) -> Result<ChangeCounts> {
    let releases = [old, new];
    let keys = keys([old, new])?;
    if old.manifest.options.filters != new.manifest.options.filters {
        tracing::warn!("the releases have different filters, and what only one of them keeps counts as a change");
    }
    let mut writer = file.map(OutFile::create).transpose()?;
    let size = keys.iter().map(Key::size).sum();
    let comparison = Comparison { releases, meter: progress.meter("comparing", size) };
    let mut counts = ChangeCounts::default();
    let mut passes = Passes::default();
    loop {
        let differences = Mutex::new(Differences::new(passes.until.clone()));
        in_parallel(threads, &keys, |key| comparison.compare(key, &passes.from, &differences))?;
        let differences = differences.into_inner().unwrap_or_else(PoisonError::into_inner);
        for change in differences.changes() {
            match change.kind {
                ChangeKind::Added => counts.added += 1,
                ChangeKind::Removed => counts.removed += 1,
                ChangeKind::Changed => counts.changed += 1,
            }
            writer.as_mut().map(|writer| writer.push(&change)).transpose()?;
        }
        let Some(reached) = differences.until else { break };
        let share = passes.go_on_from(reached, releases)?;
        comparison.meter.set((share * size as f64) as u64);
    }
    writer.map(OutFile::finish).transpose()?;
    Ok(counts)
}

/// What has to be compared, largest first.
fn keys(releases: [&Promoted; 2]) -> Result<Vec<Key<'_>>> {
    let mut keys: BTreeMap<(Set, Table, &str), [Vec<&File>; 2]> = BTreeMap::new();
    for (side, promoted @ Promoted { manifest, .. }) in releases.into_iter().enumerate() {
        promoted.check_whole()?;
        if !manifest.files.is_empty() && !manifest.has_table(Table::Entities) {
            bail!("{} has no entities table, so what was added and removed cannot be told", manifest.name);
        }
        for file in manifest.files.iter().filter(|file| is_compared(file.table)) {
            keys.entry((file.set, file.table, &file.key)).or_default()[side].push(file);
        }
    }
    let keys = keys.into_iter().map(|((_, table, name), both)| {
        // Equal rows make equal bytes, so a part that both have needs no reading.
        let is_shared = |file: &File, other: &[&File]| other.iter().any(|twin| twin.sha256 == file.sha256);
        let files =
            [0, 1].map(|side| both[side].iter().copied().filter(|file| !is_shared(file, &both[1 - side])).collect());
        Key { table, name, files }
    });
    Ok(keys.sorted_by_key(|key| std::cmp::Reverse(key.size())).collect())
}

impl Key<'_> {
    fn size(&self) -> u64 {
        self.files.iter().flatten().map(|file| file.size).sum()
    }
}

struct Comparison<'a> {
    releases: [&'a Promoted; 2],
    /// Counts progress in bytes of parts.
    meter: Box<dyn Meter>,
}

impl Comparison<'_> {
    fn compare(&self, key: &Key, from: &str, differences: &Mutex<Differences>) -> Result<()> {
        let lock = || differences.lock().unwrap_or_else(PoisonError::into_inner);
        let until = lock().until.clone();
        let range = IdRange { from, until: until.as_deref() };
        let wanted: &(dyn Wanted + Sync) = if from.is_empty() && until.is_none() { &range } else { &Sparse(range) };
        let open = |side: usize| {
            let files =
                key.files[side].iter().filter(|file| range.overlaps(file.min_id.as_bytes(), file.max_id.as_bytes()));
            Cursor::new(files.map(|file| self.releases[side].file(file)).collect(), key.table.columns(), wanted)
        };
        let mut cursors = [open(0)?, open(1)?];
        let salt = checksum(key.name.as_bytes()) | 1;
        let rows: u64 = key.files.iter().flatten().map(|file| file.rows).sum();
        let mut steps = 0;
        let mut told = 0;
        while let Some(id) = cursors.iter().filter_map(Cursor::id).min() {
            let hashes = cursors.each_ref().map(|cursor| cursor.current().filter(|&(own, _)| own == id));
            let [before, after] = hashes.map(|current| current.map(|(_, digest)| digest.wrapping_mul(salt)));
            // A bad line has no id, and is no entity.
            if before != after && !id.is_empty() && !lock().add(id, key.table, before, after) {
                return Ok(());
            }
            for (cursor, _) in cursors.iter_mut().zip([before, after]).filter(|(_, hash)| hash.is_some()) {
                cursor.advance()?;
                steps += 1;
                if steps % COUNT_EVERY == 0 {
                    let bytes = key.size() * COUNT_EVERY / rows;
                    self.meter.add(bytes);
                    told += bytes;
                }
            }
        }
        // Steps count ids and not rows, so they fall short of the key's size. This adds the rest.
        self.meter.add(if wanted.is_sparse() { 0 } else { key.size().saturating_sub(told) });
        Ok(())
    }
}

/// The range of ids of the next pass.
#[derive(Default)]
struct Passes {
    from: String,
    until: Option<String>,
    /// Ids that are about equally many entities apart.
    marks: Vec<String>,
}

impl Passes {
    /// Aims for as many entities as the last pass could hold, or for twice as many if it had room to spare. Without an
    /// aim, each pass might read all the rest before it ran out of room. Returns the share of entities that is done.
    fn go_on_from(&mut self, reached: String, releases: [&Promoted; 2]) -> Result<f64> {
        if self.marks.is_empty() {
            for promoted in releases {
                for file in promoted.manifest.files_in(Table::Entities) {
                    self.marks.extend(promoted.file(file).read(|reader| Ok(reader.first_ids()))?);
                }
            }
            self.marks.sort_unstable();
        }
        let marks_up_to = |id: &String| self.marks.partition_point(|mark| mark <= id);
        let done = marks_up_to(&reached);
        let had_room = self.until.as_ref() == Some(&reached);
        let step = (done - marks_up_to(&self.from)) * if had_room { 2 } else { 1 };
        self.from = reached;
        self.until = self.marks.get(done + step).cloned();
        Ok(done as f64 / self.marks.len().max(1) as f64)
    }
}
