//! JSON strings, sixteen bytes at a time.

use std::borrow::Cow;

use wide::u8x16;

use super::cursor::{Cursor, Result, Syntax};
use crate::rows::packed::put;

const LANES: usize = 16;

/// The value of each hexadecimal digit. Any other byte maps to a value above 0xffff, which marks a bad escape.
const HEX: [u32; 256] = {
    let mut table = [1 << 16; 256];
    let mut byte = 0;
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            table[byte] = value;
        }
        byte += 1;
    }
    table
};

/// The bytes from `at` on. Past the end they are zeroes, which stop a scan as any control character does.
#[inline(always)]
fn window(text: &[u8], at: usize) -> [u8; LANES] {
    #[cold]
    fn padded(rest: &[u8]) -> [u8; LANES] {
        std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
    }
    match text.get(at..at + LANES) {
        Some(bytes) => bytes.try_into().expect("the slice is as long as the window"),
        None => padded(&text[at..]),
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
fn plain_length(window: [u8; LANES]) -> usize {
    let bytes = u8x16::from_array(window);
    let control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
    let special = control | bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'));
    (special.to_bitmask() | 1 << LANES).trailing_zeros() as usize
}

/// The UTF-16 unit of the `\uXXXX` at `at`.
#[inline(always)]
fn code_unit(text: &[u8], at: usize) -> Option<u32> {
    let &[b'\\', b'u', a, b, c, d] = text.get(at..at + 6)? else { return None };
    let digit = |byte: u8| HEX[usize::from(byte)];
    let unit = digit(a) << 12 | digit(b) << 8 | digit(c) << 4 | digit(d);
    (unit <= 0xffff).then_some(unit)
}

/// Where the text of a string goes.
trait Sink {
    fn put<const N: usize>(&mut self, bytes: [u8; N], length: usize);
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N], length: usize) {
        put(self, bytes, length);
    }
}

struct Discard;

impl Sink for Discard {
    #[inline(always)]
    fn put<const N: usize>(&mut self, _: [u8; N], _: usize) {}
}

/// Each method reads the string that [`Cursor::peek`] saw.
impl<'a> Cursor<'a> {
    /// Returns the string's text, which is borrowed unless it has escapes.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.at + 1;
        let mut end = start;
        loop {
            let length = plain_length(window(self.text, end));
            end += length;
            if length < LANES {
                break;
            }
        }
        if self.text.get(end) != Some(&b'"') {
            return self.owned_string().map(Cow::Owned);
        }
        self.at = end + 1;
        Ok(Cow::Borrowed(&self.text[start..end]))
    }

    #[inline(never)]
    fn owned_string(&mut self) -> Result<Vec<u8>> {
        let mut text = Vec::with_capacity(64);
        self.string_into(&mut text)?;
        Ok(text)
    }

    /// Appends the string's text to `out`.
    #[inline(always)]
    pub(crate) fn string_into(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.unescape(out)
    }

    #[inline(always)]
    pub(super) fn skip_string(&mut self) -> Result<()> {
        self.unescape(&mut Discard)
    }

    #[inline(always)]
    fn unescape(&mut self, out: &mut impl Sink) -> Result<()> {
        let mut at = self.at + 1;
        loop {
            let window = window(self.text, at);
            let length = plain_length(window);
            out.put(window, length);
            at += length;
            if length == LANES {
                continue;
            }
            if self.text.get(at) == Some(&b'"') {
                self.at = at + 1;
                return Ok(());
            }
            at = self.escapes(at, out)?;
        }
    }

    /// Reads the escapes from `start` on, and returns the position after them. Most non-Latin text is all escapes.
    #[inline(never)]
    fn escapes(&mut self, start: usize, out: &mut impl Sink) -> Result<usize> {
        let text = self.text;
        let mut at = start;
        while let Some(code) = code_unit(text, at) {
            at += 6;
            let tail = |shift: u32| 0x80 | (code >> shift & 0x3f) as u8;
            match code {
                0x80..0x800 => out.put([0xc0 | (code >> 6) as u8, tail(0)], 2),
                0x800..0xd800 => out.put([0xe0 | (code >> 12) as u8, tail(6), tail(0)], 3),
                _ => at = self.rare_escape(code, at, out),
            }
            // Words are a few escapes each, so the space between them is not worth leaving the loop for.
            if text.get(at) == Some(&b' ') {
                out.put(*b" ", 1);
                at += 1;
            }
        }
        if at > start {
            return Ok(at);
        }
        self.at = at;
        let byte = match text[at..] {
            [b'\\', byte @ (b'/' | b'"' | b'\\'), ..] => byte,
            [b'\\', b'n', ..] => b'\n',
            [b'\\', b't', ..] => b'\t',
            [b'\\', b'r', ..] => b'\r',
            [b'\\', b'b', ..] => 0x08,
            [b'\\', b'f', ..] => 0x0c,
            [] | [b'\r'] | [b'\\'] => return Err(Syntax::EndsInString),
            [b'\\', b'u', ref rest @ ..] if rest.len() < 4 => return Err(Syntax::EndsInString),
            [b'\\', ..] => return Err(Syntax::Escape),
            _ => return Err(Syntax::Control),
        };
        out.put([byte], 1);
        Ok(at + 2)
    }

    /// Takes the code unit before `at`, with the low surrogate after it if it needs one.
    #[cold]
    fn rare_escape(&mut self, mut code: u32, mut at: usize, out: &mut impl Sink) -> usize {
        if (0xd800..0xdc00).contains(&code)
            && let Some(low @ 0xdc00..0xe000) = code_unit(self.text, at)
        {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            at += 6;
        }
        let character = char::from_u32(code).unwrap_or_else(|| {
            self.lone_surrogates += 1;
            char::REPLACEMENT_CHARACTER
        });
        let mut utf8 = [0; 4];
        let length = character.encode_utf8(&mut utf8).len();
        out.put(utf8, length);
        at
    }
}
