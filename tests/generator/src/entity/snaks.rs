//! Snaks, and values of every type.

use fastrand::Rng;

use super::Entity;
use crate::random::{Draws, mix};
use crate::text::{Hash, TwoDigits, put};
use crate::world::properties::{Datatype, Property};
use crate::world::{Script, World, classes};

const ENTITY_URI: &str = r"http:\/\/www.wikidata.org\/entity\/Q";

#[derive(Clone, Copy)]
pub enum Value {
    /// Some value of the property's type. The same seed gives the same one.
    Drawn(u64),
    Item(u64),
    /// A number in a string.
    Number(u64),
    /// The entity's own name, as English text.
    Name,
    Unknown,
    Absent,
}

#[derive(Clone, Copy)]
pub struct Snak {
    pub property: Property,
    value: Value,
}

impl Snak {
    pub fn new(property: Property, value: Value) -> Self {
        Self { property, value }
    }
}

impl Entity<'_> {
    pub(super) fn snak(&mut self, Snak { property, value }: Snak, has_hash: bool) {
        let (snaktype, content) = match value {
            Value::Drawn(content) | Value::Item(content) | Value::Number(content) => ("value", content),
            Value::Name => ("value", self.name),
            Value::Unknown => ("somevalue", 0),
            Value::Absent => ("novalue", 1),
        };
        put!(self.out, r#"{"snaktype":""#, snaktype, r#"","property":""#, property, "\"");
        if has_hash {
            put!(self.out, r#","hash":""#, Hash(mix(property.number, content)), "\"");
        }
        if !matches!(value, Value::Unknown | Value::Absent) {
            put!(self.out, r#","datavalue":{"value":"#);
            self.value(property, value);
            put!(self.out, r#","type":""#, value_type(property.datatype), "\"}");
        }
        put!(self.out, r#","datatype":""#, property.datatype.name(), "\"}");
    }

    fn value(&mut self, property: Property, value: Value) {
        match value {
            Value::Drawn(seed) => draw(self.world, property, &mut Rng::with_seed(seed), self.out),
            Value::Item(number) => entity_id("item", "Q", number, self.out),
            Value::Number(number) => put!(self.out, "\"", number, "\""),
            Value::Name => {
                put!(self.out, r#"{"text":""#);
                self.put_name(Script::Ascii);
                put!(self.out, r#"","language":"en"}"#);
            }
            Value::Unknown | Value::Absent => {}
        }
    }
}

fn value_type(datatype: Datatype) -> &'static str {
    match datatype {
        Datatype::Item | Datatype::OtherProperty | Datatype::Lexeme => "wikibase-entityid",
        Datatype::ExternalId | Datatype::Text | Datatype::Ordinal | Datatype::Url | Datatype::Media => "string",
        Datatype::Monolingual => "monolingualtext",
        Datatype::Quantity => "quantity",
        Datatype::Time => "time",
        Datatype::Coordinate => "globecoordinate",
    }
}

fn draw(world: &World, property: Property, rng: &mut Rng, out: &mut Vec<u8>) {
    match property.datatype {
        Datatype::Item => entity_id("item", "Q", world.pages.target(rng), out),
        Datatype::OtherProperty => entity_id("property", "P", 1 + rng.skewed(10_000), out),
        Datatype::Lexeme => entity_id("lexeme", "L", 1 + rng.skewed(1_000_000), out),
        Datatype::ExternalId => external_id(property, rng, out),
        Datatype::Ordinal => put!(out, "\"", 1 + rng.skewed(100), "\""),
        Datatype::Url => {
            let record = rng.u64(..40_000_000);
            put!(out, r#""https:\/\/records.example.org\/rest\/search?query=ID:"#, record, "&format=json\"");
        }
        Datatype::Text | Datatype::Media => {
            put!(out, "\"");
            world.words.name(Script::Accented, 2, rng, out);
            put!(out, if property.datatype == Datatype::Media { ".jpg\"" } else { "\"" });
        }
        Datatype::Monolingual => {
            let language = &world.languages.all[world.languages.popularity.draw(rng)];
            put!(out, r#"{"text":""#);
            world.words.name(language.script, 2, rng, out);
            put!(out, r#"","language":""#, language.code.as_str(), "\"}");
        }
        Datatype::Quantity => quantity(property, rng, out),
        Datatype::Time => time(rng, out),
        Datatype::Coordinate => coordinate(rng, out),
    }
}

fn entity_id(kind: &str, letter: &str, number: u64, out: &mut Vec<u8>) {
    put!(out, r#"{"entity-type":""#, kind, r#"","numeric-id":"#, number, r#","id":""#, letter, number, "\"}");
}

/// Each property keeps to one pattern.
fn external_id(property: Property, rng: &mut Rng, out: &mut Vec<u8>) {
    let record = rng.u64(..40_000_000);
    match property.number % 5 {
        1 => put!(out, "\"10.", 1000 + rng.skewed(9000), r"\/J.", rng.u64(1990..2027), ".", record, "\""),
        2 => put!(out, "\"n", record, "-", rng.u64(..10_000), "\""),
        _ => put!(out, "\"", record, "\""),
    }
}

fn quantity(property: Property, rng: &mut Rng, out: &mut Vec<u8>) {
    let (whole, fraction) = (1 + rng.skewed(1_000_000), rng.u64(1..1000));
    put!(out, r#"{"amount":"+"#, whole, ".", fraction, r#"","unit":""#);
    match classes::UNITS.get(property.number as usize % (classes::UNITS.len() + 2)) {
        Some(&unit) => put!(out, ENTITY_URI, unit),
        None => put!(out, "1"),
    }
    if rng.chance(0.2) {
        put!(out, r#"","upperBound":"+"#, whole + 1, ".", fraction, r#"","lowerBound":"+"#, whole - 1, ".", fraction);
    }
    put!(out, "\"}");
}

fn time(rng: &mut Rng, out: &mut Vec<u8>) {
    let year = 2026 - rng.skewed(512);
    let (month, day, precision) = if rng.chance(0.75) { (rng.u8(1..13), rng.u8(1..29), "11") } else { (0, 0, "9") };
    let calendar = if year < 1583 { "1985786" } else { "1985727" };
    put!(out, r#"{"time":"+"#, year, "-", TwoDigits(month), "-", TwoDigits(day), r#"T00:00:00Z","timezone":0,"#);
    put!(out, r#""before":0,"after":0,"precision":"#, precision, r#","calendarmodel":""#, ENTITY_URI, calendar, "\"}");
}

fn coordinate(rng: &mut Rng, out: &mut Vec<u8>) {
    for (field, degrees) in [(r#"{"latitude":"#, 90), (r#","longitude":"#, 180)] {
        let sign = if rng.chance(0.3) { "-" } else { "" };
        put!(out, field, sign, rng.u64(..degrees), ".", rng.u64(1..100_000_000));
    }
    let precision = ["0.0001", "1.0e-6", "0.00027777777777778"][rng.usize(..3)];
    put!(out, r#","altitude":null,"precision":"#, precision, r#","globe":""#, ENTITY_URI, "2\"}");
}
