//! The dump site and its mirrors: which dumps they have finished, by their listings and checksum files.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;
use tracing::{info, warn};
use url::Url;
use wikiparq_proto::location::file_name;

use super::client::{Refused, Web, public};
use super::file::RemoteFile;
use crate::source::names::date_of;

/// The official site.
pub(crate) const OFFICIAL: &str = "https://dumps.wikimedia.org/wikidatawiki/entities/";
/// Where the dumps are on a host that mirrors the whole site.
const ENTITIES: &str = "wikidatawiki/entities/";
/// A dump takes days to write, and its file may be dated up to this many days after its folder.
const MAX_DAYS_LATER: i64 = 14;

/// How a dump's file is compressed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
#[allow(missing_docs, reason = "clap would show them as help")]
pub enum Format {
    Gz,
    Bz2,
}

impl Format {
    const ALL: [Format; 2] = [Format::Gz, Format::Bz2];

    fn ending(self) -> &'static str {
        if self == Format::Gz { ".json.gz" } else { ".json.bz2" }
    }

    /// The format that a file's name ends in.
    pub(crate) fn of(name: &str) -> Option<Format> {
        Format::ALL.into_iter().find(|format| name.ends_with(format.ending()))
    }
}

/// A file that is listed in its checksum file, and so is whole.
struct Finished {
    date: String,
    format: Format,
    url: Url,
    sha1: String,
}

/// The finished files of one date, on every mirror that has any.
pub(crate) struct Dump {
    pub(crate) date: String,
    files: Vec<Finished>,
    web: Web,
}

/// The sites that the user named, or else the official one.
pub(crate) fn mirrors(given: &[String]) -> Result<Vec<Url>> {
    let given = given.iter().flat_map(|list| list.split_whitespace()).collect_vec();
    let parse = |text: &&str| {
        let url = text.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.with_context(|| format!("--mirror {text} is not a web address: it must begin with https:// or http://"))
    };
    if given.is_empty() { Ok(vec![OFFICIAL.parse()?]) } else { given.iter().map(parse).collect() }
}

/// The dump of a date or, without one, the newest that any mirror has finished.
pub(crate) fn find(mirrors: &[Url], contact: Option<&str>, date: Option<&str>, format: Option<Format>) -> Result<Dump> {
    let web = Web::new(contact)?;
    let found = web.ask_each(mirrors, |web, mirror| Search { web, date, format }.on(mirror))?;
    let newest = found.iter().map(|files| files[0].date.clone()).max().unwrap_or_default();
    let (current, lagging): (Vec<_>, Vec<_>) = found.into_iter().partition(|files| files[0].date == newest);
    for files in lagging {
        warn!("the newest dump is {}, not yet that of {newest}; going on without this mirror", public(&files[0].url));
    }
    Ok(Dump { date: newest, files: current.into_iter().flatten().collect(), web })
}

impl Dump {
    /// The smaller file, or the one of this format: its SHA-1, and its copy on each mirror.
    pub(crate) fn choose(&self, format: Option<Format>) -> Result<(String, Vec<RemoteFile>)> {
        let has_format = self.files.iter().any(|file| Some(file.format) == format);
        let files = self.files.iter().filter(|file| !has_format || Some(file.format) == format).collect_vec();
        // One request at a time goes to a host, which may also have been given twice.
        let hosts = files.iter().map(|file| file.url.origin()).unique().collect_vec();
        let probed = self.web.ask_each(&hosts, |web, host| {
            let own = files.iter().filter(|file| file.url.origin() == *host).unique_by(|file| file.format);
            own.map(|&file| Ok((file, RemoteFile::probe(web, &file.url, 1)?.0))).collect::<Result<Vec<_>>>()
        })?;
        let by_format = probed.into_iter().flatten().into_group_map_by(|(file, _)| file.format);
        // A mirror that is still copying a file has less of it.
        let size = |copies: &[(&Finished, RemoteFile)]| copies.iter().map(|(_, remote)| remote.size).max().flatten();
        let smallest =
            by_format.into_iter().min_by_key(|(format, copies)| (size(copies).unwrap_or(u64::MAX), *format as u8));
        let copies = smallest.map(|(_, copies)| copies).unwrap_or_default();
        let size = size(&copies);
        // The majority decides, and among equals the first mirror.
        let sums = copies.iter().filter(|(_, remote)| remote.size == size).map(|(file, _)| &file.sha1).collect_vec();
        let votes = sums.iter().counts();
        let sha1 = sums.iter().rev().max_by_key(|sum| votes[sum]).map(|&sum| sum.clone()).unwrap_or_default();
        let (same, other): (Vec<_>, Vec<_>) =
            copies.into_iter().partition(|(file, remote)| file.sha1 == sha1 && remote.size == size);
        for (file, _) in other {
            warn!("{} has another size or checksum; going on without this mirror", public(&file.url));
        }
        let any_serves_ranges = same.iter().any(|(_, remote)| remote.serves_ranges);
        let remotes = same.into_iter().map(|(_, remote)| remote);
        Ok((sha1, remotes.filter(|remote| remote.serves_ranges == any_serves_ranges).collect()))
    }

    pub(crate) fn web(&self) -> &Web {
        &self.web
    }
}

struct Search<'a> {
    web: &'a Web,
    date: Option<&'a str>,
    format: Option<Format>,
}

impl Search<'_> {
    /// The finished files of the dump that is looked for. There is at least one.
    fn on(&self, mirror: &Url) -> Result<Vec<Finished>> {
        let mut given = mirror.clone();
        given.set_path(&format!("{}/", mirror.path().trim_end_matches('/')));
        let below = (!given.path().ends_with("/entities/")).then(|| given.join(ENTITIES)).transpose()?;
        let mut passed_over = Vec::new();
        let mut has_listing = false;
        for root in below.into_iter().chain([given]) {
            let listing = self.listing(&root)?;
            has_listing |= listing.is_some();
            for folder in self.folders(listing.unwrap_or_default()) {
                let finished = self.finished_in(&root.join(&format!("{folder}/"))?, &folder, &mut passed_over)?;
                if !finished.is_empty() {
                    passed_over
                        .iter()
                        .filter(|_| self.date.is_none())
                        .for_each(|reason| info!("passed over: {reason}"));
                    return Ok(finished);
                }
            }
        }
        let ending = self.format.map_or("JSON", Format::ending);
        let date = self.date.map(|date| format!(" of {date}")).unwrap_or_default();
        let reason = match passed_over.first() {
            Some(reason) => reason,
            None if has_listing => "it lists no such file",
            None => "404 Not Found, so --mirror may be wrong: it takes the folder of dated folders, or a site's root",
        };
        bail!("{} has no finished {ending} dump{date}: {reason}", public(mirror))
    }

    /// The names that a folder's index page links to. A mirror without such pages can still be asked for a date.
    fn listing(&self, folder: &Url) -> Result<Option<BTreeSet<String>>> {
        let page = match self.web.text(folder) {
            Err(error) if self.date.is_some() && error.is::<Refused>() => None,
            other => other?,
        };
        Ok(page.map(|page| page.split(['"', '\'', '/', '<', '>']).map(str::to_owned).collect()))
    }

    /// The dated folders that may hold the dump, newest first.
    fn folders(&self, mut listing: BTreeSet<String>) -> Vec<String> {
        listing.extend(self.date.map(str::to_owned));
        let day = |name: &str| Date::strptime("%Y%m%d", name).ok().filter(|_| name.len() == 8);
        let may_hold = |folder: Date| match self.date.map(day) {
            Some(Some(wanted)) => folder <= wanted && wanted <= folder.saturating_add(MAX_DAYS_LATER.days()),
            Some(None) => false,
            None => true,
        };
        listing.into_iter().rev().filter(|name| day(name).is_some_and(may_hold)).collect()
    }

    /// The finished files of a folder's newest finished dump. Says in `passed_over` why other dumps are not finished.
    fn finished_in(&self, url: &Url, folder: &str, passed_over: &mut Vec<String>) -> Result<Vec<Finished>> {
        let listing = self.listing(url)?;
        let dates: BTreeSet<String> = match &listing {
            Some(names) => names.iter().filter(|name| date_of(name).1).filter_map(|name| date_of(name).0).collect(),
            None => BTreeSet::from([folder.to_owned()]),
        };
        // People know a dump by its file's date or by its folder's.
        for date in dates.iter().rev().filter(|date| self.date.is_none_or(|wanted| wanted == *date || wanted == folder))
        {
            let formats = Format::ALL.into_iter().filter(|&format| self.format.is_none_or(|wanted| wanted == format));
            let names = formats.map(|format| (format, format!("wikidata-{date}-all{}", format.ending())));
            let names =
                names.filter(|(_, name)| listing.as_ref().is_none_or(|listed| listed.contains(name))).collect_vec();
            let Some((_, first)) = names.first() else { continue };
            let sums_url = url.join(&checksum_file(date))?;
            let Some(sums) = self.web.text(&sums_url)? else {
                passed_over.extend(listing.is_some().then(|| {
                    format!(
                        "its checksum file {} is missing, as it is while {first} is still being written",
                        public(&sums_url)
                    )
                }));
                continue;
            };
            let finished = |(format, name): &(Format, String)| {
                Some(Finished {
                    date: date.clone(),
                    format: *format,
                    url: url.join(name).ok()?,
                    sha1: sum_of(name, &sums)?,
                })
            };
            let finished = names.iter().filter_map(finished).collect_vec();
            if !finished.is_empty() {
                return Ok(finished);
            }
            passed_over.push(format!("{first} is still being written: {} does not list it yet", checksum_file(date)));
        }
        Ok(Vec::new())
    }
}

fn checksum_file(date: &str) -> String {
    format!("wikidata-{date}-sha1sums.txt")
}

fn sum_of(name: &str, sums: &str) -> Option<String> {
    sums.lines().find_map(|line| {
        let (sum, file) = line.split_once(char::is_whitespace)?;
        (file_name(file.trim().trim_start_matches('*')) == name).then(|| sum.to_ascii_lowercase())
    })
}

/// The SHA-1 that the site lists for an official dump.
pub(crate) fn listed_checksum(web: &Web, dump: &Url) -> Result<Option<String>> {
    let name = file_name(dump.path());
    let (Some(date), true) = date_of(name) else { return Ok(None) };
    Ok(web.text(&dump.join(&checksum_file(&date))?)?.and_then(|sums| sum_of(name, &sums)))
}
