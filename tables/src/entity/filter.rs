//! The plan's filters, as the parser asks about them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use wikiparq_proto::{Filters, Plan, Split, Table};

pub(crate) struct Filter {
    builds: [bool; Table::ALL.len()],
    /// The table is built, or its rows are copied to one that is.
    needs_rows: [bool; Table::ALL.len()],
    languages: Choice,
    sites: Choice,
    properties: Choice,
    /// Whether each key is kept, by table and key number, so that a key is looked up only once.
    kept_keys: [Vec<Option<bool>>; Table::ALL.len()],
    conditions: Vec<Condition>,
    matched_claims: BTreeSet<String>,
}

/// The values of one flag, each with whether it has been seen. An empty choice admits every value.
struct Choice(HashMap<Vec<u8>, bool>);

/// One `--claim`.
struct Condition {
    property: String,
    values: Choice,
    met: bool,
}

impl Choice {
    fn new(values: &[impl AsRef<str>]) -> Choice {
        Choice(values.iter().map(|value| (value.as_ref().into(), false)).collect())
    }

    #[inline(always)]
    fn admits(&mut self, value: &[u8]) -> bool {
        self.0.is_empty() || self.0.get_mut(value).map(|seen| *seen = true).is_some()
    }

    fn seen(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|&(_, &seen)| seen).map(|(value, _)| String::from_utf8_lossy(value).into_owned())
    }
}

impl Filter {
    pub(crate) fn new(plan: &Plan) -> Filter {
        let filters = &plan.filters;
        let condition = |(property, values): (&str, Vec<&str>)| Condition {
            property: property.to_owned(),
            values: Choice::new(&values),
            met: false,
        };
        Filter {
            builds: Table::ALL.map(|table| plan.builds(table)),
            needs_rows: Table::ALL.map(|table| plan.builds(table) || plan.builds(plan.derivation_input(table))),
            languages: Choice::new(&filters.languages),
            sites: Choice::new(&filters.sites),
            properties: Choice::new(&filters.properties),
            kept_keys: Default::default(),
            conditions: filters.claim_conditions().map(condition).collect(),
            matched_claims: BTreeSet::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn builds(&self, table: Table) -> bool {
        self.builds[table as usize]
    }

    #[inline(always)]
    pub(crate) fn keeps_key(&mut self, table: Table, number: u32, key: &[u8]) -> bool {
        match self.kept_keys[table as usize].get(number as usize) {
            Some(&Some(kept)) => kept,
            _ => self.decide_key(table, number as usize, key),
        }
    }

    #[cold]
    fn decide_key(&mut self, table: Table, number: usize, key: &[u8]) -> bool {
        let chosen = match table.spec().split {
            Some(Split::Site) => self.sites.admits(key),
            // `mul` is always kept, because many items have their only label in it.
            _ => self.languages.admits(key) || key == b"mul",
        };
        let kept = chosen && self.needs_rows[table as usize];
        let decided = &mut self.kept_keys[table as usize];
        decided.resize(decided.len().max(number + 1), None);
        decided[number] = Some(kept);
        kept
    }

    #[inline(always)]
    pub(crate) fn keeps_property(&mut self, property: &[u8]) -> bool {
        self.properties.admits(property) && self.builds(Table::Claims)
    }

    #[inline(always)]
    pub(super) fn asks_about(&self, property: &[u8]) -> bool {
        self.conditions.iter().any(|condition| condition.property.as_bytes() == property)
    }

    pub(super) fn begin_entity(&mut self) {
        self.conditions.iter_mut().for_each(|condition| condition.met = false);
    }

    /// Notes a truthy statement, and the entity that it names if it names one.
    pub(super) fn saw_truthy(&mut self, property: &[u8], target: Option<&str>) {
        for condition in self.conditions.iter_mut().filter(|condition| condition.property.as_bytes() == property) {
            condition.met |= condition.values.admits(target.unwrap_or_default().as_bytes());
            if !self.matched_claims.contains(&condition.property) {
                self.matched_claims.insert(condition.property.clone());
            }
        }
    }

    pub(super) fn chooses_entity(&self) -> bool {
        self.conditions.iter().all(|condition| condition.met)
    }

    /// The values that matched something, as [`Filters::values`] spells them.
    pub(crate) fn into_matched(self) -> Vec<String> {
        let mut matched = Vec::new();
        for (flag, choice) in [("languages", &self.languages), ("sites", &self.sites), ("properties", &self.properties)]
        {
            matched.extend(choice.seen().map(|value| Filters::spell(flag, &value)));
        }
        matched.extend(self.matched_claims.iter().map(|property| Filters::spell("claim", property)));
        for Condition { property, values, .. } in &self.conditions {
            matched.extend(values.seen().map(|value| Filters::spell("claim", &format!("{property}:{value}"))));
        }
        matched.sort_unstable();
        matched
    }
}
