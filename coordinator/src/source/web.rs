//! Polite, patient HTTP.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, anyhow};
use backon::{BlockingRetryable, ExponentialBuilder};
use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderName, LAST_MODIFIED, RANGE, RETRY_AFTER};
use url::Url;
use wikiparq_backend::telemetry::metrics::{Service, count_retry};
use wikiparq_backend::with_causes;
use wikiparq_proto::sealed::checksum;
use wikiparq_tables::dump::HEAD_BYTES;

const USER_AGENT: &str =
    concat!("wikiparq/", env!("CARGO_PKG_VERSION"), " (converts Wikidata dumps to Parquet; at most 3 connections)");
/// Attempts in a row that may fail without bringing a byte.
const RETRIES: usize = 8;
const MAX_TEXT: u64 = 16 << 20;

/// A URL without its credentials and query, fit for a plan or a message.
pub(super) fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(super) struct Web(Client);

/// What a server says of a file.
pub(super) struct Remote {
    /// `None` if it does not say.
    pub(super) size: Option<u64>,
    pub(super) head: Bytes,
    pub(super) serves_ranges: bool,
    version: Option<String>,
}

/// Why a request failed, by what to do next.
pub(super) enum Fault {
    /// Try again, after the time that the server asks for if it does.
    Passing(String, Option<Duration>),
    Missing,
    /// An empty file has no range at all.
    OutOfRange,
    Final(anyhow::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Passing(with_causes(&error), None)
    }
}

impl Remote {
    /// A published checksum identifies a file on any mirror. Without one, the server's own version has to.
    pub(super) fn fingerprint(&self, sha1: Option<&str>) -> u64 {
        checksum(&[&self.head[..], sha1.or(self.version.as_deref()).unwrap_or_default().as_bytes()].concat())
    }

    /// Refuses a response that is from another version of the file.
    pub(super) fn check(&self, response: &Response) -> Result<(), Fault> {
        if (size_of(response), version_of(response)) == (self.size, self.version.clone()) {
            return Ok(());
        }
        Err(Fault::Final(anyhow!("the file has changed on the server during the download: use --restart")))
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn version_of(response: &Response) -> Option<String> {
    header(response, ETAG).or_else(|| header(response, LAST_MODIFIED)).map(str::to_owned)
}

fn size_of(response: &Response) -> Option<u64> {
    match response.status() {
        StatusCode::PARTIAL_CONTENT => header(response, CONTENT_RANGE)?.rsplit('/').next()?.parse().ok(),
        _ => response.content_length(),
    }
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = header(response, RETRY_AFTER)?;
    let until =
        || jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok();
    text.parse().map(Duration::from_secs).ok().or_else(until)
}

/// Runs `attempt` until it succeeds or fails for good. A missing file is `None`.
pub(super) fn patiently<T>(url: &Url, attempt: impl FnMut() -> Result<T, Fault>) -> Result<Option<T>> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(30))
        .with_max_times(RETRIES);
    let result = attempt
        .retry(backoff)
        .when(|fault| matches!(fault, Fault::Passing(..)))
        .notify(|fault, delay| {
            count_retry(Service::Source);
            if let Fault::Passing(cause, asked) = fault {
                let pause = delay.max(asked.unwrap_or_default());
                tracing::warn!("{}: {cause}; trying again in {pause:.1?}", public(url));
                std::thread::sleep(pause - delay);
            }
        })
        .call();
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Fault::Missing) => Ok(None),
        Err(Fault::OutOfRange) => Err(anyhow!("{}: the file has shrunk on the server: use --restart", public(url))),
        Err(Fault::Passing(cause, _)) => Err(anyhow!("{}: {cause}", public(url))),
        Err(Fault::Final(error)) => Err(error.context(public(url))),
    }
}

/// As [`patiently`], for a file that must exist.
pub(super) fn insistently<T>(url: &Url, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
    patiently(url, attempt)?.ok_or_else(|| anyhow!("{}: 404 Not Found", public(url)))
}

impl Web {
    pub(super) fn new() -> Result<Web> {
        // The blocking client's timeout applies to each read, so it notices a stall without limiting a download.
        Ok(Web(Client::builder().user_agent(USER_AGENT).timeout(Duration::from_secs(60)).build()?))
    }

    pub(super) fn get(&self, url: &Url, range: Option<Range<u64>>) -> Result<Response, Fault> {
        let request = range.iter().fold(self.0.get(url.clone()), |request, range| {
            request.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1))
        });
        let response = request.send().map_err(|error| Fault::Passing(with_causes(&error.without_url()), None))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::RANGE_NOT_SATISFIABLE => Err(Fault::OutOfRange),
            StatusCode::NOT_FOUND => Err(Fault::Missing),
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Fault::Passing(status.to_string(), retry_after(&response)))
            }
            status => Err(Fault::Final(anyhow!("the server refused: {status}"))),
        }
    }

    /// A small text file, if it exists.
    pub(super) fn text(&self, url: &Url) -> Result<Option<String>> {
        patiently(url, || {
            let mut bytes = Vec::new();
            self.get(url, None)?.take(MAX_TEXT).read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    pub(super) fn open(&self, url: &Url) -> Result<Response> {
        insistently(url, || self.get(url, None))
    }

    pub(super) fn probe(&self, url: &Url) -> Result<Remote> {
        insistently(url, || {
            let response = match self.get(url, Some(0..HEAD_BYTES)) {
                Err(Fault::OutOfRange) => self.get(url, None)?,
                other => other?,
            };
            let (size, version, serves_ranges) =
                (size_of(&response), version_of(&response), response.status() == StatusCode::PARTIAL_CONTENT);
            let mut head = Vec::new();
            response.take(HEAD_BYTES).read_to_end(&mut head)?;
            Ok(Remote { size, head: head.into(), serves_ranges, version })
        })
    }

    /// A range of a file. A connection that is cut goes on from the last byte that it brought.
    pub(super) fn range(&self, url: &Url, remote: &Remote, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        while let start = range.start + bytes.len() as u64
            && start < range.end
        {
            insistently(url, || {
                let response = self.get(url, Some(start..range.end))?;
                remote.check(&response)?;
                if !header(&response, CONTENT_RANGE).is_some_and(|sent| sent.starts_with(&format!("bytes {start}-"))) {
                    return Err(Fault::Passing("the server sent another range than was asked for".into(), None));
                }
                let before = bytes.len();
                let read = response.take(range.end - start).read_to_end(&mut bytes);
                if bytes.len() > before {
                    Ok(())
                } else {
                    Err(read.err().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()).into())
                }
            })?;
        }
        Ok(bytes)
    }
}
