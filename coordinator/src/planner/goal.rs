//! Which stages an invocation is after.

use wikiparq_proto::{Set, Stage, Step, Table};

/// How far to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Until every chunk is complete.
    Partition,
    /// Until the chunks are grouped.
    Group,
    /// Until one set, or each, has its `finalise.done`.
    Finalise(Option<Set>),
    /// From the source to both sets' `finalise.done`.
    Release,
}

impl Goal {
    pub(super) fn includes(self, stage: Stage) -> bool {
        let settles_repeats = stage.table == Some(Table::Revisions);
        match self {
            Goal::Partition => stage.step <= Step::Check,
            Goal::Group => stage.step <= Step::Group || settles_repeats,
            Goal::Finalise(Some(set)) => stage.set == set || stage.set == Set::Both,
            Goal::Finalise(None) | Goal::Release => true,
        }
    }
}
