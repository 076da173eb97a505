//! An HTTP client that names itself, retries, and respects `Retry-After`.

use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderName, RANGE, RETRY_AFTER};
use url::Url;
use wikiparq_backend::retry::{Limit, RetryPolicy, Verdict};
use wikiparq_backend::telemetry::metrics::Service;
use wikiparq_backend::{in_parallel, with_causes};

/// How requests are retried. The limit counts the attempts in a row that fail without bringing a byte.
const RETRIES: RetryPolicy = RetryPolicy {
    service: Some(Service::Source),
    first_pause: Duration::from_millis(250),
    longest_pause: Duration::from_secs(30),
    limit: Limit::Retries(8),
    warns_after: Duration::ZERO,
    warns_every: Duration::ZERO,
};
/// While other mirrors may answer, one gets this long for a small request, and one more try.
const HASTY_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_TEXT: u64 = 16 << 20;

/// A URL without its credentials and query, fit for a plan or a message.
pub(crate) fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The HTTP client. Its clones share their connections.
#[derive(Clone)]
pub(crate) struct Web {
    client: Client,
    is_hasty: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the server refused: {0}")]
pub(super) struct Refused(StatusCode);

/// Why a request failed, by what to do next.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// Try again, after the time that the server asks for if it does.
    #[error("{0}")]
    Passing(String, Option<Duration>),
    #[error("404 Not Found")]
    Missing,
    /// The range is past the file's end. For an empty file, every range is.
    #[error("the file has shrunk on the server: use --restart")]
    OutOfRange,
    #[error(transparent)]
    Final(anyhow::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Passing(with_causes(&error), None)
    }
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = header(response, RETRY_AFTER)?;
    let until =
        || jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok();
    text.parse().map(Duration::from_secs).ok().or_else(until)
}

impl Web {
    /// `contact` tells the site's operators how to reach the user.
    pub(crate) fn new(contact: Option<&str>) -> Result<Web> {
        // It stands in a header's comment, so all that could end that is percent-encoded.
        const UNSAFE: &AsciiSet = &CONTROLS.add(b'(').add(b')').add(b'\\');
        let contact = contact.map(str::trim).filter(|contact| !contact.is_empty());
        let contact = contact.map(|contact| format!("{}; ", utf8_percent_encode(contact, UNSAFE))).unwrap_or_default();
        let version = env!("CARGO_PKG_VERSION");
        let agent = format!("wikiparq/{version} ({contact}converts Wikidata dumps to Parquet; at most 3 connections)");
        // The blocking client's timeout applies to each read, so it notices a stall without limiting a download.
        Ok(Web {
            client: Client::builder().user_agent(agent).timeout(Duration::from_secs(60)).build()?,
            is_hasty: false,
        })
    }

    /// The same client, for requests that may be long and cannot go elsewhere.
    pub(super) fn patient(&self) -> Web {
        Web { is_hasty: false, ..self.clone() }
    }

    /// Asks several mirrors the same small thing at once. Those that fail are dropped, unless all do.
    pub(crate) fn ask_each<M: Sync, T: Send>(
        &self,
        mirrors: &[M],
        ask: impl Fn(&Web, &M) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let ask_all = |is_hasty| {
            let web = Web { is_hasty, ..self.clone() };
            let answers = in_parallel(mirrors.len(), mirrors, |mirror| anyhow::Ok(ask(&web, mirror)))?;
            anyhow::Ok(answers.into_iter().partition_result::<Vec<T>, Vec<anyhow::Error>, _, _>())
        };
        let (mut answers, mut errors) = ask_all(mirrors.len() > 1)?;
        if answers.is_empty() && mirrors.len() > 1 {
            (answers, errors) = ask_all(false)?;
        }
        if answers.is_empty() {
            bail!("{}", errors.iter().map(|error| format!("{error:#}")).join("\n"));
        }
        errors.iter().for_each(|error| tracing::warn!("{error:#}; going on without this mirror"));
        Ok(answers)
    }

    /// Runs `attempt` until it succeeds or fails for good. A missing file is `None`.
    fn retry_optional<T>(&self, url: &Url, attempt: impl FnMut() -> Result<T, Fault>) -> Result<Option<T>> {
        let policy = if self.is_hasty { RetryPolicy { limit: Limit::Retries(1), ..RETRIES } } else { RETRIES };
        let judge = |fault: &Fault| match *fault {
            Fault::Passing(_, asked) if !self.is_hasty || asked < Some(HASTY_TIMEOUT) => Verdict::Transient(asked),
            _ => Verdict::Final,
        };
        match policy.retry_blocking(|| public(url), judge, attempt) {
            Ok(value) => Ok(Some(value)),
            Err(Fault::Missing) => Ok(None),
            Err(Fault::Final(error)) => Err(error.context(public(url))),
            Err(fault) => Err(anyhow!("{}: {fault}", public(url))),
        }
    }

    /// Runs `attempt` until it succeeds or fails for good, for a file that must exist.
    pub(super) fn retry_required<T>(&self, url: &Url, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        self.retry_optional(url, attempt)?.ok_or_else(|| anyhow!("{}: 404 Not Found", public(url)))
    }

    pub(super) fn get(&self, url: &Url, range: Option<Range<u64>>) -> Result<Response, Fault> {
        let mut request = self.client.get(url.clone());
        if let Some(range) = range {
            request = request.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
        }
        if self.is_hasty {
            request = request.timeout(HASTY_TIMEOUT);
        }
        let response = request.send().map_err(|error| Fault::Passing(with_causes(&error.without_url()), None))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::RANGE_NOT_SATISFIABLE => Err(Fault::OutOfRange),
            StatusCode::NOT_FOUND => Err(Fault::Missing),
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Fault::Passing(status.to_string(), retry_after(&response)))
            }
            status => Err(Fault::Final(Refused(status).into())),
        }
    }

    /// A small text file, if it exists.
    pub(super) fn text(&self, url: &Url) -> Result<Option<String>> {
        self.retry_optional(url, || {
            let mut bytes = Vec::new();
            self.get(url, None)?.take(MAX_TEXT).read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    /// A whole file, from its start.
    pub(crate) fn open(&self, url: &Url) -> Result<Response> {
        self.retry_required(url, || self.get(url, None))
    }
}
