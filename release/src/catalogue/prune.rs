//! Which releases `prune` removes.

use itertools::Itertools;

use super::series::has_shrunk;
use super::{Entry, State};

/// The names of the releases to remove if `keep` of each series are to stay. `entries` are oldest first.
pub(super) fn surplus(entries: &[Entry], keep: usize) -> Vec<String> {
    let latest = entries.iter().find(|entry| entry.latest);
    let is_pruned = |entry: &&Entry| {
        let is_in_latest_series = latest.is_some_and(|latest| latest.series == entry.series);
        let filters = entry.series.as_ref().map(|series| &series.filters);
        filters.is_some_and(|filters| filters.is_empty() || (is_in_latest_series && !filters.is_subset()))
    };
    let mut surplus = Vec::new();
    for series in entries.iter().filter(is_pruned).into_group_map_by(|entry| &entry.series).into_values() {
        let counted = counted_releases(series.iter().copied());
        // A source without a date may be anything, so it never takes the place of a dump with one.
        let mut kept = series.iter().copied().filter(|entry| entry.latest).collect_vec();
        let mut old = Vec::new();
        for is_dated in [true, false] {
            let is_alike = |entry: &&Entry| entry.date.is_some() == is_dated;
            let counted = counted.iter().copied().filter(is_alike).collect_vec();
            let newest = &counted[counted.len().saturating_sub(keep)..];
            // A release that does not count towards `keep` goes only if it is older than all that are kept, and so will
            // never be wanted.
            if let Some(oldest_kept) = newest.first().or(counted.last()) {
                old.extend(series.iter().copied().filter(is_alike).take_while(|entry| entry.name != oldest_kept.name));
                old.extend(newest.is_empty().then_some(*oldest_kept));
            }
            kept.extend(newest);
        }
        let largest_kept = kept.iter().map(|entry| entry.entities).max().or(latest.map(|latest| latest.entities));
        let is_much_larger = |entry: &Entry| largest_kept.is_some_and(|largest| entry.entities * 2 > largest * 3);
        let may_go =
            |entry: &Entry| !entry.latest && !entry.copy && !matches!(entry.state, State::Running | State::Damaged);
        surplus.extend(
            old.into_iter().filter(|entry| may_go(entry) && !is_much_larger(entry)).map(|entry| entry.name.clone()),
        );
    }
    surplus
}

/// The releases of a series that count towards `keep`: they are promoted, and not cut off, shrunk or copies.
pub(super) fn counted_releases<'a>(series: impl Iterator<Item = &'a Entry> + Clone) -> Vec<&'a Entry> {
    // If a smaller dump has been made the latest, it is the measure from then on.
    let accepted =
        series.clone().find(|entry| entry.latest && entry.date.is_some()).map_or(u64::MAX, |latest| latest.entities);
    let mut counted = Vec::new();
    let mut before = 0;
    for entry in series.filter(|entry| entry.state == State::Promoted && !entry.copy && !entry.is_cut_off) {
        if entry.date.is_some() {
            if has_shrunk(entry.entities, before.min(accepted)) {
                continue;
            }
            before = entry.entities;
        }
        counted.push(entry);
    }
    counted
}
