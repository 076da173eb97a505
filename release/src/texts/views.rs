//! `views.sql`: a release, ready to query in DuckDB.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use wikiparq_proto::Table;
use wikiparq_proto::manifest::Manifest;

use super::signature;
use super::templates::{sql_type, templates};
use crate::Release;

/// Renders `views.sql`. The views name each file, because with a pattern a lost part would only mean fewer rows.
pub fn render(manifest: &Manifest) -> Result<String> {
    let view = |table: Table| {
        let files = manifest.files_in(table);
        let mut paths = files.map(|file| format!("'{}'", file.path.replace('\'', "''")));
        let nulls = table.columns().iter().map(|column| format!("absent::{} AS \"{}\"", sql_type(column), column.name));
        json!({"name": table, "paths": paths.join(",\n    "), "nulls": nulls.format(", ").to_string()})
    };
    let tables = Table::readable().map(view).collect_vec();
    let present = manifest.files.iter().map(|file| file.table).unique().collect_vec();
    let facts = json!({
        "tables": tables,
        "present": present,
        "has_every_entity": !manifest.is_partial_copy && !manifest.options.filters.chooses_entities(),
        "is_partial_copy": manifest.is_partial_copy,
    });
    let views = templates()?.render_str(include_str!("views.sql.jinja"), minijinja::value::Serde(facts))?;
    Ok(signature::sign(&views, signature::SQL))
}

/// Writes a release's views, or brings them up to date.
pub fn write(release: &Release, manifest: &Manifest) -> Result<()> {
    let path = release.layout.views();
    let views = render(manifest)?;
    if signature::is_due(release, &path, &views)? {
        release.put(&path, views.as_bytes())?;
    }
    Ok(())
}
