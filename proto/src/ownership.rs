//! Which paths are wikiparq's own. Nothing else in a store is ever removed or replaced.

use crate::{Layout, Set, Step, Table, Task};

impl Layout {
    /// Whether wikiparq gives this name to a file of this release. Drafts are not covered: the store names them.
    pub fn is_own(&self, path: &str) -> bool {
        if let Some(work) = path.strip_prefix(&self.work()) {
            let segments: Vec<&str> = work.split('/').collect();
            return match segments.split_first().and_then(|(first, rest)| Some((set_named(first)?, rest))) {
                Some((set, rest)) => is_own_work(set, rest),
                None => is_own_work(Set::Both, &segments),
            };
        }
        self.relative(path).is_some_and(Layout::is_own_in_folder)
    }

    /// Whether wikiparq gives this name to a file, for a path relative to a release's folder.
    pub fn is_own_in_folder(path: &str) -> bool {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["manifest.json" | "views.sql"] => true,
            [table, file] => table.parse().is_ok_and(|table: Table| table.spec().spans_sets) && is_part_name(file),
            [set, table, "README.md"] => set_named(set).is_some() && is_table(table),
            [set, table, _, file] => set_named(set).is_some() && is_table(table) && is_part_name(file),
            _ => false,
        }
    }
}

fn is_own_work(set: Set, segments: &[&str]) -> bool {
    let is_chunk = |file: &str, endings: &[&str]| endings.iter().any(|ending| is_numbered(file, "chunk_", ending));
    match *segments {
        ["state", "plan" | "heartbeat" | "promoted"] | ["source", "selection" | "selection.bitmaps"] => {
            set == Set::Both
        }
        ["state", "finalise.done"] => set != Set::Both,
        ["state" | "source", file] => Task::from_file_name(set, file).is_some(),
        ["state", "failures", file] => file.split_once('-').is_some_and(|(invocation, number)| {
            invocation.len() == 16 && u64::from_str_radix(invocation, 16).is_ok() && is_number(number)
        }),
        ["audit" | "source", table, file]
        | ["results", table, _, file]
        | ["source", "main" | "scholar", table, file] => is_table(table) && is_chunk(file, &[".parquet"]),
        ["results", table, file] => is_table(table) && is_chunk(file, &[".runs"]),
        ["claims_refs", file] => is_chunk(file, &[".runs", ".parquet"]),
        ["scratch", table, file] => {
            let numbered = file.split_once('_').filter(|(step, _)| is_table(table) && step.parse::<Step>().is_ok());
            numbered.is_some_and(|(_, rest)| {
                [".runs", ".sidecar", ".assignment"].iter().any(|ending| is_numbered(rest, "", ending))
            })
        }
        ["sorted", table, _, file] => is_table(table) && is_part_name(file),
        _ => false,
    }
}

fn set_named(name: &str) -> Option<Set> {
    name.parse().ok().filter(|set| Set::EACH.contains(set))
}

fn is_table(name: &str) -> bool {
    name.parse::<Table>().is_ok()
}

fn is_part_name(file: &str) -> bool {
    file.split_once("-of-")
        .is_some_and(|(index, count)| is_numbered(index, "part-", "") && is_numbered(count, "", ".parquet"))
}

fn is_numbered(name: &str, start: &str, ending: &str) -> bool {
    name.strip_prefix(start).and_then(|rest| rest.strip_suffix(ending)).is_some_and(is_number)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stage;

    #[test]
    fn every_path_that_the_layout_spells_is_its_own() {
        let layout = Layout::new("r").unwrap();
        let fetch = Stage::whole(Step::Fetch).task(7);
        let mut paths = vec![layout.manifest(), layout.views(), layout.plan(), layout.heartbeat(), layout.promoted()];
        paths.extend([layout.selection(), layout.selection_as_text(), layout.piece(fetch), layout.record(fetch)]);
        paths.extend([layout.failure("00000000000000ff", 3), layout.record(Stage::finish(Set::Main).task(0))]);
        for table in Table::ALL {
            let stage = Stage::of(Set::Scholar, table, Step::Sort);
            let is_readable = Table::readable().any(|readable| readable == table);
            paths.extend([layout.part(stage, is_readable, "a/b", 3, 12), layout.part(stage, false, "all", 0, 1)]);
            paths.extend([layout.assignment(stage.task(1)), layout.record(stage.task(1))]);
            paths.extend([layout.partition_file(2, stage.set, table, "en"), layout.card(Set::Main, table)]);
            paths.extend([None, Some(Set::Main)].map(|set| layout.source() + &Layout::processed_chunk(set, table, 4)));
            for step in [Step::Partition, Step::Compact] {
                paths
                    .extend([layout.shared_runs(step, 5, stage.set, table), layout.sidecar(step, 5, stage.set, table)]);
            }
        }
        assert_eq!(paths.iter().find(|path| !layout.is_own(path)), None);
    }

    #[test]
    fn what_people_save_is_not() {
        let in_folder =
            ["README.md", "notes/views.sql", "main/labels/en/part-00000-3fa2.parquet", "main/labels/en/mine.parquet"];
        let work =
            ["dump.json", "source/dump.json.gz", "state/notes", "state/plan.bak", "main/results/labels/chunk_a.runs"];
        let layout = Layout::new("r").unwrap();
        let paths = in_folder.map(|path| layout.file(path)).into_iter().chain(work.map(|path| layout.work() + path));
        assert_eq!(paths.chain(["r2/views.sql".into()]).find(|path| layout.is_own(path)), None);
    }
}
