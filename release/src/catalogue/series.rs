//! A series is the releases of one kind of dump with the same filters, week after week.

use itertools::Itertools;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Filters, Plan};

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Kind {
    Items,
    Lexemes,
    Mediainfo,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Series {
    pub(super) kind: Kind,
    pub(super) filters: Filters,
}

impl Series {
    /// The series of a promoted release. The first letter of its ids tells the kind.
    pub(super) fn of(manifest: &Manifest) -> Series {
        let files = manifest.files.iter().filter(|file| !file.table.is_derived());
        let mut letters = files.flat_map(|file| [&file.min_id, &file.max_id]).filter_map(|id| id.chars().next());
        let kind = match letters.all_equal_value() {
            Ok('L') => Kind::Lexemes,
            Ok('M') => Kind::Mediainfo,
            _ => Kind::Items,
        };
        Series { kind, filters: manifest.options.filters.clone() }
    }

    /// The series of an unfinished release. It has no ids yet, so the source's name tells the kind.
    pub(super) fn of_plan(plan: &Plan) -> Series {
        let name = plan.source.location.rsplit('/').next().unwrap_or_default();
        let kind = [Kind::Lexemes, Kind::Mediainfo].into_iter().find(|kind| name.contains(&kind.to_string()));
        Series { kind: kind.unwrap_or(Kind::Items), filters: plan.filters.clone() }
    }
}

/// Wikidata only grows, so a dump with under 90% of an earlier one's entities is likely to be broken.
pub(super) fn has_shrunk(entities: u64, before: u64) -> bool {
    entities * 10 < before * 9
}
