//! Languages and sites as people type them.
//!
//! A code that no data has would leave a table nearly empty, and only after hours. But codes are many, and another
//! Wikibase has its own. So a code is taken as it is if it has the usual shape, or if the data is known to have it.

use anyhow::Result;
use isolang::Language;
use itertools::Itertools;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Filters, Split};

/// Wikimedia's codes that ISO 639 does not have in this form.
const OTHER_LANGUAGES: [&str; 6] = ["simple", "tokipona", "mo", "bh", "sh", "x"];
/// Libraries' and countries' codes that look like a language's, each with the code that is meant.
#[rustfmt::skip]
const LOOK_ALIKES: [(&str, &str); 28] = [
    ("alb", "sq"), ("arm", "hy"), ("baq", "eu"), ("bur", "my"), ("chi", "zh"), ("cze", "cs"), ("dut", "nl"),
    ("fre", "fr"), ("geo", "ka"), ("ger", "de"), ("gre", "el"), ("ice", "is"), ("mac", "mk"), ("mao", "mi"),
    ("may", "ms"), ("per", "fa"), ("rum", "ro"), ("slo", "sk"), ("tib", "bo"), ("wel", "cy"),
    ("cn", "zh"), ("cz", "cs"), ("dk", "da"), ("gr", "el"), ("jp", "ja"), ("ua", "uk"), ("vn", "vi"), ("en-uk", "en-gb"),
];
/// How a site's id ends.
const PROJECTS: [&str; 8] =
    ["wiki", "wikibooks", "wikinews", "wikiquote", "wikisource", "wikiversity", "wikivoyage", "wiktionary"];

/// A mistake in a flag that shows only after the command line has been parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// Reads the codes of one kind.
#[derive(Clone, Copy)]
struct Codes(Split);

impl Codes {
    /// The codes that were meant, sorted. `occurs` is asked only about codes of an unusual shape.
    fn read(self, typed: &[String], mut occurs: impl FnMut(&str) -> Result<bool>) -> Result<Vec<String>> {
        let read_one = |typed: &String| {
            let respelled = self.respell(typed);
            match typed.strip_prefix('=') {
                Some(exact) => Ok(exact.to_owned()),
                None if self.is_usual(typed) || occurs(typed)? => Ok(typed.clone()),
                None if self.is_usual(&respelled) => Ok(respelled),
                None => Err(self.refusal(typed).into()),
            }
        };
        Ok(typed.iter().map(read_one).collect::<Result<Vec<_>>>()?.into_iter().sorted().dedup().collect())
    }

    fn respell(self, typed: &str) -> String {
        let (wrong, right) = if self.0 == Split::Language { ("_", "-") } else { ("-", "_") };
        typed.to_lowercase().replace(wrong, right)
    }

    fn is_usual(self, code: &str) -> bool {
        let is_plain =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        if self.0 == Split::Site {
            let name = PROJECTS.iter().find_map(|project| code.strip_suffix(project)).unwrap_or_default();
            // Longer names, such as `commons`, are not languages.
            return name.split('_').all(is_plain) && (name.len() > 3 || Codes(Split::Language).is_usual(name));
        }
        let first = code.split('-').next().unwrap_or_default();
        let is_known = match first.len() {
            2 => Language::from_639_1(first).is_some(),
            3 => Language::from_639_3(first).is_none_or(|language| language.to_639_1().is_none()),
            _ => false,
        };
        code.split('-').all(is_plain) && look_alike(code).is_none() && (is_known || OTHER_LANGUAGES.contains(&first))
    }

    fn refusal(self, typed: &str) -> WrongUsage {
        let lower = typed.to_lowercase();
        let (what, examples, suggestion) = match self.0 {
            Split::Language => ("a language's code", "en, de or pt-br", suggest_language(&lower)),
            Split::Site => ("a site's id", "enwiki, dewikisource or commonswiki", suggest_site(&lower)),
        };
        let advice = suggestion.map_or(format!("Give codes such as {examples}, with commas between them."), |code| {
            format!("Did you mean {code}?")
        });
        WrongUsage(format!("{typed:?} is not {what}. {advice} If your data has exactly this one, write '={typed}'"))
    }
}

/// Reads codes that choose among a release's files. A code that the release has is taken as it is.
pub fn read_keys_of(manifest: &Manifest, split: Split, typed: &[String]) -> Result<Vec<String>> {
    let files = manifest.files.iter().filter(|file| file.table.spec().split == Some(split));
    Codes(split).read(typed, |key| Ok(files.clone().any(|file| file.key == key)))
}

/// Reads the filters' languages and sites. `in_sample` gives the values that the source has, each spelled with its
/// flag.
pub fn read_filters(typed: &Filters, in_sample: impl Fn() -> Result<Vec<String>>) -> Result<Filters> {
    let mut sampled = None;
    let mut read = |split: Split, flag: &str, values: &[String]| {
        Codes(split).read(values, |value| {
            if sampled.is_none() {
                sampled = Some(in_sample()?);
            }
            Ok(sampled.iter().flatten().any(|found| *found == Filters::spell(flag, value)))
        })
    };
    let languages = read(Split::Language, "languages", &typed.languages)?;
    Ok(Filters { languages, sites: read(Split::Site, "sites", &typed.sites)?, ..typed.clone() })
}

fn look_alike(code: &str) -> Option<&'static str> {
    LOOK_ALIKES.iter().find(|&&(mistaken, _)| mistaken == code).map(|&(_, meant)| meant)
}

fn suggest_language(word: &str) -> Option<String> {
    if let Some(meant) = look_alike(word) {
        return Some(meant.to_owned());
    }
    let is_word = || {
        let word = word.to_owned();
        move |name: &str| name.to_lowercase() == word
    };
    let by_name = || Language::match_names(is_word()).chain(Language::match_autonyms(is_word())).next();
    let language =
        Language::from_639_3(word).or_else(by_name).or_else(|| Language::from_639_1(word.strip_suffix("wiki")?))?;
    Some(language.to_639_1().unwrap_or(language.to_639_3()).to_owned())
}

fn suggest_site(word: &str) -> Option<String> {
    let host = word.rsplit("://").next()?;
    let first = host.split(['.', '/', ' ']).next()?.trim_end_matches("wikipedia");
    let project = PROJECTS.into_iter().rfind(|project| host.contains(project)).unwrap_or(PROJECTS[0]);
    let first = first.strip_suffix(project).unwrap_or(first);
    let is_own_name =
        Codes(Split::Language).is_usual(first) || ["commons", "species", "meta", "wikidata"].contains(&first);
    let name = if is_own_name { first.replace('-', "_") } else { suggest_language(first)? };
    Some(format!("{name}{project}"))
}
