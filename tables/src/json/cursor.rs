//! Steps through objects and arrays. Strings and numbers have files of their own.

use std::borrow::Cow;

/// Arrays and objects may nest this deep.
const MAX_DEPTH: u32 = 128;

/// Why reading stopped. The cursor is left at the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Syntax {
    #[error("the line ends in the middle of an entity")]
    Ends,
    #[error("the line ends inside a string")]
    EndsInString,
    #[error("not JSON: a value should start here")]
    Value,
    #[error("not JSON: a name in quotes should start here")]
    Name,
    #[error("not JSON: a colon should follow the name")]
    Colon,
    #[error("not JSON: a comma or closing bracket should come here")]
    Separator,
    #[error("not JSON: a bad number")]
    Number,
    #[error("not JSON: a bad escape in a string")]
    Escape,
    #[error("not JSON: a control character in a string")]
    Control,
    #[error("nesting is deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
}

pub(super) type Result<T> = std::result::Result<T, Syntax>;

/// A position in a JSON text.
pub(crate) struct Cursor<'a> {
    pub(crate) text: &'a [u8],
    pub(crate) at: usize,
    depth: u32,
    pub(crate) lone_surrogates: u64,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a [u8], at: usize) -> Cursor<'a> {
        Cursor { text, at, depth: 0, lone_surrogates: 0 }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        match self.text.get(self.at) {
            Some(&byte) if byte > b' ' => byte,
            _ => self.peek_past_space(),
        }
    }

    #[cold]
    fn peek_past_space(&mut self) -> u8 {
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = self.text.get(self.at) {
            self.at += 1;
        }
        self.text.get(self.at).copied().unwrap_or(0)
    }

    #[cold]
    pub(super) fn expected(&self, what: Syntax) -> Syntax {
        if self.at >= self.text.len() { Syntax::Ends } else { what }
    }

    /// Enters the object or array that [`Cursor::peek`] saw. Returns whether it has a first member.
    #[inline(always)]
    pub(crate) fn enter(&mut self, close: u8) -> Result<bool> {
        if self.depth == MAX_DEPTH {
            return Err(Syntax::TooDeep);
        }
        self.at += 1;
        let empty = self.peek() == close;
        if empty {
            self.at += 1;
        } else {
            self.depth += 1;
        }
        Ok(!empty)
    }

    /// Moves on after a member. Returns whether another follows.
    #[inline(always)]
    pub(crate) fn more(&mut self, close: u8) -> Result<bool> {
        match self.peek() {
            b',' => {
                self.at += 1;
                Ok(true)
            }
            byte if byte == close => {
                self.at += 1;
                self.depth -= 1;
                Ok(false)
            }
            _ => Err(self.expected(Syntax::Separator)),
        }
    }

    /// Moves past `literal` if the text goes on with exactly that.
    #[inline(always)]
    pub(crate) fn eat(&mut self, literal: &[u8]) -> bool {
        let found = self.text.get(self.at..self.at + literal.len()) == Some(literal);
        if found {
            self.at += literal.len();
        }
        found
    }

    /// Moves past the string that [`Cursor::peek`] saw if it is exactly `word`.
    #[inline(always)]
    pub(crate) fn eat_quoted(&mut self, word: &[u8]) -> bool {
        let end = self.at + word.len() + 2;
        let found = matches!(self.text.get(self.at..end), Some([_, inside @ .., b'"']) if inside == word);
        if found {
            self.at = end;
        }
        found
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    pub(crate) fn name(&mut self) -> Result<Cow<'a, [u8]>> {
        self.name_with(
            #[inline(always)]
            |json| json.string(),
        )
    }

    #[inline(always)]
    pub(super) fn name_with<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.peek() != b'"' {
            return Err(self.expected(Syntax::Name));
        }
        let name = read(self)?;
        if self.peek() != b':' {
            return Err(self.expected(Syntax::Colon));
        }
        self.at += 1;
        Ok(name)
    }

    /// Reads a member's name, however it is spelled, and returns its index among `names`.
    #[cold]
    pub(crate) fn name_among(&mut self, names: &[&str]) -> Result<Option<usize>> {
        let name = self.name()?;
        Ok(names.iter().position(|known| known.as_bytes() == &*name))
    }

    /// Checks a value and moves past it.
    pub(crate) fn skip(&mut self) -> Result<()> {
        match self.peek() {
            b'"' => self.skip_string(),
            b'{' => {
                let mut more = self.enter(b'}')?;
                while more {
                    self.name_with(Cursor::skip_string)?;
                    if self.peek() == b'"' {
                        self.skip_string()?
                    } else {
                        self.skip()?
                    }
                    more = self.more(b'}')?;
                }
                Ok(())
            }
            b'[' => {
                let mut more = self.enter(b']')?;
                while more {
                    self.skip()?;
                    more = self.more(b']')?;
                }
                Ok(())
            }
            b'-' | b'0'..=b'9' => self.number().map(drop),
            _ if self.eat(b"null") || self.eat(b"true") || self.eat(b"false") => Ok(()),
            _ => Err(self.expected(Syntax::Value)),
        }
    }
}
