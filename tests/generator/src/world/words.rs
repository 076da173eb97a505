//! Made-up words in several scripts, already escaped as the dump has them.

use std::fmt::Write;

use fastrand::Rng;

use crate::random::{Draws, rng_for};
use crate::text::put;

const WORDS_PER_SCRIPT: u64 = 1 << 15;
const CONSONANTS: &[u8] = b"ttnnssrrllddmmcchpgbvkfw";
const VOWELS: &[u8] = b"eeeaaiioou";
/// Real text has these now and then, and each takes another path through a parser.
const ODDITIES: [&str; 5] = [r"\/", r#"\""#, r"\\", "'", r"\ud83c\udf0d"];

#[derive(Clone, Copy)]
pub enum Script {
    Ascii,
    Accented,
    Cyrillic,
    Arabic,
    Han,
}

impl Script {
    pub const ALL: [Self; 5] = [Self::Ascii, Self::Accented, Self::Cyrillic, Self::Arabic, Self::Han];

    fn syllable(self, rng: &mut Rng) -> [u32; 2] {
        let mut letter = |letters: &[u8]| u32::from(letters[rng.usize(..letters.len())]);
        let (consonant, vowel) = (letter(CONSONANTS), letter(VOWELS));
        match self {
            Self::Accented if rng.chance(0.1) => [consonant, rng.u32(0xE0..0xF0)],
            Self::Ascii | Self::Accented => [consonant, vowel],
            Self::Cyrillic => [0x430 + consonant % 32, 0x430 + vowel % 32],
            Self::Arabic => [0x627 + consonant % 20, 0x641 + vowel % 10],
            Self::Han => [0x4E00 + rng.skewed(3000) as u32, 0x4E00 + rng.skewed(3000) as u32],
        }
    }

    /// Common words are the shortest.
    fn word(self, rank: u64, rng: &mut Rng) -> String {
        let syllables = if let Self::Han = self { 1 } else { 1 + (rank + 1).ilog2() / 5 + rng.u32(..2) };
        let mut word = String::new();
        for code in (0..syllables).flat_map(|_| self.syllable(rng)) {
            match u8::try_from(code) {
                Ok(byte) if byte.is_ascii() => word.push(byte.into()),
                _ => write!(word, "\\u{code:04x}").expect("writing to memory cannot fail"),
            }
        }
        if rank > 1000 && rng.chance(0.01) {
            word.push_str(ODDITIES[rng.usize(..ODDITIES.len())]);
        }
        word
    }
}

/// One script's words, side by side so that they stay in the cache.
struct Vocabulary {
    text: Vec<u8>,
    starts: Vec<u32>,
}

impl Vocabulary {
    fn new(script: Script, rng: &mut Rng) -> Self {
        let (mut text, mut starts) = (Vec::new(), vec![0]);
        for rank in 0..WORDS_PER_SCRIPT {
            text.extend(script.word(rank, rng).bytes());
            starts.push(text.len() as u32);
        }
        Self { text, starts }
    }

    fn word(&self, rank: u64) -> &[u8] {
        &self.text[self.starts[rank as usize] as usize..self.starts[rank as usize + 1] as usize]
    }
}

pub struct Words([Vocabulary; Script::ALL.len()]);

impl Words {
    pub fn new(seed: u64) -> Self {
        Self(Script::ALL.map(|script| Vocabulary::new(script, &mut rng_for(seed, script as u64))))
    }

    /// Running text, in which common words repeat.
    pub fn phrase(&self, script: Script, words: usize, rng: &mut Rng, out: &mut Vec<u8>) {
        for place in 0..words {
            let space = if place == 0 { "" } else { " " };
            put!(out, space, self.0[script as usize].word(rng.skewed(WORDS_PER_SCRIPT)));
        }
    }

    /// A proper name, in which any word is as likely as another.
    pub fn name(&self, script: Script, words: usize, rng: &mut Rng, out: &mut Vec<u8>) {
        for place in 0..words {
            let space = if place == 0 { "" } else { " " };
            let start = out.len() + space.len();
            put!(out, space, self.0[script as usize].word(rng.u64(..WORDS_PER_SCRIPT)));
            out[start].make_ascii_uppercase();
        }
    }
}
