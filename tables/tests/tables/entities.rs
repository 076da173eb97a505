//! Random entities, with a null or a gap at every level.

use fastrand::Rng;
use serde_json::{Value, json};

/// Text with escapes, wide characters, and now and then a length that takes more than a byte.
pub(crate) fn text(rng: &mut Rng) -> String {
    let length = if rng.u32(..20) == 0 { rng.usize(200..300) } else { rng.usize(..12) };
    (0..length).map(|_| rng.choice(['a', 'b', 'Z', '7', ' ', '"', '\\', '\n', 'é', '語', '🦀']).unwrap()).collect()
}

pub(crate) fn entity(id: &str, rng: &mut Rng) -> Value {
    let term = |rng: &mut Rng| json!({"value": text(rng)});
    let link = |rng: &mut Rng| json!({"title": text(rng), "badges": list(rng, |rng| text(rng).into())});
    json!({
        "id": id,
        "type": rng.choice(["item", "property", "novel"]),
        "lastrevid": integer(rng),
        "labels": map(rng, ["en", "de", "mul"], term),
        "aliases": map(rng, ["en", "fr"], |rng| list(rng, term)),
        "sitelinks": map(rng, ["enwiki", "dewiki"], link),
        "claims": map(rng, ["P1", "P2", "P3"], |rng| list(rng, statement)),
    })
}

fn statement(rng: &mut Rng) -> Value {
    let snaks = |rng: &mut Rng| map(rng, ["P4", "P5"], |rng| list(rng, snak));
    let reference = |rng: &mut Rng| json!({"hash": text(rng), "snaks": snaks(rng)});
    let statement = json!({
        "mainsnak": snak(rng),
        "id": text(rng),
        "rank": rng.choice(["normal", "preferred", "deprecated"]),
        "qualifiers": snaks(rng),
        "qualifiers-order": list(rng, |rng| text(rng).into()),
        "references": list(rng, reference),
    });
    with_gaps(statement, rng)
}

fn snak(rng: &mut Rng) -> Value {
    let (kind, value) = match rng.u32(..5) {
        0 => ("string", text(rng).into()),
        1 => ("wikibase-entityid", json!({"id": format!("Q{}", rng.u32(..50)), "numeric-id": integer(rng)})),
        2 => ("time", json!({"time": text(rng), "timezone": integer(rng), "precision": integer(rng)})),
        3 => ("quantity", json!({"amount": text(rng), "unit": "1"})),
        _ => ("globecoordinate", json!({"latitude": rng.f64() - 0.5, "longitude": rng.i8(..), "precision": rng.f64()})),
    };
    let datavalue = json!({"type": kind, "value": with_gaps(value, rng)});
    with_gaps(json!({"snaktype": "value", "property": "P1", "datatype": kind, "datavalue": datavalue}), rng)
}

/// Of any width and either sign.
fn integer(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u32(..64)
}

fn list(rng: &mut Rng, element: impl Fn(&mut Rng) -> Value) -> Value {
    (0..rng.u32(..3)).map(|_| if rng.u32(..10) == 0 { Value::Null } else { element(rng) }).collect()
}

fn map<const N: usize>(rng: &mut Rng, keys: [&str; N], value: impl Fn(&mut Rng) -> Value) -> Value {
    let chosen: Vec<_> = keys.into_iter().filter(|_| rng.bool()).collect();
    chosen.into_iter().map(|key| (key, value(rng))).collect()
}

fn with_gaps(mut value: Value, rng: &mut Rng) -> Value {
    if let Value::Object(members) = &mut value {
        members.retain(|_, _| rng.u32(..6) > 0);
    }
    value
}
