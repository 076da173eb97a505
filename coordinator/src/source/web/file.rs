//! One file on one server, read by ranges.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_RANGE, ETAG, LAST_MODIFIED};
use tracing::warn;
use url::Url;
use wikiparq_tables::dump::HEAD_BYTES;

use super::client::{Fault, Web, header, public};

/// A connection looks whether its range is still wanted after this many bytes.
const STEP_BYTES: u64 = 256 << 10;

/// A head that differs this often is taken as it last came.
const HEAD_ATTEMPTS: usize = 4;

/// What a server has said of a file.
#[derive(Clone)]
pub(crate) struct RemoteFile {
    web: Web,
    /// The whole URL, with any credentials.
    pub(crate) url: Url,
    /// `None` if the server does not say.
    pub(crate) size: Option<u64>,
    pub(crate) serves_ranges: bool,
    pub(crate) version: Option<String>,
    /// Clones share this flag, so that it holds for the whole invocation.
    is_set_aside: Arc<AtomicBool>,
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

impl RemoteFile {
    /// Asks for a file's first bytes.
    pub(crate) fn probe(web: &Web, url: &Url, length: u64) -> Result<(RemoteFile, Bytes)> {
        web.retry_required(url, || {
            let response = match web.get(url, Some(0..length)) {
                Err(Fault::OutOfRange) => web.get(url, None)?,
                other => other?,
            };
            let file = RemoteFile {
                web: web.patient(),
                url: url.clone(),
                size: size_of(&response),
                serves_ranges: response.status() == StatusCode::PARTIAL_CONTENT,
                version: version_of(&response),
                is_set_aside: Arc::default(),
            };
            let mut head = Vec::new();
            response.take(length).read_to_end(&mut head)?;
            Ok((file, head.into()))
        })
    }

    /// Whether this mirror is used only when the other mirrors fail.
    pub(crate) fn is_set_aside(&self) -> bool {
        self.is_set_aside.load(Relaxed)
    }

    pub(crate) fn set_aside(&self, reason: &str) {
        if !self.is_set_aside.swap(true, Relaxed) {
            warn!("{} {reason}; going on without this mirror", public(&self.url));
        }
    }

    pub(crate) fn take_back(&self) {
        self.is_set_aside.store(false, Relaxed);
    }

    /// Refuses a response that is from another version of the file.
    fn get(&self, range: Option<Range<u64>>) -> Result<Response, Fault> {
        let response = self.web.get(&self.url, range)?;
        if (size_of(&response), version_of(&response)) == (self.size, self.version.clone()) {
            return Ok(response);
        }
        Err(Fault::Final(anyhow!("the file has changed on the server during the download: use --restart")))
    }
}

/// A file, and a head that it has given twice in a row.
pub(crate) fn probe_twice(web: &Web, url: &Url) -> Result<(RemoteFile, Bytes)> {
    let (file, head) = RemoteFile::probe(web, url, HEAD_BYTES)?;
    Ok((file, confirmed(web, url, head)?))
}

/// Asks for a file's head again until it comes the same twice.
pub(crate) fn confirmed(web: &Web, url: &Url, mut head: Bytes) -> Result<Bytes> {
    for _ in 1..HEAD_ATTEMPTS {
        let again = RemoteFile::probe(web, url, HEAD_BYTES)?.1;
        if std::mem::replace(&mut head, again) == head {
            break;
        }
    }
    Ok(head)
}

/// Reads one range of a file after another.
pub(super) struct Connection<'a> {
    file: &'a RemoteFile,
    /// A server that ignores ranges is read from the start. This is its response, and how far that has been read.
    whole: Option<(Response, u64)>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(file: &'a RemoteFile) -> Connection<'a> {
        Connection { file, whole: None }
    }

    /// The range's bytes, or `None` if it stops being wanted. A connection that is cut off goes on from the last byte
    /// that it brought.
    pub(super) fn read(&mut self, range: Range<u64>, is_wanted: impl Fn() -> bool) -> Result<Option<Vec<u8>>> {
        let file = self.file;
        let length = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let goes_on = file.web.retry_required(&file.url, || {
                let before = bytes.len();
                match self.append(range.start + before as u64..range.end, &mut bytes, &is_wanted) {
                    Err(Fault::Passing(..)) if bytes.len() > before && file.serves_ranges => Ok(true),
                    other => other,
                }
            })?;
            if !goes_on {
                return Ok(None);
            }
        }
        Ok(Some(bytes))
    }

    /// Makes one request, and appends what it brings. Returns whether the range was wanted to its end.
    fn append(&mut self, range: Range<u64>, bytes: &mut Vec<u8>, is_wanted: &dyn Fn() -> bool) -> Result<bool, Fault> {
        if !is_wanted() {
            return Ok(false);
        }
        let mut response = self.open(&range)?;
        let mut offset = range.start;
        while offset < range.end {
            if !is_wanted() {
                return Ok(false);
            }
            match response.by_ref().take(STEP_BYTES.min(range.end - offset)).read_to_end(bytes)? {
                0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                count => offset += count as u64,
            }
        }
        if self.file.serves_ranges {
            // The connection is free for the next request only once the response's end has been seen.
            _ = response.read(&mut [0]);
        } else {
            self.whole = Some((response, offset));
        }
        Ok(true)
    }

    /// A response whose next byte is the range's first.
    fn open(&mut self, range: &Range<u64>) -> Result<Response, Fault> {
        if self.file.serves_ranges {
            let response = self.file.get(Some(range.clone()))?;
            let expected = format!("bytes {}-", range.start);
            if !header(&response, CONTENT_RANGE).is_some_and(|sent| sent.starts_with(&expected)) {
                return Err(Fault::Passing("the server sent another range than was asked for".into(), None));
            }
            return Ok(response);
        }
        let (mut response, offset) = match self.whole.take().filter(|&(_, offset)| offset <= range.start) {
            Some(open) => open,
            None => (self.file.get(None)?, 0),
        };
        io::copy(&mut response.by_ref().take(range.start - offset), &mut io::sink())?;
        Ok(response)
    }
}
