//! Single requests to a bucket, each tried until it succeeds.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};

use super::client::{Clients, FROM_ENVIRONMENT, Fault, time_for};
use crate::retry;
use crate::store::contract::check_path;
use crate::telemetry::metrics::{Operation, count_bytes, count_request};
use crate::{runtime, unavailable, with_causes};

/// The largest sizes assumed for a listing and for a file that is read whole. They set those requests' time limits.
pub(super) const PAGE_BYTES: u64 = 512 << 10;
const WHOLE_FILE_BYTES: u64 = 32 << 20;

/// Objects under a prefix.
#[derive(Clone)]
pub struct S3 {
    pub(super) clients: Arc<Clients>,
    pub(super) bucket: String,
    pub(super) prefix: String,
}

impl S3 {
    /// A store in `bucket`. `prefix` has no slash at either end.
    pub fn new(bucket: &str, prefix: &str) -> S3 {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        S3 { clients: FROM_ENVIRONMENT.clone(), bucket: bucket.to_owned(), prefix }
    }

    pub(super) fn key(&self, path: &str) -> io::Result<String> {
        Ok(format!("{}{}", self.prefix, check_path(path)?))
    }

    /// Makes a request that moves about `bytes` bytes, until it succeeds, fails for good, or has failed for too long.
    pub(super) async fn request<T, F: Future<Output = Result<T, Fault>>>(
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
        retry::STORE.retry_io(|| format!("s3://{}/{key}", self.bucket), timed).await
    }

    pub(super) async fn get(self, path: String, range: Option<Range<u64>>) -> io::Result<Bytes> {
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

    pub(super) fn head(&self, path: &str) -> io::Result<HeadObjectOutput> {
        let key = self.key(path)?;
        let head = async |client: Client| Ok(client.head_object().bucket(&self.bucket).key(&key).send().await?);
        runtime().block_on(self.request(Operation::Head, &key, 0, &head))
    }

    pub(super) fn pages(&self, folder: &str, delimiter: Option<&str>) -> io::Result<Vec<ListObjectsV2Output>> {
        let prefix = self.key(folder)?;
        let mut pages = Vec::new();
        let mut token = None;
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

    pub(super) fn delete_batch(&self, paths: &[String]) -> io::Result<()> {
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

/// Adds `Content-MD5`. Servers older than the SDK's own checksums refuse a deletion without it.
fn add_content_md5(request: &mut HttpRequest) {
    if let Some(md5) = request.body().bytes().map(|body| BASE64_STANDARD.encode(Md5::digest(body))) {
        request.headers_mut().insert("content-md5", md5);
    }
}
