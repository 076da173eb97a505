//! Repairs damaged files by running the tasks that wrote them again, all in one round.

use anyhow::Result;
use itertools::Itertools;
use tracing::warn;
use wikiparq_proto::{Step, Task};
use wikiparq_release::human;

use super::Driver;
use super::state::Repairs;
use crate::source;
use crate::source::feed::piece_stage;

/// A task whose output is damaged this often has a fault that doing it again does not cure.
const MAX_REPAIRS: u32 = 4;

impl Repairs {
    /// Marks the writers of damaged files for repair. Returns `false` if doing them again cannot help.
    pub(super) fn blame(&mut self, writers: &[Task], cause: &str) -> bool {
        if writers.is_empty() || writers.iter().any(|writer| self.times.get(writer) == Some(&MAX_REPAIRS)) {
            return false;
        }
        self.blamed.extend(writers);
        self.first_cause.get_or_insert_with(|| cause.to_owned());
        true
    }
}

impl Driver {
    /// Whether there is damage, and every job of this round has replied.
    pub(super) fn is_repair_due(&mut self) -> bool {
        if self.repairs.blamed.is_empty() {
            return false;
        }
        self.unanswered.retain(|&task| !self.ledger.has(task));
        self.unanswered.is_empty()
    }

    /// Deletes the records of the blamed tasks. A piece keeps its record, which has its hash, and loses its file.
    pub(super) fn withdraw_damaged(&mut self) -> Result<()> {
        let Some(cause) = self.repairs.first_cause.take() else { return Ok(()) };
        let layout = &self.release.layout;
        let blamed = std::mem::take(&mut self.repairs.blamed);
        warn!("{cause}; done again: {}", human::first_few(blamed.iter().map(|&task| self.plan.describe(task))));
        if blamed.iter().any(|task| task.stage.step == Step::Partition) {
            source::check_unchanged(&self.release, &self.plan, &self.access)?;
        }
        let is_piece = |task: &Task| Some(task.stage) == piece_stage(&self.plan);
        self.pieces.asked_for.extend(blamed.iter().filter(|task| is_piece(task)).map(|piece| piece.index));
        blamed.iter().for_each(|&task| *self.repairs.times.entry(task).or_default() += 1);
        let paths = blamed.iter().map(|task| if is_piece(task) { layout.piece(*task) } else { layout.record(*task) });
        Ok(self.release.delete(&paths.collect_vec())?)
    }
}
