//! Reads JSON values into packed fields. What does not fit its field is noted as unmapped, and the field stays null.

use std::ops::Range;

use wikiparq_proto::schema::{Field, Kind, TEXT_ELEMENT};

use crate::json::{Cursor, Number, Syntax};
use crate::rows::Packer;
use crate::rows::packed::text_at;

pub(super) type Result<T = ()> = std::result::Result<T, Syntax>;

/// Reads the object that the reader is at, running each known member's expression to read its value. Other members,
/// and the repeats of a name, are unmapped.
///
/// Each name is first tried as a constant in the dump's own spelling, so list the most frequent first.
macro_rules! members {
    ($reader:expr, { $($name:literal => $read:expr,)* }) => {{
        let mut seen = 0u32;
        let mut more = $reader.json.enter(b'}')?;
        while more {
            let index = 'name: {
                let mut _next = 0;
                $(
                    if $reader.json.eat(concat!('"', $name, "\":").as_bytes()) {
                        break 'name Some(_next);
                    }
                    _next += 1;
                )*
                $reader.json.name_among(&[$($name),*])?
            };
            'value: {
                let mut _next = 0;
                $(
                    if index == Some(_next) && seen & 1 << _next == 0 {
                        seen |= 1 << _next;
                        $read;
                        break 'value;
                    }
                    _next += 1;
                )*
                $reader.unmapped()?;
            }
            more = $reader.json.more(b'}')?;
        }
    }};
}

pub(super) struct Reader<'a> {
    pub(super) json: Cursor<'a>,
    pub(super) out: Packer,
    /// Where the unmapped values are. Their paths are worked out afterwards, so that sound entities never pay for them.
    pub(super) unmapped: Vec<Range<usize>>,
}

/// A state of the output to go back to.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub(super) out: usize,
    unmapped: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(json: Cursor<'a>) -> Reader<'a> {
        Reader { json, out: Packer::default(), unmapped: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { out: self.out.len(), unmapped: self.unmapped.len() }
    }

    pub(super) fn restore(&mut self, checkpoint: Checkpoint) {
        self.out.truncate(checkpoint.out);
        self.unmapped.truncate(checkpoint.unmapped);
    }

    /// Moves past a value, and returns where it is.
    #[inline]
    pub(super) fn span(&mut self) -> Result<Range<usize>> {
        self.json.peek();
        let start = self.json.at;
        self.json.skip()?;
        Ok(start..self.json.at)
    }

    /// Moves past a value that has no column.
    #[cold]
    pub(super) fn unmapped(&mut self) -> Result {
        let span = self.span()?;
        self.unmapped.push(span);
        Ok(())
    }

    /// Moves past a value that is not of its field's type. Returns whether it was null, which is no fault.
    #[inline(never)]
    pub(super) fn null_or_unmapped(&mut self) -> Result<bool> {
        self.json.peek();
        let null = self.json.eat(b"null");
        if !null {
            self.unmapped()?;
        }
        Ok(null)
    }

    /// Whether an object comes next. Anything else is read, and is unmapped unless it is null.
    #[inline(always)]
    pub(super) fn at_object(&mut self) -> Result<bool> {
        Ok(self.json.peek() == b'{' || self.null_or_unmapped().map(|_| false)?)
    }

    /// Enters the map or list that `close` ends, and returns whether it has a first member.
    #[inline(always)]
    pub(super) fn enter(&mut self, close: u8) -> Result<bool> {
        let open = if close == b'}' { b'{' } else { b'[' };
        if self.json.peek() == open { self.json.enter(close) } else { self.wrong_container().map(|()| false) }
    }

    /// PHP writes an empty map as `[]`, so an empty map or list counts as empty in either kind of brackets.
    #[cold]
    fn wrong_container(&mut self) -> Result {
        let span = self.span()?;
        let text = &self.json.text[span.clone()];
        let empty = matches!(text, [b'[' | b'{', inside @ .., _] if inside.trim_ascii().is_empty());
        if !empty && text != b"null" {
            self.unmapped.push(span);
        }
        Ok(())
    }

    /// Reads a text, word or number field.
    #[inline(always)]
    pub(super) fn scalar(&mut self, field: &Field) -> Result {
        match (field.kind, self.json.peek()) {
            (Kind::Text, b'"') => self.out.text_with(
                field,
                #[inline(always)]
                |out| self.json.string_into(out),
            ),
            (Kind::Word(_), _) => self.word(field).map(drop),
            (Kind::Int, _) => self.int(field).map(drop),
            (Kind::Float, _) => self.float(field).map(drop),
            _ => self.null_or_unmapped().map(drop),
        }
    }

    /// Reads a word field, and returns the word's index if it is a known one.
    #[inline(always)]
    pub(super) fn word(&mut self, field: &Field) -> Result<Option<usize>> {
        if self.json.peek() == b'"' {
            for (index, word) in field.words().iter().enumerate() {
                if self.json.eat_quoted(word.as_bytes()) {
                    self.out.word(field, index);
                    return Ok(Some(index));
                }
            }
        }
        self.unexpected_word(field)
    }

    #[inline(never)]
    fn unexpected_word(&mut self, field: &Field) -> Result<Option<usize>> {
        if self.json.peek() != b'"' {
            return self.null_or_unmapped().map(|_| None);
        }
        // The dump escapes the slashes of URIs, so this may still be a word.
        let start = self.out.len();
        self.out.text_with(field, |out| self.json.string_into(out))?;
        let text = text_at(&self.out.bytes, start, &[]);
        let index = field.words().iter().position(|word| word.as_bytes() == text);
        if let Some(index) = index {
            self.out.truncate(start);
            self.out.word(field, index);
        }
        Ok(index)
    }

    #[inline(always)]
    pub(super) fn int(&mut self, field: &Field) -> Result<Option<i64>> {
        let value = self.number(Number::int)?;
        if let Some(value) = value {
            self.out.int(field, value);
        }
        Ok(value)
    }

    pub(super) fn float(&mut self, field: &Field) -> Result<Option<f64>> {
        Ok(self.number(Number::float)?.inspect(|&value| self.out.float(field, value)))
    }

    #[inline(always)]
    fn number<T>(&mut self, convert: impl FnOnce(Number<'a>) -> Option<T>) -> Result<Option<T>> {
        if !matches!(self.json.peek(), b'-' | b'0'..=b'9') {
            return self.null_or_unmapped().map(|_| None);
        }
        let start = self.json.at;
        let value = convert(self.json.number()?);
        if value.is_none() {
            self.unmapped.push(start..self.json.at);
        }
        Ok(value)
    }

    /// Reads a list field. An element for which `read` writes nothing is null.
    #[inline(always)]
    pub(super) fn list(&mut self, field: &Field, mut read: impl FnMut(&mut Self) -> Result) -> Result {
        let start = self.out.open(field);
        let mut more = self.enter(b']')?;
        while more {
            let before = self.out.len();
            read(self)?;
            if self.out.len() == before {
                self.out.null_element();
            }
            more = self.json.more(b']')?;
        }
        self.out.end_list(start);
        Ok(())
    }

    #[inline(never)]
    pub(super) fn texts(&mut self, field: &Field) -> Result {
        self.list(field, |this| this.scalar(&TEXT_ELEMENT))
    }

    /// Reads a field that should only repeat its map's key.
    #[inline(always)]
    pub(super) fn echo(&mut self, key: &[u8]) -> Result {
        if self.json.peek() != b'"' {
            return self.null_or_unmapped().map(drop);
        }
        let start = self.json.at;
        // Keys are a few bytes long, so this beats a call to `memcmp`.
        if !self.json.string()?.iter().eq(key) {
            self.unmapped.push(start..self.json.at);
        }
        Ok(())
    }
}
