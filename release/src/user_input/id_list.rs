//! A file of ids: a list, or a table with a column of them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use wikiparq_tables::dump::as_utf8;
use wikiparq_tables::parquet::Selection;

use super::id::normal_id;

/// Headings that say which of several columns of ids is meant.
const HEADINGS: [&str; 4] = ["item", "id", "qid", "entity"];
/// A file's layout is told from its start: this many bytes for the delimiter, and this many rows for the column.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_ROWS: usize = 10_000;

/// Reads a list of ids, or a CSV or TSV file with a column of them.
pub fn read_ids(file: impl Read) -> Result<Selection> {
    ids_in(rows(as_utf8(file))?)
}

struct Row(csv::StringRecord);

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.0.get(column).unwrap_or_default()
    }

    fn starts_with_hash(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    fn has_id(&self) -> bool {
        self.0.iter().any(|cell| normal_id(cell).is_some())
    }

    fn fault(&self, cause: &str) -> anyhow::Error {
        anyhow!("line {}: {cause}", self.0.position().map_or(0, csv::Position::line))
    }

    fn id(&self, column: usize) -> Result<String> {
        normal_id(self.cell(column)).ok_or_else(|| self.fault(&format!("{:?} is not an id", self.cell(column))))
    }
}

fn rows(file: impl Read) -> Result<impl Iterator<Item = Result<Row>>> {
    let mut file = BufReader::new(file);
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    file.read_until(b'\n', &mut head)?;
    let text = String::from_utf8_lossy(&head);
    let last = text.trim_end().lines().rfind(|line| !line.starts_with('#')).unwrap_or_default();
    let first = text.trim_start().lines().find(|line| !line.starts_with('#')).unwrap_or_default();
    let delimiter = [first, last].into_iter().cartesian_product(['\t', ',', ';']).find(|(line, at)| line.contains(*at));
    let delimiter = delimiter.map_or(',', |(_, delimiter)| delimiter);
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter as u8)
        .quoting(delimiter != '\t')
        .from_reader(std::io::Cursor::new(head).chain(file));
    let swallows_ids = move |cell: &str| {
        cell.lines().skip(1).flat_map(|line| line.split(delimiter)).any(|word| normal_id(word).is_some())
    };
    Ok(reader.into_byte_records().map(move |record| {
        let record = record?;
        let position = record.position().cloned();
        let mut row = Row(csv::StringRecord::from_byte_record_lossy(record));
        row.0.set_position(position);
        row.0.trim();
        if row.0.iter().any(swallows_ids) { Err(row.fault("a quote is not closed")) } else { Ok(row) }
    }))
}

fn ids_in(mut rest: impl Iterator<Item = Result<Row>>) -> Result<Selection> {
    let rows: Vec<Row> = rest.by_ref().take(HEAD_ROWS).try_collect()?;
    // A row that starts with `#` is a comment, or has such a label. So it has no say in where the ids are.
    let others_have_ids = rows.iter().any(|row| !row.starts_with_hash() && row.has_id());
    let is_comment = |row: &Row| row.starts_with_hash() && (others_have_ids || !row.has_id());
    let (hashed, rows): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_comment);
    let mut rest = rest.peekable();
    let (header, body) = rows.split_at(rows.iter().position(Row::has_id).unwrap_or(rows.len()));
    for row in header.iter().filter(|row| may_be_meant_as_id(row.cell(0))) {
        row.id(0)?;
    }
    match (header.last(), body) {
        (_, []) => bail!("it holds no ids. Give one a line, or a CSV or TSV file with a column of them"),
        (None, [list])
            if rest.peek().is_none() && list.0.iter().all(|cell| cell.is_empty() || normal_id(cell).is_some()) =>
        {
            Ok(list.0.iter().filter_map(normal_id).collect())
        }
        (headings, _) => {
            let column = id_column(headings, body)?;
            let id_of = |row: &Row| match row.cell(column) {
                cell if is_comment(row) => Ok(normal_id(cell)),
                cell if cell.is_empty() || cell.starts_with('#') => Ok(None),
                _ => row.id(column).map(Some),
            };
            body.iter().chain(&hashed).map(id_of).chain(rest.map(|row| id_of(&row?))).flatten_ok().collect()
        }
    }
}

/// Whether a cell looks like a mistyped id, or like words before a prefixed id. Neither is a heading.
fn may_be_meant_as_id(cell: &str) -> bool {
    let end = cell.rsplit('/').next().unwrap_or_default();
    matches!(end.as_bytes(), [b'0'..=b'9', ..] | [_, b'0'..=b'9', ..] | [b'A'..=b'Z', b' ', b'0'..=b'9', ..])
        || cell.split_whitespace().next_back().is_some_and(|word| word.contains(':') && normal_id(word).is_some())
}

/// Finds the column of ids. A heading decides, or else URIs do, because a label may look like an id.
fn id_column(headings: Option<&Row>, body: &[Row]) -> Result<usize> {
    let heading = |column: usize| headings.map_or("", |row| row.cell(column)).trim_start_matches('?').to_lowercase();
    let rank = |&column: &usize| {
        let ids = body.iter().map(|row| row.cell(column)).filter(|cell| normal_id(cell).is_some()).collect_vec();
        let is_named = HEADINGS.contains(&heading(column).as_str());
        // Two columns of nothing but ids are equally likely to be meant, even if one has gaps.
        let filled = body.iter().filter(|row| !row.cell(column).is_empty()).count();
        let share = if filled > 0 && ids.len() == filled { usize::MAX } else { ids.len() };
        (is_named && !ids.is_empty(), ids.iter().any(|id| id.contains("/entity/")), share)
    };
    match (0..body.iter().map(|row| row.0.len()).max().unwrap_or(0)).max_set_by_key(rank)[..] {
        [column] => Ok(column),
        ref several => bail!(
            "columns {} all hold ids. Give the one to read the heading `item`, or put each id on a line of its own",
            several.iter().map(|column| column + 1).join(" and ")
        ),
    }
}
