//! Stops the jobs of a release.

use anyhow::{Result, bail};
use wikiparq_proto::Plan;

use super::state::State;
use crate::Release;

/// Makes workers drop the jobs that have been sent so far. Returns the new epoch.
pub fn end_epoch(release: &Release, cancelled: bool) -> Result<u32> {
    let Some(plan) = release.plan()? else { return Ok(0) };
    release.put_plan(&Plan { epoch: plan.epoch + 1, cancelled: cancelled || plan.cancelled, ..plan.clone() })?;
    Ok(plan.epoch + 1)
}

/// Stops a release's coordinator and its queued jobs. What is done is kept.
pub fn cancel(release: &Release) -> Result<()> {
    if State::of(release)? == State::Promoted {
        bail!("{} is promoted, so there is nothing to cancel", release.layout.name());
    }
    end_epoch(release, true).map(drop)
}
