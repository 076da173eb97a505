//! Spells out what a release was filtered by.

use wikiparq_proto::Filters;

use crate::human;

/// Filters as the flags that ask for them.
pub fn as_flags(filters: &Filters) -> Vec<String> {
    let Filters { languages, sites, properties, tables, claims, instance_of, ids } = filters;
    let lists = [
        ("languages", languages),
        ("sites", sites),
        ("properties", properties),
        ("tables", tables),
        ("instance-of", instance_of),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(flag, list)| Filters::spell(flag, &list.join(",")));
    let claims = claims.iter().map(|claim| Filters::spell("claim", claim));
    lists
        .chain(claims)
        .chain(ids.map(|count| Filters::spell("ids", &format!("({})", human::counted(count, "id")))))
        .collect()
}
