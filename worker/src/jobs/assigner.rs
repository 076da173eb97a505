//! Writes the assignments of a job that shares out the next stage's work.

use wikiparq_backend::store::Draft;
use wikiparq_proto::{Assignment, Record, Step, checksummed};
use wikiparq_release::Result;

use crate::context::{Context, Output};

/// Drafts wait in memory, and together a table's assignments list all its blocks. So they are committed whenever this
/// many bytes are held.
const MAX_HELD_BYTES: usize = 32 << 20;

pub(super) struct Assigner<'a> {
    context: &'a Context<'a>,
    step: Step,
    count: u32,
    drafts: Vec<Box<dyn Draft>>,
    held_bytes: usize,
}

impl<'a> Assigner<'a> {
    pub(super) fn new(context: &'a Context<'a>, step: Step) -> Assigner<'a> {
        Assigner { context, step, count: 0, drafts: Vec::new(), held_bytes: 0 }
    }

    /// Gives each assignment to the stage's next task.
    pub(super) fn add(&mut self, assignments: impl IntoIterator<Item = Assignment>) -> Result<()> {
        let Context { release, task, .. } = *self.context;
        for assignment in assignments {
            let path = release.layout.assignment(task.stage.at(self.step).task(self.count));
            let bytes = checksummed::encode(&assignment);
            self.drafts.push(release.draft_of(&path, &bytes)?);
            self.count += 1;
            self.held_bytes += bytes.len();
            if self.held_bytes >= MAX_HELD_BYTES {
                release.store.commit(std::mem::take(&mut self.drafts))?;
                self.held_bytes = 0;
            }
        }
        Ok(())
    }

    pub(super) fn any(&self) -> bool {
        self.count > 0
    }

    pub(super) fn finish(self, record: Record) -> Output {
        Output { files: self.drafts, record: Record { assignments: Some(self.count), ..record }, ..Output::default() }
    }
}
