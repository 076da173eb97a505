//! The way from a request to a release.

use anyhow::Result;
use tracing::{info, warn};
use wikiparq_release::human;

use super::admit::Admitted;
use super::resolve::Resolved;
use crate::planner::Goal;
use crate::{Coordinator, Outcome, Request};

impl Coordinator<'_> {
    /// Converts a source into a promoted release. The same request takes up what an earlier one left unfinished.
    pub fn release(&self, request: &Request) -> Result<Outcome> {
        self.start(request, Goal::Release)
    }

    /// Only turns a source's chunks into Parquet files, one for each key and chunk.
    pub fn partition(&self, request: &Request) -> Result<Outcome> {
        self.start(request, Goal::Partition)
    }

    fn start(&self, request: &Request, goal: Goal) -> Result<Outcome> {
        let resolved = self.resolve(request)?;
        resolved.earlier.iter().for_each(|earlier| self.finish_earlier(earlier, goal));
        if let Some(outcome) = self.already_released(&resolved)? {
            self.finish_promotion(&resolved)?;
            return Ok(outcome);
        }
        self.convert(&resolved, goal)
    }

    fn convert(&self, resolved: &Resolved, goal: Goal) -> Result<Outcome> {
        let (plan, source) = resolved.plan(goal)?;
        match self.admit(plan, &source, resolved.request.restart)? {
            Admitted::Whole(released) => Ok(Outcome::Released(released)),
            Admitted::ToDo(plan) => {
                info!("{}: {} of {}", plan.name, human::chunks(&plan), plan.source.location);
                self.supervise(*plan, goal, &source)
            }
        }
    }

    /// Finishes an earlier week's release while the site still has its dump, which is only for a few weeks. A failure
    /// is only logged, because a bad dump must not hold back the next.
    fn finish_earlier(&self, earlier: &Request, goal: Goal) {
        let name = earlier.name.as_deref().unwrap_or_default();
        info!("finishing {name} first");
        match self.resolve_earlier(earlier).and_then(|resolved| self.convert(&resolved, goal)) {
            Ok(outcome) => self.observer.finished_earlier(&outcome),
            Err(error) => warn!("{name} cannot be finished, and is left as it is: {error:#}"),
        }
    }
}
