//! An entity for a person to read, with names in place of ids.

use anyhow::Result;
use itertools::Itertools;
use wikiparq_proto::snaks::{property_snaks, snak, value};
use wikiparq_proto::tables::{claim, claim_label, entity, link, term};
use wikiparq_proto::{Set, Table};
use wikiparq_tables::refs::{ENTITY_URI, Refs};
use wikiparq_tables::rows::{Row, bundles};

use super::finder::{Finder, Found};
use crate::human;

const JULIAN: &str = value::CALENDAR.words()[1];

/// The labels of what some claims name.
pub(super) struct Names<'a> {
    found: Found<'a>,
    /// In order of preference.
    languages: [&'a str; 3],
}

impl<'a> Names<'a> {
    pub(super) fn find(
        finder: &Finder<'a>,
        entities: &Found,
        sets: &[Set],
        languages: [&'a str; 3],
    ) -> Result<Names<'a>> {
        let mut refs = Refs::default();
        let claims = entities.0.values().flatten().filter(|(file, _)| file.table == Table::Claims);
        claims.flat_map(|(_, bytes)| bundles(bytes)).for_each(|bundle| refs.add_claims(bundle));
        let ids = refs
            .ids()
            .map(String::from_utf8_lossy)
            .flat_map(|id| [format!("{ENTITY_URI}{id}"), id.into_owned()])
            .sorted()
            .collect_vec();
        // In a subset, only claims_labels has the names of the entities that were left out.
        let is_joined = finder.promoted.manifest.options.filters.keeps_table(Table::ClaimsLabels);
        let mut found = Found::default();
        finder.find(&ids, &mut found, |file| {
            let has_names = if is_joined {
                file.table == Table::ClaimsLabels && (sets.is_empty() || sets.contains(&file.set))
            } else {
                file.table == Table::Labels
            };
            has_names && languages.contains(&file.key.as_str())
        })?;
        Ok(Names { found, languages })
    }

    /// The rows in the first language that has any.
    fn preferred<'r>(&self, found: &'r Found, id: &str, table: Table) -> Vec<Row<'r>> {
        let rows_in = |language: &&str| {
            found.rows(id, table).filter(|(key, _)| key == language).map(|(_, row)| row).collect_vec()
        };
        self.languages.iter().map(rows_in).find(|rows| !rows.is_empty()).unwrap_or_default()
    }

    /// `name (id)`, for an id or a unit's URI.
    fn of(&self, reference: &str) -> String {
        let id = reference.strip_prefix(ENTITY_URI).unwrap_or(reference);
        let joined = self
            .preferred(&self.found, reference, Table::ClaimsLabels)
            .first()
            .and_then(|row| row.text(&claim_label::LABEL));
        let name = joined.or_else(|| self.preferred(&self.found, id, Table::Labels).first()?.text(&term::VALUE));
        name.map_or(id.to_owned(), |name| format!("{name} ({id})"))
    }

    fn snak(&self, row: Row) -> String {
        let shown = match (row.text(&snak::SNAKTYPE), row.child(&snak::DATAVALUE)) {
            (_, Some(fields)) => self.value(fields),
            (Some("novalue"), _) => "no value".into(),
            (Some("somevalue"), _) => "unknown value".into(),
            _ if row.get(&snak::VALUE_TYPE).is_some() => "(an unmapped value, which --json shows)".into(),
            _ => "(a value that is absent or unmapped: see --json)".into(),
        };
        format!("{}: {shown}", self.of(row.text(&snak::PROPERTY).unwrap_or_default()))
    }

    fn value(&self, fields: Row) -> String {
        let degrees = |wrapper, number| {
            fields.child(wrapper).and_then(|wrapper| wrapper.get(number)).map(|number| number.to_json())
        };
        if let Some(id) = fields.text(&value::ID) {
            self.of(id)
        } else if let Some(amount) = fields.text(&value::AMOUNT) {
            let unit = fields.text(&value::UNIT).filter(|&unit| unit != "1").map(|unit| format!(" {}", self.of(unit)));
            format!("{}{}", amount.trim_start_matches('+'), unit.unwrap_or_default())
        } else if let Some(time) = fields.text(&value::TIME) {
            let precision =
                fields.child(&value::PRECISION).map_or(11, |wrapper| wrapper.int(&value::PRECISION_INTEGER));
            let remark = match precision {
                ..=5 => " (roughly)",
                6 => " (millennium)",
                7 => " (century)",
                8 => " (decade)",
                10.. if fields.text(&value::CALENDAR) == Some(JULIAN) => " (Julian)",
                _ => "",
            };
            date(time, precision) + remark
        } else if let Some(text) = fields.text(&value::TEXT) {
            format!("{text} [{}]", fields.text(&value::LANGUAGE).unwrap_or_default())
        } else if let Some((latitude, longitude)) =
            degrees(&value::LATITUDE, &value::LATITUDE_NUMBER).zip(degrees(&value::LONGITUDE, &value::LONGITUDE_NUMBER))
        {
            format!("{latitude}, {longitude}")
        } else {
            fields.text(&value::STRING).unwrap_or_default().to_owned()
        }
    }
}

/// As much of a time as its precision vouches for: 9 is a year, 10 a month, and 11 a day.
fn date(time: &str, precision: i64) -> String {
    let day = time.trim_start_matches('+').split('T').next().unwrap_or_default();
    // Old dumps pad the year to eleven digits.
    let padding = day
        .find('-')
        .map_or(0, |year| day.bytes().take(year.saturating_sub(4)).take_while(|&digit| digit == b'0').count());
    let day = &day[padding..];
    let dropped = (11 - precision.clamp(9, 11)) as usize;
    day.rsplitn(dropped + 1, '-').last().unwrap_or(day).to_owned()
}

pub(super) fn entity(id: &str, found: &Found, names: &Names) -> String {
    let terms =
        |table| names.preferred(found, id, table).into_iter().filter_map(|row| row.text(&term::VALUE)).join(", ");
    let mut lines = vec![format!("{id}  {}", terms(Table::Labels)), terms(Table::Descriptions)];
    lines.extend(
        Some(terms(Table::Aliases))
            .filter(|aliases| !aliases.is_empty())
            .map(|aliases| format!("also known as: {aliases}")),
    );
    for (_, row) in found.rows(id, Table::Entities) {
        let revision = row.get(&entity::LASTREVID).map(|revision| format!("revision {}", revision.int()));
        lines.push(
            [row.text(&entity::TYPE), row.text(&entity::DATATYPE), revision.as_deref(), row.text(&entity::MODIFIED)]
                .into_iter()
                .flatten()
                .join(", "),
        );
    }
    lines.retain(|line| !line.is_empty());
    lines.extend(found.rows(id, Table::Claims).next().map(|_| String::new()));
    for (_, row) in found.rows(id, Table::Claims) {
        let rank = row.text(&claim::RANK).filter(|&rank| rank != "normal").map(|rank| format!("  [{rank}]"));
        lines.push(format!("  {}{}", names.snak(row), rank.unwrap_or_default()));
        let qualifiers = row.list(&claim::QUALIFIERS).flat_map(|entry| entry.fields().list(&property_snaks::SNAKS));
        lines.extend(qualifiers.map(|qualifier| format!("      {}", names.snak(qualifier.fields()))));
    }
    lines.extend(found.rows(id, Table::Links).next().map(|_| String::new()));
    lines.extend(
        found
            .rows(id, Table::Links)
            .map(|(site, row)| format!("  {site}: {}", row.text(&link::TITLE).unwrap_or_default())),
    );
    lines.iter().map(|line| human::printable(line.trim_end()) + "\n").collect()
}
