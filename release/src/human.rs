//! Numbers, sizes and times as people read them.

use std::fmt::Display;

use itertools::Itertools;
use wikiparq_proto::Plan;

/// A number, as in `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A number with its noun: `1 chunk`, `2 chunks`, `3 entities`.
pub fn counted(number: impl Into<u64>, noun: &str) -> String {
    match (number.into(), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{} {stem}ies", count(number)),
        (number, None) => format!("{} {noun}s", count(number)),
    }
}

/// How a plan reads its source: `8 chunks`, or `one stream`.
pub fn chunks(plan: &Plan) -> String {
    plan.chunk_count().map_or("one stream".to_owned(), |count| counted(count, "chunk"))
}

/// A size, as in `1.5 GB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// A duration, as in `3 minutes`.
pub fn duration(seconds: f64) -> String {
    if seconds < 60.0 {
        return format!("{seconds:.1} s");
    }
    indicatif::HumanDuration(std::time::Duration::from_secs(seconds as u64)).to_string()
}

/// A moment, in RFC 3339.
pub fn time(ms: i64) -> String {
    jiff::Timestamp::from_second(ms / 1000).unwrap_or_default().to_string()
}

/// The first few of a list that may be long.
pub fn first_few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(20).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Says which paths a deletion has passed over, if any.
pub fn left_paths(paths: &[String]) -> Option<String> {
    let paths = first_few(paths.iter().map(|path| printable(path)));
    (!paths.is_empty()).then(|| format!("Left what wikiparq did not write: {paths}"))
}

/// Quotes a word of a command that a user may paste into a shell.
pub fn shell(word: &str) -> String {
    // No path or name holds the zero byte that cannot be quoted.
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// Text from the data, safe to show on a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|character| if character.is_control() { character.escape_debug().to_string() } else { character.into() })
        .collect()
}
