//! What a table's card says that only its rows can tell.

use serde_json::Value as Json;
use wikiparq_proto::{Coverage, Figures, Part, Record, Step, Table, UNSPLIT, sealed};
use wikiparq_tables::parquet::IdRange;
use wikiparq_tables::schema::{self, Columns, Kind, term};

use super::{Context, Output};
use crate::parts::StoredFile;
use crate::{Cursor, Result};

/// Raise it when figures are computed differently, and the stored ones become stale.
const VERSION: u8 = 1;
const SAMPLE_ROWS_PER_ID: usize = 2;
const IDS: Columns = term::COLUMNS.split_at(1).0;

/// The key that a table's readers most likely want.
pub fn default_key(table: Table) -> &'static str {
    match table.key_column() {
        Some("site") => "enwiki",
        Some(_) => "en",
        None => UNSPLIT,
    }
}

/// Figures are stale unless they hold this number.
pub fn figures_basis(parts: &[Part]) -> u64 {
    sealed::checksum(&parts.iter().flat_map(|part| part.sha256.bytes()).chain([VERSION]).collect::<Vec<_>>())
}

pub(super) fn run(context: &Context) -> Result<Output> {
    let table = context.home().1;
    let parts = context.record(context.task.stage.at(Step::Seal))?.parts;
    let filled = || parts.iter().filter(|part| part.rows > 0);
    let sampled =
        filled().find(|part| part.key == default_key(table)).or_else(|| filled().max_by_key(|part| part.rows));
    let has_languages = matches!(table, Table::Labels | Table::Descriptions | Table::Aliases);
    let figures = Figures {
        basis: figures_basis(&parts),
        sample_rows: sampled.map(|part| sample(context, part)).transpose()?.unwrap_or_default(),
        coverage: has_languages.then(|| coverage(context, &parts)).transpose()?,
    };
    Ok(Output { record: Record { figures: Some(figures), ..Record::default() }, ..Output::default() })
}

/// Rows of a part's first and last ids.
fn sample(context: &Context, part: &Part) -> Result<Vec<String>> {
    let (columns, ids) = (schema::columns(context.home().1), [part.min_id.clone(), part.max_id.clone()]);
    let mut rows = Vec::new();
    StoredFile::of(&context.release.store, part).look_up(|reader| {
        reader.scan(columns, &&ids[..], &mut |record| {
            for row in record.rows().take(SAMPLE_ROWS_PER_ID) {
                let cells = columns.iter().filter_map(|column| {
                    let cell = match column.kind {
                        Kind::Id => record.id_text().into(),
                        Kind::Key => part.key.as_str().into(),
                        _ => row.get(column)?.to_json(),
                    };
                    Some((column.name, cell))
                });
                rows.push(Json::from_iter(cells).to_string());
            }
            Ok(())
        })
    })?;
    rows.truncate(2 * SAMPLE_ROWS_PER_ID);
    Ok(rows)
}

fn coverage(context: &Context, parts: &[Part]) -> Result<Coverage> {
    let every_id = IdRange::default();
    let ids_in = |language: &str| {
        let files =
            parts.iter().filter(|part| part.key == language).map(|part| StoredFile::of(&context.release.store, part));
        Cursor::new(files.collect(), IDS, &every_id)
    };
    let (mut en, mut mul, mut coverage) = (ids_in("en")?, ids_in("mul")?, Coverage::default());
    while en.id().is_some() || mul.id().is_some() {
        let is_next =
            |own: &Cursor, other: &Cursor| own.id().is_some_and(|id| other.id().is_none_or(|other| id <= other));
        let (has_en, has_mul) = (is_next(&en, &mul), is_next(&mul, &en));
        coverage.with_en += u64::from(has_en);
        coverage.with_mul += u64::from(has_mul);
        coverage.mul_without_en += u64::from(has_mul && !has_en);
        for (cursor, _) in [(&mut en, has_en), (&mut mul, has_mul)].into_iter().filter(|&(_, has)| has) {
            cursor.advance()?;
        }
    }
    Ok(coverage)
}
