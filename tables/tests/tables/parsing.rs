//! Compares the line parser with serde_json, on a small scale. The `line` fuzz target does the same on a large one.

use proptest::option;
use proptest::prelude::any;
use proptest::sample::{Index, select};

use crate::checks::line::check;
use crate::property::for_all;

const QUIRKS: &str = include_str!("../../../tests/data/quirks.json");

#[test]
fn it_agrees_on_odd_values() {
    let values = r#"-0 01 1. .5 1e999 -1E-999 +1 nul truee [1,] {"a"} {,} "\ud800" "\udc00\ud800" "\u12" "\x" "\/""#;
    for value in values.split(' ').chain(["\"\t\"", "\u{c}1", &("[".repeat(200) + &"]".repeat(200))]) {
        for member in ["title", "ns", "labels", "novel"] {
            check(format!(r#"{{"id":"Q1","{member}":{value}}}"#).as_bytes());
        }
    }
}

#[test]
fn it_agrees_on_damaged_entities() {
    check(QUIRKS.as_bytes());
    let junk = option::of(select(&b"{}[]\",:\\ 0e-n\0\xff"[..]));
    for_all(
        2000,
        (select(Vec::from_iter(QUIRKS.lines())), any::<Index>(), 0..4usize, junk),
        |(line, at, removed, junk)| {
            let mut line = line.as_bytes().to_vec();
            let at = at.index(line.len());
            line.splice(at..line.len().min(at + removed), junk);
            check(&line);
        },
    );
}
