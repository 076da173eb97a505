//! `manifest.json` and `latest.json`: what a store tells its readers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Filters, Footer, Invalid, Layout, Part, Set, Table, check_format};

/// Describes a whole release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`FORMAT_VERSION`](crate::FORMAT_VERSION).
    pub format_version: u32,
    /// The release's folder in its store.
    pub name: String,
    /// When the release was promoted, in RFC 3339.
    pub created: String,
    /// What the release was made from.
    pub source: Origin,
    /// The options that, with the source, decide the release's bytes.
    pub options: Options,
    /// What was counted during the conversion.
    pub counts: Counts,
    /// How many values had no column, by path.
    pub unmapped: BTreeMap<String, u64>,
    /// Whether this is a download that left files out. Everything else here still describes the whole release.
    pub is_partial_copy: bool,
    /// Every Parquet file, in the order of set, table, key and id.
    pub files: Vec<File>,
}

/// The source of a release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// A URL without credentials, a file's or folder's name, or a parent release.
    pub name: String,
    /// The source's size in bytes; 0 if it was a pipe.
    pub size: u64,
    /// A hash of samples of the source.
    pub fingerprint: String,
    /// The dump's date as YYYYMMDD.
    pub date: Option<String>,
    /// The SHA-1 that the site lists, which the source matched.
    pub sha1: Option<String>,
}

/// The options that shape the files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// `--chunk-size`, in bytes.
    pub chunk_size: u64,
    /// `--part-size`, in bytes.
    pub part_size: u64,
    /// What was left out on request.
    pub filters: Filters,
}

/// Counts that explain how the tables differ from the source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Entities in the release.
    pub entities: u64,
    /// Bytes of JSON read.
    pub json_bytes: u64,
    /// Entities that a newer revision superseded.
    pub superseded_entities: u64,
    /// Rows that the filters left out, by table.
    pub filtered_rows: BTreeMap<Table, u64>,
    /// Rows dropped because their id, key or text was null, by table.
    pub null_rows: BTreeMap<Table, u64>,
    /// Lines that `--skip-bad-lines` put in `unmapped`.
    pub bad_lines: u64,
    /// Escapes that became U+FFFD.
    pub lone_surrogates: u64,
    /// The source opened a bracket and never closed it.
    pub bracket_never_closed: bool,
    /// Filter values that matched nothing.
    pub unmatched_filters: Vec<String>,
}

/// The manifest's entry for one part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Relative to the release's folder.
    pub path: String,
    /// The part's set, which is `both` for `unmapped`.
    pub set: Set,
    /// The part's table.
    pub table: Table,
    /// The part's language or site, or `all`.
    pub key: String,
    /// How many rows the part has.
    pub rows: u64,
    /// The file's size in bytes.
    pub size: u64,
    /// The file's SHA-256, in hexadecimal.
    pub sha256: String,
    /// The part's first id; in claims_labels, its first ref.
    pub min_id: String,
    /// The part's last id or ref.
    pub max_id: String,
    /// The footer's checksum, for readers that fetch only a few pages. Releases from before version 0.3 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footer: Option<FooterSum>,
}

/// The end of a part, after its last row group: the page index and Parquet's footer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FooterSum {
    /// The footer's size in bytes.
    pub size: u32,
    /// The footer's XXH3-64, in hexadecimal.
    pub xxh3: String,
}

impl File {
    /// The manifest's entry for a part of a release.
    pub fn of(layout: &Layout, set: Set, table: Table, part: &Part) -> File {
        let Part { key, rows, size, sha256, min_id, max_id, .. } = part.clone();
        let path = layout.relative(&part.path).unwrap_or_default().to_owned();
        let footer =
            part.footer.map(|footer| FooterSum { size: footer.length, xxh3: format!("{:016x}", footer.checksum) });
        File { path, set, table, key, rows, size, sha256, min_id, max_id, footer }
    }

    /// The inverse of [`File::of`].
    pub fn to_part(&self, layout: &Layout) -> Part {
        let File { key, rows, size, sha256, min_id, max_id, .. } = self.clone();
        let footer = self.footer.as_ref().and_then(|sum| {
            let checksum = u64::from_str_radix(&sum.xxh3, 16).ok()?;
            Some(Footer { offset: size.checked_sub(sum.size.into())?, length: sum.size, checksum })
        });
        Part { key, path: layout.file(&self.path), rows, size, sha256, min_id, max_id, footer, ..Part::default() }
    }
}

/// `latest.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Latest {
    /// See [`FORMAT_VERSION`](crate::FORMAT_VERSION).
    pub format_version: u32,
    /// The current release.
    pub name: String,
    /// The date of that release's dump.
    pub date: Option<String>,
    /// When the release was promoted, in RFC 3339.
    pub created: String,
}

impl Manifest {
    /// Whether `--claim` chose no entity at all.
    pub fn is_empty(&self) -> bool {
        self.options.filters.chooses_entities() && self.counts.entities == 0
    }

    /// A table's files, in both sets.
    pub fn files_in(&self, table: Table) -> impl Iterator<Item = &File> + Clone {
        self.files.iter().filter(move |file| file.table == table)
    }

    /// Whether any file is of this table.
    pub fn has_table(&self, table: Table) -> bool {
        self.files_in(table).next().is_some()
    }

    /// Reads a manifest, and refuses one that names a file outside its release.
    pub fn parse(json: &[u8]) -> Result<Manifest, Invalid> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let unreadable = |error| Invalid(format!("the manifest cannot be read: {error}"));
        let manifest = serde_json::from_slice::<Manifest>(json).map_err(unreadable);
        let version = match &manifest {
            Ok(manifest) => manifest.format_version,
            Err(_) => serde_json::from_slice::<Versioned>(json).map_err(unreadable)?.format_version,
        };
        check_format("the manifest", version)?;
        let manifest = manifest?;
        let escapes = |file: &&File| file.path.split(['/', '\\']).any(|segment| matches!(segment, "" | "." | ".."));
        match manifest.files.iter().find(escapes) {
            Some(file) => Err(Invalid(format!("the manifest names {:?}, which is outside the release", file.path))),
            None => Ok(manifest),
        }
    }

    /// The parts of one table of one set.
    pub fn files_of(&self, set: Set, table: Table) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.set == set && file.table == table)
    }
}
