//! Which statements an entity has.

use super::Entity;
use super::snaks::{Snak, Value};
use super::statements::Reference;
use crate::random::{Draws, mix, rng_for};
use crate::text::{Comma, put};
use crate::world::properties::{self, Datatype, Property};
use crate::world::{Id, classes};

impl Entity<'_> {
    pub(super) fn real_claims(&mut self, size: f64) {
        put!(self.out, r#","claims":{"#);
        // Most of an entity's references are one and the same: the record that it was imported from.
        let record = Reference::Record(self.rng.u64(..));
        for snak in self.classification() {
            self.group(snak.property, 1, |entity, _| entity.statement(snak, &[], &[record]));
        }
        if self.import.is_scholarly() {
            self.article_claims(size, record);
        } else {
            self.ordinary_claims(size, record);
        }
        put!(self.out, "}");
    }

    pub(super) fn small_claims(&mut self) {
        put!(self.out, r#","claims":{"#);
        for snak in self.classification() {
            self.group(snak.property, 1, |entity, _| entity.bare_statement(snak));
        }
        put!(self.out, "}");
    }

    fn classification(&self) -> impl Iterator<Item = Snak> + use<> {
        let is_class = matches!(self.id, Id::Item(number) if classes::is_class(number));
        let superclass = is_class.then(|| Snak::new(properties::SUBCLASS_OF, Value::Item(classes::ROOT)));
        std::iter::once(Snak::new(properties::INSTANCE_OF, Value::Item(self.import.class))).chain(superclass)
    }

    /// The statements of one property, if there are any.
    fn group(&mut self, property: Property, count: usize, mut statement: impl FnMut(&mut Self, u64)) {
        if count > 0 {
            put!(self.out, Comma, "\"", property, "\":[");
            (0..count as u64).for_each(|place| statement(self, place));
            put!(self.out, "]");
        }
    }

    fn fresh(&mut self, property: Property) -> Snak {
        Snak::new(property, Value::Drawn(self.rng.u64(..)))
    }

    /// One of a few values that the import uses again and again.
    fn usual(&mut self, property: Property, choices: u64) -> Snak {
        Snak::new(property, Value::Drawn(mix(self.import.seed ^ property.number, self.rng.skewed(choices))))
    }

    fn article_claims(&mut self, size: f64, record: Reference) {
        let snaks = [
            Snak::new(properties::TITLE, Value::Name),
            self.fresh(properties::PUBLISHED_ON),
            self.usual(properties::PUBLISHED_IN, 1000),
            Snak::new(properties::VOLUME, Value::Number(1 + self.rng.skewed(400))),
            Snak::new(properties::ISSUE, Value::Number(self.rng.u64(1..13))),
            self.fresh(properties::DOI),
            self.fresh(properties::PUBMED_ID),
        ];
        for snak in snaks {
            let count = self.rng.round(0.85);
            self.group(snak.property, count, |entity, _| entity.statement(snak, &[], &[record]));
        }

        let authors = self.rng.round(4.3 * size);
        self.group(properties::AUTHOR_NAME, authors, |entity, place| {
            let name = entity.fresh(properties::AUTHOR_NAME);
            entity.statement(name, &[Snak::new(properties::ORDINAL, Value::Number(place + 1))], &[record]);
        });

        let citations = if self.rng.chance(0.25) { self.rng.round(24.0 * size) } else { 0 };
        self.group(properties::CITES, citations, |entity, _| {
            let pages = &entity.world.pages;
            let cited = Snak::new(properties::CITES, Value::Item(pages.item_at(entity.rng.u64(..pages.count))));
            let source = if entity.rng.chance(0.1) { Reference::Record(entity.rng.u64(..)) } else { record };
            entity.statement(cited, &[], &[source]);
        });
    }

    fn ordinary_claims(&mut self, size: f64, record: Reference) {
        let all = &self.world.properties;
        let (mut distinct, mut shared) = (all.popularity.without_repeats(), rng_for(self.import.seed, 1));
        for place in 0..self.rng.round(6.0 * size) {
            let chooser = if place < 4 { &mut shared } else { &mut self.rng };
            let Some(index) = distinct.draw(chooser) else { break };
            let count = if self.rng.chance(0.15) { self.rng.usize(2..6) } else { 1 };
            let property = all.ordinary[index];
            self.group(property, count, |entity, _| entity.ordinary_statement(property, record));
        }
    }

    fn ordinary_statement(&mut self, property: Property, record: Reference) {
        let snak = match self.rng.u32(..1000) {
            0 => Snak::new(property, Value::Unknown),
            1 => Snak::new(property, Value::Absent),
            2..650 if property.datatype == Datatype::Item => self.usual(property, 16),
            _ => self.fresh(property),
        };
        let first = self.rng.usize(..properties::QUALIFIERS.len() - 1);
        let qualifiers = [self.usual(properties::QUALIFIERS[first], 64), self.fresh(properties::QUALIFIERS[first + 1])];
        let qualified = if self.rng.chance(0.1) { self.rng.usize(1..3) } else { 0 };

        let wikipedia = Reference::Wikipedia(self.rng.skewed(64));
        let references: &[Reference] = match self.rng.u32(..100) {
            0..30 => &[],
            30..60 => &[wikipedia],
            60..93 => &[record],
            93..95 => &[Reference::Record(self.rng.u64(..))],
            _ => &[wikipedia, record],
        };
        self.statement(snak, &qualifiers[..qualified], references);
    }
}
