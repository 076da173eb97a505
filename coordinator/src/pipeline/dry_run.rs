//! The plan of a release and what it would cost, without writing anything.

use anyhow::Result;
use wikiparq_proto::Plan;
use wikiparq_proto::location::file_name;

use crate::planner::Goal;
use crate::source::estimate::Estimator;
use crate::{Coordinator, DryRun, Forecast, Outcome, Request, source};

impl Coordinator<'_> {
    /// Samples the source. Its outcome is [`Outcome::DryRun`], unless the site's dump is released already.
    pub fn dry_run(&self, request: &Request) -> Result<Outcome> {
        let resolved = self.resolve(request)?;
        if let Some(outcome) = self.already_released(&resolved)? {
            return Ok(outcome);
        }
        let (mut plan, source) = resolved.plan(Goal::Release)?;
        let _meter = self.progress().spinner(format!("examining {}", file_name(&plan.source.location)));
        source::choose_input(&mut plan, &source)?;
        let plan = self.adapt_plan(plan);
        let estimator = Estimator::new(&plan, &source, self.settings.capacity.working)?;
        let forecast = estimator.map(|estimator| self.forecast(&plan, &estimator)).transpose()?;
        Ok(Outcome::DryRun(Box::new(DryRun { plan, forecast })))
    }

    fn forecast(&self, plan: &Plan, estimator: &Estimator) -> Result<Forecast> {
        let estimate = estimator.estimate(plan)?;
        let free = self.catalogue.store.free_space();
        let advice = free.filter(|&free| estimate.peak > free).map(|free| estimator.advice(plan, free)).transpose()?;
        Ok(Forecast { sample: estimator.describe(), estimate, free, advice })
    }
}
