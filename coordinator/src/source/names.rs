//! What a dump's file name tells: its date, whether it is official, and a name for its release.

use wikiparq_proto::Layout;
use wikiparq_proto::location::file_name;

/// The location of standard input.
pub(super) const STANDARD_INPUT: &str = "-";

/// Whether a source is named like the whole dump of a date.
pub(crate) fn is_dump_of(location: &str, date: &str) -> bool {
    date_of(file_name(location)) == (Some(date.to_owned()), true)
}

/// The date in a file's name, and whether the name is an official dump's.
pub(super) fn date_of(name: &str) -> (Option<String>, bool) {
    let is_date = |digits: &&str| {
        digits.len() == 8 && digits.starts_with("20") && jiff::civil::Date::strptime("%Y%m%d", digits).is_ok()
    };
    let date = name.split(|character: char| !character.is_ascii_digit()).find(is_date);
    let stem = stem(name);
    (date.map(str::to_owned), stem == "latest-all" || date.is_some_and(|date| stem == format!("wikidata-{date}-all")))
}

fn stem(name: &str) -> &str {
    let without =
        |name, endings: [&str; 3]| endings.iter().find_map(|ending| str::strip_suffix(name, ending)).unwrap_or(name);
    without(without(name, [".gz", ".bz2", ".zst"]), [".json", ".jsonl", ".ndjson"])
}

pub(super) fn default_name(location: &str) -> String {
    let stem = if location == STANDARD_INPUT { "stdin" } else { stem(file_name(location)) };
    let plain: String =
        stem.chars().take(48).map(|character| if Layout::allows(character) { character } else { '-' }).collect();
    let name = plain.trim_start_matches(|character: char| !character.is_alphanumeric());
    if Layout::new(name).is_ok() { name.to_owned() } else { "release".to_owned() }
}
