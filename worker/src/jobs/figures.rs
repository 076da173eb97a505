//! What a table's card says that only its rows can tell.

use serde_json::Value as Json;
use wikiparq_proto::schema::{Columns, Kind};
use wikiparq_proto::tables::term;
use wikiparq_proto::{Coverage, Figures, Part, Record, Split, Step};
use wikiparq_release::read::Cursor;
use wikiparq_release::{Result, StoredFile};
use wikiparq_tables::parquet::IdRange;

use crate::context::{Context, Output};

const SAMPLE_ROWS_PER_ID: usize = 2;
const IDS: Columns = term::COLUMNS.split_at(1).0;

pub(super) fn run(context: &Context) -> Result<Output> {
    let table = context.home().1;
    let parts = context.record(context.task.stage.at(Step::Seal))?.parts;
    let filled = || parts.iter().filter(|part| part.rows > 0);
    let sampled =
        filled().find(|part| part.key == table.default_key()).or_else(|| filled().max_by_key(|part| part.rows));
    let has_languages = table.spec().split == Some(Split::Language) && !table.is_derived();
    let figures = Figures {
        basis: Figures::basis_of(&parts),
        sample_rows: sampled.map(|part| sample(context, part)).transpose()?.unwrap_or_default(),
        coverage: has_languages.then(|| coverage(context, &parts)).transpose()?,
    };
    Ok(Output { record: Record { figures: Some(figures), ..Record::default() }, ..Output::default() })
}

/// Rows of a part's first and last ids.
fn sample(context: &Context, part: &Part) -> Result<Vec<String>> {
    let columns = context.home().1.columns();
    let ids = [part.min_id.clone(), part.max_id.clone()];
    let mut rows = Vec::new();
    StoredFile::of(&context.release.store, part).look_up(|reader| {
        reader.scan(columns, &&ids[..], &mut |bundle| {
            for row in bundle.rows().take(SAMPLE_ROWS_PER_ID) {
                let cells = columns.iter().filter_map(|column| {
                    let cell = match column.kind {
                        Kind::Id => bundle.id_text().into(),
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
    let mut en = ids_in("en")?;
    let mut mul = ids_in("mul")?;
    let mut coverage = Coverage::default();
    while en.id().is_some() || mul.id().is_some() {
        let is_next =
            |own: &Cursor, other: &Cursor| own.id().is_some_and(|id| other.id().is_none_or(|other| id <= other));
        let has_en = is_next(&en, &mul);
        let has_mul = is_next(&mul, &en);
        coverage.with_en += u64::from(has_en);
        coverage.with_mul += u64::from(has_mul);
        coverage.mul_without_en += u64::from(has_mul && !has_en);
        for (cursor, _) in [(&mut en, has_en), (&mut mul, has_mul)].into_iter().filter(|&(_, has)| has) {
            cursor.advance()?;
        }
    }
    Ok(coverage)
}
