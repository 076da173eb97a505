//! Tiny dumps, and what the real binary makes of them when nothing goes wrong.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use serde_json::{Value, json};
use wikiparq_backend::store::{Folder, Store};
use wikiparq_proto::{Layout, Plan, Set, Stage, Step, Table};
use wikiparq_release::{Ledger, Release};

use super::services::Files;

pub(super) const DUMP: &str = "dump.json";
const NAME: &str = "r";
const SCHOLARLY_ARTICLE: &str = "Q13442814";

pub(super) struct Case {
    pub(super) dump: Bytes,
    pub(super) plan: Plan,
    pub(super) parts: Files,
    ledger: Ledger,
}

/// Each case takes another way through the stages.
pub(super) static CASES: LazyLock<[Case; 3]> = LazyLock::new(|| {
    let unique = Case::new((1..10).map(|number| item(number, number, "plain")), 1500);
    let repeated = Case::new((1..14).map(|line| item(line * 5 % 9, line * 7 % 11, "repeated")), 1500);
    // Every chunk has a low and a high id, so all their runs overlap.
    let pair = |number| [item(number, 1, "low"), item(900 + number, 1, &"high ".repeat(6000))];
    let overlapping = Case::new((1..8).flat_map(pair), 31_000);

    assert!(unique.has(Table::Refs, Step::Sort) && !unique.has(Table::Refs, Step::Derive));
    assert!(repeated.has(Table::Refs, Step::Derive) && repeated.has(Table::ClaimsLabels, Step::Sort));
    assert!(overlapping.has(Table::Descriptions, Step::Compact));
    [unique, repeated, overlapping]
});

/// An item whose set and languages depend on its revision, so a repeat can move it.
fn item(number: u32, revision: u32, description: &str) -> Value {
    let claim = |property: &str, id: &str| {
        let datavalue = json!({"value": {"id": id}, "type": "wikibase-entityid"});
        json!([{"mainsnak": {"snaktype": "value", "property": property, "datavalue": datavalue}, "rank": "normal"}])
    };
    let (id, language) = (format!("Q{number}"), if revision.is_multiple_of(2) { "de" } else { "en" });
    let class = if revision.is_multiple_of(3) { SCHOLARLY_ARTICLE } else { "Q5" };
    json!({
        "type": "item",
        "id": id,
        "lastrevid": revision,
        "labels": {language: {"value": format!("{id} at {revision}")}},
        "descriptions": {"en": {"value": description}},
        "claims": {"P31": claim("P31", class), "P2": claim("P2", &format!("Q{}", revision + 1))},
        "sitelinks": {"enwiki": {"title": id}},
        "novelty": revision,
    })
}

impl Case {
    fn new(entities: impl Iterator<Item = Value>, chunk_size: u32) -> Case {
        let dump: Bytes = entities.map(|entity| format!("{entity}\n")).collect::<String>().into();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(DUMP), &dump).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_wikiparq"))
            .args(["release", DUMP, "--store", "store", "--name", NAME, "--part-size", "1000"])
            .args(["--chunk-size", &chunk_size.to_string()])
            .current_dir(&folder)
            .env_clear()
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

        let store = Arc::new(Folder::new(folder.path().join("store")));
        let release = Release::new(store.clone(), NAME).unwrap();
        let files = store.list("").unwrap().into_iter().map(|(path, _)| (store.read(&path).unwrap(), path));
        let parts = parts_among(&files.map(|(bytes, path)| (path, bytes)).collect());
        let plan = release.plan().unwrap().unwrap();
        Case { dump, parts, ledger: Ledger::load(&release, &plan).unwrap(), plan }
    }

    fn has(&self, table: Table, step: Step) -> bool {
        self.ledger.count(Stage::of(Set::Main, table, step)) > 0
    }
}

/// The Parquet files that readers see.
pub(super) fn parts_among(files: &Files) -> Files {
    let is_release_part = |path: &str| Layout::new(NAME).unwrap().relative(path).is_some() && Layout::is_part(path);
    files.iter().filter(|(path, _)| is_release_part(path)).map(|(path, bytes)| (path.clone(), bytes.clone())).collect()
}
