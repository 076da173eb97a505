//! The plan for a subset: which parts of its parent each chunk reads.

use itertools::Itertools;
use wikiparq_proto::checksummed::Checksum;
use wikiparq_proto::{FORMAT_VERSION, Input, ListedChunk, Plan, Set, Source};
use wikiparq_release::Promoted;
use wikiparq_release::read::Chosen;
use wikiparq_tables::sort::survey::share_out;

/// The plan for a subset. Its fingerprint comes from the chosen ids and the parent's parts.
pub(crate) fn plan_subset(parent: &Promoted, chosen: &Chosen, name: &str, part_size: Option<u64>) -> Plan {
    let mut hash = Checksum::new();
    for id in chosen.ids.iter() {
        hash.update(id.as_bytes());
        hash.update(&[0]);
    }
    parent.manifest.files.iter().for_each(|file| hash.update(file.sha256.as_bytes()));
    let fingerprint = format!("{:016x}", hash.digest());
    let source = Source {
        location: parent.manifest.name.clone(),
        fingerprint,
        date: parent.manifest.source.date.clone(),
        ..Source::default()
    };
    Plan {
        format: FORMAT_VERSION,
        name: name.to_owned(),
        source,
        input: Input::Subset.into(),
        part_size: part_size.unwrap_or(parent.manifest.options.part_size),
        filters: chosen.filters.clone(),
        chunks: chunks(parent),
        selected: Some(chosen.ids.count()),
        ..Plan::default()
    }
}

fn chunks(parent: &Promoted) -> Vec<ListedChunk> {
    let mut chunks = Vec::new();
    for ((set, table), files) in &parent.manifest.files.iter().chunk_by(|file| (file.set, file.table)) {
        let parts = files.map(|file| file.to_part(&parent.release.layout));
        for parts in share_out(parts.collect(), |part| 3 * part.size + (16 << 10)) {
            let set = if set == Set::Both { Set::Main } else { set };
            let number = chunks.len() as u32;
            chunks.push(ListedChunk {
                set: set.into(),
                number,
                table_number: Some(table.into()),
                parts,
                fingerprint: None,
            });
        }
    }
    chunks
}
