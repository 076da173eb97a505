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
        /// The stage that it waits for.
        on: Stage,
    },
    /// These tasks cannot succeed.
    Failed(Vec<Failure>),
    /// The source cannot be read in ranges after all.
    MustStream,
    /// These bytes of a download have a fault, and should be fetched again.
    SuspectDownload {
        /// The range of the source to fetch again.
        suspect: Range<u64>,
        /// The ending that applies if the same bytes come again.
        otherwise: Box<Ending>,
    },
    /// Another coordinator has changed the plan.
    Replanned,
}
