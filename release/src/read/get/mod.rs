//! Single entities of a release.

mod dump_form;
mod finder;
mod readable;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value as Json;
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Set, Split, Table};

use self::finder::{Finder, Found};
use crate::Promoted;
use crate::user_input::{normal_id, read_keys_of};

/// The answer to a look-up, in the order of the ids that were asked for.
pub struct Entities<T> {
    /// The entities that the release has.
    pub found: Vec<T>,
    /// The ids that the release does not have.
    pub missing: Vec<String>,
}

/// Entities in the dump's form. An id may be in any case, or a URI.
pub fn get_json(promoted: &Promoted, ids: &[impl AsRef<str>], threads: usize) -> Result<Entities<Json>> {
    let look_up = LookUp::new(promoted, ids, threads, |_| true)?;
    Ok(look_up.render(|id| dump_form::entity(id, &look_up.found, &promoted.manifest)))
}

/// Entities for a person to read, with names in `language`, else in `mul`, else in English.
pub fn get_text(
    promoted: &Promoted,
    ids: &[impl AsRef<str>],
    language: &str,
    threads: usize,
) -> Result<Entities<String>> {
    let language = read_keys_of(&promoted.manifest, Split::Language, &[language.to_owned()])?.remove(0);
    let languages = [language.as_str(), "mul", "en"];
    let look_up = LookUp::new(promoted, ids, threads, |file| {
        let is_split_by_language = file.table.spec().split == Some(Split::Language);
        file.table.is_public() && (!is_split_by_language || languages.contains(&file.key.as_str()))
    })?;
    let names = readable::Names::find(&look_up.finder, &look_up.found, &look_up.sets, languages)?;
    Ok(look_up.render(|id| readable::entity(id, &look_up.found, &names)))
}

/// Some entities' own rows.
struct LookUp<'a> {
    finder: Finder<'a>,
    asked: Vec<String>,
    found: Found<'a>,
    /// The sets that the entities are in, as far as the release can tell.
    sets: Vec<Set>,
}

impl<'a> LookUp<'a> {
    fn new(
        promoted: &'a Promoted,
        typed: &[impl AsRef<str>],
        threads: usize,
        is_shown: impl Fn(&File) -> bool,
    ) -> Result<LookUp<'a>> {
        let typed = typed.iter().map(AsRef::as_ref).filter(|id| !id.trim().is_empty());
        let asked = typed.map(|id| normal_id(id).unwrap_or_else(|| id.to_owned())).collect_vec();
        let ids = asked.iter().cloned().sorted().dedup().collect_vec();
        let finder = Finder { promoted, threads: promoted.parallelism(threads) };
        let mut found = Found::default();

        // The entities table tells each id's set, which halves the files to look in.
        finder.find(&ids, &mut found, |file| file.table == Table::Entities)?;
        let sets = found.0.values().flatten().map(|(file, _)| file.set).unique().collect_vec();
        let knows_sets = promoted.manifest.has_table(Table::Entities);
        finder.find(&ids, &mut found, |file| {
            let may_have_rows = !knows_sets || file.set == Set::Both || sets.contains(&file.set);
            file.table != Table::Entities && !file.table.is_derived() && may_have_rows && is_shown(file)
        })?;
        Ok(LookUp { finder, asked, found, sets })
    }

    fn render<T>(&self, render: impl Fn(&str) -> T) -> Entities<T> {
        let (present, missing): (Vec<_>, Vec<_>) =
            self.asked.iter().cloned().partition(|id| self.found.0.contains_key(id));
        Entities { found: present.iter().map(|id| render(id)).collect(), missing }
    }
}
