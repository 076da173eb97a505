//! The merge whose output is parts.

use std::collections::BTreeMap;

use wikiparq_proto::tables::unmapped;
use wikiparq_proto::{Merge, Part, Record, Table, Tallies};
use wikiparq_release::{Hashed, Result};
use wikiparq_tables::parquet::{Encoder, Writer};
use wikiparq_tables::repeated_ids::RepeatResolver;
use wikiparq_tables::rows::Bundle;
use wikiparq_tables::sort::Distinct;
use wikiparq_tables::{Error as TableError, general_path};

use crate::context::{Context, Output};
use crate::merger::Merger;
use crate::superseded;

/// Unmapped values are counted by this many paths at most. The data chooses them, so they could be endless.
const MAX_PATHS: usize = 1000;

pub(super) fn run(context: &Context) -> Result<Output> {
    let table = context.home().1;
    let assignment = context.assignment()?;
    let is_included = context.plan.includes(table);
    let superseded = superseded::read(context, [(table, &assignment)].into_iter())?;
    let mut sorter = Sorter {
        context,
        merger: Merger::new(context, table, &assignment, &superseded),
        tallies: Tallies::default(),
        paths: BTreeMap::new(),
    };
    let mut encoder = Encoder::new(table.columns())?;
    let mut output = Output::default();
    for merge in &assignment.merges {
        let path = context.release.layout.part(context.task.stage, is_included, &merge.key, merge.part, merge.parts);
        let mut writer = Writer::new(&encoder, &merge.key, Hashed::new(context.release.draft(&path)))?;
        let dropped = sorter.sort(merge, &mut |bundle| writer.push(&mut encoder, bundle))?;
        writer.end_row_group(&mut encoder)?.begin_footer();
        let written = writer.finish(&mut encoder)?;
        let footer = written.out.footer();
        let (draft, size, sha256) = written.out.finish();
        // An empty part exists only to keep the numbering of its siblings in the release whole.
        if written.rows > 0 || (is_included && merge.parts > 1) {
            output.files.push(draft);
        }
        let key = merge.key.clone();
        let task = context.task.index;
        let rows = written.rows;
        let min_id = written.min_id;
        let max_id = written.max_id;
        output.record.parts.push(Part { key, path, rows, size, sha256, min_id, max_id, dropped, task, footer });
    }
    output.record = Record { tallies: sorter.tallies.to_vec(), unmapped_paths: sorter.paths, ..output.record };
    Ok(output)
}

struct Sorter<'a> {
    context: &'a Context<'a>,
    merger: Merger<'a>,
    tallies: Tallies,
    paths: BTreeMap<String, u64>,
}

impl Sorter<'_> {
    /// Hands `write` the rows of one part. Returns how many of the merged rows it left out.
    fn sort(&mut self, merge: &Merge, write: &mut dyn FnMut(Bundle) -> Result<(), TableError>) -> Result<u64> {
        let (set, table) = self.context.home();
        match table {
            Table::Revisions => {
                let mut resolver = RepeatResolver::default();
                let mut winners = 0;
                self.merger.run(merge, |bundle| {
                    winners += 1;
                    resolver.push(bundle, |superseded| {
                        winners -= 1;
                        write(superseded)
                    })
                })?;
                self.tallies.add(&resolver.tallies.to_vec());
                Ok(winners)
            }
            Table::Unmapped => self.merger.run(merge, |bundle| {
                for path in bundle.rows().filter_map(|row| row.text(&unmapped::PATH)) {
                    count_path(&mut self.paths, general_path(path), 1);
                }
                write(bundle)
            }),
            _ if let Some(field) = table.spec().distinct_by => {
                let mut distinct = Distinct::new(field);
                let superseded = self.merger.run(merge, |bundle| distinct.push(bundle, write))?;
                distinct.flush(write)?;
                self.tallies.of(set, table).duplicate += distinct.dropped;
                Ok(superseded + distinct.dropped)
            }
            _ => self.merger.run(merge, write),
        }
    }
}

pub(super) fn count_path(paths: &mut BTreeMap<String, u64>, path: String, count: u64) {
    let has_room = paths.len() < MAX_PATHS && path.len() <= 256;
    *paths.entry(if has_room || paths.contains_key(&path) { path } else { "(other paths)".to_owned() }).or_default() +=
        count;
}
