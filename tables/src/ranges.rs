//! Joins byte ranges that lie close together, so that one request reads them.

use std::ops::Range;

use itertools::Itertools;

/// Joins each range to the one before if at most `max_gap` bytes lie between them. Sorted ranges join best.
pub fn join_ranges(ranges: impl IntoIterator<Item = Range<u64>>, max_gap: u64) -> impl Iterator<Item = Range<u64>> {
    ranges.into_iter().coalesce(move |first, next| {
        let is_near = (first.start..=first.end.saturating_add(max_gap)).contains(&next.start);
        if is_near { Ok(first.start..first.end.max(next.end)) } else { Err((first, next)) }
    })
}
