//! A table's columns as a Parquet schema.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};
use wikiparq_proto::schema::{Columns, Field, Kind};

pub(super) fn message(columns: Columns) -> Result<TypePtr> {
    Ok(Arc::new(Type::group_type_builder("schema").with_fields(types(columns)?).build()?))
}

fn types(fields: &[Field]) -> Result<Vec<TypePtr>> {
    fields.iter().map(|field| parquet_type(field).map(Arc::new)).collect()
}

fn parquet_type(field: &Field) -> Result<Type> {
    let group = Type::group_type_builder(field.name).with_repetition(Repetition::OPTIONAL);
    let (physical, logical) = match field.kind {
        Kind::Id | Kind::Key | Kind::Text | Kind::Word(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Binary => (Physical::BYTE_ARRAY, None),
        Kind::Int => (Physical::INT64, None),
        Kind::Float => (Physical::DOUBLE, None),
        Kind::Bool => (Physical::BOOLEAN, None),
        Kind::Struct(fields) => return group.with_fields(types(fields)?).build(),
        Kind::List(_) => {
            let repeated = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let repeated = repeated.with_fields(types(field.children())?).build()?;
            return group.with_logical_type(Some(LogicalType::List)).with_fields(vec![Arc::new(repeated)]).build();
        }
    };
    Type::primitive_type_builder(field.name, physical).with_logical_type(logical).build()
}

/// The dotted path of each leaf that holds a value of its own.
pub(super) fn leaf_paths(fields: &[Field], prefix: &str, paths: &mut Vec<String>) {
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        match field.kind {
            Kind::Key => {}
            Kind::Struct(children) => leaf_paths(children, &format!("{path}."), paths),
            Kind::List(_) => leaf_paths(field.children(), &format!("{path}.list."), paths),
            _ => paths.push(path),
        }
    }
}
