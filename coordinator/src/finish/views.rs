//! `views.sql`: a release, ready to query in DuckDB.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Set, Table};
use wikiparq_tables::schema;

use super::types::{sql_type, templates};

/// DuckDB refuses a pattern that matches no file, so the views name only the folders that have some.
pub(crate) fn render(manifest: &Manifest) -> Result<String> {
    let view = |table: Table| {
        let sets = Set::ALL.into_iter().filter(|&set| manifest.files_of(set, table).next().is_some());
        let pattern = |set| {
            if set == Set::Both { format!("'{table}/*.parquet'") } else { format!("'{set}/{table}/*/*.parquet'") }
        };
        let nulls =
            schema::columns(table).iter().map(|column| format!("NULL::{} AS \"{}\"", sql_type(column), column.name));
        json!({"name": table, "patterns": sets.map(pattern).join(", "), "nulls": nulls.format(", ").to_string()})
    };
    let tables = Table::PUBLIC.into_iter().chain([Table::Unmapped]).map(view).collect_vec();
    Ok(templates()?.render_str(include_str!("views.sql.jinja"), minijinja::value::Serde(json!({"tables": tables})))?)
}
