//! The merge against a plain sort.

use fastrand::Rng;
use wikiparq_proto::{Block, Plan, Table};
use wikiparq_tables::parquet::IdRange;
use wikiparq_tables::rows::Record;
use wikiparq_tables::scratch::{Codec, Cut, Cutter, FileWriter, merge, opening_order};

use crate::seeds::for_each_seed;

/// Ids repeat, begin with each other, and often differ only after the 16 bytes that the merge compares first.
fn id(rng: &mut Rng) -> String {
    let stem = rng.choice(["", "P", "Q", "Q1234567", "Q12345678901234", "Q1234567890123456"]).unwrap();
    stem.chars().chain((0..rng.u32(..4)).map(|_| rng.choice(['\0', '1', '9', 'é']).unwrap())).collect()
}

#[test]
fn a_merge_of_stored_runs_is_a_stable_sort_of_its_range() {
    for_each_seed(500, |rng| {
        let (mut codec, mut cutter) = (Codec::default(), Cutter::new(&Plan::default()));
        let (mut file, mut blocks, mut expected) = (FileWriter::packed(Vec::new()), Vec::<Block>::new(), Vec::new());
        for _ in 0..rng.u32(..12) {
            // The merge never looks inside rows, so any bytes will do to tell them apart.
            let rows = |rng: &mut Rng| rng.u32(..).to_le_bytes().repeat(rng.usize(1..80));
            let mut run: Vec<_> = (0..rng.u32(..60)).map(|_| (id(rng), rows(rng))).collect();
            run.sort_by(|a, b| a.0.cmp(&b.0));
            let emit = &mut |cut: Cut| file.write(&mut codec, cut).map(|block| blocks.push(block));
            for (id, packed) in &run {
                cutter.push(Record { id: id.as_bytes(), count: 1, packed }, emit).unwrap();
            }
            cutter.flush(emit).unwrap();
            expected.append(&mut run);
        }
        let stored = bytes::Bytes::from(file.finish(&mut codec).unwrap().0);
        let (from, until) = (if rng.bool() { id(rng) } else { String::new() }, rng.bool().then(|| id(rng)));
        expected.retain(|(id, _)| *id >= from && until.as_ref().is_none_or(|until| id < until));
        expected.sort_by(|a, b| a.0.cmp(&b.0));

        let (mut merged, mut loaded) = (Vec::new(), Vec::new());
        let load = &mut |index: usize| {
            loaded.push(index);
            let block = &blocks[index];
            let bytes = stored.slice(block.offset as usize..).slice(..block.length as usize);
            codec.decode(Table::Labels, block, bytes, None)
        };
        let emit = |_, record: Record| {
            merged.push((record.id_text(), record.packed.to_vec()));
            Ok(())
        };
        merge(&blocks, IdRange { from: &from, until: until.as_deref() }, load, emit).unwrap();
        assert!(merged == expected);
        assert!(opening_order(&blocks).starts_with(&loaded), "callers fetch ahead in the opening order");
    });
}
