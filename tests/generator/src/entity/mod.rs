//! One entity's line, with the spelling and the order of fields of the official dump.

mod claims;
mod import;
mod snaks;
mod statements;
mod terms;

use fastrand::Rng;

use self::import::Import;
use crate::counts::{Rows, Sets};
use crate::random::{Draws, rng_for};
use crate::text::{TwoDigits, put};
use crate::world::{Id, Shape, World};

/// How many times larger the oldest items are than other items of the main set.
const OLDEST_SIZE: f64 = 7.0;
const SAMPLED_ENTITIES: u64 = 50_000;

/// An entity that is being written.
struct Entity<'a> {
    world: &'a World,
    out: &'a mut Vec<u8>,
    rows: &'a mut Rows,
    rng: Rng,
    id: Id,
    import: Import,
    /// The seed of its name, which labels, sitelinks and the title repeat.
    name: u64,
}

/// Appends the entity of a page, and counts its rows.
pub fn write(world: &World, page: u64, out: &mut Vec<u8>, sets: &mut Sets) {
    let (mut rng, id) = (rng_for(world.seed.wrapping_add(1), page), world.pages.id(page));
    let import = Import::of(world, page, id, &mut rng);
    let rows = if import.is_scholarly() { &mut sets.scholar } else { &mut sets.main };
    rows.entities += 1;
    match id {
        Id::Item(_) => put!(out, r#"{"type":"item""#),
        Id::Property(property) => put!(out, r#"{"type":"property","datatype":""#, property.datatype.name(), "\""),
    }
    put!(out, r#","id":""#, id, "\"");
    let mut entity = Entity { world, out, rows, name: rng.u64(..), rng, id, import };
    match world.shape {
        Shape::Real => entity.real_fields(page),
        Shape::Small => entity.small_fields(),
    }
    put!(out, "}");
}

/// With its separator, over pages from the whole dump.
pub fn mean_line_bytes(world: &World) -> f64 {
    let (mut line, mut bytes, sampled) = (Vec::new(), 0, world.pages.count.min(SAMPLED_ENTITIES));
    for sample in 0..sampled {
        line.clear();
        write(world, sample * world.pages.count / sampled, &mut line, &mut Sets::default());
        bytes += line.len() + 2;
    }
    bytes as f64 / sampled as f64
}

impl Entity<'_> {
    fn real_fields(&mut self, page: u64) {
        let size = self.rng.long_tail() * (1.0 + (OLDEST_SIZE - 1.0) * self.world.pages.oldness(page));
        let means = if self.import.is_scholarly() {
            [0.7, 22.0 * self.import.translated, 0.02, 0.002]
        } else {
            [5.0 * size, 34.0 * self.import.translated + size, 0.8 * size, 1.1 * size]
        };
        let [more_labels, descriptions, aliases, links] = means.map(|mean| self.rng.round(mean));
        self.labels(1 + more_labels);
        self.descriptions(descriptions);
        self.aliases(aliases);
        self.real_claims(size);
        if let Id::Item(_) = self.id {
            self.sitelinks(links);
        }
        let (namespace, prefix) = if let Id::Item(_) = self.id { ("0", "") } else { ("120", "Property:") };
        put!(self.out, r#","pageid":"#, page + 1, r#","ns":"#, namespace, r#","title":""#, prefix, self.id, "\"");
        self.revision();
        self.modified();
    }

    fn small_fields(&mut self) {
        let [more_labels, descriptions, links] = [0.25, 0.15, 0.1].map(|mean| self.rng.round(mean));
        self.labels(1 + more_labels);
        if descriptions > 0 {
            self.descriptions(descriptions);
        }
        self.small_claims();
        if links > 0 && matches!(self.id, Id::Item(_)) {
            self.sitelinks(links);
        }
        self.revision();
    }

    fn revision(&mut self) {
        put!(self.out, r#","lastrevid":"#, self.rng.u64(1_000_000_000..2_500_000_000) + u64::from(self.world.edits));
    }

    fn modified(&mut self) {
        let [year, month, day, hour, minute, second] =
            [22..27, 1..13, 1..29, 0..24, 0..60, 0..60].map(|range| TwoDigits(self.rng.u8(range)));
        put!(self.out, r#","modified":"20"#, year, "-", month, "-", day, "T", hour, ":", minute, ":", second, "Z\"");
    }
}
