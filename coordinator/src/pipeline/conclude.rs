//! The last step once a goal is reached: promotion, or a summary of what was done.

use anyhow::{Result, bail, ensure};
use tracing::info_span;
use wikiparq_proto::{Plan, Stage, Step};
use wikiparq_release::catalogue::{is_link, latest};
use wikiparq_release::texts::{cards, views};
use wikiparq_release::{LatestUpdate, Ledger, Promoted, Release, ReleaseError, promote};

use crate::planner::Goal;
use crate::{Coordinator, Outcome, Released};

impl Coordinator<'_> {
    /// Promotes a finalised release, or makes a promoted one the latest. See [`Catalogue::current`] for the name.
    ///
    /// [`Catalogue::current`]: wikiparq_release::Catalogue::current
    pub fn promote(&self, name: Option<&str>) -> Result<Released> {
        let release = self.catalogue.current(name)?;
        let name = release.layout.name();
        let _meter = self.progress().spinner("promoting");
        let manifest = match release.plan()? {
            Some(plan) => promote(&release, &plan, &Ledger::load(&release, &plan)?, LatestUpdate::Force)?,
            // A release that came by `download` has no plan.
            None => {
                let promoted = self.catalogue.promoted(Some(name))?;
                promoted.check_parts()?;
                let manifest = promoted.manifest;
                if is_link(&release) && manifest.name != name {
                    bail!("{name} is a link to {0}, and no release of its own. Promote {0}", manifest.name);
                }
                latest::point_at(&release, &manifest)?;
                release.store.remove_if_empty(&release.layout.temporary());
                manifest
            }
        };
        self.released(&release, manifest)
    }

    pub(super) fn conclude(&self, release: &Release, plan: &Plan, ledger: &Ledger, goal: Goal) -> Result<Outcome> {
        let name = plan.name.clone();
        let chunks = ledger.count(Stage::whole(Step::Partition));
        Ok(match goal {
            Goal::Release => {
                let manifest = info_span!("stage", otel.name = "promote").in_scope(|| {
                    let _meter = self.progress().spinner("promoting");
                    promote(release, plan, ledger, LatestUpdate::IfUnfinished)
                })?;
                ensure!(release.is_for(plan.identity())?, ReleaseError::Stale);
                Outcome::Released(Box::new(self.released(release, manifest)?))
            }
            Goal::Partition => {
                let mut rows = ledger.tallies().by_table(|tally| tally.expected().max(0) as u64);
                rows.retain(|&table, _| !plan.derives(table));
                Outcome::Partitioned { name, chunks, rows }
            }
            Goal::Group => Outcome::Grouped { name, chunks, groups: ledger.count(Stage::whole(Step::Group)) },
            Goal::Finalise(only) => {
                if let Some(promoted) = Promoted::find(release)? {
                    views::write(release, &promoted.manifest)?;
                }
                let sets = plan.sets().iter().filter(|&&set| only.is_none_or(|only| only == set));
                let sets = sets.map(|&set| Ok((set, cards::write(release, plan, ledger, set)?)));
                Outcome::Finalised { name, sets: sets.collect::<Result<_>>()? }
            }
        })
    }
}
