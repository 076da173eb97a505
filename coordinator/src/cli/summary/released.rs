//! What a user reads when a release is whole.

use std::io::{self, Write};

use itertools::Itertools;
use wikiparq_proto::Layout;
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_release::human;
use wikiparq_release::texts::as_flags;

use crate::Released;
use crate::cli::table::text_table;

const MAX_PATHS: usize = 10;

pub(super) fn write(out: &mut dyn Write, released: &Released, took: &str) -> io::Result<()> {
    let Released { manifest, folder, latest_remark } = released;
    let counts = &manifest.counts;
    let entities =
        if counts.entities > 0 { format!(": {}", human::counted(counts.entities, "entity")) } else { String::new() };
    writeln!(out, "Released {}{entities} in {took}\n", manifest.name)?;
    let row = |name: String, files: &[&File]| {
        let sum = |of: fn(&File) -> u64| files.iter().map(|file| of(file)).sum();
        vec![
            name,
            human::count(sum(|file| file.rows)),
            human::size(sum(|file| file.size)),
            human::count(files.len() as u64),
        ]
    };
    let by_table = manifest.files.iter().into_group_map_by(|file| file.table);
    let tables =
        by_table.iter().sorted_by_key(|&(&table, _)| table).map(|(table, files)| row(table.to_string(), files));
    let total = row("total".into(), &manifest.files.iter().collect_vec());
    writeln!(out, "{}\n", text_table(&["table", "rows", "size", "files"], 1, tables.chain([total])))?;
    for remark in remarks(manifest).into_iter().chain(latest_remark.clone()) {
        writeln!(out, "{remark}")?;
    }
    writeln!(out, "The files are in {folder}")?;

    let example = manifest.files.iter().min_by_key(|file| (file.table, file.key != file.table.default_key()));
    if let Some(file) = example.filter(|file| file.table.is_public()) {
        let pattern = format!("{folder}/*/{}/{}/*.parquet", file.table, Layout::key_folder(&file.key));
        let query = format!("FROM '{}' LIMIT 10", pattern.replace('\'', "''"));
        let is_plain = !query.contains(['"', '$', '`', '\\', '!']);
        writeln!(out, "Try:  duckdb -c {}", if is_plain { format!("\"{query}\"") } else { human::shell(&query) })?;
    }
    Ok(())
}

/// Every way in which the tables differ from the source.
fn remarks(manifest: &Manifest) -> Vec<String> {
    let counts = &manifest.counts;
    let mut remarks = Vec::new();
    if !manifest.options.filters.is_empty() {
        remarks.push(format!("Filtered by {}", as_flags(&manifest.options.filters).join(" ")));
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
            .map(|(count, what)| format!("{what}: {}", human::count(count))),
    );
    let paths = manifest.unmapped.iter().sorted_by_key(|&(_, &count)| std::cmp::Reverse(count)).take(MAX_PATHS);
    remarks.extend(paths.map(|(path, &count)| format!("  {:>9}  {}", human::count(count), human::printable(path))));
    if counts.bracket_never_closed {
        remarks.push("The source's opening bracket never closed, so it may be only the start of a dump".into());
    }
    remarks
}
