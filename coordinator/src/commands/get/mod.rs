//! `get`: single entities, from just the pages that can hold them.

mod dump_form;
mod readable;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Set, Table};
use wikiparq_tables::parquet::Wanted;
use wikiparq_tables::rows::{Record, Row, records};
use wikiparq_tables::schema;

use crate::arguments::Get;
use crate::ids::normal_id;
use crate::keys::KeyKind;
use crate::meter::Screen;
use crate::published::Published;
use crate::words;

/// The rows that were found, by id. Each entry has a table, a key, and a block of records.
#[derive(Default)]
struct Found<'a>(BTreeMap<String, Vec<(&'a File, Vec<u8>)>>);

impl<'a> Found<'a> {
    /// An id's rows in a table, each with its key.
    fn rows(&self, id: &str, table: Table) -> impl Iterator<Item = (&'a str, Row<'_>)> {
        let blocks = self.0.get(id).into_iter().flatten().filter(move |(file, _)| file.table == table);
        blocks.flat_map(|(file, block)| {
            records(block).flat_map(|record| record.rows()).map(|row| (file.key.as_str(), row))
        })
    }
}

struct Finder<'a> {
    published: &'a Published,
    threads: usize,
}

impl<'a> Finder<'a> {
    /// Adds the rows of `ids`, which must be sorted, from the files that `admits`.
    fn find(&self, ids: &[String], found: &mut Found<'a>, admits: impl Fn(&File) -> bool) -> Result<()> {
        let files = self
            .published
            .manifest
            .files
            .iter()
            .filter(|file| admits(file) && ids.overlaps(file.min_id.as_bytes(), file.max_id.as_bytes()));
        let hits = in_parallel(self.threads, files.sorted_by_key(|file| file.table != Table::Claims), |file| {
            let mut hits = Vec::new();
            self.published.file(file).look_up(|reader| {
                reader.scan(schema::columns(file.table), &ids, &mut |record: Record| {
                    let mut block = Vec::new();
                    record.append_to(&mut block);
                    hits.push((record.id_text(), (file, block)));
                    Ok(())
                })
            })?;
            anyhow::Ok(hits)
        })?;
        hits.into_iter().flatten().for_each(|(id, hit)| found.0.entry(id).or_default().push(hit));
        Ok(())
    }
}

pub(crate) fn run(published: &Published, options: &Get, screen: Screen, out: &mut dyn Write) -> Result<()> {
    let meter = screen.spinner("looking up");
    let language = KeyKind::Language.read_for(std::slice::from_ref(&options.language), &published.manifest)?.remove(0);
    let asked = options
        .ids
        .iter()
        .filter(|id| !id.trim().is_empty())
        .map(|id| normal_id(id).unwrap_or_else(|| id.clone()))
        .collect_vec();
    let ids = asked.iter().cloned().sorted().dedup().collect_vec();
    let finder = Finder { published, threads: options.threads.get().max(published.release.store.concurrency()) };
    let (mut found, languages) = (Found::default(), [language.as_str(), "mul", "en"]);

    // The entities table tells each id's set, which halves the files to look in.
    finder.find(&ids, &mut found, |file| file.table == Table::Entities)?;
    let has_entities = published.manifest.files.iter().any(|file| file.table == Table::Entities);
    let sets = found.0.values().flatten().map(|(file, _)| file.set).unique().collect_vec();
    finder.find(&ids, &mut found, |file| {
        let is_shown = match file.table {
            Table::Entities | Table::ClaimsLabels => false,
            Table::Labels | Table::Descriptions | Table::Aliases => {
                options.json || languages.contains(&file.key.as_str())
            }
            Table::Unmapped => options.json,
            _ => true,
        };
        is_shown && (!has_entities || file.set == Set::Both || sets.contains(&file.set))
    })?;

    let (present, missing): (Vec<_>, Vec<_>) = asked.iter().partition(|id| found.0.contains_key(*id));
    if options.json {
        drop(meter);
        present.iter().try_for_each(|id| writeln!(out, "{}", dump_form::entity(id, &found, &published.manifest)))?;
    } else {
        let names = readable::Names::find(&finder, &found, &sets, languages)?;
        drop(meter);
        write!(out, "{}", present.iter().map(|id| readable::entity(id, &found, &names)).join("\n"))?;
    }
    if !missing.is_empty() {
        let copy = if published.manifest.is_partial_copy { "this partial copy of " } else { "" };
        bail!("not found in {copy}{}: {}", published.manifest.name, words::some(missing));
    }
    Ok(())
}
