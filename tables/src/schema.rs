//! The columns of every table. Parser, Parquet writer and Parquet reader all follow these definitions.

use wikiparq_proto::Table;

use self::Kind::{Bool, Float, Int, List, Struct, Text, Word};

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
    /// Marks its values in packed rows. Unique among its siblings, and below 32.
    pub number: u8,
    /// Its name in Parquet.
    pub name: &'static str,
    /// What it holds.
    pub kind: Kind,
}

impl Field {
    /// The words of a [`Kind::Word`], else none.
    pub const fn words(&self) -> &'static [&'static str] {
        if let Kind::Word(words) = self.kind { words } else { &[] }
    }

    /// Whether it is the element of a list.
    pub(crate) fn is_element(&self) -> bool {
        self.name == TEXT_ELEMENT.name
    }

    /// The fields of a struct, or the element of a list.
    pub const fn children(&self) -> &'static [Field] {
        match self.kind {
            Kind::Struct(fields) => fields,
            Kind::List(element) => std::slice::from_ref(element),
            _ => &[],
        }
    }
}

pub(crate) const fn field(number: u8, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind }
}

/// The field that tells the sort column's name.
pub(crate) const fn id(name: &'static str) -> Field {
    field(31, name, Kind::Id)
}

const fn key(name: &'static str) -> Field {
    field(30, name, Kind::Key)
}

/// A table's columns, in order.
pub type Columns = &'static [Field];

/// The element of a list of text.
pub const TEXT_ELEMENT: Field = field(0, "element", Kind::Text);

/// The columns of a table.
pub fn columns(table: Table) -> Columns {
    match table {
        Table::Labels | Table::Descriptions | Table::Aliases | Table::Names => term::COLUMNS,
        Table::Links => link::COLUMNS,
        Table::Claims => claim::COLUMNS,
        Table::Entities => entity::COLUMNS,
        Table::ClaimsLabels => claim_label::COLUMNS,
        Table::Unmapped => unmapped::COLUMNS,
        Table::Refs => reference_to::COLUMNS,
        Table::Revisions => revision::COLUMNS,
    }
}

/// Declares a module with a constant for each field.
macro_rules! fields {
    ($(#[$doc:meta])* $module:ident { $($constant:ident = $number:literal $name:literal $kind:expr;)* } $($more:item)*) => {
        $(#[$doc])*
        #[allow(missing_docs)]
        pub mod $module {
            use super::*;
            $(pub const $constant: Field = field($number, $name, $kind);)*
            $($more)*
        }
    };
}

fields! {
    /// A label, description or alias.
    term { VALUE = 0 "value" Text; }
    pub const COLUMNS: Columns = &[id("id"), key("language"), VALUE];
}

fields! {
    /// A sitelink.
    link {
        TITLE = 0 "title" Text;
        BADGES = 1 "badges" List(&TEXT_ELEMENT);
    }
    pub const COLUMNS: Columns = &[id("id"), key("site"), TITLE, BADGES];
}

fields! {
    /// An entity's own fields.
    entity {
        TYPE = 0 "type" Word(&["item", "property", "lexeme", "mediainfo"]);
        DATATYPE = 1 "datatype" Text;
        NS = 2 "ns" Int;
        TITLE = 3 "title" Text;
        PAGEID = 4 "pageid" Int;
        LASTREVID = 5 "lastrevid" Int;
        MODIFIED = 6 "modified" Text;
    }
    pub const COLUMNS: Columns = &[id("id"), TYPE, DATATYPE, NS, TITLE, PAGEID, LASTREVID, MODIFIED];
}

fields! {
    /// The one struct that holds values of every type.
    value {
        ID = 0 "id" Text;
        STRING = 1 "datavalue__string" Text;
        PRECISION = 2 "precision" Struct(&[PRECISION_INTEGER, PRECISION_NUMBER]);
        TEXT = 3 "text" Text;
        LANGUAGE = 4 "language" Text;
        AMOUNT = 5 "amount" Text;
        UNIT = 6 "unit" Text;
        UPPER_BOUND = 7 "upperBound" Text;
        LOWER_BOUND = 8 "lowerBound" Text;
        TIME = 9 "time" Text;
        TIMEZONE = 10 "timezone" Int;
        BEFORE = 11 "before" Int;
        AFTER = 12 "after" Int;
        CALENDAR = 13 "calendarmodel"
            Word(&["http://www.wikidata.org/entity/Q1985727", "http://www.wikidata.org/entity/Q1985786"]);
        LATITUDE = 14 "latitude" Struct(&[LATITUDE_NUMBER, field(1, "latitude__integer", Int)]);
        LONGITUDE = 15 "longitude" Struct(&[LONGITUDE_NUMBER, field(1, "longitude__integer", Int)]);
        ALTITUDE = 16 "altitude" Float;
        GLOBE = 17 "globe" Word(&["http://www.wikidata.org/entity/Q2"]);
        ENTITY_TYPE = 18 "entity-type" Word(&["item", "property", "lexeme"]);
        NUMERIC_ID = 19 "numeric-id" Int;

        PRECISION_INTEGER = 0 "precision__integer" Int;
        PRECISION_NUMBER = 1 "precision__number" Float;
        LATITUDE_NUMBER = 0 "latitude__number" Float;
        LONGITUDE_NUMBER = 0 "longitude__number" Float;
    }
    pub const FIELDS: &[Field] = &[
        ID, STRING, PRECISION, TEXT, LANGUAGE, AMOUNT, UNIT, UPPER_BOUND, LOWER_BOUND, TIME, TIMEZONE, BEFORE, AFTER,
        CALENDAR, LATITUDE, LONGITUDE, ALTITUDE, GLOBE, ENTITY_TYPE, NUMERIC_ID,
    ];
}

fields! {
    /// A snak. The main snak's fields are columns of claims, with the same numbers.
    snak {
        SNAKTYPE = 0 "snaktype" Word(&["value", "somevalue", "novalue"]);
        PROPERTY = 1 "property" Text;
        HASH = 2 "hash" Text;
        DATAVALUE = 3 "datavalue" Struct(value::FIELDS);
        VALUE_TYPE = 4 "datavalue_type"
            Word(&["wikibase-entityid", "string", "time", "monolingualtext", "quantity", "globecoordinate"]);
        DATATYPE = 5 "datatype" Word(&[
            "wikibase-item", "external-id", "string", "time", "url", "monolingualtext", "quantity", "commonsMedia",
            "globe-coordinate", "wikibase-property",
        ]);
    }
    pub const ELEMENT: Field = field(0, "element", Struct(&[SNAKTYPE, PROPERTY, HASH, DATAVALUE, VALUE_TYPE, DATATYPE]));
}

fields! {
    /// The snaks of one property, among qualifiers or in a reference.
    group {
        KEY = 0 "key" Text;
        SNAKS = 1 "value" List(&snak::ELEMENT);
    }
    pub const ELEMENT: Field = field(0, "element", Struct(&[KEY, SNAKS]));
}

fields! {
    /// One of a statement's references.
    reference {
        HASH = 0 "hash" Text;
        SNAKS = 1 "snaks" List(&group::ELEMENT);
        ORDER = 2 "snaks-order" List(&TEXT_ELEMENT);
    }
    pub const ELEMENT: Field = field(0, "element", Struct(&[HASH, SNAKS, ORDER]));
}

fields! {
    /// A statement.
    claim {
        TYPE = 6 "statement_type" Word(&["statement", "claim"]);
        ID = 7 "statement_id" Text;
        RANK = 8 "rank" Word(&["normal", "preferred", "deprecated"]);
        REFERENCES = 9 "references" List(&reference::ELEMENT);
        QUALIFIERS = 10 "qualifiers" List(&group::ELEMENT);
        ORDER = 11 "qualifiers-order" List(&TEXT_ELEMENT);
        TRUTHY = 12 "truthy" Bool;
    }
    pub const COLUMNS: Columns = &[
        id("id"), snak::SNAKTYPE, snak::PROPERTY, snak::HASH, snak::DATAVALUE, snak::VALUE_TYPE, snak::DATATYPE,
        TYPE, ID, RANK, REFERENCES, QUALIFIERS, ORDER, TRUTHY,
    ];
}

fields! {
    /// A label of something that claims name.
    claim_label {
        FIELD = 0 "field" Word(&["labels", "property-labels", "unit-labels"]);
        LABEL = 1 "label" Text;
    }
    pub const COLUMNS: Columns = &[FIELD, id("ref"), key("language"), LABEL];
}

fields! {
    /// A value that has no column.
    unmapped {
        PATH = 0 "path" Text;
        JSON = 1 "json" Text;
    }
    pub const COLUMNS: Columns = &[id("id"), PATH, JSON];
}

fields! {
    /// An entity that claims name, and in which role.
    reference_to { FIELD = 0 "field" claim_label::FIELD.kind; }
    pub const COLUMNS: Columns = &[id("id"), FIELD];
}

fields! {
    /// One occurrence of an id in a dump.
    revision {
        LASTREVID = 0 "lastrevid" Int;
        SET = 1 "set" Int;
        CHUNK = 2 "chunk" Int;
        RUN = 3 "run" Int;
        ROWS = 4 "rows" List(&COUNT);
        COUNT = 0 "element" Int;
    }
    pub const COLUMNS: Columns = &[id("id"), LASTREVID, SET, CHUNK, RUN, ROWS];
}
