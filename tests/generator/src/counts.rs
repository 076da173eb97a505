//! What a release of the dump must hold, counted as the text is written.

use std::ops::AddAssign;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// The rows of one set's tables.
#[derive(Clone, Copy, Default)]
pub struct Rows {
    pub entities: u64,
    pub labels: u64,
    pub descriptions: u64,
    pub aliases: u64,
    pub links: u64,
    pub claims: u64,
}

impl Rows {
    fn to_json(self) -> Value {
        let Self { entities, labels, descriptions, aliases, links, claims } = self;
        json!({
            "entities": entities,
            "labels": labels,
            "descriptions": descriptions,
            "aliases": aliases,
            "links": links,
            "claims": claims,
        })
    }
}

impl AddAssign for Rows {
    fn add_assign(&mut self, other: Self) {
        self.entities += other.entities;
        self.labels += other.labels;
        self.descriptions += other.descriptions;
        self.aliases += other.aliases;
        self.links += other.links;
        self.claims += other.claims;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sets {
    pub main: Rows,
    pub scholar: Rows,
}

impl AddAssign for Sets {
    fn add_assign(&mut self, other: Self) {
        self.main += other.main;
        self.scholar += other.scholar;
    }
}

#[derive(Default)]
pub struct Summary {
    pub rows: Sets,
    pub json_bytes: u64,
    pub file_bytes: u64,
    /// The size of each gzip member that holds entities.
    pub member_bytes: Vec<u64>,
    pub sha1: Option<String>,
}

impl Summary {
    pub fn save(&self, path: &Path) -> Result<()> {
        let Sets { main, scholar } = self.rows;
        let summary = json!({
            "entities": main.entities + scholar.entities,
            "rows": { "main": main.to_json(), "scholar": scholar.to_json() },
            "json_bytes": self.json_bytes,
            "file_bytes": self.file_bytes,
            "member_bytes": self.member_bytes,
            "sha1": self.sha1,
        });
        std::fs::write(path, format!("{summary:#}\n")).with_context(|| format!("cannot write {}", path.display()))
    }
}
