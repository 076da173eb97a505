//! An entity's rows, put back into the form that the dump has.

use serde_json::{Map, Value as Json, json};
use wikiparq_proto::Table;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::schema::Field;
use wikiparq_proto::snaks::{property_snaks, reference, snak, value};
use wikiparq_proto::tables::{claim, entity, link, term, unmapped};
use wikiparq_tables::rows::Row;

use super::finder::Found;

pub(super) fn entity(id: &str, found: &Found, manifest: &Manifest) -> Json {
    let mut entity = json!({"id": id});
    for (name, value) in found.rows(id, Table::Entities).flat_map(|(_, row)| row.to_json(entity::COLUMNS)) {
        entity[name] = value;
    }
    for table in [Table::Labels, Table::Descriptions, Table::Aliases] {
        let terms = &mut entity[table.to_string()];
        *terms = json!({});
        for (language, row) in found.rows(id, table) {
            let term = json!({"language": language, "value": row.text(&term::VALUE)});
            if table == Table::Aliases { push(&mut terms[language], term) } else { terms[language] = term }
        }
    }
    entity["claims"] = json!({});
    for (_, row) in found.rows(id, Table::Claims) {
        push(&mut entity["claims"][row.text(&snak::PROPERTY).unwrap_or_default()], statement(row));
    }
    entity["sitelinks"] = json!({});
    for (site, row) in found.rows(id, Table::Links) {
        let badges = row.get(&link::BADGES).map_or(json!([]), |badges| badges.to_json());
        entity["sitelinks"][site] = json!({"site": site, "title": row.text(&link::TITLE), "badges": badges});
    }
    // An empty map would say that the entity has none.
    for (table, name) in Table::public().filter_map(|table| Some((table, table.spec().dump_member?))) {
        let is_not_copied = manifest.is_partial_copy && !manifest.has_table(table);
        if is_not_copied || !manifest.options.filters.keeps_table(table) {
            entity.as_object_mut().map(|members| members.shift_remove(name));
        }
    }
    for (_, row) in found.rows(id, Table::Unmapped) {
        if let Some((path, Ok(value))) =
            row.text(&unmapped::PATH).zip(row.text(&unmapped::JSON).map(serde_json::from_str))
        {
            // Commons calls its claims `statements`.
            let path = path.strip_prefix("statements.").map_or(path.to_owned(), |rest| format!("claims.{rest}"));
            restore(&mut entity, &path, value);
        }
    }
    entity
}

fn push(list: &mut Json, element: Json) {
    match list {
        Json::Array(elements) => elements.push(element),
        absent => *absent = json!([element]),
    }
}

/// Copies the fields that are not null, each under its name in the dump.
fn copy(row: Row, fields: &[(&str, &'static Field)], object: &mut Json) {
    for &(name, field) in fields {
        if let Some(value) = row.get(field) {
            object[name] = value.to_json();
        }
    }
}

fn statement(row: Row) -> Json {
    let mut statement = json!({"mainsnak": snak(row)});
    copy(row, &[("type", &claim::TYPE), ("id", &claim::ID), ("rank", &claim::RANK)], &mut statement);
    if row.get(&claim::QUALIFIERS).is_some() {
        statement["qualifiers"] = snaks_by_property(row, &claim::QUALIFIERS);
    }
    copy(row, &[("qualifiers-order", &claim::ORDER)], &mut statement);
    for source in row.list(&claim::REFERENCES).map(|source| source.fields()) {
        let mut object = json!({"snaks": snaks_by_property(source, &reference::SNAKS)});
        copy(source, &[("hash", &reference::HASH), ("snaks-order", &reference::ORDER)], &mut object);
        push(&mut statement["references"], object);
    }
    statement
}

fn snaks_by_property(row: Row, field: &'static Field) -> Json {
    let member = |entry: Row| {
        (
            entry.text(&property_snaks::KEY).unwrap_or_default().to_owned(),
            entry.list(&property_snaks::SNAKS).map(|one| snak(one.fields())).collect(),
        )
    };
    row.list(field).map(|entry| member(entry.fields())).collect::<Map<_, _>>().into()
}

fn snak(row: Row) -> Json {
    let mut snak = json!({});
    copy(row, &[("snaktype", &snak::SNAKTYPE), ("property", &snak::PROPERTY), ("hash", &snak::HASH)], &mut snak);
    if let Some(fields) = row.child(&snak::DATAVALUE) {
        let mut members = fields.to_json(value::FIELDS);
        // Precision, latitude and longitude are structs that hold one number.
        for member in members.values_mut() {
            if let Some(number) = member.as_object().and_then(|wrapper| wrapper.values().next()) {
                *member = number.clone();
            }
        }
        snak["datavalue"]["value"] = members.remove(value::STRING.name).unwrap_or(members.into());
    }
    if let Some(kind) = row.text(&snak::VALUE_TYPE) {
        snak["datavalue"]["type"] = kind.into();
    }
    copy(row, &[("datatype", &snak::DATATYPE)], &mut snak);
    snak
}

/// Puts an unmapped value back at its path, unless something else has taken the place.
fn restore(entity: &mut Json, path: &str, value: Json) -> Option<()> {
    let mut place = entity;
    let mut steps = wikiparq_tables::path_steps(path).peekable();
    while let Some(step) = steps.next() {
        place = match step {
            wikiparq_tables::PathStep::Name(name) => {
                if place.is_null() {
                    *place = json!({});
                }
                place.as_object_mut()?.entry(name).or_insert(Json::Null)
            }
            wikiparq_tables::PathStep::Index(index) => {
                if place.is_null() {
                    *place = json!([]);
                }
                let elements = place.as_array_mut()?;
                let index = index.min(elements.len());
                // An element that was unmapped whole left no row.
                if index == elements.len() || (steps.peek().is_none() && !elements[index].is_null()) {
                    elements.insert(index, Json::Null);
                }
                &mut elements[index]
            }
        };
    }
    (place.is_null() || place.as_object().is_some_and(Map::is_empty)).then(|| *place = value)
}
