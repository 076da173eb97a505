//! What must hold for any lines at all. The `line` fuzz target runs this too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};
use wikiparq_proto::tables::unmapped;
use wikiparq_proto::{Plan, Set, Table, Tallies};
use wikiparq_tables::parquet::{Encoder, IdRange, Reader, Wanted, Writer};
use wikiparq_tables::rows::{Bundle, bundles};
use wikiparq_tables::sort::{BlockRows, Run};
use wikiparq_tables::{Flusher, Parser};

/// A row's id and its values.
pub(crate) type Row = (String, Map<String, Value>);

/// The parser agrees with serde_json on each line, counts its rows rightly, and they survive Parquet.
pub(crate) fn check(text: &[u8]) {
    let plan = Plan::default();
    let (mut parser, mut run) = (Parser::new(&plan), Run::default());
    for line in text.split(|&byte| byte == b'\n') {
        match parser.line(line, &mut run) {
            Ok(()) => assert!(is_json(line), "it took what is not JSON: {}", line.escape_ascii()),
            Err(bad) => {
                // An API reply may hold something that is no entity.
                let may_be_json = bad.is_limit
                    || bad.cause.starts_with("an entity has no id")
                    || bad.cause.contains("from the API")
                    || line.windows(10).any(|name| name == b"\"entities\"");
                assert!(may_be_json || !is_json(line), "it refused JSON ({bad:?}): {}", line.escape_ascii());
                assert!(bad.at <= line.len());
                parser.keep_bad_line(line, &mut run);
            }
        }
    }
    let mut flushed = Tallies::default();
    let sink = &mut |set, table, key: &str, block: BlockRows| {
        flushed.of(set, table).parsed += u64::from(block.rows);
        check_block(table, key, block);
        Ok(())
    };
    Flusher::new(&plan, 0, sink).flush(&mut run).unwrap();
    for (set, table) in Set::ALL.into_iter().flat_map(|set| Table::public().map(move |table| (set, table))) {
        assert_eq!(flushed.get(set, table).expected(), run.tallies.get(set, table).expected(), "{set} {table}");
    }
}

/// Objects, with any commas and brackets around them. When serde_json only skips a value it too allows lone
/// surrogates, numbers of any size and any depth.
fn is_json(line: &[u8]) -> bool {
    let Ok(mut rest) = str::from_utf8(line) else { return false };
    loop {
        rest = rest.trim_start_matches(['[', ']', ',', ' ', '\t', '\r', '\u{feff}']);
        let mut values = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) if rest.starts_with('{') => rest = &rest[values.byte_offset()..],
            _ => return rest.is_empty(),
        }
    }
}

fn check_block(table: Table, key: &str, block: BlockRows) {
    let rows: Vec<Row> = bundles(block.packed).flat_map(|bundle| rows_of(table, bundle)).collect();
    assert_eq!(rows.len(), block.rows as usize);
    assert!(rows.is_sorted_by_key(|(id, _)| id));
    if table == Table::Unmapped {
        for (_, row) in &rows {
            let json = row[unmapped::JSON.name].as_str().unwrap();
            assert!(serde_json::from_str::<IgnoredAny>(json).is_ok(), "{json}");
        }
    }
    let file = Reader::open(write(table, key, bundles(block.packed))).unwrap();
    assert_eq!(read(table, &file, &IdRange::default()), rows, "{table}");
}

pub(crate) fn rows_of(table: Table, bundle: Bundle) -> Vec<Row> {
    bundle.rows().map(|row| (bundle.id_text(), row.to_json(table.columns()))).collect()
}

/// A Parquet file of these bundles.
pub(crate) fn write<'a>(table: Table, key: &str, bundles: impl Iterator<Item = Bundle<'a>>) -> Arc<Bytes> {
    // As in a job, one encoder serves many files.
    thread_local!(static ENCODERS: RefCell<HashMap<Table, Encoder>> = RefCell::default());
    ENCODERS.with_borrow_mut(|encoders| {
        let encoder = encoders.entry(table).or_insert_with(|| Encoder::new(table.columns()).unwrap());
        let mut writer = Writer::new(encoder, key, Vec::new()).unwrap();
        bundles.for_each(|bundle| writer.push(encoder, bundle).unwrap());
        Arc::new(writer.finish(encoder).unwrap().out.into())
    })
}

/// The wanted rows of a Parquet file, as the parquet crate decodes them.
pub(crate) fn read(table: Table, file: &Reader, wanted: &dyn Wanted) -> Vec<Row> {
    let mut rows = Vec::new();
    let emit = &mut |bundle: Bundle| {
        rows.extend(rows_of(table, bundle));
        Ok(())
    };
    file.scan(table.columns(), wanted, emit).unwrap();
    rows
}
