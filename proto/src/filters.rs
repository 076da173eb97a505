//! What a release leaves out on request.

use crate::{Filters, Table};

impl Filters {
    /// The same filters with each list sorted, so that their order does not change a release's identity.
    pub fn in_order(mut self) -> Filters {
        for list in [&mut self.languages, &mut self.sites, &mut self.properties, &mut self.tables, &mut self.claims] {
            list.sort_unstable();
            list.dedup();
        }
        self
    }

    /// Whether nothing is left out.
    pub fn is_empty(&self) -> bool {
        *self == Filters::default()
    }

    /// Whether `--tables` lets this table through.
    pub fn keeps_table(&self, table: Table) -> bool {
        self.tables.is_empty() || self.tables.iter().any(|name| name == <&str>::from(table))
    }

    /// Whether some entities are left out.
    pub fn chooses_entities(&self) -> bool {
        !self.claims.is_empty() || self.is_subset()
    }

    /// Whether the entities were chosen from another release.
    pub fn is_subset(&self) -> bool {
        !self.instance_of.is_empty() || self.ids.is_some()
    }

    /// Each `--claim` as its property and values.
    pub fn claim_conditions(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.claims.iter().map(|claim| match claim.split_once(':') {
            Some((property, values)) => (property, values.split(',').collect()),
            None => (claim.as_str(), Vec::new()),
        })
    }

    /// Every filter value that could match something in a dump, as [`Notes::matched`](crate::Notes) spells it.
    pub fn values(&self) -> Vec<String> {
        let lists = [("languages", &self.languages), ("sites", &self.sites), ("properties", &self.properties)];
        let mut values: Vec<_> =
            lists.iter().flat_map(|(flag, list)| list.iter().map(|value| Filters::spell(flag, value))).collect();
        for (property, wanted) in self.claim_conditions() {
            if wanted.is_empty() {
                values.push(Filters::spell("claim", property));
            }
            values.extend(wanted.iter().map(|value| Filters::spell("claim", &format!("{property}:{value}"))));
        }
        values
    }

    /// One value as the user wrote it: `--languages en`.
    pub fn spell(flag: &str, value: &str) -> String {
        format!("--{flag} {value}")
    }
}
