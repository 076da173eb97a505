//! The quick tasks that the coordinator does itself, because they need the whole ledger and no data.

use anyhow::{Context, Result, bail};
use wikiparq_proto::{Record, Set, Step, Table, Task, now_ms};
use wikiparq_release::ReleaseError;
use wikiparq_release::texts::cards;

use super::Driver;
use crate::planner::group_bounds;
use crate::source;

impl Driver {
    pub(super) fn run_locally(&mut self, task: Task) -> Result<()> {
        let _span = self.span(task.stage).clone().entered();
        let started = now_ms();
        // Another coordinator may have done the task, and with another goal it would have decided otherwise.
        if let Some(record) = self.release.record(self.plan.id(), task)? {
            self.ledger.insert(task, record);
            return Ok(());
        }
        let record = match task.stage.step {
            Step::Checksum => self.check_download().map(|()| Record::default())?,
            Step::Check => {
                self.check_whole()?;
                Record { assignments: self.planner.chunks(&self.ledger), ..Record::default() }
            }
            Step::Arrange => {
                Record { group_bounds: group_bounds(&self.plan, &self.ledger, self.goal), ..Record::default() }
            }
            _ => cards::write(&self.release, &self.plan, &self.ledger, task.stage.set).map(|_| Record::default())?,
        };
        let record = self.release.put_record(self.plan.id(), task, started, record)?;
        self.ledger.insert(task, record);
        Ok(())
    }

    /// Compares a fetched download with the site's checksum. A streamed download was compared as it ended.
    fn check_download(&self) -> Result<()> {
        let Some(last) = self.plan.fetch_count().checked_sub(1) else { return Ok(()) };
        source::check_fetched(&self.plan, self.ledger.fetched(last).context("the last piece has no hash")?)
    }

    /// Refuses a source that is not a whole dump. The chunks are already known to tile it.
    fn check_whole(&self) -> Result<()> {
        let plan = &self.plan;
        let location = &self.plan.source.location;
        if !plan.is_dump() {
            return Ok(());
        }
        source::check_unchanged(&self.release, plan, &self.access)?;
        let bad = |cause: String| ReleaseError::BadSource { cause: format!("{location}: {cause}"), read: None };
        let entities = Set::EACH.map(|set| self.ledger.tallies().get(set, Table::Entities));
        if entities.iter().all(|tally| tally.parsed == tally.unmapped) {
            bail!(bad("it holds no entities".into()));
        }
        let notes = self.ledger.notes();
        if plan.source.official && (notes.brackets_opened == 0 || notes.brackets_closed < notes.brackets_opened) {
            let fault = match notes.brackets_opened {
                0 => "byte 0: it starts without its opening bracket".to_owned(),
                _ => format!("byte {}: it ends without its closing bracket", plan.source.size),
            };
            bail!(bad(format!("{fault}. An official dump has one, so the download is broken")));
        }
        Ok(())
    }
}
