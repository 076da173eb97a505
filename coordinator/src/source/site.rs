//! The dump site: which dumps it has, and their checksums.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sha1::{Digest, Sha1};
use url::Url;

use super::web::{Web, public};

/// The official site.
pub(crate) const OFFICIAL: &str = "https://dumps.wikimedia.org/wikidatawiki/entities/";
/// Where the dumps are on a host that mirrors the whole site.
const ENTITIES: &str = "wikidatawiki/entities/";

/// The URL of the dump of a date or, without one, of the newest that is whole. `extension` is `gz` or `bz2`.
pub(crate) fn resolve(mirror: &Url, date: Option<&str>, extension: &str) -> Result<(String, Url)> {
    let web = Web::new()?;
    let mut given = mirror.clone();
    given.set_path(&format!("{}/", mirror.path().trim_end_matches('/')));
    let below = (!given.path().ends_with("/entities/")).then(|| given.join(ENTITIES)).transpose()?;
    for folder in below.into_iter().chain([given]) {
        let dates = match date {
            Some(date) => BTreeSet::from([date.to_owned()]),
            None => dates_in(&web.text(&folder)?.unwrap_or_default()),
        };
        for date in dates.into_iter().rev() {
            let url = folder.join(&format!("{date}/wikidata-{date}-all.json.{extension}"))?;
            // The checksum appears after the dump does, so a dump without one is still being written.
            if published_checksum(&web, &url)?.is_some() {
                return Ok((date, url));
            }
        }
    }
    match date {
        Some(date) => bail!(
            "{} has no finished .{extension} dump of {date}: there is none, or it is still being written",
            public(mirror)
        ),
        None => bail!("{} has no finished .{extension} dump", public(mirror)),
    }
}

/// The dated folders that an index page links to.
fn dates_in(index: &str) -> BTreeSet<String> {
    let is_date = |word: &&str| {
        word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_digit()) && super::date_of(word).0.is_some()
    };
    index.split(['"', '\'', '/', '<', '>']).filter(is_date).map(str::to_owned).collect()
}

/// The SHA-1 that stands beside an official dump.
pub(super) fn published_checksum(web: &Web, dump: &Url) -> Result<Option<String>> {
    let name = super::file_name(dump.path());
    let (Some(date), true) = super::date_of(name) else { return Ok(None) };
    let sums = web.text(&dump.join(&format!("wikidata-{date}-sha1sums.txt"))?)?.unwrap_or_default();
    let entry = |line: &str| {
        let (sum, file) = line.split_once(char::is_whitespace)?;
        (super::file_name(file.trim().trim_start_matches('*')) == name).then(|| sum.to_ascii_lowercase())
    };
    Ok(sums.lines().find_map(entry))
}

/// Compares what was downloaded with what was published.
pub(super) fn check_sum(location: &str, downloaded: Sha1, published: &str) -> Result<(), String> {
    match hex::encode(downloaded.finalize()) {
        found if found == published => Ok(()),
        found => Err(format!("{location}: its SHA-1 checksum is {found}, but {published} was published")),
    }
}
