//! Objects without an id: the API's replies, and what people give by mistake.

use std::ops::Range;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::json::{Cursor, Syntax};

const MAX_SHOWN_CHARACTERS: usize = 300;

pub(super) enum OtherObject {
    /// A reply from the API, with the offset of each of its entities.
    Reply(Vec<usize>),
    /// What the API says of a title that it does not know.
    Missing,
    /// Any other object, with the reason why it is not an entity.
    Unknown(String),
}

impl OtherObject {
    /// Looks at the object at `start`, and returns where it ends too.
    pub(super) fn read(text: &[u8], start: usize) -> Result<(OtherObject, usize), Syntax> {
        let (members, end) = values(text, start)?;
        let member = |wanted: &str| members.iter().find(|(name, _)| name == wanted).map(|(_, span)| span.clone());
        let object = if let Some(entities) = member("entities").filter(|span| matches!(text[span.start], b'{' | b'[')) {
            OtherObject::Reply(values(text, entities.start)?.0.into_iter().map(|(_, span)| span.start).collect())
        } else if member("missing").is_some() {
            OtherObject::Missing
        } else if let Some(error) = member("error").or_else(|| member("errors")) {
            OtherObject::Unknown(format!(
                "this is no entity but an error from the API: {}",
                shown(&error_text(&text[error]))
            ))
        } else {
            let names = shown(&members.iter().map(|(name, _)| name).join(", "));
            OtherObject::Unknown(format!(
                "an entity has no id. This object has {}",
                if names.is_empty() { "nothing" } else { &names }
            ))
        };
        Ok((object, end))
    }
}

/// Each value's name, which is empty in an array, and its place.
type Values = Vec<(String, Range<usize>)>;

/// The values of the object or array at `start`, and where it ends.
fn values(text: &[u8], start: usize) -> Result<(Values, usize), Syntax> {
    let mut json = Cursor::new(text, start);
    let mut values = Vec::new();
    let close = if json.peek() == b'{' { b'}' } else { b']' };
    let mut more = json.enter(close)?;
    while more {
        let name = if close == b'}' { String::from_utf8_lossy(&json.name()?).into_owned() } else { String::new() };
        json.peek();
        let start = json.at;
        json.skip()?;
        values.push((name, start..json.at));
        more = json.more(close)?;
    }
    Ok((values, json.at))
}

fn error_text(json: &[u8]) -> String {
    let error: Json = serde_json::from_slice(json).unwrap_or_default();
    match (error["code"].as_str(), error["info"].as_str()) {
        (Some(code), Some(info)) => format!("{code}: {info}"),
        _ => error.to_string(),
    }
}

fn shown(text: &str) -> String {
    text.chars()
        .take(MAX_SHOWN_CHARACTERS)
        .map(|character| if character.is_control() { ' ' } else { character })
        .collect()
}
