//! `release latest` and `release DATE`: which of the site's dumps to convert, given what the store has.

use std::io::Write;

use anyhow::{Result, ensure};
use tracing::{info, warn};
use url::Url;
use wikiparq_proto::Plan;

use super::Shelf;
use super::begin::Beginning;
use crate::arguments::FromSource;
use crate::catalogue::removal::is_damaged;
use crate::finish::{self, Pointer};
use crate::planner::Ledger;
use crate::published::Published;
use crate::source::site::{self, Dump, Format};
use crate::source::{self, Request};

/// A dump that has to be looked up.
pub(super) struct Wanted {
    mirrors: Vec<Url>,
    /// `None` for the newest.
    date: Option<String>,
    format: Option<Format>,
}

impl Wanted {
    pub(super) fn of(from: &FromSource) -> Result<Option<Wanted>> {
        let digits = from.source.replace('-', "");
        let is_date = digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit());
        if (from.source.eq_ignore_ascii_case("latest") || is_date) && !std::path::Path::new(&from.source).is_file() {
            let is_real = !is_date || jiff::civil::Date::strptime("%Y%m%d", &digits).is_ok();
            ensure!(is_real, "{} is neither a file nor a date as YYYYMMDD", from.source);
            return Ok(Some(Wanted {
                mirrors: site::mirrors(&from.mirror)?,
                date: is_date.then_some(digits),
                format: from.format,
            }));
        }
        // The site's own `latest-all` changes under a running download.
        let url = from.source.parse::<Url>().ok().filter(|_| source::is_url(&from.source));
        Ok(url.and_then(|url| {
            let name = source::file_name(url.path());
            let format = Format::of(name).filter(|_| name.starts_with("latest-all.json."))?;
            Some(Wanted { mirrors: vec![url.join(".").ok()?], date: None, format: Some(format) })
        }))
    }
}

pub(super) fn release(beginning: &Beginning, wanted: &Wanted, request: &Request, out: &mut dyn Write) -> Result<()> {
    let Beginning { shelf, from, .. } = beginning;
    let find = |date: Option<&str>, format| {
        let _meter = shelf.screen.spinner("looking for the dump");
        site::find(&wanted.mirrors, request.contact.as_deref(), date, format)
    };
    let dump = find(wanted.date.as_deref(), wanted.format)?;
    let is_latest = wanted.date.is_none();
    let (mut request, mut format) = (request.clone(), wanted.format);
    let name = request.name.clone().unwrap_or_else(|| dump.date.clone());
    for plan in unfinished(shelf, &request)?.into_iter().filter(|_| !from.restart) {
        let is_taken_up = is_latest && plan.source.from_latest && !plan.cancelled;
        if plan.name == name && source::is_dump_of(&plan.source.location, &dump.date) {
            // The smaller file may have been finished since, and is no reason to begin again.
            format = format.or(Format::of(&plan.source.location));
            if is_taken_up {
                request = as_begun(&plan, &request);
            }
        } else if is_taken_up && !from.dry_run {
            info!("finishing {} first", plan.name);
            let (its_format, request) = (Format::of(&plan.source.location), as_begun(&plan, &request));
            let finished = find(plan.source.date.as_deref(), its_format)
                .and_then(|earlier| convert(beginning, &earlier, its_format, true, &request, out));
            // The site keeps only a few weeks' dumps, and one that is bad must not hold back the next.
            if let Err(error) = finished {
                warn!("{} cannot be finished, and is left as it is: {error:#}", plan.name);
            }
        }
    }
    let release = shelf.release(&name)?;
    if !(from.restart && is_damaged(&release)?)
        && let Some(Published { manifest, .. }) = Published::find(&release)?
        && source::is_dump_of(&manifest.source.name, &dump.date)
        && manifest.options.filters == request.filters
    {
        if let Some(plan) = release.plan()?.filter(|_| !from.dry_run) {
            finish::promote(&release, &plan, &Ledger::default(), Pointer::Leave)?;
        }
        return Ok(writeln!(out, "The dump of {} is already released, as {}", dump.date, manifest.name)?);
    }
    convert(beginning, &dump, format, is_latest, &request, out)
}

fn convert(
    beginning: &Beginning,
    dump: &Dump,
    format: Option<Format>,
    is_latest: bool,
    request: &Request,
    out: &mut dyn Write,
) -> Result<()> {
    let (mut plan, supply) = source::examine_on_site(dump, format, request)?;
    plan.source.from_latest = is_latest;
    beginning.run(plan, &supply, out)
}

/// The releases with the same filters that are begun, and have something to go on from.
fn unfinished(shelf: &Shelf, request: &Request) -> Result<Vec<Plan>> {
    let releases = shelf.releases()?.into_iter().filter(|(_, is_promoted)| !is_promoted);
    let plans = releases.filter_map(|(release, _)| release.plan().ok()?);
    let is_meant = |plan: &Plan| request.name.as_ref().is_none_or(|name| *name == plan.name);
    Ok(plans.filter(|plan| is_meant(plan) && plan.filters == request.filters && !plan.discarded()).collect())
}

fn as_begun(plan: &Plan, request: &Request) -> Request {
    let (chunk_size, part_size) = (Some(plan.chunk_size), Some(plan.part_size));
    Request { name: Some(plan.name.clone()), chunk_size, part_size, ..request.clone() }
}
