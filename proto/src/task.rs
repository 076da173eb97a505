//! Names for units of work.

use std::fmt;
use std::str::FromStr;

use crate::{Invalid, Set, Table};

/// A kind of work, in the order in which a release does it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// Copy a piece of the source into the store.
    Fetch,
    /// Compare the hash of the fetched pieces with the checksum that the site lists.
    Checksum,
    /// Store a piece of a source that can only be read from its start.
    Ingest,
    /// Turn a chunk into sorted runs.
    Partition,
    /// Check that the chunks add up to the whole source.
    Check,
    /// Decide which chunks each group task merges.
    Arrange,
    /// Merge the runs of consecutive chunks.
    Group,
    /// Share out the work of deriving a table from other tables.
    Prepare,
    /// Write runs of a table that is derived from other tables.
    Derive,
    /// Read a table's sidecars, and share out its compactions or, if it needs none, its parts.
    Survey,
    /// Merge runs that overlap too much to be sorted at once.
    Compact,
    /// Share out the parts of a table that was compacted.
    Resurvey,
    /// Merge runs into parts.
    Sort,
    /// Check a table's parts against its sidecars, list them, and delete its scratch.
    Seal,
    /// Compute what a table's card says about its rows.
    Figures,
    /// Write a set's cards. Its record is `finalise.done`.
    Finish,
}

impl Step {
    /// Whether workers do this step. The coordinator does the others itself.
    pub fn is_job(self) -> bool {
        !matches!(self, Step::Fetch | Step::Checksum | Step::Ingest | Step::Check | Step::Arrange | Step::Finish)
    }

    fn is_per_table(self) -> bool {
        (Step::Prepare..=Step::Figures).contains(&self)
    }
}

/// All the tasks that do one step for one set and table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stage {
    /// The set, or [`Set::Both`].
    pub set: Set,
    /// Present from [`Step::Prepare`] to [`Step::Figures`].
    pub table: Option<Table>,
    /// What its tasks do.
    pub step: Step,
}

impl Stage {
    /// A stage that works on the whole source.
    pub const fn whole(step: Step) -> Stage {
        Stage { set: Set::Both, table: None, step }
    }

    /// A stage that works on one table.
    pub fn of(set: Set, table: Table, step: Step) -> Stage {
        Stage { set: table.home(set), table: Some(table), step }
    }

    /// The last stage of a set.
    pub const fn finish(set: Set) -> Stage {
        Stage { set, table: None, step: Step::Finish }
    }

    /// The stage of another step, for the same set and table.
    pub const fn at(self, step: Step) -> Stage {
        Stage { step, ..self }
    }

    /// One of the stage's tasks.
    pub const fn task(self, index: u32) -> Task {
        Task { stage: self, index }
    }
}

/// For people: `partition`, `main claims sort`.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.set != Set::Both {
            write!(f, "{} ", self.set)?;
        }
        match self.table {
            Some(Table::Revisions) => write!(f, "repeats {}", self.step),
            Some(table) => write!(f, "{table} {}", self.step),
            None => write!(f, "{}", self.step),
        }
    }
}

/// One unit of work: one job, and one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    /// The stage that the task belongs to.
    pub stage: Stage,
    /// The task's place in the stage, from 0.
    pub index: u32,
}

impl Task {
    /// The task's name within its set: `partition-7`, `claims-sort-3`.
    pub(crate) fn file_name(&self) -> String {
        match self.stage.table {
            Some(table) => format!("{table}-{}-{}", self.stage.step, self.index),
            None => format!("{}-{}", self.stage.step, self.index),
        }
    }

    pub(crate) fn from_file_name(set: Set, name: &str) -> Option<Task> {
        let mut words = name.rsplitn(3, '-');
        let index = words.next()?.parse().ok()?;
        let step: Step = words.next()?.parse().ok()?;
        let table: Option<Table> = words.next().map(str::parse).transpose().ok()?;
        let spans_sets = table.map_or(step != Step::Finish, |table| table.spec().spans_sets);
        let sensible = step.is_per_table() == table.is_some() && spans_sets == (set == Set::Both);
        sensible.then_some(Stage { set, table, step }.task(index))
    }
}

/// For messages: `both/partition-7`, `main/claims-sort-3`.
impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.stage.set, self.file_name())
    }
}

impl FromStr for Task {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Task, Invalid> {
        let parsed = text.split_once('/').and_then(|(set, name)| Task::from_file_name(set.parse().ok()?, name));
        parsed.ok_or_else(|| Invalid(format!("{text:?} is not a task")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        let tasks = [
            Stage::whole(Step::Partition).task(10_000),
            Stage::of(Set::Scholar, Table::ClaimsLabels, Step::Sort).task(3),
            Stage::of(Set::Main, Table::Unmapped, Step::Seal).task(0),
            Stage::finish(Set::Main).task(0),
        ];
        for task in tasks {
            assert_eq!(task.to_string().parse::<Task>().unwrap(), task);
        }
    }

    #[test]
    fn senseless_names_are_refused() {
        for name in ["", "main/sort-1", "main/partition-1", "both/claims-sort-0", "main/../claims-sort-0"] {
            assert!(name.parse::<Task>().is_err(), "{name}");
        }
    }
}
