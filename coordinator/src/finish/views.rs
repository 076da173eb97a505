//! `views.sql`: a release, ready to query in DuckDB.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use wikiparq_proto::Table;
use wikiparq_proto::manifest::Manifest;
use wikiparq_tables::schema;
use wikiparq_worker::Release;

use super::types::{sql_type, templates};

/// The views name each file, because with a pattern a lost part would only mean fewer rows.
pub(crate) fn render(manifest: &Manifest) -> Result<String> {
    let view = |table: Table| {
        let files = manifest.files.iter().filter(|file| file.table == table);
        let mut paths = files.map(|file| format!("'{}'", file.path.replace('\'', "''")));
        let nulls =
            schema::columns(table).iter().map(|column| format!("absent::{} AS \"{}\"", sql_type(column), column.name));
        json!({"name": table, "paths": paths.join(",\n    "), "nulls": nulls.format(", ").to_string()})
    };
    let tables = Table::PUBLIC.into_iter().chain([Table::Unmapped]).map(view).collect_vec();
    // Then claims_labels only repeats what `labels` has.
    let has_every_label = !manifest.is_partial_copy
        && !manifest.options.filters.chooses_entities()
        && [Table::Labels, Table::Entities].iter().all(|&table| manifest.files.iter().any(|file| file.table == table));
    let present = manifest.files.iter().map(|file| file.table).unique().collect_vec();
    let facts = json!({
        "tables": tables,
        "present": present,
        "has_every_label": has_every_label,
        "is_partial_copy": manifest.is_partial_copy,
    });
    Ok(templates()?.render_str(include_str!("views.sql.jinja"), minijinja::value::Serde(facts))?)
}

/// Brings a promoted release's views up to date.
pub(crate) fn refresh(release: &Release, manifest: &Manifest) -> Result<()> {
    let (path, views) = (release.layout.views(), render(manifest)?);
    if release.get(&path)?.is_none_or(|stored| stored != views) {
        release.put(&path, views.as_bytes())?;
    }
    Ok(())
}
