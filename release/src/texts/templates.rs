//! What the templates of cards and views share: their settings, and column types as DuckDB spells them.

use itertools::Itertools;
use minijinja::{Environment, UndefinedBehavior};
use wikiparq_proto::schema::{Field, Kind};

/// A column's whole type, nested fields included.
pub(super) fn sql_type(field: &Field) -> String {
    match field.kind {
        Kind::Id | Kind::Key | Kind::Text | Kind::Word(_) => "VARCHAR".into(),
        Kind::Binary => "BLOB".into(),
        Kind::Int => "BIGINT".into(),
        Kind::Float => "DOUBLE".into(),
        Kind::Bool => "BOOLEAN".into(),
        Kind::Struct(fields) => format!(
            "STRUCT({})",
            fields.iter().map(|field| format!("\"{}\" {}", field.name, sql_type(field))).join(", ")
        ),
        Kind::List(element) => format!("{}[]", sql_type(element)),
    }
}

/// The type with only the names of a struct's fields.
pub(super) fn short_type(field: &Field) -> String {
    match field.kind {
        Kind::Struct(fields) => format!("STRUCT({})", fields.iter().map(|field| field.name).join(", ")),
        Kind::List(element) => format!("{}[]", short_type(element)),
        _ => sql_type(field),
    }
}

/// A template environment in which a line with only a block tag leaves no blank line.
pub(super) fn templates() -> anyhow::Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    Ok(templates)
}
