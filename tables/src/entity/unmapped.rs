//! Rows for the values that have no column.
//!
//! A path reads `claims.P31[0].mainsnak.novelty`. A name that is not plain stands in brackets, as a JSON string.

use std::fmt::Write;
use std::ops::Range;

use serde_json::Value as Json;
use wikiparq_proto::Table;
use wikiparq_proto::tables::unmapped;

use super::fault::Fault;
use super::reader::Reader;
use crate::json::{Cursor, Syntax};
use crate::sort::Run;

/// The path of a line that `--skip-bad-lines` skipped.
pub(super) const BAD_LINE: &str = "bad_line";
/// The path of what the API says of a title that it does not know.
pub(super) const MISSING: &str = "missing";
/// The limit on unmapped rows. Each value repeats its whole path, so a hostile entity could otherwise outgrow a block.
const MAX_BYTES: usize = 1 << 30;
/// The members whose own members are named by the data.
const MAPS: [&str; 8] =
    ["labels", "descriptions", "aliases", "sitelinks", "claims", "statements", "qualifiers", "snaks"];

impl Reader<'_> {
    /// Adds a row for each unmapped value of the entity at `start`, and returns their number.
    #[inline]
    pub(super) fn add_unmapped(&mut self, start: usize, run: &mut Run) -> Result<u64, Fault> {
        if !self.unmapped.is_empty() {
            self.unmapped.sort_unstable_by_key(|span| span.start);
            let json = Cursor::new(self.json.text, start);
            Locator { json, spans: &self.unmapped, path: String::new(), run }.visit()?;
        }
        Ok(self.unmapped.len() as u64)
    }
}

/// Reads an entity a second time, keeping track of the path.
struct Locator<'a, 'r> {
    json: Cursor<'a>,
    spans: &'a [Range<usize>],
    path: String,
    run: &'r mut Run,
}

impl Locator<'_, '_> {
    fn visit(&mut self) -> Result<(), Fault> {
        let first = self.json.peek();
        if let Some((span, rest)) = self.spans.split_first().filter(|(span, _)| span.start == self.json.at) {
            self.spans = rest;
            return self.add_row(span.end);
        }
        let close = match first {
            b'{' => b'}',
            b'[' => b']',
            _ => return Ok(self.json.skip()?),
        };
        let parent = self.path.len();
        let mut index = 0;
        let mut more = self.json.enter(close)?;
        while more {
            if close == b'}' {
                push_name(&mut self.path, &String::from_utf8_lossy(&self.json.name()?));
            } else {
                _ = write!(self.path, "[{index}]");
            }
            self.visit()?;
            self.path.truncate(parent);
            index += 1;
            more = self.json.more(close)?;
        }
        Ok(())
    }

    fn add_row(&mut self, end: usize) -> Result<(), Fault> {
        let json = compact(&mut self.json, end)?;
        self.run.add_row(Table::Unmapped, 0, |out| {
            out.text(&unmapped::PATH, self.path.as_bytes());
            out.text(&unmapped::JSON, &json);
        });
        if self.run.packer(Table::Unmapped).len() > MAX_BYTES { Err(Fault::TooMuchUnmapped) } else { Ok(()) }
    }
}

/// The JSON up to `end`, spelled in one way however the source spelled it.
pub(super) fn compact(json: &mut Cursor, end: usize) -> Result<Vec<u8>, Syntax> {
    let mut compact = Vec::with_capacity(end - json.at);
    while json.at < end {
        match json.peek() {
            b'"' => _ = serde_json::to_writer(&mut compact, &String::from_utf8_lossy(&json.string()?)),
            byte => {
                compact.push(byte);
                json.at += 1;
            }
        }
    }
    Ok(compact)
}

fn push_name(path: &mut String, name: &str) {
    let plain =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    _ = match (plain, path.is_empty()) {
        (true, true) => write!(path, "{name}"),
        (true, false) => write!(path, ".{name}"),
        (false, _) => write!(path, "[{}]", Json::from(name)),
    };
}

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathStep {
    /// Into a member of an object.
    Name(String),
    /// Into an element of an array.
    Index(usize),
}

/// The steps of a path. Paths from processed tables have empty brackets, which count as index 0.
pub fn path_steps(mut path: &str) -> impl Iterator<Item = PathStep> {
    std::iter::from_fn(move || {
        let (step, length) = if path.starts_with("[\"") {
            let mut json = Cursor::new(path.as_bytes(), 1);
            (PathStep::Name(String::from_utf8_lossy(&json.string().ok()?).into_owned()), json.at + 1)
        } else if let Some(inside) = path.strip_prefix('[') {
            let digits = inside.split(']').next()?;
            (PathStep::Index(digits.parse().unwrap_or(0)), digits.len() + 2)
        } else {
            let dotless = path.strip_prefix('.').unwrap_or(path);
            let name = dotless.split(['.', '[']).next().filter(|name| !name.is_empty())?;
            (PathStep::Name(name.to_owned()), path.len() - dotless.len() + name.len())
        };
        path = path.get(length..).unwrap_or_default();
        Some(step)
    })
}

/// A path without its map names and indexes, to count by: `claims.*[].mainsnak.novelty`.
pub fn general_path(path: &str) -> String {
    let mut general = String::new();
    let mut in_map = false;
    for step in path_steps(path) {
        match &step {
            PathStep::Index(_) => general += "[]",
            PathStep::Name(_) if in_map => general += ".*",
            PathStep::Name(name) => push_name(&mut general, name),
        }
        in_map = !in_map && matches!(&step, PathStep::Name(name) if MAPS.contains(&name.as_str()));
    }
    general
}

#[cfg(test)]
mod tests {
    use super::general_path;

    #[test]
    fn keys_and_indexes_are_generalised() {
        assert_eq!(general_path("forms"), "forms");
        assert_eq!(general_path("claims.P31[12].qualifiers.P5[0].x"), "claims.*[].qualifiers.*[].x");
        assert_eq!(general_path(r#"labels["a.b[1]"]["é x"]"#), r#"labels.*["é x"]"#);
    }
}
