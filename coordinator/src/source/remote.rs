//! The plan for a dump on the web.

use anyhow::Result;
use bytes::Bytes;
use url::Url;
use wikiparq_proto::{Compression, Plan};
use wikiparq_tables::dump::{HEAD_BYTES, sniff};

use super::checksum::Checked;
use super::source_file::SourceFile;
use super::web::site::{self, Dump, Format};
use super::web::{RemoteFile, Web, confirmed, public};
use super::{Request, SourceHandle, dump, fingerprint};

/// The plan for a dump at any URL.
pub(super) fn from_url(url: &Url, request: &Request) -> Result<(Plan, SourceHandle)> {
    let web = Web::new(request.contact.as_deref())?;
    let (file, head) = RemoteFile::probe(&web, url, HEAD_BYTES)?;
    let sha1 = match site::listed_checksum(&web, url) {
        // A signed URL gives access to one file only, so the checksum file may be out of reach.
        Err(error) if url.query().is_some() => {
            tracing::warn!("the download will not be compared with a checksum: {error:#}");
            None
        }
        other => other?,
    };
    plan(&web, vec![file], head, sha1, request)
}

/// The plan for a dump that has been found on the site or its mirrors.
pub(super) fn from_site(dump: &Dump, format: Option<Format>, request: &Request) -> Result<(Plan, SourceHandle)> {
    let (sha1, mirrors) = dump.choose(format)?;
    let mut probed = dump.web().ask_each(&mirrors, |web, mirror| RemoteFile::probe(web, &mirror.url, HEAD_BYTES))?;
    // One copy may be corrupt at its very start.
    probed.sort_by_key(|(_, head)| !has_usual_form(head));
    let head = probed[0].1.clone();
    plan(dump.web(), probed.into_iter().map(|(file, _)| file).collect(), head, Some(sha1), request)
}

fn plan(
    web: &Web,
    mirrors: Vec<RemoteFile>,
    head: Bytes,
    sha1: Option<String>,
    request: &Request,
) -> Result<(Plan, SourceHandle)> {
    let first = &mirrors[0];
    let location = public(&mirrors[0].url);
    let Some(size) = first.size else {
        return dump::from_pipe(&location, Box::new(Checked::new(web.open(&first.url)?, sha1)), request);
    };
    // A wrong byte must not get into the plan. It cannot if the file is known by its checksum and has the usual form.
    let head = if sha1.is_some() && has_usual_form(&head) { head } else { confirmed(web, &first.url, head)? };
    let mut plan =
        dump::plan(&location, size, fingerprint::of_download(first, &head, sha1.as_deref()), &head, request)?;
    plan.source.sha1 = sha1;
    Ok((plan, SourceHandle { source_file: Some(SourceFile::Web(mirrors)), head, ..SourceHandle::default() }))
}

fn has_usual_form(head: &[u8]) -> bool {
    sniff(head).is_ok_and(|form| form.is_divisible() && form.compression != Compression::Plain)
}
