//! Random entities, with a null or a gap at every level.

use std::ops::Range;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

type Json = BoxedStrategy<Value>;

/// Text with escapes, wide characters, and now and then a length that takes more than a byte.
pub(crate) fn text() -> Json {
    let character = || select(&['a', 'b', 'Z', '7', ' ', '"', '\\', '\n', 'é', '語', '🦀']);
    prop_oneof![19 => vec(character(), 0..12), 1 => vec(character(), 200..300)]
        .prop_map(|text| String::from_iter(text).into())
        .boxed()
}

/// A random entity, without an id yet.
pub(crate) fn entity() -> Json {
    let term = || whole([("value", text())]);
    let link = || whole([("title", text()), ("badges", list(text()))]);
    whole([
        ("type", word(&["item", "property", "novel"])),
        ("lastrevid", integer()),
        ("labels", map(["en", "de", "mul"], term())),
        ("aliases", map(["en", "fr"], list(term()))),
        ("sitelinks", map(["enwiki", "dewiki"], link())),
        ("claims", map(["P1", "P2", "P3"], list(statement()))),
    ])
}

/// Entities with different ids, each as a line.
pub(crate) fn lines(count: Range<usize>) -> impl Strategy<Value = Vec<String>> {
    vec(entity(), count).prop_map(|entities| {
        entities.into_iter().enumerate().map(|(number, entity)| with_id(number, entity).to_string()).collect()
    })
}

pub(crate) fn with_id(number: usize, mut entity: Value) -> Value {
    entity["id"] = format!("Q{number}").into();
    entity
}

fn statement() -> Json {
    let snaks = || map(["P4", "P5"], list(snak()));
    with_gaps([
        ("mainsnak", snak()),
        ("id", text()),
        ("rank", word(&["normal", "preferred", "deprecated"])),
        ("qualifiers", snaks()),
        ("qualifiers-order", list(text())),
        ("references", list(whole([("hash", text()), ("snaks", snaks())]))),
    ])
}

fn snak() -> Json {
    let of = |kind: &'static str, value: Json| {
        let constant = |word: &str| Just(json!(word)).boxed();
        let datavalue = whole([("type", constant(kind)), ("value", value)]);
        with_gaps([
            ("snaktype", constant("value")),
            ("property", constant("P1")),
            ("datatype", constant(kind)),
            ("datavalue", datavalue),
        ])
    };
    let id = (0..50).prop_map(|number| json!(format!("Q{number}"))).boxed();
    let fraction = || (-0.5..0.5f64).prop_map_into().boxed();
    let longitude = any::<i8>().prop_map_into().boxed();
    prop_oneof![
        of("string", text()),
        of("wikibase-entityid", with_gaps([("id", id), ("numeric-id", integer())])),
        of("time", with_gaps([("time", text()), ("timezone", integer()), ("precision", integer())])),
        of("quantity", with_gaps([("amount", text()), ("unit", word(&["1"]))])),
        of(
            "globecoordinate",
            with_gaps([("latitude", fraction()), ("longitude", longitude), ("precision", fraction())])
        ),
    ]
    .boxed()
}

fn word(words: &'static [&'static str]) -> Json {
    select(words).prop_map_into().boxed()
}

/// An integer of any width and either sign.
fn integer() -> Json {
    (any::<i64>(), 0..64).prop_map(|(number, shift)| json!(number >> shift)).boxed()
}

fn list(element: Json) -> Json {
    vec(option::weighted(0.9, element), 0..3).prop_map_into().boxed()
}

fn map<const N: usize>(keys: [&'static str; N], value: Json) -> Json {
    object(keys.map(|key| (key, option::of(value.clone()).boxed())))
}

fn whole<const N: usize>(members: [(&'static str, Json); N]) -> Json {
    object(members.map(|(name, value)| (name, value.prop_map(Some).boxed())))
}

fn with_gaps<const N: usize>(members: [(&'static str, Json); N]) -> Json {
    object(members.map(|(name, value)| (name, option::weighted(5.0 / 6.0, value).boxed())))
}

fn object<const N: usize>(members: [(&'static str, BoxedStrategy<Option<Value>>); N]) -> Json {
    let members = members.map(|(name, value)| value.prop_map(move |value| Some(name).zip(value)));
    Vec::from(members).prop_map(|members| members.into_iter().flatten().collect()).boxed()
}
