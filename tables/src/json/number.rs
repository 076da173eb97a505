//! JSON numbers.

use super::cursor::{Cursor, Result, Syntax};

/// A number whose spelling has been checked.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a>(&'a [u8]);

impl Number<'_> {
    /// Its value, if it is whole and fits. Tools that know only floats write 12 as `12.0`.
    #[inline(always)]
    pub(crate) fn int(self) -> Option<i64> {
        if self.0.len() > 18 || !self.0.iter().all(u8::is_ascii_digit) {
            let text = str::from_utf8(self.0).ok()?;
            let whole = text.split_once('.').filter(|(_, zeroes)| zeroes.bytes().all(|digit| digit == b'0'));
            return whole.map_or(text, |(whole, _)| whole).parse().ok();
        }
        Some(self.0.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')))
    }

    /// The nearest float, if there is one.
    pub(crate) fn float(self) -> Option<f64> {
        str::from_utf8(self.0).ok()?.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

impl<'a> Cursor<'a> {
    /// Reads the number that [`Cursor::peek`] saw.
    #[inline(always)]
    pub(crate) fn number(&mut self) -> Result<Number<'a>> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            _ = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        Ok(Number(&self.text[start..self.at]))
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<()> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected(Syntax::Number)) } else { Ok(()) }
    }
}
