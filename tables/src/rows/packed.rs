//! The bytes of packed rows, and the writer of them.

use wikiparq_proto::schema::Field;

/// Ends a row, struct or list.
pub(crate) const END: u8 = 0;
/// A length of this value or more is written as this byte and then four bytes.
const LONG: u8 = 255;

/// The low three bits of a tag say how its value is written. The other five are the field's number.
pub(crate) mod wire {
    /// A length, and that many bytes.
    pub(crate) const TEXT: u8 = 1;
    /// One byte: an index into the field's words.
    pub(crate) const WORD: u8 = 2;
    /// An unsigned integer of one byte, or a boolean.
    pub(crate) const SMALL: u8 = 3;
    /// An unsigned integer of four bytes.
    pub(crate) const MEDIUM: u8 = 4;
    /// The eight bytes of an integer or float.
    pub(crate) const WIDE: u8 = 5;
    /// Fields or elements follow, up to an `END`.
    pub(crate) const OPEN: u8 = 6;
    /// A null element of a list.
    pub(crate) const NULL: u8 = 7;

    #[inline(always)]
    pub(crate) fn of(tag: u8) -> u8 {
        tag & 7
    }
}

#[inline(always)]
pub(crate) fn number_of(tag: u8) -> u8 {
    tag >> 3
}

#[inline(always)]
fn tag(field: &Field, wire: u8) -> u8 {
    field.number << 3 | wire
}

/// Appends the first `length` bytes of `array`. A copy of fixed size is one instruction, so it is faster to copy all of
/// it.
///
/// `extend_from_slice` would do, but the compiler calls it out of line wherever it guesses that code is cold, which
/// in a parser is nearly everywhere.
#[inline(always)]
pub(crate) fn put<const N: usize>(bytes: &mut Vec<u8>, array: [u8; N], length: usize) {
    #[cold]
    fn grow(bytes: &mut Vec<u8>, room: usize) {
        bytes.reserve(room);
    }
    let end = bytes.len();
    if bytes.capacity() - end < N {
        grow(bytes, N);
    }
    // SAFETY: there is room for N bytes after `end`, all N are written, and the length grows by at most N.
    unsafe {
        bytes.as_mut_ptr().add(end).cast::<[u8; N]>().write(array);
        bytes.set_len(end + length.min(N));
    }
}

/// The length written at `at`, and the position after it.
#[inline(always)]
pub(crate) fn read_length(bytes: &[u8], at: usize) -> (usize, usize) {
    match bytes[at] {
        LONG => (u32::from_le_bytes(array_at(bytes, at + 1)) as usize, at + 5),
        short => (short.into(), at + 1),
    }
}

#[inline(always)]
pub(crate) fn write_length(bytes: &mut Vec<u8>, length: usize) {
    if length < LONG.into() {
        put(bytes, [length as u8], 1);
    } else {
        bytes.push(LONG);
        bytes.extend_from_slice(&(length as u32).to_le_bytes());
    }
}

#[inline(always)]
pub(crate) fn array_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the slice has N bytes")
}

/// The position after the tag at `at` and its value. An `OPEN` tag has none of its own.
#[inline(always)]
pub(crate) fn step(bytes: &[u8], at: usize) -> usize {
    let wire = wire::of(bytes[at]);
    if wire == wire::TEXT {
        let (length, start) = read_length(bytes, at + 1);
        return start + length;
    }
    at + [1, 1, 2, 2, 5, 9, 1, 1][usize::from(wire)]
}

/// The text whose tag is at `at`.
#[inline(always)]
pub(crate) fn text_at<'a>(bytes: &'a [u8], at: usize, words: &[&'static str]) -> &'a [u8] {
    if wire::of(bytes[at]) == wire::WORD {
        return words[usize::from(bytes[at + 1])].as_bytes();
    }
    let (length, start) = read_length(bytes, at + 1);
    &bytes[start..start + length]
}

/// The integer, or the bits of the float, whose tag is at `at`.
#[inline(always)]
pub(crate) fn number_at(bytes: &[u8], at: usize) -> u64 {
    match wire::of(bytes[at]) {
        wire::SMALL => bytes[at + 1].into(),
        wire::MEDIUM => u32::from_le_bytes(array_at(bytes, at + 1)).into(),
        _ => u64::from_le_bytes(array_at(bytes, at + 1)),
    }
}

/// Appends packed fields. A value has only one spelling, so the size of a row does not depend on who wrote it.
#[derive(Debug, Default)]
pub(crate) struct Packer {
    pub(crate) bytes: Vec<u8>,
}

impl Packer {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, array: [u8; N]) {
        put(&mut self.bytes, array, N);
    }

    #[inline(always)]
    pub(crate) fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    #[inline(always)]
    pub(crate) fn text(&mut self, field: &Field, text: &[u8]) {
        if let Some(index) = field.words().iter().position(|word| word.as_bytes() == text) {
            return self.word(field, index);
        }
        self.bytes.push(tag(field, wire::TEXT));
        write_length(&mut self.bytes, text.len());
        self.bytes.extend_from_slice(text);
    }

    /// Text that `write` appends. It is not compared with the field's words.
    #[inline(always)]
    pub(crate) fn text_with<E>(
        &mut self,
        field: &Field,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.put([tag(field, wire::TEXT), LONG]);
        let start = self.len();
        write(&mut self.bytes)?;
        let length = self.len() - start;
        if length < LONG.into() {
            self.bytes[start - 1] = length as u8;
        } else {
            self.insert_long_length(start, length);
        }
        Ok(())
    }

    #[cold]
    fn insert_long_length(&mut self, at: usize, length: usize) {
        self.bytes.splice(at..at, (length as u32).to_le_bytes());
    }

    #[inline(always)]
    pub(crate) fn word(&mut self, field: &Field, index: usize) {
        self.put([tag(field, wire::WORD), index as u8]);
    }

    #[inline(always)]
    pub(crate) fn int(&mut self, field: &Field, value: i64) {
        if let Ok(small) = u8::try_from(value) {
            self.put([tag(field, wire::SMALL), small]);
        } else if let Ok(medium) = u32::try_from(value) {
            let [a, b, c, d] = medium.to_le_bytes();
            self.put([tag(field, wire::MEDIUM), a, b, c, d]);
        } else {
            self.wide(field, value as u64);
        }
    }

    #[inline(always)]
    pub(crate) fn float(&mut self, field: &Field, value: f64) {
        self.wide(field, value.to_bits());
    }

    fn wide(&mut self, field: &Field, bits: u64) {
        self.bytes.push(tag(field, wire::WIDE));
        self.bytes.extend_from_slice(&bits.to_le_bytes());
    }

    /// Writes a boolean, and returns what [`Packer::set_bool`] needs to change it later.
    #[inline(always)]
    pub(crate) fn bool(&mut self, field: &Field, value: bool) -> usize {
        self.int(field, value.into());
        self.len() - 1
    }

    #[inline(always)]
    pub(crate) fn set_bool(&mut self, at: usize, value: bool) {
        self.bytes[at] = value.into();
    }

    #[inline(always)]
    pub(crate) fn null_element(&mut self) {
        self.bytes.push(wire::NULL);
    }

    /// Begins a struct or list, and returns the offset of its tag.
    #[inline(always)]
    pub(crate) fn open(&mut self, field: &Field) -> usize {
        self.put([tag(field, wire::OPEN)]);
        self.len() - 1
    }

    /// Ends a struct or row.
    #[inline(always)]
    pub(crate) fn end(&mut self) {
        self.put([END]);
    }

    /// Ends the list that was opened at `start`. An empty list is null.
    #[inline(always)]
    pub(crate) fn end_list(&mut self, start: usize) {
        if self.len() == start + 1 { self.truncate(start) } else { self.end() }
    }
}
