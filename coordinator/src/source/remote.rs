//! The plan for a dump on the web.

use anyhow::Result;
use bytes::Bytes;
use url::Url;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Compression, Plan};
use wikiparq_tables::dump::{HEAD_BYTES, sniff};

use super::checksum::Checked;
use super::original::Original;
use super::web::site::{self, Dump, Format};
use super::web::{RemoteFile, Web, public};
use super::{Request, Supply, dump};

/// A head that differs this often is taken as it last came.
const HEAD_ATTEMPTS: usize = 4;

/// Any URL.
pub(super) fn from_url(url: &Url, request: &Request) -> Result<(Plan, Supply)> {
    let web = Web::new(request.contact.as_deref())?;
    let (file, head) = RemoteFile::probe(&web, url, HEAD_BYTES)?;
    let sha1 = match site::published_checksum(&web, url) {
        // A signature is for one file only.
        Err(error) if url.query().is_some() => {
            tracing::warn!("the download will not be compared with a checksum: {error:#}");
            None
        }
        other => other?,
    };
    plan(&web, vec![file], head, sha1, request)
}

/// A dump that has been found on the site or its mirrors.
pub(super) fn from_site(dump: &Dump, format: Option<Format>, request: &Request) -> Result<(Plan, Supply)> {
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
) -> Result<(Plan, Supply)> {
    let (first, location) = (&mirrors[0], public(&mirrors[0].url));
    let Some(size) = first.size else {
        return dump::from_pipe(&location, Box::new(Checked::new(web.open(&first.url)?, sha1)), request);
    };
    // A wrong byte must not get into the plan. It cannot if the file is known by its checksum and has the usual form.
    let head = if sha1.is_some() && has_usual_form(&head) { head } else { confirmed(web, &first.url, head)? };
    let mut plan = dump::plan(&location, size, fingerprint(first, &head, sha1.as_deref()), &head, request)?;
    plan.source.sha1 = sha1;
    Ok((plan, Supply { original: Some(Original::Web(mirrors)), head, ..Supply::default() }))
}

fn has_usual_form(head: &[u8]) -> bool {
    sniff(head).is_ok_and(|form| form.can_be_cut() && form.compression != Compression::Plain)
}

/// A file, and a head that it has given twice in a row.
pub(super) fn probe_twice(web: &Web, url: &Url) -> Result<(RemoteFile, Bytes)> {
    let (file, head) = RemoteFile::probe(web, url, HEAD_BYTES)?;
    Ok((file, confirmed(web, url, head)?))
}

fn confirmed(web: &Web, url: &Url, mut head: Bytes) -> Result<Bytes> {
    for _ in 1..HEAD_ATTEMPTS {
        let again = RemoteFile::probe(web, url, HEAD_BYTES)?.1;
        if std::mem::replace(&mut head, again) == head {
            break;
        }
    }
    Ok(head)
}

/// A published checksum identifies a file on any mirror. Without one, its start and the server's own version have to.
pub(super) fn fingerprint(file: &RemoteFile, head: &[u8], sha1: Option<&str>) -> u64 {
    match sha1 {
        Some(sha1) => checksum(sha1.as_bytes()),
        None => checksum(&[head, file.version.as_deref().unwrap_or_default().as_bytes()].concat()),
    }
}
