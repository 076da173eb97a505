//! Properties: some common ones under their real numbers, and a long tail of made-up ones.

use self::Datatype::*;
use crate::random::Zipf;
use crate::text::{Put, put};

const LAST_NUMBER: u64 = 12_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Datatype {
    Item,
    OtherProperty,
    Lexeme,
    ExternalId,
    Text,
    Ordinal,
    Url,
    Media,
    Monolingual,
    Quantity,
    Time,
    Coordinate,
}

impl Datatype {
    pub fn name(self) -> &'static str {
        match self {
            Item => "wikibase-item",
            OtherProperty => "wikibase-property",
            Lexeme => "wikibase-lexeme",
            ExternalId => "external-id",
            Text | Ordinal => "string",
            Url => "url",
            Media => "commonsMedia",
            Monolingual => "monolingualtext",
            Quantity => "quantity",
            Time => "time",
            Coordinate => "globe-coordinate",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Property {
    pub number: u64,
    pub datatype: Datatype,
}

impl Put for Property {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, "P", self.number);
    }
}

const fn property(number: u64, datatype: Datatype) -> Property {
    Property { number, datatype }
}

pub const INSTANCE_OF: Property = property(31, Item);
pub const SUBCLASS_OF: Property = property(279, Item);
pub const TITLE: Property = property(1476, Monolingual);
pub const PUBLISHED_ON: Property = property(577, Time);
pub const PUBLISHED_IN: Property = property(1433, Item);
pub const VOLUME: Property = property(478, Ordinal);
pub const ISSUE: Property = property(433, Ordinal);
pub const DOI: Property = property(356, ExternalId);
pub const PUBMED_ID: Property = property(698, ExternalId);
pub const AUTHOR_NAME: Property = property(2093, Text);
pub const CITES: Property = property(2860, Item);
pub const ORDINAL: Property = property(1545, Ordinal);
pub const STATED_IN: Property = property(248, Item);
pub const IMPORTED_FROM: Property = property(143, Item);
pub const REFERENCE_URL: Property = property(854, Url);
pub const RETRIEVED: Property = property(813, Time);
pub const QUALIFIERS: [Property; 6] = [
    property(585, Time),
    property(459, Item),
    property(1810, Text),
    property(580, Time),
    property(518, Item),
    property(1114, Quantity),
];

/// These are never drawn at random, so an entity cannot have one of them twice.
const RESERVED: [Property; 16] = [
    INSTANCE_OF,
    SUBCLASS_OF,
    TITLE,
    PUBLISHED_ON,
    PUBLISHED_IN,
    VOLUME,
    ISSUE,
    DOI,
    PUBMED_ID,
    AUTHOR_NAME,
    CITES,
    ORDINAL,
    STATED_IN,
    IMPORTED_FROM,
    REFERENCE_URL,
    RETRIEVED,
];
const COMMON: [Property; 18] = [
    property(17, Item),
    property(2671, ExternalId),
    property(131, Item),
    property(1215, Quantity),
    property(625, Coordinate),
    property(106, Item),
    property(569, Time),
    property(528, Text),
    property(214, ExternalId),
    property(18, Media),
    property(21, Item),
    property(2044, Quantity),
    property(1448, Monolingual),
    property(856, Url),
    property(571, Time),
    property(27, Item),
    property(1687, OtherProperty),
    property(6553, Lexeme),
];
const TAIL_DATATYPES: [Datatype; 8] = [ExternalId, Item, ExternalId, Quantity, ExternalId, Item, ExternalId, Text];

pub struct Properties {
    /// What `popularity` draws from.
    pub ordinary: Vec<Property>,
    pub popularity: Zipf,
}

impl Properties {
    pub fn new() -> Self {
        let is_free = |number: &u64| !RESERVED.iter().chain(&QUALIFIERS).chain(&COMMON).any(|p| p.number == *number);
        let tail = (1..=LAST_NUMBER).filter(is_free).zip(TAIL_DATATYPES.into_iter().cycle());
        let ordinary: Vec<_> = COMMON.into_iter().chain(tail.map(|(number, kind)| property(number, kind))).collect();
        Self { popularity: Zipf::new(ordinary.len(), 1.3), ordinary }
    }

    pub fn commonest(&self, count: usize) -> impl Iterator<Item = Property> {
        RESERVED.iter().chain(&QUALIFIERS).chain(&self.ordinary).copied().take(count)
    }
}
