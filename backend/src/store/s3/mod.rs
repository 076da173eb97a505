//! A store in an S3 bucket.

mod client;
#[cfg(test)]
mod tests;
mod upload;

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes};
use md5::{Digest, Md5};
use tokio_util::task::AbortOnDropHandle;

use self::client::{Clients, FROM_ENVIRONMENT, Fault, time_for};
use self::upload::Upload;
use super::{Draft, Store, check_path};
use crate::retry::Patience;
use crate::telemetry::metrics::{Operation, Service, count_bytes, count_request};
use crate::{in_parallel, runtime, unavailable, with_causes};

/// How long a request is retried before its job is.
const PATIENCE: Patience =
    Patience { service: Service::Store, lasts: Duration::from_secs(60), warns_after: Duration::from_secs(3) };
/// What a listing, or a file that is read whole, is taken to hold at most, to give its request a time limit.
const PAGE_BYTES: u64 = 512 << 10;
const WHOLE_FILE_BYTES: u64 = 32 << 20;
const CONCURRENCY: usize = 16;
const MAX_DELETES: usize = 1000;
/// A stream is fetched in windows of these sizes: the small one past what the caller expected to read.
const WINDOW_BYTES: Range<u64> = 512 << 10..8 << 20;

/// Objects under a prefix.
#[derive(Clone)]
pub struct S3 {
    clients: Arc<Clients>,
    bucket: String,
    prefix: String,
}

impl S3 {
    /// `prefix` has no slash at either end.
    pub fn new(bucket: &str, prefix: &str) -> S3 {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        S3 { clients: FROM_ENVIRONMENT.clone(), bucket: bucket.to_owned(), prefix }
    }

    fn key(&self, path: &str) -> io::Result<String> {
        Ok(format!("{}{}", self.prefix, check_path(path)?))
    }

    /// Makes a request that moves so many bytes, until it succeeds, fails for good, or has failed for too long.
    async fn request<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        operation: Operation,
        key: &str,
        bytes: u64,
        attempt: impl Fn(Client) -> F,
    ) -> io::Result<T> {
        let timed = || async {
            count_request(operation, 0);
            let client = self.clients.of(&self.bucket);
            // The SDK's own timeouts end when the headers arrive. This one covers the body.
            let result = tokio::time::timeout(time_for(bytes), attempt(client.clone())).await;
            self.clients.judge(&self.bucket, &client, result.unwrap_or_else(|_| Err(unavailable("timed out").into())))
        };
        PATIENCE.retry(|| format!("s3://{}/{key}", self.bucket), timed).await
    }

    async fn get(self, path: String, range: Option<Range<u64>>) -> io::Result<Bytes> {
        let key = self.key(&path)?;
        if range.as_ref().is_some_and(Range::is_empty) {
            return Ok(Bytes::new());
        }
        let header = range.as_ref().map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        let length = range.as_ref().map(|range| range.end - range.start);
        let attempt = async |client: Client| {
            let response = client.get_object().bucket(&self.bucket).key(&key).set_range(header.clone()).send().await?;
            let promised = response.content_length();
            let bytes = response.body.collect().await.map_err(|error| unavailable(with_causes(&error)))?.into_bytes();
            count_bytes(Operation::Get, bytes.len());
            if promised.is_some_and(|promised| promised as usize != bytes.len()) {
                return Err(unavailable("the response was cut off").into());
            }
            // S3 clips a range that passes the end.
            let is_short = length.is_some_and(|length| length != bytes.len() as u64);
            if is_short { Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()) } else { Ok(bytes) }
        };
        self.request(Operation::Get, &key, length.unwrap_or(WHOLE_FILE_BYTES), &attempt).await
    }

    fn head(&self, path: &str) -> io::Result<HeadObjectOutput> {
        let key = self.key(path)?;
        let head = async |client: Client| Ok(client.head_object().bucket(&self.bucket).key(&key).send().await?);
        runtime().block_on(self.request(Operation::Head, &key, 0, &head))
    }

    fn pages(&self, folder: &str, delimiter: Option<&str>) -> io::Result<Vec<ListObjectsV2Output>> {
        let (prefix, mut pages, mut token) = (self.key(folder)?, Vec::new(), None);
        loop {
            let list = async |client: Client| {
                let request = client.list_objects_v2().bucket(&self.bucket).prefix(&prefix);
                Ok(request
                    .set_delimiter(delimiter.map(Into::into))
                    .set_continuation_token(token.clone())
                    .send()
                    .await?)
            };
            let page = runtime().block_on(self.request(Operation::List, &prefix, PAGE_BYTES, &list))?;
            // A page may be short, or empty, while more follow.
            token = page.next_continuation_token.clone().filter(|token| !token.is_empty());
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    fn delete_batch(&self, paths: &[String]) -> io::Result<()> {
        let object = |path: &String| ObjectIdentifier::builder().key(self.key(path)?).build().map_err(io::Error::other);
        let objects = paths.iter().map(object).collect::<io::Result<_>>()?;
        let delete = Delete::builder().set_objects(Some(objects)).quiet(true).build().map_err(io::Error::other)?;
        let attempt = async |client: Client| {
            let request = client.delete_objects().bucket(&self.bucket).delete(delete.clone());
            let response = request.customize().mutate_request(add_content_md5).send().await?;
            let Some(error) = response.errors().iter().find(|error| error.code() != Some("NoSuchKey")) else {
                return Ok(());
            };
            let message =
                format!("{} was not deleted: {}", error.key().unwrap_or_default(), error.message().unwrap_or_default());
            Err(if error.code() == Some("AccessDenied") { io::Error::other(message) } else { unavailable(message) }
                .into())
        };
        runtime().block_on(self.request(Operation::Delete, &self.prefix, PAGE_BYTES, &attempt))
    }
}

/// Servers older than the SDK's own checksums refuse a deletion without this one.
fn add_content_md5(request: &mut HttpRequest) {
    if let Some(md5) = request.body().bytes().map(|body| BASE64_STANDARD.encode(Md5::digest(body))) {
        request.headers_mut().insert("content-md5", md5);
    }
}

impl Store for S3 {
    fn read(&self, path: &str) -> io::Result<Bytes> {
        runtime().block_on(self.clone().get(path.to_owned(), None))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        runtime().block_on(self.clone().get(path.to_owned(), Some(range)))
    }

    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let (store, path) = (self.clone(), path.to_owned());
        Ok(Box::new(Stream {
            store,
            path,
            size,
            offset: likely.start,
            likely_end: likely.end,
            current: Bytes::new(),
            next: None,
        }))
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        Ok(self.head(path)?.content_length.unwrap_or(0) as u64)
    }

    fn version(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.head(path)?.e_tag)
    }

    fn draft(&self, path: &str, _: &str) -> Box<dyn Draft> {
        Box::new(Upload::new(self.clone(), path))
    }

    fn commit(&self, drafts: Vec<Box<dyn Draft>>) -> io::Result<()> {
        in_parallel(CONCURRENCY, drafts, Draft::publish).map(drop)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let objects = self.pages(folder, None)?.into_iter().flat_map(|page| page.contents.unwrap_or_default());
        let file = |key: &str| Some(key.strip_prefix(&self.prefix)?.to_owned()).filter(|path| !path.ends_with('/'));
        let mut files: Vec<_> =
            objects.filter_map(|object| Some((file(object.key()?)?, object.size()? as u64))).collect();
        // Not every server lists in order.
        files.sort_unstable();
        Ok(files)
    }

    fn folders(&self, folder: &str) -> io::Result<Vec<String>> {
        let parent = self.key(folder)?;
        let prefixes =
            self.pages(folder, Some("/"))?.into_iter().flat_map(|page| page.common_prefixes.unwrap_or_default());
        let name = |prefix: &str| Some(prefix.strip_prefix(&parent)?.trim_end_matches('/').to_owned());
        let mut names: Vec<_> = prefixes.filter_map(|prefix| name(prefix.prefix()?)).collect();
        names.sort_unstable();
        Ok(names)
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        in_parallel(CONCURRENCY, paths.chunks(MAX_DELETES), |batch| self.delete_batch(batch)).map(drop)
    }

    fn concurrency(&self) -> usize {
        CONCURRENCY
    }
}

/// Fetches whole windows, one ahead of the reader, so that no connection waits on the reader's CPU work.
struct Stream {
    store: S3,
    path: String,
    size: u64,
    /// Where the next window to be requested starts.
    offset: u64,
    likely_end: u64,
    current: Bytes,
    next: Option<AbortOnDropHandle<io::Result<Bytes>>>,
}

impl Stream {
    fn request(&mut self) -> AbortOnDropHandle<io::Result<Bytes>> {
        let wanted = (self.likely_end.abs_diff(self.offset) + WINDOW_BYTES.start).min(WINDOW_BYTES.end);
        let range = self.offset..(self.offset + wanted).min(self.size);
        self.offset = range.end;
        AbortOnDropHandle::new(runtime().spawn(self.store.clone().get(self.path.clone(), Some(range))))
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            let window = self.next.take().unwrap_or_else(|| self.request());
            let expects_more = self.offset < self.likely_end || self.offset > self.likely_end + WINDOW_BYTES.start;
            self.next = expects_more.then(|| self.request());
            self.current = runtime().block_on(window)??;
        }
        (&mut self.current).reader().read(out)
    }
}
