//! The two tables that are made from other tables: refs from claims, and claims_labels from refs and labels.

use std::collections::BTreeSet;

use wikiparq_backend::in_parallel;
use wikiparq_proto::tables::{claim, claim_ref, term};
use wikiparq_proto::{Assignment, Part, Record, Set, Stage, Step, Table, UNSPLIT};
use wikiparq_release::{Result, StoredFile};
use wikiparq_tables::Flusher;
use wikiparq_tables::parquet::{IdRange, Wanted};
use wikiparq_tables::refs::Refs;
use wikiparq_tables::sort::survey::share_out;
use wikiparq_tables::sort::{BlockBuilder, BlockRows, Run};

use super::assigner::Assigner;
use crate::context::{Context, Output};
use crate::run_files::RunFiles;
use crate::scratch_part::scan_checked;

/// What it costs to open a file and to read a label, as bytes that take as long to merge.
const FILE_COST: u64 = 16 << 10;
const ROW_COST: u64 = 24;

/// Shares out the work. If the refs that the chunks wrote will do, refs need no derive job.
pub(super) fn prepare(context: &Context) -> Result<Output> {
    let (set, table) = context.home();
    let parts_of = |set, table| context.record(Stage::of(set, table, Step::Seal)).map(|record| record.parts);
    let mut assignments = Vec::new();
    if table == Table::ClaimsLabels {
        let mut labels = Vec::new();
        for &set in context.plan.sets() {
            labels.append(&mut parts_of(set, context.plan.derivation_input(Table::Labels))?);
        }
        labels.sort_by(|a, b| a.key.cmp(&b.key));
        let ranges = parts_of(set, Table::Refs)?;
        for refs in &ranges {
            let overlapping =
                labels.iter().filter(|part| part.rows > 0 && part.min_id <= refs.max_id && refs.min_id <= part.max_id);
            let batches = share_out(overlapping.cloned().collect(), |part| {
                FILE_COST + ROW_COST * part.rows / ranges.len() as u64
            });
            assignments.extend(batches.into_iter().map(|labels| Assignment {
                parts: vec![refs.clone()],
                labels,
                ..Assignment::default()
            }));
        }
    } else if !chunks_have_refs(context, set)? {
        assignments.extend(
            parts_of(set, Table::Claims)?
                .into_iter()
                .map(|part| Assignment { parts: vec![part], ..Assignment::default() }),
        );
        // Even with no claims left, the chunks' refs must not be used.
        assignments.resize_with(assignments.len().max(1), Assignment::default);
    }
    let mut assigner = Assigner::new(context, Step::Derive);
    assigner.add(assignments)?;
    Ok(assigner.finish(Record::default()))
}

/// Whether every chunk has its file of refs, and none of them speaks of claims that were superseded.
fn chunks_have_refs(context: &Context, set: Set) -> Result<bool> {
    if context.plan.builds(Table::Revisions)
        && !context.record(Stage::of(set, Table::Revisions, Step::Seal))?.parts.is_empty()
    {
        return Ok(false);
    }
    let listed = context.release.store.list(&context.release.layout.results(set, Table::Refs))?;
    let present: BTreeSet<String> = listed.into_iter().map(|(path, _)| path).collect();
    let writers = context.partition_tasks(context.chunks()?, set, Table::Refs);
    Ok(writers.into_iter().all(|writer| present.contains(&context.run_file(writer, set, Table::Refs, UNSPLIT))))
}

pub(super) fn run(context: &Context) -> Result<Output> {
    let assignment = context.assignment()?;
    let mut files = RunFiles::new(context, [context.home()]);
    let record = match context.home().1 {
        Table::ClaimsLabels => join(context, &assignment, &mut files)?,
        _ => collect_refs(context, &assignment.parts, &mut files)?,
    };
    Ok(Output { files: files.finish()?, record, ..Output::default() })
}

fn collect_refs(context: &Context, claims: &[Part], files: &mut RunFiles) -> Result<Record> {
    let mut refs = Refs::default();
    let mut builder = BlockBuilder::new(context.plan);
    let emit = &mut |block: BlockRows| files.write(context.task.stage.set, Table::Refs, UNSPLIT, block);
    for part in claims {
        StoredFile::of(&context.release.store, part).read(|reader| {
            reader.scan(claim::COLUMNS, &IdRange::default(), &mut |bundle| {
                refs.add_claims(bundle);
                if refs.is_full() { refs.flush(&mut builder, emit) } else { Ok(()) }
            })
        })?;
    }
    refs.flush(&mut builder, emit)?;
    Ok(Record::default())
}

/// A range of refs, held in memory while the labels stream past.
struct Named<'a> {
    refs: Refs,
    part: &'a Part,
}

impl Wanted for Named<'_> {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        min <= self.part.max_id.as_bytes() && self.part.min_id.as_bytes() <= max
    }

    fn contains(&self, id: &[u8]) -> bool {
        self.refs.contains(id)
    }
}

fn join(context: &Context, assignment: &Assignment, files: &mut RunFiles) -> Result<Record> {
    let set = context.task.stage.set;
    let store = &context.release.store;
    let mut run = Run::default();
    let sink = &mut |set, table, key: &str, block: BlockRows| files.write(set, table, key, block);
    let mut flusher = Flusher::new(context.plan, 0, sink);
    for part in &assignment.parts {
        let mut named = Named { refs: Refs::default(), part };
        scan_checked(
            &**store,
            Stage::of(set, Table::Refs, Step::Seal),
            part,
            claim_ref::COLUMNS,
            &IdRange::default(),
            &mut |bundle| named.refs.add_refs(bundle),
        )?;
        for batch in assignment.labels.chunks(4 * store.concurrency()) {
            let readers = in_parallel(store.concurrency(), batch, |labels| StoredFile::of(store, labels).read(Ok))?;
            for (labels, reader) in batch.iter().zip(readers) {
                StoredFile::of(store, labels).naming(reader.scan(term::COLUMNS, &named, &mut |bundle| {
                    named.refs.join(set, &labels.key, bundle, &mut run)?;
                    flusher.flush_if_full(&mut run)
                }))?;
            }
        }
    }
    flusher.flush(&mut run)?;
    Ok(Record { tallies: run.tallies.to_vec(), ..Record::default() })
}
