//! What all entities of a dump share: ids, words, languages, sites and properties.

pub mod classes;
mod keys;
mod pages;
pub mod properties;
mod words;

use clap::ValueEnum;

pub use self::keys::{Key, Keys};
pub use self::pages::{Id, Pages};
use self::properties::Properties;
pub use self::words::{Script, Words};
use crate::random::mix;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    /// About 15 kB a line, with everything that real entities have
    Real,
    /// Under 400 bytes a line: a revision, labels, a class, and sometimes a description or a sitelink
    Small,
}

impl Shape {
    pub fn rough_line_bytes(self) -> u64 {
        match self {
            Self::Real => 15_000,
            Self::Small => 380,
        }
    }
}

pub struct World {
    pub seed: u64,
    pub shape: Shape,
    pub shards: u64,
    pub edits: u32,
    pub pages: Pages,
    pub words: Words,
    pub languages: Keys,
    pub sites: Keys,
    pub properties: Properties,
}

impl World {
    pub fn new(seed: u64, shape: Shape, entities: u64, shards: u64, edits: u32) -> Self {
        // Mixed, so that neighbouring seeds have nothing in common.
        let seed = mix(0, seed);
        let (properties, languages) = (Properties::new(), Keys::languages());
        let (pages, sites) = (Pages::new(seed, entities, &properties), Keys::sites(&languages));
        Self { seed, shape, shards, edits, pages, words: Words::new(seed), languages, sites, properties }
    }

    /// A page stands for its id here. Each shard asks about every page, so this must be quick.
    pub fn shard_of(&self, page: u64) -> u64 {
        ((mix(!self.seed, page) >> 32) * self.shards) >> 32
    }
}
