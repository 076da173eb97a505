//! Writes a task's runs, and the sidecars that list them.

use std::collections::BTreeMap;

use wikiparq_backend::store::Draft;
use wikiparq_proto::{KeyBlocks, Set, Table, UNSPLIT};
use wikiparq_tables::Result;
use wikiparq_tables::sort::{BlockRows, Codec, FileWriter, sidecar};

use crate::context::Context;

/// The scratch files of one task.
pub(crate) struct RunFiles<'a> {
    context: &'a Context<'a>,
    codec: Codec,
    files: Vec<(String, FileWriter<Box<dyn Draft>>)>,
    /// Each key, with the index of its file.
    tables: BTreeMap<(Set, Table), BTreeMap<String, (usize, KeyBlocks)>>,
}

impl<'a> RunFiles<'a> {
    /// Each of `tables` gets a sidecar, even if it gets no rows.
    pub(crate) fn new(context: &'a Context<'a>, tables: impl IntoIterator<Item = (Set, Table)>) -> RunFiles<'a> {
        let tables = tables.into_iter().map(|home| (home, BTreeMap::new())).collect();
        RunFiles { context, codec: Codec::default(), files: Vec::new(), tables }
    }

    pub(crate) fn write(&mut self, set: Set, table: Table, key: &str, block: BlockRows) -> Result<()> {
        if !self.tables.get(&(set, table)).is_some_and(|listed_keys| listed_keys.contains_key(key)) {
            self.begin(set, table, key)?;
        }
        let listed_keys = self.tables.get_mut(&(set, table));
        let (file, listed_key) =
            listed_keys.and_then(|listed_keys| listed_keys.get_mut(key)).expect("it has just been begun");
        listed_key.blocks.push(self.files[*file].1.write(&mut self.codec, block)?);
        Ok(())
    }

    fn begin(&mut self, set: Set, table: Table, key: &str) -> Result<()> {
        let listed_keys = self.tables.entry((set, table)).or_default();
        let is_parquet = self.context.writes_parquet(table);
        let shared = listed_keys.values().next().filter(|_| !is_parquet).map(|&(file, _)| file);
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
        let listed_key = KeyBlocks { key: key.to_owned(), path: self.files[file].0.clone(), ..KeyBlocks::default() };
        listed_keys.insert(key.to_owned(), (file, listed_key));
        Ok(())
    }

    /// Every file, sidecars included, ready to be committed.
    pub(crate) fn finish(mut self) -> Result<Vec<Box<dyn Draft>>> {
        // A chunk always has its file of refs, so that a missing one is known to be lost.
        let without_refs =
            self.tables.iter().filter(|&(&(_, table), listed_keys)| table == Table::Refs && listed_keys.is_empty());
        for set in without_refs.map(|(&(set, _), _)| set).collect::<Vec<_>>() {
            self.begin(set, Table::Refs, UNSPLIT)?;
        }
        let finished = self.files.into_iter().map(|(_, writer)| writer.finish(&mut self.codec));
        let (mut drafts, footers): (Vec<_>, Vec<_>) = finished.collect::<Result<_>>()?;
        for ((set, table), listed_keys) in self.tables {
            let filled = listed_keys.into_values().filter(|(_, listed_key)| !listed_key.blocks.is_empty());
            let listed_keys =
                filled.map(|(file, listed_key)| KeyBlocks { footer: footers[file], ..listed_key }).collect();
            let path = self.context.sidecar(self.context.task, set, table);
            drafts.push(self.context.release.draft_of(&path, &sidecar::write(table, listed_keys)?)?);
        }
        Ok(drafts)
    }
}
