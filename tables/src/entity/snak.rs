//! Snaks and their values.

use std::ops::Range;

use wikiparq_proto::schema::Field;
use wikiparq_proto::snaks::{snak, value};

use super::reader::{Checkpoint, Reader, Result};

/// Indexes into the words of [`snak::VALUE_TYPE`].
const STRING: usize = 1;
const TIME: usize = 2;
/// The letter of each word of [`value::ENTITY_TYPE`].
const ID_LETTERS: [char; 3] = ['Q', 'P', 'L'];

/// What was read of a datavalue's `value`. It is still open in the output, as its `type` may come after it.
struct Pending {
    span: Range<usize>,
    before: Checkpoint,
    is_string: bool,
    /// Where the precision is in the text. It is read later, as a time's and a coordinate's go to different fields.
    precision: Option<usize>,
    has_time: bool,
}

impl Reader<'_> {
    /// Reads the snak that the reader is at into the open row or struct. `key` is the property that lists it.
    #[inline(never)]
    pub(super) fn snak_fields(&mut self, key: &[u8]) -> Result {
        let mut has_property = false;
        members!(self, {
            "snaktype" => self.scalar(&snak::SNAKTYPE)?,
            "property" => {
                has_property = self.json.peek() == b'"';
                self.scalar(&snak::PROPERTY)?;
            },
            "datavalue" => self.datavalue()?,
            "datatype" => self.scalar(&snak::DATATYPE)?,
            "hash" => self.scalar(&snak::HASH)?,
        });
        if !has_property && !key.is_empty() {
            self.out.text(&snak::PROPERTY, key);
        }
        Ok(())
    }

    #[inline(always)]
    fn datavalue(&mut self) -> Result {
        if !self.at_object()? {
            return Ok(());
        }
        let mut pending = None;
        let mut type_at = None;
        let mut known_type = None;
        members!(self, {
            "value" => pending = self.value()?,
            "type" => {
                type_at = Some(self.json.at);
                known_type = self.known_word(&snak::VALUE_TYPE)?;
            },
        });
        if let Some(pending) = pending {
            self.close_value(pending, type_at.is_some(), known_type)?;
        }
        match (known_type, type_at) {
            (Some(index), _) => self.out.word(&snak::VALUE_TYPE, index),
            (None, Some(at)) => self.read_again(at, |this| this.scalar(&snak::VALUE_TYPE))?,
            (None, None) => {}
        }
        Ok(())
    }

    /// Reads a word without keeping it.
    #[inline(always)]
    fn known_word(&mut self, field: &Field) -> Result<Option<usize>> {
        let before = self.checkpoint();
        let index = self.word(field)?;
        self.restore(before);
        Ok(index)
    }

    /// Goes back for a value that has been checked already.
    fn read_again(&mut self, at: usize, read: impl FnOnce(&mut Self) -> Result) -> Result {
        let resume = std::mem::replace(&mut self.json.at, at);
        let counted = self.json.lone_surrogates;
        read(self)?;
        self.json.at = resume;
        self.json.lone_surrogates = counted;
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Option<Pending>> {
        let is_string = self.json.peek() == b'"';
        if !is_string && !self.at_object()? {
            return Ok(None);
        }
        let start = self.json.at;
        let before = self.checkpoint();
        let mut precision = None;
        let mut has_time = false;
        self.out.open(&snak::DATAVALUE);
        if is_string {
            self.scalar(&value::STRING)?;
        } else {
            let mut entity_type = None;
            let mut numeric_id = None;
            let mut has_id = false;
            members!(self, {
                "entity-type" => entity_type = self.word(&value::ENTITY_TYPE)?,
                "numeric-id" => numeric_id = self.int(&value::NUMERIC_ID)?,
                "id" => {
                    has_id = self.json.peek() == b'"';
                    self.scalar(&value::ID)?;
                },
                "time" => has_time = self.scalar(&value::TIME).map(|()| true)?,
                "timezone" => self.scalar(&value::TIMEZONE)?,
                "before" => self.scalar(&value::BEFORE)?,
                "after" => self.scalar(&value::AFTER)?,
                "precision" => precision = Some(self.span()?.start),
                "calendarmodel" => self.scalar(&value::CALENDAR)?,
                "text" => self.scalar(&value::TEXT)?,
                "language" => self.scalar(&value::LANGUAGE)?,
                "amount" => self.scalar(&value::AMOUNT)?,
                "unit" => self.scalar(&value::UNIT)?,
                "upperBound" => self.scalar(&value::UPPER_BOUND)?,
                "lowerBound" => self.scalar(&value::LOWER_BOUND)?,
                "latitude" => self.wrapped(&value::LATITUDE, &value::LATITUDE_NUMBER)?,
                "longitude" => self.wrapped(&value::LONGITUDE, &value::LONGITUDE_NUMBER)?,
                "altitude" => self.scalar(&value::ALTITUDE)?,
                "globe" => self.scalar(&value::GLOBE)?,
            });
            if let (false, Some(entity_type), Some(number)) = (has_id, entity_type, numeric_id) {
                self.out.text(&value::ID, format!("{}{number}", ID_LETTERS[entity_type]).as_bytes());
            }
        }
        Ok(Some(Pending { span: start..self.json.at, before, is_string, precision, has_time }))
    }

    /// A value of an unknown type, or of the wrong shape for its type, is unmapped whole.
    #[inline(always)]
    fn close_value(&mut self, value: Pending, has_type: bool, known_type: Option<usize>) -> Result {
        if has_type && known_type.is_none_or(|known| (known == STRING) != value.is_string) {
            self.restore(value.before);
            self.unmapped.push(value.span);
            return Ok(());
        }
        if let Some(at) = value.precision {
            let is_time = known_type.map_or(value.has_time, |known| known == TIME);
            let field = if is_time { &value::PRECISION_INTEGER } else { &value::PRECISION_NUMBER };
            self.read_again(at, |this| this.wrapped(&value::PRECISION, field))?;
        }
        self.out.end();
        Ok(())
    }

    /// Reads a number into one field of a struct. Without the number, the struct is null.
    #[inline(never)]
    fn wrapped(&mut self, wrapper: &Field, number: &Field) -> Result {
        let start = self.out.open(wrapper);
        self.scalar(number)?;
        self.out.end_list(start);
        Ok(())
    }
}
