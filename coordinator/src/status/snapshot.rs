//! How far a release is.

use itertools::Itertools;

use crate::planner::StageState;

/// A release at one moment.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) states: Vec<StageState>,
    pub(crate) progress: f64,
    pub(crate) seconds_left: Option<f64>,
    pub(crate) is_running: bool,
    /// A coordinator is waiting for its first worker.
    pub lacks_workers: bool,
    pub(crate) has_failed: bool,
    pub(crate) is_cancelled: bool,
    pub(crate) last_progress_ms: i64,
}

impl Snapshot {
    /// The stages at work: `partition 12/32`.
    pub(crate) fn doing(&self) -> String {
        let open = self.states.iter().filter(|state| state.is_open && state.is_wanted);
        let describe = |state: &StageState| match state.size {
            Some(size) => format!("{} {}/{size}", state.stage, state.done),
            None => format!("{} {}", state.stage, state.done),
        };
        open.take(2).map(describe).join(", ")
    }
}
