//! Most items came in bulk, so neighbours share a class, languages, descriptions, properties and references.

use std::f64::consts::GOLDEN_RATIO;

use fastrand::Rng;

use crate::random::{Draws, mix};
use crate::world::{Id, World, classes};

/// The pages are cut into this many stretches, each made by one import.
const STRETCHES: f64 = 2000.0;
/// Items in a stretch that are not from its import. They are of one of many kinds.
const STRAY_SHARE: f64 = 0.1;
const STRAY_KINDS: u64 = 100_000;
const SCHOLARLY_SHARE: f64 = 0.38;
/// The oldest pages hold no articles.
const FIRST_ARTICLE: f64 = 0.1;

pub struct Import {
    pub seed: u64,
    pub class: u64,
    /// A factor for the number of descriptions, with a mean of 1.
    pub translated: f64,
}

impl Import {
    pub fn of(world: &World, page: u64, id: Id, own: &mut Rng) -> Self {
        let position = world.pages.position(page);
        let is_stray = own.chance(STRAY_SHARE.max(world.pages.oldness(page))) || matches!(id, Id::Property(_));
        let kind = if is_stray { !own.skewed(STRAY_KINDS) } else { (position * STRETCHES) as u64 };
        let seed = mix(world.seed.wrapping_add(2), kind);

        let mut rng = Rng::with_seed(seed);
        let scholarly_stretches = SCHOLARLY_SHARE / (1.0 - STRAY_SHARE) / (1.0 - FIRST_ARTICLE);
        // Multiples of the golden ratio spread more evenly than random draws, so the share is the same for any seed.
        let lot = (kind as f64 * GOLDEN_RATIO).fract();
        let class = if !is_stray && position >= FIRST_ARTICLE && lot < scholarly_stretches {
            classes::SCHOLARLY_ARTICLE
        } else {
            classes::MAIN[rng.skewed(classes::MAIN.len() as u64) as usize]
        };
        Self { seed, class, translated: 3.0 * rng.f64().powi(2) }
    }

    pub fn is_scholarly(&self) -> bool {
        self.class == classes::SCHOLARLY_ARTICLE
    }
}
