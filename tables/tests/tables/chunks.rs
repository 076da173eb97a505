//! Wherever a source is divided, its chunks tile it and have its lines and rows.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::ops::Range;
use std::process::Command;

use fastrand::Rng;
use proptest::prelude::any;
use wikiparq_proto::{Compression, Plan, Set, Table};
use wikiparq_tables::dump::{Lines, sniff};
use wikiparq_tables::rows::bundles;
use wikiparq_tables::sort::{BlockRows, Run};
use wikiparq_tables::{Flusher, Parser};

use crate::checks::framing::{self, chunk_texts, gzip};
use crate::checks::line::{Row, rows_of};
use crate::entities::lines;
use crate::property::for_all;

/// Checks dumps with or without the official brackets, and with or without a last newline. The random generator is for
/// choosing places in them, which depend on their bytes.
#[track_caller]
fn for_all_dumps(cases: u32, entities: Range<usize>, property: impl Fn(Vec<u8>, &mut Rng)) {
    for_all(cases, (lines(entities), any::<(bool, bool, u64)>()), |(lines, (has_brackets, has_last_newline, seed))| {
        let text = if has_brackets { format!("[\n{}\n]", lines.join(",\n")) } else { lines.join("\n") };
        property((text + if has_last_newline { "\n" } else { "" }).into_bytes(), &mut Rng::with_seed(seed));
    });
}

/// Sorted offsets from 0 on. Many are next to a newline or to each other, where mistakes would be.
fn offsets(bytes: &[u8], rng: &mut Rng) -> Vec<usize> {
    let mut offsets = vec![0];
    for _ in 0..rng.u32(..8) {
        let anywhere = rng.usize(..bytes.len());
        let newline = bytes[anywhere..].iter().position(|&byte| byte == b'\n').filter(|_| rng.bool());
        offsets.extend((anywhere + newline.unwrap_or(0)..bytes.len()).take(3).filter(|_| rng.bool()));
    }
    offsets.sort_unstable();
    offsets.dedup();
    offsets
}

/// Compresses stretches of the text separately, as gzip members or bzip2 streams. The last one may be empty.
fn in_units(text: &[u8], rng: &mut Rng, pack: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let bounds = [offsets(text, rng), vec![text.len(); rng.usize(1..3)]].concat();
    bounds.windows(2).flat_map(|bounds| pack(&text[bounds[0]..bounds[1]])).collect()
}

/// One stream with the smallest bzip2 blocks, by the reference implementation.
fn bzip2(text: &[u8]) -> Vec<u8> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(text).and_then(|()| input.rewind()).unwrap();
    let output = Command::new("bzip2").arg("-1").stdin(input).output().expect("this test needs the bzip2 program");
    assert!(output.status.success());
    output.stdout
}

/// Each text is parsed on its own, as a job would.
fn rows(texts: &[Vec<u8>]) -> BTreeMap<(Set, Table, String), Vec<Row>> {
    let (plan, mut keys) = (Plan::default(), BTreeMap::<_, Vec<Row>>::new());
    for text in texts {
        let (mut parser, mut run, mut lines) = (Parser::new(&plan), Run::default(), Lines::new(&text[..]));
        while let Some((_, line)) = lines.next(|_, offset| offset.to_string()).unwrap() {
            parser.line(line, &mut run).unwrap();
        }
        let sink = &mut |set, table, key: &str, block: BlockRows| {
            // Refs are distinct only within a chunk.
            if table != Table::Refs {
                let rows = bundles(block.packed).flat_map(|bundle| rows_of(table, bundle));
                keys.entry((set, table, key.to_owned())).or_default().extend(rows);
            }
            Ok(())
        };
        Flusher::new(&plan, 0, sink).flush(&mut run).unwrap();
    }
    keys.values_mut().for_each(|rows| rows.sort_by(|a, b| a.0.cmp(&b.0)));
    keys
}

#[track_caller]
fn assert_same(text: &[u8], source: &[u8], compression: Compression, starts: &[usize]) {
    let texts = chunk_texts(source, compression, starts.iter().copied()).unwrap();
    let texts = texts.unwrap_or_else(|| panic!("the chunks at {starts:?} do not tile"));
    assert!(texts.concat() == text, "the chunks at {starts:?} have another text");
    assert!(rows(&texts) == rows(&[text.to_vec()]), "the chunks at {starts:?} have other rows");
}

fn divided_anywhere(cases: u32, entities: usize, compression: Compression, pack: impl Fn(&[u8], &mut Rng) -> Vec<u8>) {
    for_all_dumps(cases, entities / 2..entities, |text, rng| {
        let source = pack(&text, rng);
        let form = sniff(&source).unwrap();
        assert!(form.is_divisible() && form.compression == compression);
        (0..3).for_each(|_| assert_same(&text, &source, compression, &offsets(&source, rng)));
    });
}

#[test]
fn plain_text_is_divided_anywhere() {
    divided_anywhere(200, 12, Compression::Plain, |text, _| text.to_vec());
}

#[test]
fn gzip_members_are_divided_anywhere() {
    divided_anywhere(200, 12, Compression::Gzip, |text, rng| {
        let level = rng.u32(..10);
        in_units(text, rng, |piece| gzip(piece, level))
    });
}

#[test]
fn bzip2_streams_are_divided_anywhere() {
    divided_anywhere(40, 12, Compression::Bzip2, |text, rng| in_units(text, rng, bzip2));
}

#[test]
fn bzip2_blocks_that_start_at_any_bit_are_divided_anywhere() {
    divided_anywhere(8, 500, Compression::Bzip2, |text, _| bzip2(text));
}

#[test]
fn every_byte_may_be_a_chunk_of_its_own() {
    for_all_dumps(5, 2..3, |text, rng| {
        let members = in_units(&text, rng, |piece| gzip(piece, 6));
        let streams = in_units(&text, rng, bzip2);
        for (source, compression) in
            [(&text, Compression::Plain), (&members, Compression::Gzip), (&streams, Compression::Bzip2)]
        {
            assert_same(&text, source, compression, &Vec::from_iter(0..source.len()));
        }
    });
}

#[test]
fn chunks_of_a_damaged_source_never_tile_with_another_text() {
    for_all_dumps(100, 6..7, |text, rng| {
        let mut source = if rng.u32(..4) > 0 { in_units(&text, rng, |piece| gzip(piece, 6)) } else { bzip2(&text) };
        let at = rng.usize(1..source.len());
        match rng.u32(..3) {
            0 => source.truncate(at),
            1 => source[at] ^= 1 << rng.u32(..8),
            _ => _ = source.remove(at),
        }
        framing::check(&source, 1 + source.len() / rng.usize(1..10));
    });
}
