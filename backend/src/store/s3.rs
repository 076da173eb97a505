//! A store in an S3 bucket.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use aws_config::meta::region::RegionProviderChain;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    BehaviorVersion, RequestChecksumCalculation, ResponseChecksumValidation, StalledStreamProtectionConfig,
};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::{Buf, Bytes};
use tokio_util::task::AbortOnDropHandle;

use super::s3_upload::Upload;
use super::{Draft, Store, check_path};
use crate::retry::Patience;
use crate::telemetry::metrics::{Operation, Service, count_bytes, count_request};
use crate::{in_parallel, runtime, unavailable, with_causes};

/// How long a request is retried before its job is.
const PATIENCE: Patience =
    Patience { service: Service::Store, lasts: Duration::from_secs(60), warns_after: Duration::from_secs(3) };
/// The SDK's own timeouts end when the headers arrive. This one covers the body.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(300);
const CONCURRENCY: usize = 16;
const MAX_DELETES: usize = 1000;
/// A stream is fetched in windows of these sizes: the small one past what the caller expected to read.
const WINDOW_BYTES: Range<u64> = 512 << 10..8 << 20;

/// Set up by the usual `AWS_*` variables.
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let region = RegionProviderChain::default_provider().or_else("us-east-1");
    let shared = runtime().block_on(aws_config::defaults(BehaviorVersion::latest()).region(region).load());
    // Retries are ours, because the SDK's do not cover a body that is cut off.
    let mut config = aws_sdk_s3::config::Builder::from(&shared)
        .retry_config(RetryConfig::disabled())
        .timeout_config(
            TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).read_timeout(PATIENCE.lasts).build(),
        )
        .stalled_stream_protection(
            StalledStreamProtectionConfig::enabled().grace_period(Duration::from_secs(30)).build(),
        );
    if shared.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some() {
        config = config
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    }
    Client::from_conf(config.build())
});

/// Objects under a prefix.
#[derive(Clone)]
pub struct S3 {
    pub(super) client: &'static Client,
    pub(super) bucket: String,
    prefix: String,
}

impl S3 {
    /// `prefix` has no slash at either end.
    pub fn new(bucket: &str, prefix: &str) -> S3 {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        S3 { client: &CLIENT, bucket: bucket.to_owned(), prefix }
    }

    pub(super) fn key(&self, path: &str) -> io::Result<String> {
        Ok(format!("{}{}", self.prefix, check_path(path)?))
    }

    /// Makes a request until it succeeds, fails for good, or has failed for too long.
    pub(super) async fn request<T, F: Future<Output = io::Result<T>>>(
        &self,
        operation: Operation,
        key: &str,
        attempt: impl Fn() -> F,
    ) -> io::Result<T> {
        let timed = || async {
            count_request(operation, 0);
            tokio::time::timeout(ATTEMPT_TIMEOUT, attempt()).await.unwrap_or_else(|_| Err(unavailable("timed out")))
        };
        PATIENCE.retry(|| format!("s3://{}/{key}", self.bucket), timed).await
    }

    async fn get(self, path: String, range: Option<Range<u64>>) -> io::Result<Bytes> {
        let key = self.key(&path)?;
        if range.as_ref().is_some_and(Range::is_empty) {
            return Ok(Bytes::new());
        }
        let header = range.as_ref().map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        let attempt = || async {
            let request = self.client.get_object().bucket(&self.bucket).key(&key).set_range(header.clone());
            let response = request.send().await.map_err(classify)?;
            let promised = response.content_length();
            let bytes = response.body.collect().await.map_err(|error| unavailable(with_causes(&error)))?.into_bytes();
            count_bytes(Operation::Get, bytes.len());
            if promised.is_some_and(|promised| promised as usize != bytes.len()) {
                return Err(unavailable("the response was cut off"));
            }
            // S3 clips a range that passes the end.
            let is_short = range.as_ref().is_some_and(|range| range.end - range.start != bytes.len() as u64);
            if is_short { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
        };
        self.request(Operation::Get, &key, attempt).await
    }

    pub(super) fn head(&self, path: &str) -> io::Result<HeadObjectOutput> {
        let key = self.key(path)?;
        let head = || async { self.client.head_object().bucket(&self.bucket).key(&key).send().await.map_err(classify) };
        runtime().block_on(self.request(Operation::Head, &key, head))
    }

    fn pages(&self, folder: &str, delimiter: Option<&str>) -> io::Result<Vec<ListObjectsV2Output>> {
        let (prefix, mut pages, mut token) = (self.key(folder)?, Vec::new(), None);
        loop {
            let page = runtime().block_on(self.request(Operation::List, &prefix, || async {
                let request = self.client.list_objects_v2().bucket(&self.bucket).prefix(&prefix);
                let request = request.set_delimiter(delimiter.map(Into::into)).set_continuation_token(token.clone());
                request.send().await.map_err(classify)
            }))?;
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
        runtime().block_on(self.request(Operation::Delete, &self.prefix, || async {
            let request = self.client.delete_objects().bucket(&self.bucket).delete(delete.clone());
            let response = request.send().await.map_err(classify)?;
            let Some(error) = response.errors().iter().find(|error| error.code() != Some("NoSuchKey")) else {
                return Ok(());
            };
            let message =
                format!("{} was not deleted: {}", error.key().unwrap_or_default(), error.message().unwrap_or_default());
            Err(if error.code() == Some("AccessDenied") { io::Error::other(message) } else { unavailable(message) })
        }))
    }
}

/// Sorts an SDK error by what to do next. A 403 is never read as "absent".
pub(super) fn classify<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: SdkError<E, HttpResponse>,
) -> io::Error {
    let SdkError::ServiceError(service) = &error else {
        // The SDK reports missing credentials as a failure to dispatch, of no particular kind.
        let is_ours = matches!(&error, SdkError::ConstructionFailure(_))
            || (matches!(&error, SdkError::DispatchFailure(failure) if failure.is_other())
                && with_causes(&error).contains("credential"));
        return if is_ours { io::Error::other(with_causes(&error)) } else { unavailable(with_causes(&error)) };
    };
    let (status, code) = (service.raw().status().as_u16(), error.code().unwrap_or_default());
    let message = format!("{status} {code} {}", error.message().unwrap_or_default()).trim_end().to_owned();
    match (status, code) {
        (_, "NoSuchBucket") => io::Error::other(message),
        // A 200 is an error only if its body was cut off, or reports one.
        (200..300 | 408 | 409 | 429 | 500.., _) | (_, "IncompleteBody" | "RequestTimeout" | "BadDigest") => {
            unavailable(message)
        }
        (404, _) => io::Error::new(io::ErrorKind::NotFound, message),
        (416, _) => io::Error::new(io::ErrorKind::UnexpectedEof, message),
        (401 | 403, _) => io::Error::new(io::ErrorKind::PermissionDenied, message),
        _ => io::Error::other(message),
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
