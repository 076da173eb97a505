//! What each kind of job does. They return drafts and a record, and nothing counts until that record is written.

mod assigner;
mod derive;
mod figures;
mod merge;
mod partition;
mod seal;
mod sidecars;
mod sort;
mod survey;

use wikiparq_proto::Step;
use wikiparq_release::{ReleaseError, Result};

use crate::context::{Context, Output};

pub(crate) fn run(context: &Context) -> Result<Output> {
    match context.task.stage.step {
        Step::Partition => partition::run(context),
        Step::Group => merge::group(context),
        Step::Prepare => derive::prepare(context),
        Step::Derive => derive::run(context),
        Step::Survey | Step::Resurvey => survey::run(context),
        Step::Compact => merge::compact(context),
        Step::Sort => sort::run(context),
        Step::Seal => seal::run(context),
        Step::Figures => figures::run(context),
        step => Err(ReleaseError::Fatal(format!("{step} is the coordinator's work"))),
    }
}
