//! Makes a release of some entities of another.

use anyhow::Result;
use wikiparq_proto::checksummed;
use wikiparq_release::Promoted;
use wikiparq_release::read::{Choice, Chosen, choose_entities};
use wikiparq_tables::parquet::Selection;

use super::admit::{Existing, reconcile};
use crate::planner::Goal;
use crate::source::{SourceHandle, plan_subset};
use crate::{Coordinator, Outcome};

/// What a user asks for when they take a subset.
pub struct SubsetRequest {
    /// The new release's name.
    pub name: String,
    /// Which entities the subset has.
    pub choice: Choice,
    /// About how large a part may be. By default it is as in the parent.
    pub part_size: Option<u64>,
    /// Discard an unpromoted or damaged release of this name first.
    pub restart: bool,
}

impl Coordinator<'_> {
    /// Makes and promotes a subset. Also returns the ids or classes that were asked for, and that the parent does not
    /// have.
    pub fn subset(&self, parent: &Promoted, request: SubsetRequest) -> Result<(Outcome, Selection)> {
        let chosen = choose_entities(parent, request.choice, self.settings.threads, self.progress())?;
        let meter = self.progress().spinner("planning the subset");
        let plan = plan_subset(parent, &chosen, &request.name, request.part_size);
        drop(meter);
        let Chosen { ids, unknown, .. } = chosen;
        let release = self.catalogue.release(&request.name)?;
        let outcome = match reconcile(&release, plan, request.restart)? {
            Existing::Whole(manifest) => Outcome::Released(Box::new(self.released(&release, *manifest)?)),
            Existing::New(plan) | Existing::Begun(plan) => {
                self.fenced(&plan)?.put(&release.layout.selection(), &checksummed::encode(&ids.to_stored()))?;
                drop(ids);
                self.supervise(plan, Goal::Release, &SourceHandle::default())?
            }
        };
        Ok((outcome, unknown))
    }
}
