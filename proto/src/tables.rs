//! Every table, declared once. A new one needs a number, a spec and its columns, all in this file.

use strum::VariantArray;

use crate::Set;
use crate::schema::{Columns, TEXT_ELEMENT, fields, id, key};
use crate::snaks::{property_snaks, reference, snak};
use crate::table_spec::{Audience, Processed, Split, TableSpec, UNSPLIT};

/// A table. Its name is its variant's in snake case. Ledgers hold its number, so add new tables at the end.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    prost::Enumeration,
    VariantArray,
    strum::IntoStaticStr,
    strum::Display,
    strum::EnumString,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each spec has a sentence")]
#[repr(i32)]
pub enum Table {
    Labels = 0,
    Descriptions = 1,
    Aliases = 2,
    Links = 3,
    Claims = 4,
    Entities = 5,
    ClaimsLabels = 6,
    Unmapped = 7,
    Refs = 8,
    Revisions = 9,
    Names = 10,
}

/// The base spec: a public table that is parsed from the dump. Other specs say only how they differ from it.
const PARSED: TableSpec<Table> = TableSpec {
    sentence: "",
    columns: &[],
    split: None,
    distinct_by: None,
    spans_sets: false,
    audience: Audience::Public,
    dump_member: None,
    derived_from: &[],
    // The scratch of claims is the largest. It is deleted once refs are sorted, before other tables need room.
    waits_for: &[Table::Refs],
    waits_in_both_sets: &[],
    processed: Processed { with_sets: false, alone: false },
    is_bookkeeping: false,
    packed_per_parquet: 3,
};
const IN_ANY_PROCESSED: Processed = Processed { with_sets: true, alone: true };
const TERMS: TableSpec<Table> =
    TableSpec { columns: term::COLUMNS, split: Some(Split::Language), processed: IN_ANY_PROCESSED, ..PARSED };

impl Table {
    /// The table's declaration.
    #[inline]
    pub const fn spec(self) -> &'static TableSpec<Table> {
        use Table::*;
        match self {
            Labels => &TableSpec { sentence: "One row per label.", dump_member: Some("labels"), ..TERMS },
            Descriptions => &TableSpec {
                sentence: "One row per description.",
                dump_member: Some("descriptions"),
                packed_per_parquet: 6,
                ..TERMS
            },
            Aliases => &TableSpec { sentence: "One row per alias.", dump_member: Some("aliases"), ..TERMS },
            Links => &TableSpec {
                sentence: "One row per sitelink.",
                columns: link::COLUMNS,
                split: Some(Split::Site),
                dump_member: Some("sitelinks"),
                processed: IN_ANY_PROCESSED,
                ..PARSED
            },
            Claims => &TableSpec {
                sentence: "One row per statement. `truthy` marks those of the best rank for their entity and property.",
                columns: claim::COLUMNS,
                dump_member: Some("claims"),
                waits_for: &[],
                processed: IN_ANY_PROCESSED,
                ..PARSED
            },
            Entities => &TableSpec {
                sentence: "One row per entity.",
                columns: entity::COLUMNS,
                processed: Processed { with_sets: true, alone: false },
                ..PARSED
            },
            ClaimsLabels => &TableSpec {
                sentence: "One row per label of a property, value or unit that this set's claims name.",
                columns: claim_label::COLUMNS,
                split: Some(Split::Language),
                distinct_by: Some(&claim_label::FIELD),
                derived_from: &[Refs, Labels],
                waits_for: &[Labels, Names, Descriptions, Aliases, Links, Entities],
                waits_in_both_sets: &[Labels, Names],
                processed: Processed { with_sets: false, alone: true },
                ..PARSED
            },
            Unmapped => &TableSpec {
                sentence: "One row per value that has no column.",
                columns: unmapped::COLUMNS,
                spans_sets: true,
                audience: Audience::Always,
                waits_for: &[],
                ..PARSED
            },
            Refs => &TableSpec {
                sentence: "One row per entity that a set's claims name, and role that they name it in.",
                columns: claim_ref::COLUMNS,
                distinct_by: Some(&claim_ref::FIELD),
                audience: Audience::Internal,
                derived_from: &[Claims],
                waits_for: &[Claims],
                is_bookkeeping: true,
                ..PARSED
            },
            Revisions => &TableSpec {
                sentence: "One row per occurrence of an id. Once it is sorted, only the superseded ones are left.",
                columns: revision::COLUMNS,
                spans_sets: true,
                audience: Audience::Internal,
                waits_for: &[],
                is_bookkeeping: true,
                ..PARSED
            },
            Names => &TableSpec {
                sentence: "One row per label of any entity, for a release that keeps only some entities.",
                columns: term::COLUMNS,
                split: Some(Split::Language),
                distinct_by: Some(&term::VALUE),
                audience: Audience::Internal,
                ..PARSED
            },
        }
    }

    /// Every table, each at the index of its number.
    pub const ALL: [Table; Table::VARIANTS.len()] = *Table::VARIANTS.first_chunk().expect("it has that length");

    /// The tables that `--tables` chooses among.
    pub fn public() -> impl Iterator<Item = Table> + Clone {
        Table::ALL.into_iter().filter(|table| table.is_public())
    }

    /// The tables that a release can have.
    pub fn readable() -> impl Iterator<Item = Table> + Clone {
        Table::ALL.into_iter().filter(|table| table.spec().audience != Audience::Internal)
    }

    /// Whether `--tables` can name the table.
    pub fn is_public(self) -> bool {
        self.spec().audience == Audience::Public
    }

    /// Whether the table is made from other tables, so that its rows are no entity's own.
    pub fn is_derived(self) -> bool {
        !self.spec().derived_from.is_empty()
    }

    /// The table's columns, in order.
    #[inline]
    pub const fn columns(self) -> Columns {
        self.spec().columns
    }

    /// The key that the table's readers most likely want.
    pub fn default_key(self) -> &'static str {
        self.spec().split.map_or(UNSPLIT, Split::default_key)
    }

    /// The set under which this table keeps the rows of `set`'s entities: `Both` if the table spans the sets.
    #[inline]
    pub fn home(self, set: Set) -> Set {
        if self.spec().spans_sets { Set::Both } else { set }
    }
}

fields! {
    /// A label, description or alias.
    term { VALUE = 0 "value" Text; }
    pub const COLUMNS: Columns = &[id("id"), key(Split::Language.column()), VALUE];
}

fields! {
    /// A sitelink.
    link {
        TITLE = 0 "title" Text;
        BADGES = 1 "badges" List(&TEXT_ELEMENT);
    }
    pub const COLUMNS: Columns = &[id("id"), key(Split::Site.column()), TITLE, BADGES];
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
    /// A statement.
    claim {
        TYPE = 6 "statement_type" Word(&["statement", "claim"]);
        ID = 7 "statement_id" Text;
        RANK = 8 "rank" Word(&["normal", "preferred", "deprecated"]);
        REFERENCES = 9 "references" List(&reference::ELEMENT);
        QUALIFIERS = 10 "qualifiers" List(&property_snaks::ELEMENT);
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
    pub const COLUMNS: Columns = &[FIELD, id("ref"), key(Split::Language.column()), LABEL];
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
    claim_ref { FIELD = 0 "field" claim_label::FIELD.kind; }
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
