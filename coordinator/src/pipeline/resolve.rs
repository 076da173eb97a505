//! Finds the source that a request means. `latest` and dates are looked up on the site, given what the store has.

use anyhow::{Result, ensure};
use url::Url;
use wikiparq_proto::Plan;
use wikiparq_proto::location::{file_name, is_url};
use wikiparq_release::catalogue::is_damaged;
use wikiparq_release::user_input::read_filters;
use wikiparq_release::{LatestUpdate, Ledger, Promoted, Release, promote};

use crate::planner::Goal;
use crate::source::site::{self, Dump, Format};
use crate::source::{self, SourceHandle};
use crate::{Coordinator, Outcome, Request};

/// A request whose source is known.
pub(super) struct Resolved {
    pub(super) request: Request,
    /// The site's dump, if it had to be looked up.
    dump: Option<Dump>,
    is_latest: bool,
    /// Requests that finish the releases of `latest` that earlier weeks left unfinished.
    pub(super) earlier: Vec<Request>,
}

/// What to look up on the site.
struct Query {
    mirrors: Vec<String>,
    /// The dump's date, or `None` for the newest dump.
    date: Option<String>,
    format: Option<Format>,
}

impl Coordinator<'_> {
    pub(super) fn resolve(&self, request: &Request) -> Result<Resolved> {
        ensure!(
            request.chunk_size != Some(0) && request.part_size != Some(0),
            "chunks and parts must be larger than 0"
        );
        let request = &Request { filters: request.filters.clone().in_order(), ..request.clone() };
        let Some(Query { mirrors, date, format }) = Query::of(request)? else {
            return Ok(Resolved { request: request.clone(), dump: None, is_latest: false, earlier: Vec::new() });
        };
        let filters = read_filters(&request.filters, || Ok(Vec::new()))?;
        let asked = Request { mirrors, format, filters, ..request.clone() };
        let dump = self.find(&asked, date.as_deref())?;
        let is_latest = date.is_none();
        let name = asked.name.clone().unwrap_or_else(|| dump.date.clone());
        let mut request = asked.clone();
        let mut earlier = Vec::new();
        for plan in self.unfinished_like(&asked)? {
            let is_taken_up = is_latest && plan.source.from_latest && !plan.cancelled;
            if plan.name == name && source::is_dump_of(&plan.source.location, &dump.date) {
                if is_taken_up {
                    request = as_begun(&plan, &asked);
                }
                // The site may have finished a smaller file since, which is no reason to begin again.
                request.format = format.or(Format::of(&plan.source.location));
            } else if is_taken_up {
                earlier.push(as_begun(&plan, &asked));
            }
        }
        Ok(Resolved { request, dump: Some(dump), is_latest, earlier })
    }

    /// Resolves one of [`Resolved::earlier`].
    pub(super) fn resolve_earlier(&self, request: &Request) -> Result<Resolved> {
        let dump = self.find(request, Some(&request.source))?;
        Ok(Resolved { request: request.clone(), dump: Some(dump), is_latest: true, earlier: Vec::new() })
    }

    /// Whether the store has the site's dump already, from whichever of its files.
    pub(super) fn already_released(&self, resolved: &Resolved) -> Result<Option<Outcome>> {
        let Some((dump, release)) = self.release_of_dump(resolved)? else { return Ok(None) };
        if resolved.request.restart && is_damaged(&release)? {
            return Ok(None);
        }
        let is_same = |Promoted { manifest, .. }: &Promoted| {
            source::is_dump_of(&manifest.source.name, &dump.date)
                && manifest.options.filters == resolved.request.filters
        };
        let found = Promoted::find(&release)?.filter(is_same);
        found.as_ref().map(Promoted::check_parts).transpose()?;
        Ok(found.map(|found| Outcome::AlreadyReleased { date: dump.date.clone(), name: found.manifest.name }))
    }

    /// Does what is left if the promotion of the site's dump was cut off.
    pub(super) fn finish_promotion(&self, resolved: &Resolved) -> Result<()> {
        if let Some((_, release)) = self.release_of_dump(resolved)?
            && let Some(plan) = release.plan()?
        {
            promote(&release, &plan, &Ledger::default(), LatestUpdate::IfUnfinished)?;
        }
        Ok(())
    }

    fn release_of_dump<'r>(&self, resolved: &'r Resolved) -> Result<Option<(&'r Dump, Release)>> {
        let Some(dump) = &resolved.dump else { return Ok(None) };
        Ok(Some((dump, self.catalogue.release(resolved.request.name.as_ref().unwrap_or(&dump.date))?)))
    }

    fn find(&self, request: &Request, date: Option<&str>) -> Result<Dump> {
        let mirrors = site::mirrors(&request.mirrors)?;
        let _meter = self.progress().spinner("looking for the dump");
        site::find(&mirrors, request.contact.as_deref(), date, request.format)
    }

    /// The releases with the same filters that are begun, and have something to go on from.
    fn unfinished_like(&self, request: &Request) -> Result<Vec<Plan>> {
        let plans = self.catalogue.unfinished()?.into_iter().filter_map(|release| release.plan().ok()?);
        let is_meant = |plan: &Plan| !request.restart && request.name.as_ref().is_none_or(|name| *name == plan.name);
        Ok(plans.filter(|plan| is_meant(plan) && plan.filters == request.filters && !plan.discarded()).collect())
    }
}

impl Resolved {
    /// Examines the source, and makes its plan. Nothing is written.
    pub(super) fn plan(&self, goal: Goal) -> Result<(Plan, SourceHandle)> {
        let (mut plan, source) = match &self.dump {
            Some(dump) => source::examine_on_site(dump, &self.request)?,
            None => source::examine(&self.request)?,
        };
        if self.dump.is_none() {
            plan.filters = read_filters(&plan.filters, || source::keys_in_sample(&plan, &source))?;
        }
        plan.source.from_latest = self.is_latest;
        plan.file_per_key = goal == Goal::Partition;
        Ok((plan, source))
    }
}

impl Query {
    /// `None` if the request names its source outright.
    fn of(request: &Request) -> Result<Option<Query>> {
        let given = &request.source;
        let digits = given.replace('-', "");
        let is_date = digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit());
        if (given.eq_ignore_ascii_case("latest") || is_date) && !std::path::Path::new(given).is_file() {
            let is_real = !is_date || jiff::civil::Date::strptime("%Y%m%d", &digits).is_ok();
            ensure!(is_real, "{given} is neither a file nor a date as YYYYMMDD");
            let date = is_date.then_some(digits);
            return Ok(Some(Query { mirrors: request.mirrors.clone(), date, format: request.format }));
        }
        // The site's own `latest-all` changes under a running download, so the dated file is looked up.
        let url = given.parse::<Url>().ok().filter(|_| is_url(given));
        Ok(url.and_then(|url| {
            let name = file_name(url.path());
            let format = Format::of(name).filter(|_| name.starts_with("latest-all.json."))?;
            Some(Query { mirrors: vec![url.join(".").ok()?.into()], date: None, format: Some(format) })
        }))
    }
}

/// The request that resumes a stored plan whose dump came from the site.
fn as_begun(plan: &Plan, request: &Request) -> Request {
    Request {
        source: plan.source.date.clone().unwrap_or_default(),
        name: Some(plan.name.clone()),
        chunk_size: Some(plan.chunk_size),
        part_size: Some(plan.part_size),
        format: Format::of(&plan.source.location),
        ..request.clone()
    }
}
