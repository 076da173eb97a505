//! What a coordinator returns.

use std::collections::BTreeMap;

use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Plan, Set, Table};

use crate::Estimate;

/// How an invocation ended, if not with an error.
#[allow(missing_docs, reason = "`name` is always the release's")]
pub enum Outcome {
    /// The release is whole.
    Released(Box<Released>),
    /// The site's dump of this date needs no work.
    AlreadyReleased { date: String, name: String },
    /// Every chunk is done, and `rows` has each table's count.
    Partitioned { name: String, chunks: u32, rows: BTreeMap<Table, u64> },
    /// The chunks are grouped. There are no groups if the release is being finalised from its chunks.
    Grouped { name: String, chunks: u32, groups: u32 },
    /// These sets are finalised, each with the number of cards that were brought up to date.
    Finalised { name: String, sets: Vec<(Set, usize)> },
    /// One set cannot be finalised until the other's labels are sorted.
    Waiting { set: Set, other: Set },
    /// The release was only planned, and nothing has been written.
    DryRun(Box<DryRun>),
}

/// A promoted release.
pub struct Released {
    /// The release's files, counts and options.
    pub manifest: Manifest,
    /// The location of the release's folder.
    pub folder: String,
    /// If the release is not the latest: why, and how to change that.
    pub latest_remark: Option<String>,
}

/// What a release would be.
pub struct DryRun {
    /// The plan that the release would have.
    pub plan: Plan,
    /// The expected cost. `None` for a pipe, whose size is not known.
    pub forecast: Option<Forecast>,
}

/// What a release would cost.
pub struct Forecast {
    /// A description of the sample that the estimate rests on.
    pub sample: String,
    /// The expected sizes and times.
    pub estimate: Estimate,
    /// The store's free space, if that is limited.
    pub free: Option<u64>,
    /// If the release does not fit: which filters would make it fit.
    pub advice: Option<String>,
}
