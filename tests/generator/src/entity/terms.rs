//! Labels, descriptions, aliases and sitelinks.

use fastrand::Rng;

use super::Entity;
use crate::random::{Draws, mix, rng_for};
use crate::text::{Comma, put};
use crate::world::{Key, Keys, Script, Shape};

const BADGES: [&str; 2] = [r#""Q17437796""#, r#""Q17437798""#];

impl Entity<'_> {
    /// Writes an object with up to `count` different keys, and returns how many it has.
    fn object(
        &mut self,
        field: &str,
        keys: &Keys,
        count: usize,
        mut chooser: Rng,
        mut value: impl FnMut(&mut Self, usize, &Key),
    ) -> u64 {
        put!(self.out, ",\"", field, "\":{");
        let (mut distinct, mut written) = (keys.popularity.without_repeats(), 0);
        for index in std::iter::from_fn(|| distinct.draw(&mut chooser)).take(count) {
            put!(self.out, Comma, "\"", keys.all[index].code.as_str(), "\":");
            value(self, index, &keys.all[index]);
            written += 1;
        }
        put!(self.out, "}");
        written
    }

    fn term(&mut self, language: &Key, value: impl FnOnce(&mut Self)) {
        put!(self.out, r#"{"language":""#, language.code.as_str(), r#"","value":""#);
        value(self);
        put!(self.out, "\"}");
    }

    /// Languages in Latin letters share one name, and an article has one title.
    pub(super) fn put_name(&mut self, script: Script) {
        let (words, mut rng) = (&self.world.words, Rng::with_seed(self.name));
        if self.import.is_scholarly() && self.world.shape == Shape::Real {
            return words.phrase(Script::Ascii, rng.usize(6..18), &mut rng, self.out);
        }
        let script = if let Script::Accented = script { Script::Ascii } else { script };
        words.name(script, rng.usize(1..3), &mut rng, self.out);
    }

    pub(super) fn labels(&mut self, count: usize) {
        let (world, chooser) = (self.world, self.rng.fork());
        let mut unwritten_edit = (world.edits > 0).then_some(u64::from(world.edits));
        self.rows.labels += self.object("labels", &world.languages, count, chooser, |entity, _, language| {
            entity.term(language, |entity| {
                entity.put_name(language.script);
                if let Some(edit) = unwritten_edit.take() {
                    put!(entity.out, " (", edit, ")");
                }
            });
        });
    }

    /// A description depends only on the class and the language, but for a few with a place or a year at the end.
    pub(super) fn descriptions(&mut self, count: usize) {
        let (world, detail) = (self.world, self.rng.u64(..));
        let chooser = if world.shape == Shape::Real { rng_for(self.import.seed, 0) } else { self.rng.fork() };
        self.rows.descriptions +=
            self.object("descriptions", &world.languages, count, chooser, |entity, index, key| {
                entity.term(key, |entity| {
                    let mut shared = rng_for(mix(world.seed, entity.import.class), index as u64);
                    world.words.phrase(key.script, shared.usize(2..5), &mut shared, entity.out);
                    if shared.chance(0.08) {
                        put!(entity.out, " ");
                        match entity.import.is_scholarly() {
                            true => put!(entity.out, 1960 + detail % 66),
                            false => world.words.phrase(key.script, 1, &mut Rng::with_seed(detail), entity.out),
                        }
                    }
                });
            });
    }

    pub(super) fn aliases(&mut self, languages: usize) {
        let (world, chooser) = (self.world, self.rng.fork());
        self.object("aliases", &world.languages, languages, chooser, |entity, _, language| {
            put!(entity.out, "[");
            for _ in 0..=entity.rng.skewed(4) {
                put!(entity.out, Comma);
                entity.term(language, |entity| world.words.name(language.script, 2, &mut entity.rng, entity.out));
                entity.rows.aliases += 1;
            }
            put!(entity.out, "]");
        });
    }

    pub(super) fn sitelinks(&mut self, count: usize) {
        let (world, chooser) = (self.world, self.rng.fork());
        self.rows.links += self.object("sitelinks", &world.sites, count, chooser, |entity, _, site| {
            put!(entity.out, r#"{"site":""#, site.code.as_str(), r#"","title":""#);
            entity.put_name(site.script);
            let badge = if entity.rng.chance(0.005) { BADGES[entity.rng.usize(..BADGES.len())] } else { "" };
            put!(entity.out, r#"","badges":["#, badge, "]}");
        });
    }
}
