//! Languages and sites, the commonest first. After the real ones come made-up ones.

use super::Script;
use crate::random::Zipf;

const LANGUAGES: usize = 620;
const SITES: usize = 950;
const REAL_LANGUAGES: &str = "en nl de fr es mul ru it ast sv uk ar pt ca zh pl ja sq ga bn da cs fi sl ceb he el hu \
    ro nb tr ko fa sr bg id vi eu pt-br en-gb zh-hans zh-hant arz th hi eo nn sk et lt";
const SISTER_PROJECTS: [&str; 3] = ["wikisource", "wikiquote", "wiktionary"];
const PLAIN_SITES: usize = 350;

pub struct Key {
    pub code: String,
    pub script: Script,
}

pub struct Keys {
    pub all: Vec<Key>,
    pub popularity: Zipf,
}

fn script_of(language: &str) -> Script {
    match language {
        "en" | "en-gb" | "mul" | "nl" | "it" | "id" | "ceb" => Script::Ascii,
        "ru" | "uk" | "sr" | "bg" | "el" => Script::Cyrillic,
        "ar" | "arz" | "fa" | "he" => Script::Arabic,
        "zh" | "zh-hans" | "zh-hant" | "ja" | "ko" | "th" | "hi" | "bn" => Script::Han,
        _ => Script::Accented,
    }
}

impl Keys {
    fn new(keys: impl Iterator<Item = Key>, count: usize) -> Self {
        Self { all: keys.take(count).collect(), popularity: Zipf::new(count, 1.5) }
    }

    pub fn languages() -> Self {
        let real = REAL_LANGUAGES.split(' ').map(|code| Key { code: code.into(), script: script_of(code) });
        let letter = |index: usize| char::from(b'a' + (index % 26) as u8);
        let made_up = (0..).map(|index| Key {
            code: format!("q{}{}", letter(index / 26), letter(index)),
            script: Script::ALL[index % Script::ALL.len()],
        });
        Self::new(real.chain(made_up), LANGUAGES)
    }

    pub fn sites(languages: &Self) -> Self {
        let spoken = || languages.all.iter().filter(|language| language.code != "mul");
        let site = |language: &Key, project: &str| Key {
            code: format!("{}{project}", language.code.replace('-', "_")),
            script: language.script,
        };
        let wikipedias = spoken().take(PLAIN_SITES).map(|language| site(language, "wiki"));
        let sisters = spoken().flat_map(|language| SISTER_PROJECTS.map(|project| site(language, project)));
        Self::new(wikipedias.chain(sisters), SITES)
    }
}
