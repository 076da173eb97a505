//! The merge whose output is parts.

use std::collections::BTreeMap;

use wikiparq_proto::{Merge, Part, Record, Table, Tallies};
use wikiparq_tables::parquet::{Encoder, Writer};
use wikiparq_tables::repeats::Contest;
use wikiparq_tables::schema::{self, unmapped};
use wikiparq_tables::scratch::Distinct;
use wikiparq_tables::{Error as TableError, general_path, rows};

use super::{Context, Output};
use crate::blocks::Merger;
use crate::parts::Hashed;
use crate::{Result, losers};

/// Unmapped values are counted by this many paths at most. The data chooses them, so they could be endless.
const MAX_PATHS: usize = 1000;

pub(super) fn run(context: &Context) -> Result<Output> {
    let (table, assignment) = (context.home().1, context.assignment()?);
    let published = context.plan.publishes(table);
    let losers = losers::read(context, [(table, &assignment)].into_iter())?;
    let mut sorter = Sorter {
        context,
        merger: Merger::new(context, table, &assignment, &losers),
        tallies: Tallies::default(),
        paths: BTreeMap::new(),
    };
    let (mut encoder, mut output) = (Encoder::new(schema::columns(table))?, Output::default());
    for merge in &assignment.merges {
        let path = context.release.layout.part(context.task.stage, published, &merge.key, merge.part, merge.parts);
        let mut writer = Writer::new(&encoder, &merge.key, Hashed::new(context.release.draft(&path)))?;
        let dropped = sorter.sort(merge, &mut |record| writer.push(&mut encoder, record))?;
        writer.end_group(&mut encoder)?.begin_footer();
        let written = writer.finish(&mut encoder)?;
        let footer = written.out.footer();
        let (draft, size, sha256) = written.out.finish();
        // An empty part exists only to keep the numbering of its published siblings whole.
        if written.rows > 0 || (published && merge.parts > 1) {
            output.files.push(draft);
        }
        let (key, task, rows, min_id, max_id) =
            (merge.key.clone(), context.task.index, written.rows, written.min_id, written.max_id);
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
    fn sort(&mut self, merge: &Merge, write: &mut dyn FnMut(rows::Record) -> Result<(), TableError>) -> Result<u64> {
        let (set, table) = self.context.home();
        match table {
            Table::Revisions => {
                let (mut contest, mut winners) = (Contest::default(), 0);
                self.merger.run(merge, |record| {
                    winners += 1;
                    contest.push(record, |loser| {
                        winners -= 1;
                        write(loser)
                    })
                })?;
                self.tallies.add(&contest.tallies.to_vec());
                Ok(winners)
            }
            Table::Unmapped => self.merger.run(merge, |record| {
                for path in record.rows().filter_map(|row| row.text(&unmapped::PATH)) {
                    count_path(&mut self.paths, general_path(path), 1);
                }
                write(record)
            }),
            _ if table.is_distinct() => {
                let mut distinct = Distinct::default();
                let superseded = self.merger.run(merge, |record| distinct.push(record, write))?;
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
