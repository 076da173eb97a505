//! Which files of a release are wanted.

use anyhow::Result;
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_proto::{Filters, Set, Split, Table};

use crate::user_input::read_keys_of;

/// The files to download. An empty list leaves out nothing.
#[derive(Clone, Default)]
pub struct FileChoice {
    /// Only these tables.
    pub tables: Vec<Table>,
    /// Of the tables that are split by language, only these, and `mul`.
    pub languages: Vec<String>,
    /// Of the tables that are split by site, only these.
    pub sites: Vec<String>,
    /// Only this set.
    pub set: Option<Set>,
}

impl FileChoice {
    /// The same choice, with its languages and sites spelled as the release spells them.
    pub(super) fn with_keys_of(&self, manifest: &Manifest) -> Result<FileChoice> {
        Ok(FileChoice {
            languages: read_keys_of(manifest, Split::Language, &self.languages)?,
            sites: read_keys_of(manifest, Split::Site, &self.sites)?,
            ..self.clone()
        })
    }

    pub(super) fn admits_table(&self, set: Set, table: Table) -> bool {
        self.set.is_none_or(|only| only == set) && (self.tables.is_empty() || self.tables.contains(&table))
    }

    pub(super) fn admits(&self, file: &File) -> bool {
        let has_key = match file.table.spec().split {
            Some(Split::Language) => {
                self.languages.is_empty() || file.key == "mul" || self.languages.contains(&file.key)
            }
            Some(Split::Site) => self.sites.is_empty() || self.sites.contains(&file.key),
            None => true,
        };
        has_key && self.admits_table(file.set, file.table)
    }

    /// The languages and sites that none of the files has, each spelled with its flag.
    pub(super) fn unmatched(&self, files: &[&File]) -> Vec<String> {
        let lists = [("languages", &self.languages), ("sites", &self.sites)];
        let values = lists.into_iter().flat_map(|(flag, keys)| keys.iter().map(move |key| (flag, key)));
        let absent = values.filter(|(_, key)| !files.iter().any(|file| file.key == **key));
        absent.map(|(flag, key)| Filters::spell(flag, key)).collect()
    }
}
