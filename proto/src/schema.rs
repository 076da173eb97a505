//! The language in which columns are declared. The parser, the Parquet writer and the Parquet reader all follow it.

/// What a field holds.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// The text that the table is sorted by. It is kept beside an entity's rows, not in them.
    Id,
    /// The text that the table is split by. It is kept once per file.
    Key,
    /// Any text.
    Text,
    /// Text that is nearly always one of these words, most frequent first. Scratch holds a word's index, so add new
    /// words at the end.
    Word(&'static [&'static str]),
    /// Bytes that need not be text.
    Binary,
    /// A 64-bit integer.
    Int,
    /// A 64-bit float.
    Float,
    /// True or false.
    Bool,
    /// Named fields.
    Struct(&'static [Field]),
    /// Any number of one field, whose number is 0.
    List(&'static Field),
}

/// A column, or a field of one. Any may be null.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The number that tags the field's values in packed rows. Unique among its siblings, and below 32.
    pub number: u8,
    /// Its name in Parquet.
    pub name: &'static str,
    /// The type of the field's values.
    pub kind: Kind,
}

impl Field {
    /// The words of a [`Kind::Word`], else none.
    #[inline]
    pub const fn words(&self) -> &'static [&'static str] {
        if let Kind::Word(words) = self.kind { words } else { &[] }
    }

    /// Whether it is the element of a list.
    #[inline]
    pub fn is_element(&self) -> bool {
        self.name == TEXT_ELEMENT.name
    }

    /// The fields of a struct, or the element of a list.
    #[inline]
    pub const fn children(&self) -> &'static [Field] {
        match self.kind {
            Kind::Struct(fields) => fields,
            Kind::List(element) => std::slice::from_ref(element),
            _ => &[],
        }
    }
}

/// An ordinary column or field.
pub const fn field(number: u8, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind }
}

/// The column that a table is sorted by.
pub const fn id(name: &'static str) -> Field {
    field(31, name, Kind::Id)
}

/// The column that a table is split by.
pub(crate) const fn key(name: &'static str) -> Field {
    field(30, name, Kind::Key)
}

/// A table's columns, in order.
pub type Columns = &'static [Field];

/// The element of a list of text.
pub const TEXT_ELEMENT: Field = field(0, "element", Kind::Text);

/// Declares a module with a constant for each field.
macro_rules! fields {
    ($(#[$doc:meta])* $module:ident { $($constant:ident = $number:literal $name:literal $kind:expr;)* } $($more:item)*) => {
        $(#[$doc])*
        #[allow(missing_docs)]
        pub mod $module {
            #[allow(unused_imports)]
            use {super::*, $crate::schema::*, $crate::schema::Kind::*};
            $(pub const $constant: Field = field($number, $name, $kind);)*
            $($more)*
        }
    };
}

pub(crate) use fields;
