//! What our encoder writes, the parquet crate reads back.

use fastrand::Rng;
use serde_json::{Value, json};
use wikiparq_proto::{Plan, Set, Table};
use wikiparq_tables::Parser;
use wikiparq_tables::parquet::{IdRange, ReadAt, Reader};
use wikiparq_tables::rows::{Record, records};
use wikiparq_tables::scratch::{Cut, Run};

use crate::checks::line::{self, Row, read, rows_of, write};
use crate::entities::{entity, text};
use crate::seeds::for_each_seed;

/// The records of a table that these entities give one key.
fn packed(table: Table, entities: impl Iterator<Item = Value>) -> Vec<u8> {
    let plan = Plan::default();
    let (mut parser, mut run, mut packed) = (Parser::new(&plan), Run::new(&plan, 0), Vec::new());
    entities.for_each(|entity| parser.line(entity.to_string().as_bytes(), &mut run).unwrap());
    let sink = &mut |set, of, _: &str, cut: Cut| {
        if (set, of) == (Set::Main, table) {
            packed.extend_from_slice(cut.packed);
        }
        Ok(())
    };
    run.flush(sink).unwrap();
    packed
}

/// Writes one file of them. Reads it whole, by range and by look-up.
fn round_trip(table: Table, entities: impl Iterator<Item = Value>, mut rng: Rng) -> Reader {
    let packed = packed(table, entities);
    let rows: Vec<Row> = records(&packed).flat_map(|record| rows_of(table, record)).collect();
    let written = write(table, "key", records(&packed));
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
    for_each_seed(200, |rng| {
        let lines: Vec<_> = (0..rng.u32(1..20)).map(|number| entity(&format!("Q{number}"), rng).to_string()).collect();
        line::check(lines.join("\n").as_bytes());
    });
}

#[test]
fn nested_rows_come_back_equal_over_many_pages() {
    for_each_seed(3, |rng| {
        let chooser = rng.fork();
        // Long stretches of bare statements make pages in which most columns have no value at all.
        let bare = |id| json!({"id": id, "claims": {"P1": vec![json!({"rank": "normal"}); 40]}});
        let entities = (0..8000).map(|number| match (format!("Q{number:04}"), number / 1000) {
            (id, 0 | 5) => bare(id),
            (id, _) => entity(&id, rng),
        });
        round_trip(Table::Claims, entities, chooser);
    });
}

#[test]
fn rows_come_back_equal_past_the_limits_of_dictionaries_and_row_groups() {
    for_each_seed(3, |rng| {
        // A value that repeats is worth a dictionary, until that has grown past its 2 MB.
        let (chooser, repeats) = (rng.fork(), rng.usize(1..4));
        let entities = (0..130_000 / repeats).map(|number| {
            let alias = json!({"value": format!("{number:040}{}", text(rng))});
            json!({"id": format!("Q{number}"), "aliases": {"en": vec![alias; repeats]}})
        });
        assert_eq!(round_trip(Table::Aliases, entities, chooser).groups(), 2);
    });
}

#[test]
fn the_bytes_are_the_same_however_the_rows_of_an_id_arrive() {
    // Pages of short rows end by their number, and pages of long rows by their size.
    for width in [4, 900] {
        let aliases = |id: usize| json!({"id": format!("Q{id:04}"), "aliases": {"en": vec![json!({"value": format!("{id:0width$}")}); 7]}});
        let whole = packed(Table::Aliases, (0..3000).map(aliases));
        let row_by_row = records(&whole).flat_map(|record| {
            record.packed.chunks(record.packed.len() / 7).map(move |packed| Record { count: 1, packed, ..record })
        });
        assert!(write(Table::Aliases, "en", records(&whole)) == write(Table::Aliases, "en", row_by_row), "{width}");
    }
}
