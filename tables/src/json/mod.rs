//! A pull reader for JSON that is already known to be UTF-8.
//!
//! The caller says which names and words it expects, so most of a dump is read by comparing constants, and text is
//! unescaped straight into packed rows. A general parser can do neither.
//! It accepts what serde_json accepts, and also lone surrogates, which become U+FFFD.

mod cursor;
mod number;
mod string;

pub(crate) use cursor::{Cursor, Syntax};
pub(crate) use number::Number;
