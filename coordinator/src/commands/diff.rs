//! `diff`: which entities differ between two releases, by their content.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::manifest::File;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Set, Table};
use wikiparq_tables::changes::{self, Change};
use wikiparq_tables::schema;
use wikiparq_worker::parts::Cursor;

use crate::finish::Published;
use crate::words;

/// How an id's rows under one key differ. Sums over sets and keys, so that what only moved between the sets cancels.
struct Difference {
    id: Vec<u8>,
    table: Table,
    /// The new rows' hash less the old rows'.
    content: u64,
    /// 1 if only the new release has rows, and -1 if only the old.
    presence: i8,
}

pub(crate) fn run(
    old: &Published,
    new: &Published,
    file: Option<&Path>,
    threads: usize,
    out: &mut dyn Write,
) -> Result<()> {
    let mut keys: BTreeMap<(Set, Table, &str), [Vec<&File>; 2]> = BTreeMap::new();
    for (side, Published { manifest, .. }) in [old, new].into_iter().enumerate() {
        if !manifest.files.iter().any(|file| file.table == Table::Entities) {
            bail!("{} has no entities table, so what was added and removed cannot be told", manifest.name);
        }
        // claims_labels has no rows of an entity's own.
        for file in manifest.files.iter().filter(|file| file.table != Table::ClaimsLabels) {
            keys.entry((file.set, file.table, &file.key)).or_default()[side].push(file);
        }
    }
    let largest_first = keys
        .into_iter()
        .sorted_by_key(|(_, files)| std::cmp::Reverse(files.iter().flatten().map(|file| file.size).sum::<u64>()));
    let differences = in_parallel(threads, largest_first, |((_, table, key), [before, after])| {
        // Equal rows make equal bytes, so a part that both have needs no reading.
        let unshared = |release: &Published, own: &[&File], other: &[&File]| {
            let files = own.iter().filter(|file| !other.iter().any(|twin| twin.sha256 == file.sha256));
            Cursor::new(files.map(|file| release.file(file)).collect(), schema::columns(table))
        };
        compare(table, key, unshared(old, &before, &after)?, unshared(new, &after, &before)?)
    })?;
    let mut differences = differences.into_iter().flatten().collect_vec();
    differences.sort_unstable_by(|a, b| (&a.id, a.table).cmp(&(&b.id, b.table)));
    let found = || differences.chunk_by(|a, b| a.id == b.id).filter(|of_id| !of_id[0].id.is_empty()).filter_map(change);

    if let Some(path) = file {
        let file = std::fs::File::create(path).with_context(|| path.display().to_string())?;
        changes::write(found(), file).with_context(|| path.display().to_string())?;
    }
    let counts = found().counts_by(|change| change.kind);
    for kind in ["added", "removed", "changed"] {
        writeln!(out, "{kind}: {}", words::count(counts.get(kind).copied().unwrap_or(0) as u64))?;
    }
    Ok(())
}

fn compare(table: Table, key: &str, mut old: Cursor, mut new: Cursor) -> Result<Vec<Difference>> {
    let (mut differences, salt) = (Vec::new(), checksum(key.as_bytes()) | 1);
    while let Some(id) = old.id.iter().chain(&new.id).min() {
        let [before, after] = [&old, &new].map(|cursor| (cursor.id.as_ref() == Some(id)).then_some(&cursor.rows));
        if before != after {
            let hash = |rows: Option<&Vec<u8>>| rows.map_or(0, |rows| checksum(rows).wrapping_mul(salt));
            let presence = i8::from(after.is_some()) - i8::from(before.is_some());
            differences.push(Difference {
                id: id.clone(),
                table,
                content: hash(after).wrapping_sub(hash(before)),
                presence,
            });
        }
        let moves = [before.is_some(), after.is_some()];
        for (cursor, _) in [&mut old, &mut new].into_iter().zip(moves).filter(|&(_, moves)| moves) {
            cursor.advance()?;
        }
    }
    Ok(differences)
}

/// What became of one id, if anything.
fn change(of_id: &[Difference]) -> Option<Change<'_>> {
    let differs = |of_table: &&[Difference]| {
        of_table.iter().fold(0u64, |sum, difference| sum.wrapping_add(difference.content)) != 0
    };
    let tables =
        of_id.chunk_by(|a, b| a.table == b.table).filter(differs).map(|of_table| of_table[0].table).collect_vec();
    let kind = match of_id
        .iter()
        .filter(|difference| difference.table == Table::Entities)
        .map(|difference| difference.presence)
        .sum()
    {
        1i8.. => "added",
        0 => "changed",
        _ => "removed",
    };
    (!tables.is_empty()).then(|| Change { id: &of_id[0].id, kind, tables })
}
