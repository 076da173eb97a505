//! All that a driver holds in memory. All of it can be worked out again from the store.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tracing::Span;
use wikiparq_backend::queue::Queue;
use wikiparq_proto::{Failure, Plan, Stage, Task};
use wikiparq_release::{Access, Ledger, Release};
use wikiparq_tables::dump::Tiling;

use super::ending::Ending;
use crate::planner::{Goal, Planner, StageState};

/// Takes a plan to a goal for one invocation, by sending jobs and reading their replies.
pub struct Driver {
    pub(super) release: Release,
    /// The store, as jobs name it.
    pub(super) store: String,
    pub(super) access: Access,
    pub(super) queue: Arc<dyn Queue>,
    pub(super) plan: Plan,
    pub(super) goal: Goal,
    pub(super) planner: Planner,
    pub(super) ledger: Ledger,
    pub(super) states: Vec<StageState>,
    pub(super) invocation: String,
    pub(super) round: u32,
    /// How many tasks of each stage this round has sent or found done.
    pub(super) issued: HashMap<Stage, u32>,
    /// The jobs of this round that have not replied.
    pub(super) unanswered: HashSet<Task>,
    /// Jobs that came too early, as pairs of the awaited task and the job's own.
    pub(super) parked: Vec<(Task, Task)>,
    pub(super) failures: BTreeMap<Task, Failure>,
    pub(super) repairs: Repairs,
    pub(super) front: Front,
    pub(super) pieces: Pieces,
    /// The most jobs that a worker has said it does at once.
    pub(super) slots_per_worker: u32,
    pub(super) ending: Option<Ending>,
    pub(super) spans: HashMap<Stage, Span>,
}

/// How far the source has been read without a gap or a fault.
#[derive(Default)]
pub(super) struct Front {
    /// The first chunk that is not done, or has not been checked.
    pub(super) chunk: u32,
    pub(super) tiling: Tiling,
}

/// What has become of the pieces that have a record.
#[derive(Default)]
pub(super) struct Pieces {
    /// The pieces below this index have been deleted.
    pub(super) deleted: u32,
    /// The pieces that jobs have found missing or damaged.
    pub(super) asked_for: BTreeSet<u32>,
    /// The pieces that have to be stored again. The ledger in memory has forgotten them.
    pub(super) lost: BTreeSet<u32>,
    /// How often more pieces were lost. A feeder knows only of the losses before it began.
    pub(super) losses: u32,
}

/// The tasks whose files have turned out to be damaged.
#[derive(Default)]
pub(super) struct Repairs {
    /// The tasks that this round's jobs have blamed, and what the first job said.
    pub(super) blamed: BTreeSet<Task>,
    pub(super) first_cause: Option<String>,
    /// How often each task has been done again.
    pub(super) times: HashMap<Task, u32>,
}
