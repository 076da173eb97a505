//! Every path in a store, spelled once.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Audience, Invalid, Set, Stage, Step, Table, Task};

/// The file that names the current release.
pub const LATEST: &str = "latest.json";
/// The folder that holds each release's working files.
pub const WORK: &str = "_work/";

/// The file that describes a release, in the release's folder.
pub const MANIFEST: &str = "manifest.json";
const FINALISED: &str = "finalise.done";
const NOT_PLAIN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// The paths of one release, relative to its store. Folders end in `/`.
///
/// The name is checked and keys are percent-encoded, so no path leaves the release's two folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    name: String,
    folder: String,
}

impl Layout {
    /// Refuses a name that could be anything but one folder.
    pub fn new(name: &str) -> Result<Layout, Invalid> {
        let plain = name.starts_with(char::is_alphanumeric) && name.chars().all(Layout::allows);
        if !plain || name.len() > 200 || name == LATEST {
            return Err(Invalid(format!(
                "{name:?} cannot name a release: start with a letter or digit, and use only those, `.`, `_` and `-`"
            )));
        }
        Ok(Layout { name: name.to_owned(), folder: format!("{name}/") })
    }

    /// The layout for a store whose root is the release's folder.
    pub fn at_root(self) -> Layout {
        Layout { folder: String::new(), ..self }
    }

    /// Whether a name may hold this character.
    pub fn allows(character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '.' | '_' | '-')
    }

    /// The release's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The release's own folder, which is all that readers see.
    pub fn folder(&self) -> String {
        self.folder.clone()
    }

    /// The manifest. It is written last, so a release is whole once it exists.
    pub fn manifest(&self) -> String {
        self.file(MANIFEST)
    }

    /// A file of the release, by the path that the manifest gives.
    pub fn file(&self, relative: &str) -> String {
        format!("{}{relative}", self.folder)
    }

    /// The inverse of [`Layout::file`].
    pub fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(&self.folder)
    }

    /// Ready-made views for DuckDB.
    pub fn views(&self) -> String {
        self.file("views.sql")
    }

    /// A table's folder in the release.
    pub fn table(&self, set: Set, table: Table) -> String {
        self.file(&if set == Set::Both { format!("{table}/") } else { format!("{set}/{table}/") })
    }

    /// A table's dataset card.
    pub fn card(&self, set: Set, table: Table) -> String {
        self.table(set, table) + "README.md"
    }

    /// A key as a folder's name.
    pub fn key_folder(key: &str) -> String {
        utf8_percent_encode(key, NOT_PLAIN).to_string()
    }

    /// The path of part `index` of `count`: in the release if the table `is_included`, else among the scratch.
    pub fn part(&self, stage: Stage, is_included: bool, key: &str, index: u32, count: u32) -> String {
        let digits = count.to_string().len();
        let file = format!("part-{index:0digits$}-of-{count}.parquet");
        let set = stage.set;
        let table = stage.table.unwrap_or_default();
        let key = Layout::key_folder(key);
        match (is_included, table.spec().audience) {
            (true, Audience::Always) => self.table(set, table) + &file,
            (true, _) => format!("{}{key}/{file}", self.table(set, table)),
            (false, _) => format!("{}sorted/{table}/{key}/{file}", self.work_of(set)),
        }
    }

    /// Whether a reader who asks for `part-*.parquet` would take this file for a part.
    pub fn is_part(path: &str) -> bool {
        path.rsplit('/').next().is_some_and(|name| name.starts_with("part-") && name.ends_with(".parquet"))
    }

    /// The release's working folder, which readers do not see.
    pub fn work(&self) -> String {
        format!("{WORK}{}/", self.name)
    }

    /// Where a folder store keeps files until they are whole.
    pub fn temporary(&self) -> String {
        format!("{}tmp/", self.work())
    }

    fn work_of(&self, set: Set) -> String {
        if set == Set::Both { self.work() } else { format!("{}{set}/", self.work()) }
    }

    /// The folder of a set's records in the ledger.
    pub fn state(&self, set: Set) -> String {
        format!("{}state/", self.work_of(set))
    }

    /// The [`Plan`](crate::Plan).
    pub fn plan(&self) -> String {
        format!("{}plan", self.state(Set::Both))
    }

    /// The coordinator's [`Heartbeat`](crate::Heartbeat).
    pub fn heartbeat(&self) -> String {
        format!("{}heartbeat", self.state(Set::Both))
    }

    /// A marker that promotion has dealt with `latest.json`, so that a later invocation leaves that file alone.
    pub fn promoted(&self) -> String {
        format!("{}promoted", self.state(Set::Both))
    }

    /// The [`Failure`](crate::Failure)s that ended the last invocation.
    pub fn failures(&self) -> String {
        format!("{}failures/", self.state(Set::Both))
    }

    /// One of [`Layout::failures`].
    pub fn failure(&self, invocation: &str, number: usize) -> String {
        format!("{}{invocation}-{number}", self.failures())
    }

    /// A task's [`Record`](crate::Record).
    pub fn record(&self, task: Task) -> String {
        let name = if task.stage.step == Step::Finish { FINALISED.to_owned() } else { task.file_name() };
        self.state(task.stage.set) + &name
    }

    /// The inverse of [`Layout::record`].
    pub fn task_of_record(&self, set: Set, path: &str) -> Option<Task> {
        match path.strip_prefix(&self.state(set))? {
            FINALISED => Some(Stage::finish(set).task(0)),
            name => Task::from_file_name(set, name),
        }
    }

    /// Whether a file under [`Layout::work`] stays after promotion.
    pub fn is_kept(&self, path: &str) -> bool {
        Set::ALL.iter().any(|&set| path.starts_with(&self.state(set)) || path.starts_with(&self.audits(set)))
    }

    /// A piece of the source, as a fetch or ingest task stored it.
    pub fn piece(&self, task: Task) -> String {
        format!("{}{}", self.source(), task.file_name())
    }

    /// The folder for pieces of the source, and for a subset's ids.
    pub fn source(&self) -> String {
        format!("{}source/", self.work())
    }

    /// The ids of a subset.
    pub fn selection(&self) -> String {
        format!("{}selection.bitmaps", self.source())
    }

    /// The ids of a subset that was begun before version 0.3, as text.
    pub fn selection_as_text(&self) -> String {
        format!("{}selection", self.source())
    }

    /// A chunk of processed tables, relative to their folder. `set` is `None` for tables without sets.
    pub fn processed_chunk(set: Option<Set>, table: Table, number: u32) -> String {
        let set = set.map(|set| format!("{set}/")).unwrap_or_default();
        format!("{set}{table}/chunk_{number}.parquet")
    }

    /// The folder of the runs that partition tasks write for a table.
    pub fn results(&self, set: Set, table: Table) -> String {
        match table {
            Table::Refs => format!("{}claims_refs/", self.work_of(set)),
            _ => format!("{}results/{table}/", self.work_of(set)),
        }
    }

    /// The rest of a table's scratch: merged runs, their sidecars, and assignments.
    pub fn scratch(&self, set: Set, table: Table) -> String {
        format!("{}scratch/{table}/", self.work_of(set))
    }

    fn audits(&self, set: Set) -> String {
        format!("{}audit/", self.work_of(set))
    }

    /// The file that holds one task's runs for all keys. `number` is the chunk's number, or the task's index.
    pub fn shared_runs(&self, step: Step, number: u32, set: Set, table: Table) -> String {
        match step {
            Step::Partition => format!("{}chunk_{number}.runs", self.results(set, table)),
            _ => format!("{}{step}_{number}.runs", self.scratch(set, table)),
        }
    }

    /// One key's runs of one chunk, as Parquet.
    pub fn partition_file(&self, number: u32, set: Set, table: Table, key: &str) -> String {
        match table {
            Table::Refs => format!("{}chunk_{number}.parquet", self.results(set, table)),
            _ => format!("{}{}/chunk_{number}.parquet", self.results(set, table), Layout::key_folder(key)),
        }
    }

    /// The sidecar that lists one task's blocks. A chunk's sidecars of public tables stay after promotion, for audit.
    pub fn sidecar(&self, step: Step, number: u32, set: Set, table: Table) -> String {
        if step == Step::Partition && table.is_public() {
            format!("{}{table}/chunk_{number}.parquet", self.audits(set))
        } else {
            format!("{}{step}_{number}.sidecar", self.scratch(set, table))
        }
    }

    /// A task's [`Assignment`](crate::Assignment).
    pub fn assignment(&self, task: Task) -> String {
        let Stage { set, table, step } = task.stage;
        format!("{}{step}_{}.assignment", self.scratch(set, table.unwrap_or_default()), task.index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_their_folder() {
        for name in ["", ".", "..", "../x", "a/b", "_work", ".tmp", "latest.json", "a\\b", "a b"] {
            assert!(Layout::new(name).is_err(), "{name}");
        }
    }

    #[test]
    fn keys_are_encoded_and_part_numbers_padded() {
        let stage = Stage::of(Set::Main, Table::Labels, Step::Sort);
        let path = Layout::new("r").unwrap().part(stage, true, "../x", 3, 12);
        assert_eq!(path, "r/main/labels/%2E%2E%2Fx/part-03-of-12.parquet");
    }
}
