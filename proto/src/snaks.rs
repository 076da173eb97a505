//! The structs that are nested in `claims`: values, snaks and references.

use crate::schema::{Field, TEXT_ELEMENT, field, fields};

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
    property_snaks {
        KEY = 0 "key" Text;
        SNAKS = 1 "value" List(&snak::ELEMENT);
    }
    pub const ELEMENT: Field = field(0, "element", Struct(&[KEY, SNAKS]));
}

fields! {
    /// One of a statement's references.
    reference {
        HASH = 0 "hash" Text;
        SNAKS = 1 "snaks" List(&property_snaks::ELEMENT);
        ORDER = 2 "snaks-order" List(&TEXT_ELEMENT);
    }
    pub const ELEMENT: Field = field(0, "element", Struct(&[HASH, SNAKS, ORDER]));
}
