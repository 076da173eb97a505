//! Parsers for the values of flags.

use std::path::PathBuf;

use bytesize::ByteSize;
use itertools::Itertools;
use wikiparq_backend::store::expand_home;
use wikiparq_proto::{Layout, Set, Table};

pub(super) fn name(text: &str) -> Result<String, wikiparq_proto::Invalid> {
    // Tab completion puts a slash after a release's folder.
    let name = text.strip_suffix('/').unwrap_or(text);
    Layout::new(name).map(|_| name.to_owned())
}

pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .ok()
        .map(|size: ByteSize| size.as_u64())
        .filter(|&size| size > 0)
        .ok_or("give a size above 0, such as 64MB")
}

pub(super) fn word(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|word| !word.is_empty()).ok_or("it is empty")
}

pub(super) fn path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(expand_home(text))
}

pub(super) fn table(text: &str) -> Result<Table, String> {
    let known = text.trim().parse().ok().filter(|table: &Table| table.is_public());
    known.ok_or_else(|| format!("the tables are {}", Table::public().join(", ")))
}

pub(super) fn set(text: &str) -> Result<Set, &'static str> {
    text.parse().ok().filter(|set| Set::EACH.contains(set)).ok_or("the sets are main and scholar")
}
