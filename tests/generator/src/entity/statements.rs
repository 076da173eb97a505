//! How a statement is written, with its qualifiers and references.

use fastrand::Rng;

use super::Entity;
use super::snaks::{Snak, Value};
use crate::random::{Draws, mix};
use crate::text::{Comma, Hash, Uuid, put};
use crate::world::properties;

/// Equal references have the same snaks and the same hash.
#[derive(Clone, Copy)]
pub enum Reference {
    /// One of a few that are found all over the dump.
    Wikipedia(u64),
    /// A record in the import's database, by its seed.
    Record(u64),
}

impl Entity<'_> {
    pub(super) fn statement(&mut self, snak: Snak, qualifiers: &[Snak], references: &[Reference]) {
        self.begin_statement(snak);
        if !qualifiers.is_empty() {
            self.snaks("qualifiers", qualifiers, true);
        }
        let rank = match self.rng.u32(..200) {
            0 => "deprecated",
            1 | 2 => "preferred",
            _ => "normal",
        };
        put!(self.out, r#","id":""#, self.id, "$", Uuid(&mut self.rng), r#"","rank":""#, rank, "\"");
        if !references.is_empty() {
            put!(self.out, r#","references":["#);
            references.iter().for_each(|&reference| self.reference(reference));
            put!(self.out, "]");
        }
        put!(self.out, "}");
    }

    pub(super) fn bare_statement(&mut self, snak: Snak) {
        self.begin_statement(snak);
        put!(self.out, r#","rank":"normal"}"#);
    }

    fn begin_statement(&mut self, snak: Snak) {
        self.rows.claims += 1;
        put!(self.out, Comma, r#"{"mainsnak":"#);
        self.snak(snak, false);
        put!(self.out, r#","type":"statement""#);
    }

    fn reference(&mut self, reference: Reference) {
        match reference {
            Reference::Wikipedia(which) => {
                let seed = mix(self.world.seed.wrapping_add(3), which);
                self.cite(seed, &[Snak::new(properties::IMPORTED_FROM, Value::Drawn(seed))]);
            }
            Reference::Record(seed) => {
                let day = mix(self.import.seed, Rng::with_seed(seed).skewed(32));
                let snaks = [
                    Snak::new(properties::STATED_IN, Value::Drawn(self.import.seed)),
                    Snak::new(properties::RETRIEVED, Value::Drawn(day)),
                    Snak::new(properties::PUBMED_ID, Value::Drawn(seed)),
                    Snak::new(properties::REFERENCE_URL, Value::Drawn(seed)),
                ];
                let count = if self.import.is_scholarly() { 4 } else { 3 };
                self.cite(seed, &snaks[..count]);
            }
        }
    }

    fn cite(&mut self, seed: u64, snaks: &[Snak]) {
        put!(self.out, Comma, r#"{"hash":""#, Hash(seed), "\"");
        self.snaks("snaks", snaks, false);
        put!(self.out, "}");
    }

    /// Snaks of different properties, and then their order.
    fn snaks(&mut self, field: &str, snaks: &[Snak], have_hashes: bool) {
        put!(self.out, ",\"", field, "\":{");
        for &snak in snaks {
            put!(self.out, Comma, "\"", snak.property, "\":[");
            self.snak(snak, have_hashes);
            put!(self.out, "]");
        }
        put!(self.out, "},\"", field, "-order\":[");
        for snak in snaks {
            put!(self.out, Comma, "\"", snak.property, "\"");
        }
        put!(self.out, "]");
    }
}
