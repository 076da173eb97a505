//! Which ids to read.

use itertools::Itertools;

/// A choice of ids that can rule out row groups and pages by their statistics.
pub trait Wanted {
    /// Whether any id from `min` to `max` might be wanted.
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool;

    /// Whether this id is wanted.
    fn contains(&self, id: &[u8]) -> bool {
        self.overlaps(id, id)
    }

    /// Whether so few rows are wanted that it pays to read the ids first.
    fn is_sparse(&self) -> bool {
        false
    }
}

/// The ids in `[from, until)`. By default, all.
#[derive(Clone, Copy, Debug, Default)]
pub struct IdRange<'a> {
    /// The first id.
    pub from: &'a str,
    /// The first id that is past the range.
    pub until: Option<&'a str>,
}

impl Wanted for IdRange<'_> {
    #[inline]
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        (self.from.is_empty() || max >= self.from.as_bytes()) && self.until.is_none_or(|until| min < until.as_bytes())
    }
}

/// A list of ids, which must be sorted.
impl Wanted for &[String] {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        self.get(self.partition_point(|id| id.as_bytes() < min)).is_some_and(|id| id.as_bytes() <= max)
    }

    fn is_sparse(&self) -> bool {
        true
    }
}

/// Ids from any number of ranges, each given by its first and last.
pub struct IdRanges<'a>(Vec<(&'a str, &'a str)>);

impl<'a> FromIterator<(&'a str, &'a str)> for IdRanges<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(ranges: I) -> IdRanges<'a> {
        let join = |a: (&'a str, &'a str), b: (&'a str, &'a str)| {
            if b.0 <= a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) }
        };
        IdRanges(ranges.into_iter().sorted_unstable().coalesce(join).collect())
    }
}

impl Wanted for IdRanges<'_> {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        let next = self.0.partition_point(|(_, last)| last.as_bytes() < min);
        self.0.get(next).is_some_and(|(first, _)| first.as_bytes() <= max)
    }
}

/// A range that is a small share of its files, so that it pays to pass over pages.
pub struct Sparse<'a>(pub IdRange<'a>);

impl Wanted for Sparse<'_> {
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool {
        self.0.overlaps(min, max)
    }

    fn is_sparse(&self) -> bool {
        true
    }
}
