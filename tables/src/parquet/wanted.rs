//! Which ids to read.

/// A choice of ids that can rule out row groups and pages by their statistics.
pub trait Wanted {
    /// Whether any id from `min` to `max` might be wanted.
    fn overlaps(&self, min: &[u8], max: &[u8]) -> bool;

    /// Whether this id is.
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
