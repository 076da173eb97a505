//! Writes a task's runs, and the sidecars that list them.

use std::collections::BTreeMap;

use wikiparq_backend::store::Draft;
use wikiparq_proto::{Partition, Set, Step, Table, Task, UNSPLIT};
use wikiparq_tables::Result;
use wikiparq_tables::scratch::{Codec, Cut, FileWriter, sidecar};

use crate::jobs::Context;

/// The scratch files of one task.
pub(crate) struct RunFiles<'a> {
    context: &'a Context<'a>,
    codec: Codec,
    files: Vec<(String, FileWriter<Box<dyn Draft>>)>,
    /// Each partition, with the index of its file.
    tables: BTreeMap<(Set, Table), BTreeMap<String, (usize, Partition)>>,
}

impl<'a> RunFiles<'a> {
    /// Each of `tables` gets a sidecar, even if it gets no rows.
    pub(crate) fn new(context: &'a Context<'a>, tables: impl IntoIterator<Item = (Set, Table)>) -> RunFiles<'a> {
        let tables = tables.into_iter().map(|home| (home, BTreeMap::new())).collect();
        RunFiles { context, codec: Codec::default(), files: Vec::new(), tables }
    }

    pub(crate) fn write(&mut self, set: Set, table: Table, key: &str, cut: Cut) -> Result<()> {
        if !self.tables.get(&(set, table)).is_some_and(|partitions| partitions.contains_key(key)) {
            self.begin(set, table, key)?;
        }
        let partitions = self.tables.get_mut(&(set, table));
        let (file, partition) =
            partitions.and_then(|partitions| partitions.get_mut(key)).expect("it has just been begun");
        partition.blocks.push(self.files[*file].1.write(&mut self.codec, cut)?);
        Ok(())
    }

    fn begin(&mut self, set: Set, table: Table, key: &str) -> Result<()> {
        let partitions = self.tables.entry((set, table)).or_default();
        let is_parquet = self.context.writes_parquet(table);
        let shared = partitions.values().next().filter(|_| !is_parquet).map(|&(file, _)| file);
        let file = shared.unwrap_or(self.files.len());
        if shared.is_none() {
            let path = self.context.run_file(self.context.task, set, table, key);
            let draft = self.context.release.draft(&path);
            let writer = if is_parquet {
                FileWriter::parquet(&mut self.codec, table, key, draft)?
            } else {
                FileWriter::packed(draft)
            };
            self.files.push((path, writer));
        }
        let partition = Partition { key: key.to_owned(), path: self.files[file].0.clone(), ..Partition::default() };
        partitions.insert(key.to_owned(), (file, partition));
        Ok(())
    }

    /// Every file, sidecars included, ready to be committed.
    pub(crate) fn finish(mut self) -> Result<Vec<Box<dyn Draft>>> {
        // A chunk always has its refs sidecar, so that a missing one is known to be lost.
        let without_refs =
            self.tables.iter().filter(|&(&(_, table), partitions)| table == Table::Refs && partitions.is_empty());
        for set in without_refs.map(|(&(set, _), _)| set).collect::<Vec<_>>() {
            self.begin(set, Table::Refs, UNSPLIT)?;
        }
        let finished = self.files.into_iter().map(|(_, writer)| writer.finish(&mut self.codec));
        let (mut drafts, footers): (Vec<_>, Vec<_>) = finished.collect::<Result<_>>()?;
        for ((set, table), partitions) in self.tables {
            let filled = partitions.into_values().filter(|(_, partition)| !partition.blocks.is_empty());
            let partitions = filled.map(|(file, partition)| Partition { footer: footers[file], ..partition }).collect();
            let path = self.context.sidecar(self.context.task, set, table);
            drafts.push(self.context.release.draft_of(&path, &sidecar::write(table, partitions)?)?);
        }
        Ok(drafts)
    }
}

impl Context<'_> {
    /// Whether this task's runs of a table are Parquet files, one per key.
    fn writes_parquet(&self, table: Table) -> bool {
        self.task.stage.step == Step::Partition && self.is_per_key(table)
    }

    fn is_per_key(&self, table: Table) -> bool {
        self.plan.file_per_key && (Table::PUBLIC.contains(&table) || table == Table::Refs)
    }

    /// The file that holds a writer's runs of a key.
    pub(crate) fn run_file(&self, writer: Task, set: Set, table: Table, key: &str) -> String {
        let (layout, step, number) = (&self.release.layout, writer.stage.step, self.plan.file_number(writer, set));
        if step == Step::Partition && self.is_per_key(table) {
            layout.partition_file(number, set, table, key)
        } else {
            layout.shared_runs(step, number, set, table)
        }
    }

    /// The sidecar that lists a writer's runs.
    pub(crate) fn sidecar(&self, writer: Task, set: Set, table: Table) -> String {
        self.release.layout.sidecar(writer.stage.step, self.plan.file_number(writer, set), set, table)
    }
}
