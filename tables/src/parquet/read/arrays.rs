//! Arrow arrays to packed rows. Fields are matched by name, so their order and presence are up to the file.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, StringArray, StructArray, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::DataType;
use wikiparq_proto::schema::{Field, Kind};

use crate::rows::Packer;
use crate::{Error, Result};

/// The columns of a struct, each paired with the field that it fills. Columns that are all null are left out.
pub(crate) struct Packable {
    columns: Vec<Column>,
    /// Columns that fill no field, with their paths.
    foreign: Vec<(String, ArrayRef)>,
}

/// Values that have no field, as their paths and JSON.
pub(crate) type Foreign = Vec<(String, Vec<u8>)>;

struct Column {
    field: Field,
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Text(StringArray),
    Binary(BinaryArray),
    Int(Int64Array),
    Float(Float64Array),
    Bool(BooleanArray),
    Struct(Packable),
    List(OffsetBuffer<i32>, Box<Column>),
}

/// Where the entries of each row of a list or map are, and the entries.
pub(crate) struct Entries {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    pub(crate) values: ArrayRef,
}

impl Entries {
    #[inline]
    pub(crate) fn of_row(&self, row: usize) -> Range<usize> {
        let is_null = self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        if is_null { 0..0 } else { self.offsets[row] as usize..self.offsets[row + 1] as usize }
    }
}

/// Views a list or a map as entries.
pub(crate) fn entries_of(array: &ArrayRef) -> Option<Entries> {
    let (offsets, values) = match (array.as_list_opt::<i32>(), array.as_map_opt()) {
        (Some(list), _) => (list.offsets(), list.values().clone()),
        (_, Some(map)) => (map.offsets(), Arc::new(map.entries().clone()) as ArrayRef),
        _ if array.data_type().is_null() => (&OffsetBuffer::new_zeroed(array.len()), array.slice(0, 0)),
        _ => return None,
    };
    Some(Entries { offsets: offsets.clone(), nulls: array.nulls().cloned(), values })
}

/// Views a struct as its columns. A writer that infers types gives the type Null to what is null throughout.
pub(crate) fn columns_of(array: &ArrayRef) -> Option<StructArray> {
    let null = || StructArray::new_empty_fields(array.len(), Some(NullBuffer::new_null(array.len())));
    array.as_struct_opt().cloned().or_else(|| array.data_type().is_null().then(null))
}

/// A column that must be there, unless its whole struct is of the type Null.
pub(crate) fn column(columns: &StructArray, name: &str) -> Result<ArrayRef> {
    let null = || (columns.num_columns() == 0).then(|| new_null_array(&DataType::Null, columns.len()));
    columns
        .column_by_name(name)
        .cloned()
        .or_else(null)
        .ok_or_else(|| Error::BadFile(format!("it has no column {name:?}")))
}

/// A [`column`] that must be text.
pub(crate) fn text_column(columns: &StructArray, name: &str) -> Result<StringArray> {
    let column = &column(columns, name)?;
    let text = cast_if(column, DataType::Utf8, matches!(column.data_type(), DataType::Binary | DataType::Null));
    let wrong = || Error::BadFile(format!("the column {name:?} is {}, not text", column.data_type()));
    text.map(|text| text.as_string().clone()).ok_or_else(wrong)
}

/// The array as `wanted`, if it is that already or is `akin` and loses nothing.
fn cast_if(array: &ArrayRef, wanted: DataType, akin: bool) -> Option<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    (akin || *array.data_type() == wanted).then(|| cast_with_options(array, &wanted, &strict).ok()).flatten()
}

impl Packable {
    /// Columns named in `handled` are skipped, because the caller reads them.
    pub(crate) fn new(columns: &StructArray, fields: &[Field], handled: &[&str], path: &str) -> Packable {
        let mut packable = Packable { columns: Vec::new(), foreign: Vec::new() };
        for (name, array) in columns.column_names().into_iter().zip(columns.columns()) {
            if handled.contains(&name) || array.logical_null_count() == array.len() {
                continue;
            }
            let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            match fields.iter().find(|field| field.name == name).and_then(|field| Column::new(field, array, &path)) {
                Some(column) => packable.columns.push(column),
                None => packable.foreign.push((path, array.clone())),
            }
        }
        packable
    }

    /// Packs the fields of one row, without ending it.
    #[inline]
    pub(crate) fn pack(&self, row: usize, out: &mut Packer, foreign: &mut Foreign) {
        for column in &self.columns {
            if !column.is_null(row) {
                column.pack(row, out, foreign);
            }
        }
        if !self.foreign.is_empty() {
            self.add_foreign(row, foreign);
        }
    }

    #[cold]
    fn add_foreign(&self, row: usize, foreign: &mut Foreign) {
        for (path, array) in self.foreign.iter().filter(|(_, array)| array.is_valid(row)) {
            let field = Arc::new(arrow_schema::Field::new("", array.data_type().clone(), true));
            let options = EncoderOptions::default();
            let mut json = Vec::new();
            match make_encoder(&field, array, &options) {
                Ok(mut encoder) => encoder.encode(row, &mut json),
                Err(_) => _ = serde_json::to_writer(&mut json, &format!("{:?}", array.slice(row, 1))),
            }
            foreign.push((path.clone(), json));
        }
    }
}

impl Column {
    /// `None` if the array cannot fill the field.
    fn new(field: &Field, array: &ArrayRef, path: &str) -> Option<Column> {
        let found = array.data_type();
        let values = match field.kind {
            Kind::Id | Kind::Key | Kind::Text | Kind::Word(_) => {
                let akin = matches!(found, DataType::Binary | DataType::Null);
                Values::Text(cast_if(array, DataType::Utf8, akin)?.as_string().clone())
            }
            Kind::Binary => Values::Binary(array.as_binary_opt()?.clone()),
            Kind::Int => Values::Int(cast_if(array, DataType::Int64, found.is_integer())?.as_primitive().clone()),
            Kind::Float => Values::Float(cast_if(array, DataType::Float64, found.is_numeric())?.as_primitive().clone()),
            Kind::Bool => Values::Bool(array.as_boolean_opt()?.clone()),
            Kind::Struct(fields) => Values::Struct(Packable::new(array.as_struct_opt()?, fields, &[], path)),
            Kind::List(element) => {
                let Entries { offsets, values, .. } = entries_of(array)?;
                Values::List(offsets, Box::new(Column::new(element, &values, &format!("{path}[]"))?))
            }
        };
        Some(Column { field: *field, nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0), values })
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn pack(&self, row: usize, out: &mut Packer, foreign: &mut Foreign) {
        match &self.values {
            Values::Text(texts) => out.text(&self.field, texts.value(row).as_bytes()),
            Values::Binary(bytes) => out.text(&self.field, bytes.value(row)),
            Values::Int(ints) => out.int(&self.field, ints.value(row)),
            Values::Float(floats) => out.float(&self.field, floats.value(row)),
            Values::Bool(bools) => _ = out.bool(&self.field, bools.value(row)),
            Values::Struct(fields) => {
                out.open(&self.field);
                fields.pack(row, out, foreign);
                out.end();
            }
            Values::List(offsets, element) => {
                let start = out.open(&self.field);
                element.pack_elements(offsets[row] as usize..offsets[row + 1] as usize, out, foreign);
                out.end_list(start);
            }
        }
    }

    #[inline(never)]
    fn pack_elements(&self, rows: Range<usize>, out: &mut Packer, foreign: &mut Foreign) {
        for row in rows {
            if self.is_null(row) { out.null_element() } else { self.pack(row, out, foreign) }
        }
    }
}
