//! How a driver's work ends.

use std::ops::Range;

use wikiparq_proto::{Failure, Stage};

/// Why a driver has stopped.
#[derive(Debug)]
pub enum Ending {
    /// The goal is reached.
    Reached,
    /// The rest needs a stage that the goal does not include.
    Waiting {
        /// The stage that cannot start.
        stage: Stage,
        /// What it waits for.
        on: Stage,
    },
    /// These tasks cannot succeed.
    Failed(Vec<Failure>),
    /// The source cannot be read in ranges after all.
    MustStream,
    /// These bytes of a download have a fault, and should be fetched again.
    Doubtful {
        /// Of the source.
        suspect: Range<u64>,
        /// What holds if they come the same.
        otherwise: Box<Ending>,
    },
    /// Another coordinator has changed the plan.
    Replanned,
}
