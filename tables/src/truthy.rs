//! Which of an entity's statements of one property are truthy.

/// Indexes into the words of the column `rank`.
const NORMAL: usize = 0;
const PREFERRED: usize = 1;

/// The rank that is truthy among these: preferred if any statement has it, and otherwise normal.
#[inline(always)]
pub(crate) fn truthy_rank(mut ranks: impl Iterator<Item = Option<usize>>) -> usize {
    if ranks.any(|rank| rank == Some(PREFERRED)) { PREFERRED } else { NORMAL }
}
