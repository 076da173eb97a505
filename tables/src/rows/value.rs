//! Looks inside packed rows, field by field.

use serde_json::{Map, Value as Json};
use wikiparq_proto::schema::{Field, Kind};

use super::packed::{END, number_at, number_of, step, text_at, wire};

/// A row or struct, from its first field to its `END`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a>(pub(crate) &'a [u8]);

/// A non-null value, with the field that explains it.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    field: &'static Field,
    /// Starts at the value's tag.
    bytes: &'a [u8],
}

/// The position after the value whose tag is at `at`, with all that it nests.
fn skip(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    loop {
        depth += i32::from(wire::of(bytes[at]) == wire::OPEN) - i32::from(bytes[at] == END);
        at = step(bytes, at);
        if depth == 0 {
            return at;
        }
    }
}

/// The bytes from each value's tag on, up to the `END` of the row, struct or list.
fn values(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let after = |rest: &&[u8]| (rest[0] != END).then(|| skip(rest, 0));
    std::iter::successors(Some(bytes), move |rest| after(rest).map(|at| &rest[at..])).take_while(|rest| rest[0] != END)
}

impl<'a> Row<'a> {
    pub(crate) fn all(mut packed: &'a [u8]) -> impl Iterator<Item = Row<'a>> + use<'a> {
        std::iter::from_fn(move || {
            let mut at = 0;
            while *packed.get(at)? != END {
                at = skip(packed, at);
            }
            packed.split_off(..=at).map(Row)
        })
    }

    /// A field's value, unless it is null.
    pub fn get(&self, field: &'static Field) -> Option<Value<'a>> {
        values(self.0).find(|bytes| number_of(bytes[0]) == field.number).map(|bytes| Value { field, bytes })
    }

    /// A text field's value.
    pub fn text(&self, field: &'static Field) -> Option<&'a str> {
        self.get(field).map(Value::text)
    }

    /// An integer field's value, with null as 0.
    pub fn int(&self, field: &'static Field) -> i64 {
        self.get(field).map_or(0, Value::int)
    }

    /// A struct field's value.
    pub fn child(&self, field: &'static Field) -> Option<Row<'a>> {
        self.get(field).map(Value::fields)
    }

    /// The non-null elements of a list field.
    pub fn list(&self, field: &'static Field) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.get(field).into_iter().flat_map(Value::elements).flatten()
    }

    /// The row's non-null values among `fields`, by name.
    pub fn to_json(&self, fields: &'static [Field]) -> Map<String, Json> {
        fields.iter().filter_map(|field| Some((field.name.to_owned(), self.get(field)?.to_json()))).collect()
    }
}

impl<'a> Value<'a> {
    /// A text or binary value.
    pub fn bytes(self) -> &'a [u8] {
        text_at(self.bytes, 0, self.field.words())
    }

    /// A text value.
    pub fn text(self) -> &'a str {
        str::from_utf8(self.bytes()).expect("text is validated before it is packed")
    }

    /// An integer or boolean value.
    pub fn int(self) -> i64 {
        number_at(self.bytes, 0) as i64
    }

    /// A struct value.
    pub fn fields(self) -> Row<'a> {
        Row(&self.bytes[1..])
    }

    fn elements(self) -> impl Iterator<Item = Option<Value<'a>>> {
        let field = &self.field.children()[0];
        values(&self.bytes[1..]).map(move |bytes| (wire::of(bytes[0]) != wire::NULL).then_some(Value { field, bytes }))
    }

    /// Any value, as JSON.
    pub fn to_json(self) -> Json {
        match self.field.kind {
            Kind::Id | Kind::Key | Kind::Text | Kind::Word(_) | Kind::Binary => {
                String::from_utf8_lossy(self.bytes()).into()
            }
            Kind::Int => self.int().into(),
            Kind::Float => f64::from_bits(self.int() as u64).into(),
            Kind::Bool => (self.int() != 0).into(),
            Kind::Struct(fields) => self.fields().to_json(fields).into(),
            Kind::List(_) => self.elements().map(|element| element.map_or(Json::Null, Value::to_json)).collect(),
        }
    }
}
