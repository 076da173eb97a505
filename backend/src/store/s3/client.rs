//! The S3 client: how it is set up, and which of its errors are transient.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::meta::region::RegionProviderChain;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    BehaviorVersion, Region, RequestChecksumCalculation, ResponseChecksumValidation, StalledStreamProtectionConfig,
};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::{runtime, unavailable, with_causes};

/// How long a server may take to answer a request that it has received.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// A body gets as long as it would take at this rate, which many requests at once share on a slow link. One that
/// does not move at all is noticed much sooner, as stalled.
const SLOWEST_BYTES_PER_SECOND: u64 = 2_000;
/// An unreachable metadata service looks like having no credentials, so a request without any gets this many tries.
const TRIES_WITHOUT_CREDENTIALS: u32 = 3;

/// The clients that the usual `AWS_*` variables configure.
pub(super) static FROM_ENVIRONMENT: LazyLock<Arc<Clients>> = LazyLock::new(|| {
    let region = RegionProviderChain::default_provider().or_else("us-east-1");
    let shared = runtime().block_on(aws_config::defaults(BehaviorVersion::latest()).region(region).load());
    Arc::new(Clients::new(
        &shared,
        shared.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some(),
    ))
});

/// The time that a request gets if it sends or receives this many bytes.
pub(super) fn time_for(bytes: u64) -> Duration {
    ANSWER_TIMEOUT + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND)
}

/// Allows time for a request's body, because the SDK's timeout for the answer also runs while the body is sent.
pub(super) fn sending(bytes: u64) -> aws_sdk_s3::config::Builder {
    aws_sdk_s3::config::Builder::default().timeout_config(timeouts(time_for(bytes)))
}

fn timeouts(read: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).read_timeout(read).build()
}

/// A client for each region in which a bucket has turned out to be.
pub(super) struct Clients {
    default: Client,
    by_bucket: Mutex<HashMap<String, Client>>,
    has_had_credentials: AtomicBool,
    tries_without_credentials: AtomicU32,
}

/// Why one attempt failed.
pub(super) enum Fault {
    /// The server also names the bucket's region, which may not be the one that was asked.
    InRegion(String, io::Error),
    NoCredentials(String),
    Other(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Other(error)
    }
}

impl Clients {
    pub(super) fn new(shared: &SdkConfig, has_custom_endpoint: bool) -> Clients {
        // The SDK's retries are off, because unlike ours they do not cover a body that is cut off.
        let mut config = aws_sdk_s3::config::Builder::from(shared)
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts(ANSWER_TIMEOUT))
            .stalled_stream_protection(
                StalledStreamProtectionConfig::enabled().grace_period(Duration::from_secs(30)).build(),
            );
        if has_custom_endpoint {
            config = config
                .force_path_style(true)
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        }
        Clients {
            default: Client::from_conf(config.build()),
            by_bucket: Mutex::default(),
            has_had_credentials: AtomicBool::new(false),
            tries_without_credentials: AtomicU32::new(0),
        }
    }

    pub(super) fn of(&self, bucket: &str) -> Client {
        self.by_bucket.lock().unwrap_or_else(PoisonError::into_inner).get(bucket).unwrap_or(&self.default).clone()
    }

    /// Says whether an attempt's error is transient. Remembers the bucket's region, and whether credentials work.
    pub(super) fn judge<T>(&self, bucket: &str, client: &Client, result: Result<T, Fault>) -> io::Result<T> {
        match result {
            Ok(value) => {
                self.has_had_credentials.store(true, Relaxed);
                Ok(value)
            }
            Err(Fault::InRegion(region, _))
                if client.config().region().is_none_or(|asked| asked.as_ref() != region) =>
            {
                let moved = Client::from_conf(client.config().to_builder().region(Region::new(region.clone())).build());
                self.by_bucket.lock().unwrap_or_else(PoisonError::into_inner).insert(bucket.to_owned(), moved);
                Err(unavailable(format!("the bucket is in {region}")))
            }
            Err(Fault::NoCredentials(cause)) => {
                let tries = self.tries_without_credentials.fetch_add(1, Relaxed) + 1;
                let may_pass = self.has_had_credentials.load(Relaxed) || tries < TRIES_WITHOUT_CREDENTIALS;
                Err(if may_pass { unavailable(cause) } else { io::Error::other(cause) })
            }
            Err(Fault::InRegion(_, error) | Fault::Other(error)) => Err(error),
        }
    }
}

/// Classifies an SDK error by what to do next. A 403 is never read as "absent".
impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E, HttpResponse>> for Fault {
    fn from(error: SdkError<E, HttpResponse>) -> Fault {
        let SdkError::ServiceError(service) = &error else { return before_any_answer(&error) };
        let status = service.raw().status().as_u16();
        let code = error.code().unwrap_or_default();
        let message = format!("{status} {code} {}", error.message().unwrap_or_default()).trim_end().to_owned();
        let classified = match (status, code) {
            (_, "NoSuchBucket") => io::Error::other(message),
            // A 200 is an error only if its body was cut off, or reports one.
            (200..300 | 408 | 409 | 429 | 500.., _) | (_, "IncompleteBody" | "RequestTimeout" | "BadDigest") => {
                unavailable(message)
            }
            (404, _) => io::Error::new(io::ErrorKind::NotFound, message),
            (416, _) => io::Error::new(io::ErrorKind::UnexpectedEof, message),
            (401 | 403, _) => io::Error::new(io::ErrorKind::PermissionDenied, message),
            _ => io::Error::other(message),
        };
        match service.raw().headers().get("x-amz-bucket-region").filter(|_| matches!(status, 301 | 307 | 400)) {
            Some(region) => Fault::InRegion(region.to_owned(), classified),
            None => Fault::Other(classified),
        }
    }
}

fn before_any_answer<E: Error + 'static>(error: &SdkError<E, HttpResponse>) -> Fault {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let message = with_causes(error);
    match (causes.find_map(|cause| cause.downcast_ref()), error) {
        (Some(CredentialsError::CredentialsNotLoaded(_)), _) => Fault::NoCredentials(message),
        (Some(CredentialsError::InvalidConfiguration(_)), _) | (_, SdkError::ConstructionFailure(_)) => {
            io::Error::other(message).into()
        }
        // STS, SSO, a process or the metadata service failed or timed out, or S3 could not be reached.
        _ => unavailable(message).into(),
    }
}
