//! From the plan and the ledger to what is ready. It has no store, queue or clock.
//!
//! Its work depends on the number of stages, never on the number of chunks.

mod goal;
mod groups;
mod order;

use wikiparq_proto::{Input, Plan, Stage, Step};
use wikiparq_release::Ledger;

use self::order::Order;

pub use self::goal::Goal;
pub use self::groups::group_bounds;

/// About this share of a release's time goes into partitioning.
const PARTITION_SHARE: f64 = 0.6;

/// Where a stage stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StageState {
    /// The stage that this describes.
    pub stage: Stage,
    /// How many of the stage's tasks have a record.
    pub done: u32,
    /// How many tasks the stage has, once that is known.
    pub size: Option<u32>,
    /// The tasks below this index may run now.
    pub ready: u32,
    /// Whether all its tasks are done, and every stage that it waits for is complete.
    pub is_complete: bool,
    /// Whether the stage may run: it is not complete, but every stage that it waits for is.
    pub is_open: bool,
    /// Whether the goal includes the stage.
    pub is_wanted: bool,
    /// The first incomplete stage that it waits for.
    pub waits_for: Option<Stage>,
}

/// The stages of one plan.
#[derive(Clone)]
pub struct Planner {
    plan: Plan,
    goal: Goal,
    order: Order,
}

impl Planner {
    /// Lays out the stages.
    pub fn new(plan: &Plan, goal: Goal) -> Planner {
        Planner { plan: plan.clone(), goal, order: Order::of(plan) }
    }

    /// Every stage, each after those that it waits for.
    pub fn states(&self, ledger: &Ledger) -> Vec<StageState> {
        let mut states: Vec<StageState> = Vec::with_capacity(self.order.stages.len());
        for &(stage, ref after) in &self.order.stages {
            let waits_for =
                after.iter().map(|&index| &states[index]).find(|before| !before.is_complete).map(|before| before.stage);
            let size = self.size(stage, ledger);
            let is_complete = waits_for.is_none() && size.is_some_and(|size| ledger.leading(stage) >= size);
            let is_open = waits_for.is_none() && !is_complete;
            let is_wanted = self.goal.includes(stage);
            let ready = match stage.step {
                _ if !is_open || !is_wanted => 0,
                Step::Partition => self.chunks_at_hand(ledger),
                _ => size.unwrap_or(0),
            };
            let done = ledger.count(stage).min(size.unwrap_or(u32::MAX));
            states.push(StageState { stage, done, size, ready, is_complete, is_open, is_wanted, waits_for });
        }
        states
    }

    /// How many chunks there are, once that is known.
    pub fn chunks(&self, ledger: &Ledger) -> Option<u32> {
        self.plan.chunk_count().or_else(|| {
            let (index, record) = ledger.of(Stage::whole(Step::Ingest)).next_back()?;
            record.piece?.last.then_some(index + 1)
        })
    }

    fn size(&self, stage: Stage, ledger: &Ledger) -> Option<u32> {
        let assigned_by = |step| ledger.only(stage.at(step)).map(|record| record.assignments());
        let is_compacted = || ledger.only(stage.at(Step::Survey)).map(|record| record.compacting());
        Some(match stage.step {
            Step::Fetch => {
                let is_checked = ledger.only(stage.at(Step::Check)).is_some();
                let is_needless = is_checked && self.chunks(ledger) == Some(ledger.leading(stage.at(Step::Partition)));
                if is_needless { 0 } else { self.plan.fetch_count() }
            }
            Step::Ingest | Step::Partition => self.chunks(ledger)?,
            Step::Group => ledger.only(stage.at(Step::Arrange))?.group_bounds.len().saturating_sub(1) as u32,
            Step::Derive => assigned_by(Step::Prepare)?,
            Step::Compact => {
                if is_compacted()? {
                    assigned_by(Step::Survey)?
                } else {
                    0
                }
            }
            Step::Resurvey => is_compacted()?.into(),
            Step::Sort => assigned_by(if is_compacted()? { Step::Resurvey } else { Step::Survey })?,
            Step::Checksum
            | Step::Check
            | Step::Arrange
            | Step::Prepare
            | Step::Survey
            | Step::Seal
            | Step::Figures
            | Step::Finish => 1,
        })
    }

    /// How many chunks, from the first on, have their bytes in reach.
    fn chunks_at_hand(&self, ledger: &Ledger) -> u32 {
        let plan = &self.plan;
        let fetched = ledger.leading(Stage::whole(Step::Fetch));
        match plan.input() {
            Input::Stream => ledger.leading(Stage::whole(Step::Ingest)),
            _ if fetched >= plan.fetch_count() => plan.chunk_count().unwrap_or(0),
            // A chunk with a very long last line may still need more. Then its job comes back and waits.
            Input::Ranges => {
                fetched.checked_sub(1).and_then(|last| ledger.fetched(last)).map_or(0, |last| last.ready_chunks)
            }
            _ => fetched,
        }
    }

    /// The share of the source that has been partitioned.
    pub fn partitioned(&self, ledger: &Ledger) -> f64 {
        let done = f64::from(ledger.count(Stage::whole(Step::Partition)));
        if let Some(chunks) = self.chunks(ledger) {
            return (done / f64::from(chunks.max(1))).min(1.0);
        }
        let Some((index, record)) = ledger.of(Stage::whole(Step::Ingest)).next_back() else { return 0.0 };
        let read = record.piece.map_or(0, |piece| piece.source_bytes) as f64 / self.plan.source.size as f64;
        if read.is_finite() { read.min(1.0) * done / f64::from(index + 1) } else { 0.0 }
    }

    /// The share of the goal's work that is done, from 0 to 1.
    pub fn progress(&self, ledger: &Ledger, states: &[StageState]) -> f64 {
        let mut done = 0.0;
        let mut total = 0.0;
        for state in states.iter().filter(|state| state.is_wanted) {
            if let Stage { set, table: Some(table), step: Step::Sort } = state.stage {
                let bytes = 1.0 + ledger.tallies().get(set, table).bytes as f64;
                let share = f64::from(state.done) / f64::from(state.size.unwrap_or(1).max(1));
                done += bytes * if state.is_complete { 1.0 } else { share };
                total += bytes;
            }
        }
        let partitioned = self.partitioned(ledger);
        if total == 0.0 { partitioned } else { PARTITION_SHARE * partitioned + (1.0 - PARTITION_SHARE) * done / total }
    }
}
