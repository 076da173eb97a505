//! The line parser against serde_json, on a small scale. The `line` fuzz target does the same on a large one.

use crate::checks::line::check;
use crate::seeds::for_each_seed;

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
    for_each_seed(2000, |rng| {
        let mut line = rng.choice(QUIRKS.lines().collect::<Vec<_>>()).unwrap().as_bytes().to_vec();
        let at = rng.usize(..line.len());
        let junk = rng.choice(b"{}[]\",:\\ 0e-n\0\xff").filter(|_| rng.bool());
        line.splice(at..rng.usize(at..=line.len().min(at + 3)), junk.copied());
        check(&line);
    });
}
