//! Compares the merge with a plain sort.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use wikiparq_proto::{Block, Plan, Table};
use wikiparq_tables::parquet::IdRange;
use wikiparq_tables::rows::Bundle;
use wikiparq_tables::sort::{BlockBuilder, BlockRows, Codec, FileWriter, merge, opening_order};

use crate::property::for_all;

/// Ids repeat, are prefixes of each other, and often differ only after the 16 bytes that the merge compares first.
fn id() -> impl Strategy<Value = String> {
    let stem = select(&["", "P", "Q", "Q1234567", "Q12345678901234", "Q1234567890123456"]);
    (stem, vec(select(&['\0', '1', '9', 'é']), 0..4)).prop_map(|(stem, end)| stem.chars().chain(end).collect())
}

/// The merge never looks inside rows, so any bytes will do to tell them apart.
fn rows() -> impl Strategy<Value = Vec<u8>> {
    (any::<u32>(), 1..80usize).prop_map(|(word, times)| word.to_le_bytes().repeat(times))
}

#[test]
fn a_merge_of_stored_runs_is_a_stable_sort_of_its_range() {
    let runs = vec(vec((id(), rows()), 0..60), 0..12);
    for_all(500, (runs, option::of(id()), option::of(id())), |(runs, from, until)| {
        let (mut codec, mut builder) = (Codec::default(), BlockBuilder::new(&Plan::default()));
        let (mut file, mut blocks, mut expected) = (FileWriter::packed(Vec::new()), Vec::<Block>::new(), Vec::new());
        for mut run in runs {
            run.sort_by(|a, b| a.0.cmp(&b.0));
            let emit = &mut |rows: BlockRows| file.write(&mut codec, rows).map(|block| blocks.push(block));
            for (id, packed) in &run {
                builder.push(Bundle { id: id.as_bytes(), count: 1, packed }, emit).unwrap();
            }
            builder.flush(emit).unwrap();
            expected.append(&mut run);
        }
        let stored = bytes::Bytes::from(file.finish(&mut codec).unwrap().0);
        let from = from.unwrap_or_default();
        expected.retain(|(id, _)| *id >= from && until.as_ref().is_none_or(|until| id < until));
        expected.sort_by(|a, b| a.0.cmp(&b.0));

        let (mut merged, mut loaded) = (Vec::new(), Vec::new());
        let load = &mut |index: usize| {
            loaded.push(index);
            let block = &blocks[index];
            let bytes = stored.slice(block.offset as usize..).slice(..block.length as usize);
            codec.decode(Table::Labels, block, bytes, None)
        };
        let emit = |_, bundle: Bundle| {
            merged.push((bundle.id_text(), bundle.packed.to_vec()));
            Ok(())
        };
        merge(&blocks, IdRange { from: &from, until: until.as_deref() }, load, emit).unwrap();
        assert!(merged == expected);
        assert!(opening_order(&blocks).starts_with(&loaded), "callers fetch ahead in the opening order");
    });
}
