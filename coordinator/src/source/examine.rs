//! Tells what kind of source the user gave, and completes its plan.

use anyhow::{Context, Result, bail};
use wikiparq_backend::store::{self, Location, optional};
use wikiparq_proto::location::{file_name, is_url};
use wikiparq_proto::{FORMAT_VERSION, Plan};

use super::handle::SourceHandle;
use super::names::{STANDARD_INPUT, date_of, default_name};
use super::web::site;
use super::{dump, processed, remote};
use crate::Request;

const DEFAULT_PART_SIZE: u64 = 500_000_000;

/// Looks at a path, an S3 or HTTP URL, or standard input. It writes nothing.
pub(crate) fn examine(request: &Request) -> Result<(Plan, SourceHandle)> {
    let given = request.source.as_str();
    let examined = if given == STANDARD_INPUT {
        dump::from_pipe(STANDARD_INPUT, Box::new(std::io::stdin()), request)?
    } else if is_url(given) {
        remote::from_url(&given.parse().context("the source's URL is not valid")?, request)?
    } else {
        stored(&given.parse()?, request)?
    };
    Ok(named(examined, request))
}

/// Makes the plan for a dump that was found on the site. It writes nothing.
pub(crate) fn examine_on_site(dump: &site::Dump, request: &Request) -> Result<(Plan, SourceHandle)> {
    Ok(named(remote::from_site(dump, request.format, request)?, request))
}

fn named((mut plan, handle): (Plan, SourceHandle), request: &Request) -> (Plan, SourceHandle) {
    if plan.is_dump() {
        (plan.source.date, plan.source.official) = date_of(file_name(&plan.source.location));
    }
    let name = request
        .name
        .clone()
        .or_else(|| plan.source.date.clone())
        .unwrap_or_else(|| default_name(&plan.source.location));
    (complete(plan, name, request), handle)
}

/// Fills in what every kind of plan takes from the request.
fn complete(plan: Plan, name: String, request: &Request) -> Plan {
    let part_size = request.part_size.unwrap_or(DEFAULT_PART_SIZE);
    let filters = request.filters.clone();
    Plan { format: FORMAT_VERSION, name, part_size, filters, skip_bad_lines: request.skip_bad_lines, ..plan }
}

fn stored(location: &Location, request: &Request) -> Result<(Plan, SourceHandle)> {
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
    Ok((processed::examine(location)?, SourceHandle::default()))
}
