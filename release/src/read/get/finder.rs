//! Reads the rows of a few ids, from just the pages that can hold them.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::Table;
use wikiparq_proto::manifest::File;
use wikiparq_tables::parquet::Wanted;
use wikiparq_tables::rows::{Bundle, Row, bundles};

use crate::Promoted;

/// The rows that were found, by id. Each hit has its file, and its bundle as bytes.
#[derive(Default)]
pub(super) struct Found<'a>(pub(super) BTreeMap<String, Vec<(&'a File, Vec<u8>)>>);

impl<'a> Found<'a> {
    /// An id's rows in a table, each with its key.
    pub(super) fn rows(&self, id: &str, table: Table) -> impl Iterator<Item = (&'a str, Row<'_>)> {
        let hits = self.0.get(id).into_iter().flatten().filter(move |(file, _)| file.table == table);
        hits.flat_map(|(file, bytes)| {
            bundles(bytes).flat_map(|bundle| bundle.rows()).map(|row| (file.key.as_str(), row))
        })
    }
}

/// Looks ids up in one release.
pub(super) struct Finder<'a> {
    pub(super) promoted: &'a Promoted,
    pub(super) threads: usize,
}

impl<'a> Finder<'a> {
    /// Adds the rows of `ids`, which must be sorted, from the files that `admits`.
    pub(super) fn find(&self, ids: &[String], found: &mut Found<'a>, admits: impl Fn(&File) -> bool) -> Result<()> {
        let files = self
            .promoted
            .manifest
            .files
            .iter()
            .filter(|file| admits(file) && ids.overlaps(file.min_id.as_bytes(), file.max_id.as_bytes()));
        // Claims take longest to read, so they start first.
        let hits = in_parallel(self.threads, files.sorted_by_key(|file| file.table != Table::Claims), |file| {
            let mut hits = Vec::new();
            self.promoted.file(file).look_up(|reader| {
                reader.scan(file.table.columns(), &ids, &mut |bundle: Bundle| {
                    let mut bytes = Vec::new();
                    bundle.append_to(&mut bytes);
                    hits.push((bundle.id_text(), (file, bytes)));
                    Ok(())
                })
            })?;
            anyhow::Ok(hits)
        })?;
        hits.into_iter().flatten().for_each(|(id, hit)| found.0.entry(id).or_default().push(hit));
        Ok(())
    }
}
