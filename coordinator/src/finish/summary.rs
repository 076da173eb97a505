//! What a user reads when a release is done.

use std::io::{self, Write};

use itertools::Itertools;
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_proto::{Layout, Table};
use wikiparq_worker::default_key;

use super::cards::flags;
use crate::words;

const MAX_PATHS: usize = 10;

pub(crate) fn write(
    out: &mut dyn Write,
    manifest: &Manifest,
    folder: &str,
    seconds: f64,
    latest_remark: Option<String>,
) -> io::Result<()> {
    let counts = &manifest.counts;
    let entities =
        if counts.entities > 0 { format!(": {}", words::counted(counts.entities, "entity")) } else { String::new() };
    writeln!(out, "Released {}{entities} in {}\n", manifest.name, words::duration(seconds))?;
    let row = |name: String, files: &[&File]| {
        let sum = |of: fn(&File) -> u64| files.iter().map(|file| of(file)).sum();
        vec![
            name,
            words::count(sum(|file| file.rows)),
            words::size(sum(|file| file.size)),
            words::count(files.len() as u64),
        ]
    };
    let by_table = manifest.files.iter().into_group_map_by(|file| file.table);
    let tables =
        by_table.iter().sorted_by_key(|&(&table, _)| table).map(|(table, files)| row(table.to_string(), files));
    let total = row("total".into(), &manifest.files.iter().collect_vec());
    writeln!(out, "{}\n", words::table(&["table", "rows", "size", "files"], 1, tables.chain([total])))?;
    for remark in remarks(manifest).into_iter().chain(latest_remark) {
        writeln!(out, "{remark}")?;
    }
    writeln!(out, "The files are in {folder}")?;

    let example = manifest.files.iter().min_by_key(|file| (file.table, file.key != default_key(file.table)));
    if let Some(file) = example.filter(|file| file.table != Table::Unmapped) {
        let pattern = format!("{folder}/*/{}/{}/*.parquet", file.table, Layout::key_folder(&file.key));
        let query = format!("FROM '{}' LIMIT 10", pattern.replace('\'', "''"));
        let is_plain = !query.contains(['"', '$', '`', '\\', '!']);
        writeln!(out, "Try:  duckdb -c {}", if is_plain { format!("\"{query}\"") } else { words::shell(&query) })?;
    }
    Ok(())
}

/// Every way in which the tables differ from the source.
fn remarks(manifest: &Manifest) -> Vec<String> {
    let (counts, mut remarks) = (&manifest.counts, Vec::new());
    if !manifest.options.filters.is_empty() {
        remarks.push(format!("Filtered by {}", flags(&manifest.options.filters).join(" ")));
    }
    remarks.extend(counts.unmatched_filters.iter().map(|value| format!("{value} matched nothing in the source")));
    let counted = [
        (counts.superseded_entities, "Repeated ids, superseded by a newer revision"),
        (counts.bad_lines, "Bad lines, skipped and kept in unmapped"),
        (counts.lone_surrogates, "Lone surrogate escapes, replaced by U+FFFD"),
        (counts.null_rows.values().sum(), "Rows dropped because their id, key or text is null"),
        (manifest.unmapped.values().sum(), "Values without a column, kept in unmapped"),
    ];
    remarks.extend(
        counted
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, what)| format!("{what}: {}", words::count(count))),
    );
    let paths = manifest.unmapped.iter().sorted_by_key(|&(_, &count)| std::cmp::Reverse(count)).take(MAX_PATHS);
    remarks.extend(paths.map(|(path, &count)| format!("  {:>9}  {}", words::count(count), words::printable(path))));
    if counts.bracket_never_closed {
        remarks.push("The source's opening bracket never closed, so it may be only the start of a dump".into());
    }
    remarks
}
