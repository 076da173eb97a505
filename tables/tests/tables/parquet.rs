//! What our encoder writes, the parquet crate reads back.

use fastrand::Rng;
use serde_json::{Value, json};
use wikiparq_proto::{Plan, Set, Table};
use wikiparq_tables::parquet::{IdRange, ReadAt, Reader};
use wikiparq_tables::rows::{Bundle, bundles};
use wikiparq_tables::sort::{BlockRows, Run};
use wikiparq_tables::{Flusher, Parser};

use crate::checks::line::{self, Row, read, rows_of, write};
use crate::entities::{entity, lines, text, with_id};
use crate::property::{for_all, samples};

/// The bundles of a table that these entities give one key.
fn packed(table: Table, entities: impl Iterator<Item = Value>) -> Vec<u8> {
    let plan = Plan::default();
    let (mut parser, mut run, mut packed) = (Parser::new(&plan), Run::default(), Vec::new());
    entities.for_each(|entity| parser.line(entity.to_string().as_bytes(), &mut run).unwrap());
    let sink = &mut |set, of, _: &str, block: BlockRows| {
        if (set, of) == (Set::Main, table) {
            packed.extend_from_slice(block.packed);
        }
        Ok(())
    };
    Flusher::new(&plan, 0, sink).flush(&mut run).unwrap();
    packed
}

/// Writes the entities' rows to one file, and reads it back whole, by range and by look-up.
fn round_trip(table: Table, entities: impl Iterator<Item = Value>, mut rng: Rng) -> Reader {
    let packed = packed(table, entities);
    let rows: Vec<Row> = bundles(&packed).flat_map(|bundle| rows_of(table, bundle)).collect();
    let written = write(table, "key", bundles(&packed));
    let file =
        Reader::with_tail(written.clone(), written.read_at(written.size() - 8..written.size()).unwrap(), true).unwrap();
    assert_eq!(file.rows(), rows.len() as u64);
    assert!(read(table, &file, &IdRange::default()) == rows, "the rows differ");

    let mut ids: Vec<String> = (0..5).map(|_| rng.choice(&rows).unwrap().0.clone()).collect();
    ids.sort_unstable();
    let looked_up = rows.iter().filter(|(id, _)| ids.contains(id));
    assert!(read(table, &file, &&ids[..]).iter().eq(looked_up), "the rows of {ids:?} differ");
    let (from, until) = (&ids[1], &ids[2]);
    let in_range = rows.iter().filter(|(id, _)| (from..until).contains(&id));
    let range = IdRange { from, until: Some(until) };
    assert!(read(table, &file, &range).iter().eq(in_range), "the rows of {range:?} differ");
    file
}

#[test]
fn small_files_of_every_table_come_back_equal() {
    for_all(200, lines(1..20), |lines| line::check(lines.join("\n").as_bytes()));
}

#[test]
fn nested_rows_come_back_equal_over_many_pages() {
    // Making entities takes longer than writing them, so they are used again, each time at other places in a page.
    let pool: Vec<Value> = samples(entity()).take(2111).collect();
    let mut random = pool.iter().cloned().cycle();
    for seed in 0..3 {
        // Long stretches of bare statements make pages in which most columns have no value at all.
        let bare = || json!({"claims": {"P1": vec![json!({"rank": "normal"}); 40]}});
        let entities = (0..8000).map(|number| {
            with_id(10_000 + number, if matches!(number / 1000, 0 | 5) { bare() } else { random.next().unwrap() })
        });
        round_trip(Table::Claims, entities, Rng::with_seed(seed));
    }
}

#[test]
fn rows_come_back_equal_past_the_limits_of_dictionaries_and_row_groups() {
    // A value that repeats is worth a dictionary, until that has grown past its 2 MB.
    for repeats in 1..4 {
        let entities = (0..130_000 / repeats).zip(samples(text())).map(|(number, text)| {
            let alias = json!({"value": format!("{number:040}{}", text.as_str().unwrap())});
            with_id(number, json!({"aliases": {"en": vec![alias; repeats]}}))
        });
        assert_eq!(round_trip(Table::Aliases, entities, Rng::with_seed(repeats as u64)).row_groups(), 2);
    }
}

#[test]
fn the_bytes_are_the_same_however_the_rows_of_an_id_arrive() {
    // Pages of short rows end by their number, and pages of long rows by their size.
    for width in [4, 900] {
        let aliases = |id: usize| json!({"id": format!("Q{id:04}"), "aliases": {"en": vec![json!({"value": format!("{id:0width$}")}); 7]}});
        let whole = packed(Table::Aliases, (0..3000).map(aliases));
        let row_by_row = bundles(&whole).flat_map(|bundle| {
            bundle.packed.chunks(bundle.packed.len() / 7).map(move |packed| Bundle { count: 1, packed, ..bundle })
        });
        assert!(write(Table::Aliases, "en", bundles(&whole)) == write(Table::Aliases, "en", row_by_row), "{width}");
    }
}
