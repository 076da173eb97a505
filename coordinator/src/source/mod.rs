//! From what the user gave to a plan, and from the source into the store where that is needed.

mod checksum;
mod dump;
pub(crate) mod estimate;
pub(crate) mod feed;
mod instances;
mod original;
mod processed;
mod remote;
mod sample;
pub(crate) mod subset;
mod supply;
mod unchanged;
mod web;

use anyhow::{Context, Result, bail};
use wikiparq_backend::store::{self, Location, optional};
use wikiparq_proto::{FORMAT_VERSION, Filters, Input, Layout, Plan};

pub(crate) use self::checksum::{BadDownload, check_fetched};
pub(crate) use self::dump::choose_input;
pub(crate) use self::sample::keys_in_sample;
pub(crate) use self::supply::Supply;
pub(crate) use self::unchanged::check_unchanged;
pub(crate) use self::web::site;

/// The location of standard input.
pub(crate) const STANDARD_INPUT: &str = "-";
pub(crate) const DEFAULT_PART_SIZE: u64 = 500_000_000;

/// What the user asked for, besides the source.
#[derive(Clone, Default)]
pub(crate) struct Request {
    pub(crate) name: Option<String>,
    pub(crate) chunk_size: Option<u64>,
    pub(crate) part_size: Option<u64>,
    pub(crate) filters: Filters,
    pub(crate) skip_bad_lines: bool,
    pub(crate) contact: Option<String>,
}

/// Looks at a path, an S3 or HTTP URL, or standard input. It writes nothing.
pub(crate) fn examine(given: &str, request: &Request) -> Result<(Plan, Supply)> {
    let examined = if given == STANDARD_INPUT {
        dump::from_pipe(STANDARD_INPUT, Box::new(std::io::stdin()), request)?
    } else if is_url(given) {
        remote::from_url(&given.parse().context("the source's URL is not valid")?, request)?
    } else {
        stored(&given.parse()?, request)?
    };
    Ok(named(examined, request))
}

/// As [`examine`], for a dump on the site. Without a format, its smaller file is taken.
pub(crate) fn examine_on_site(
    dump: &site::Dump,
    format: Option<site::Format>,
    request: &Request,
) -> Result<(Plan, Supply)> {
    Ok(named(remote::from_site(dump, format, request)?, request))
}

fn named((mut plan, supply): (Plan, Supply), request: &Request) -> (Plan, Supply) {
    if plan.is_dump() {
        (plan.source.date, plan.source.official) = date_of(file_name(&plan.source.location));
    }
    let name = request
        .name
        .clone()
        .or_else(|| plan.source.date.clone())
        .unwrap_or_else(|| default_name(&plan.source.location));
    (complete(plan, name, request), supply)
}

/// Fills in what every kind of plan takes from the request.
fn complete(plan: Plan, name: String, request: &Request) -> Plan {
    let (part_size, filters) = (request.part_size.unwrap_or(DEFAULT_PART_SIZE), request.filters.clone());
    Plan { format: FORMAT_VERSION, name, part_size, filters, skip_bad_lines: request.skip_bad_lines, ..plan }
}

fn stored(location: &Location, request: &Request) -> Result<(Plan, Supply)> {
    if let Location::Folder(path) = location
        && !path
            .metadata()
            .with_context(|| location.to_string())
            .map(|metadata| metadata.is_file() || metadata.is_dir())?
    {
        return dump::from_pipe(&location.to_string(), Box::new(std::fs::File::open(path)?), request);
    }
    let (folder, name) = location.split();
    let store = store::open(&folder);
    if !name.is_empty()
        && let Some(size) = optional(store.size(&name))?
    {
        return dump::from_file(location, &*store, &name, size, request);
    }
    if !request.filters.claims.is_empty() {
        bail!("--claim needs a dump. For processed tables, make a release and take a `subset` of it");
    }
    Ok((processed::examine(location)?, Supply::default()))
}

/// Whether it is a dump that takes only seconds.
pub(crate) fn is_small(plan: &Plan) -> bool {
    const JSON_BYTES: u64 = 3_000_000_000;
    plan.is_dump() && (1..JSON_BYTES / dump::expansion(plan.source.compression())).contains(&plan.source.size)
}

pub(crate) fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

/// Whether it can be read only once, and so has no size.
pub(crate) fn is_pipe(plan: &Plan) -> bool {
    plan.input() == Input::Stream && plan.source.size == 0
}

/// Whether the coordinator must copy the source's bytes into the store: workers never contact the dump site, and those on a
/// broker cannot see the coordinator's disk.
pub(crate) fn needs_fetching(plan: &Plan, has_broker: bool) -> bool {
    let location = &plan.source.location;
    match plan.input() {
        Input::Subset | Input::Stream => false,
        _ => is_url(location) || (has_broker && !location.starts_with("s3://")),
    }
}

/// The last segment of a location.
pub(crate) fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// What readers are told of a source: a URL, or a file's name without its folder.
pub(crate) fn public_name(location: &str) -> &str {
    if is_url(location) { location } else { file_name(location) }
}

/// Whether a source is named like the whole dump of a date.
pub(crate) fn is_dump_of(location: &str, date: &str) -> bool {
    date_of(file_name(location)) == (Some(date.to_owned()), true)
}

/// The date in a file's name, and whether the name is an official dump's.
fn date_of(name: &str) -> (Option<String>, bool) {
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

fn default_name(location: &str) -> String {
    let stem = if location == STANDARD_INPUT { "stdin" } else { stem(file_name(location)) };
    let plain: String =
        stem.chars().take(48).map(|character| if Layout::allows(character) { character } else { '-' }).collect();
    let name = plain.trim_start_matches(|character: char| !character.is_alphanumeric());
    if Layout::new(name).is_ok() { name.to_owned() } else { "release".to_owned() }
}
