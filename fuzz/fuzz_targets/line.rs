//! Fuzzes the line parser, and the round trip of its rows through Parquet.

#![no_main]

// The checks live with the tests, so that a finding becomes a test by adding its input there.
#[path = "../../tables/tests/tables/checks/line.rs"]
mod line;

libfuzzer_sys::fuzz_target!(|text: &[u8]| line::check(text));
