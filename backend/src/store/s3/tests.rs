//! Tests the requests for AWS itself, and how its answers are handled, with a scripted HTTP client.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_s3::config::http::{HttpRequest, HttpResponse};
use aws_sdk_s3::config::{IdentityCache, RuntimeComponents};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_types::body::SdkBody;
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};

use super::S3;
use super::client::Clients;
use crate::store::Store;

#[derive(Clone, Debug, Default)]
struct Script {
    answers: Arc<Mutex<VecDeque<HttpResponse>>>,
    /// The provider returns these errors first, and then credentials.
    credential_errors: Arc<Mutex<VecDeque<CredentialsError>>>,
    requests: Arc<Mutex<Vec<HttpRequest>>>,
    read_timeouts: Arc<Mutex<Vec<Duration>>>,
}

impl HttpClient for Script {
    fn http_connector(&self, settings: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        self.read_timeouts.lock().unwrap().extend(settings.read_timeout());
        SharedHttpConnector::new(self.clone())
    }
}

impl HttpConnector for Script {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.requests.lock().unwrap().push(request);
        HttpConnectorFuture::ready(Ok(self.answers.lock().unwrap().pop_front().expect("an answer is scripted")))
    }
}

impl ProvideCredentials for Script {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let error = self.credential_errors.lock().unwrap().pop_front();
        future::ProvideCredentials::ready(error.map_or(Ok(Credentials::new("key", "secret", None, None, "test")), Err))
    }
}

impl Script {
    fn answer(&self, status: u16, headers: &[(&'static str, &'static str)], body: &str) {
        let mut response = HttpResponse::new(status.try_into().unwrap(), SdkBody::from(body));
        headers.iter().for_each(|&(name, value)| _ = response.headers_mut().insert(name, value));
        self.answers.lock().unwrap().push_back(response);
    }

    fn fail_credentials(&self, errors: impl IntoIterator<Item = CredentialsError>) {
        self.credential_errors.lock().unwrap().extend(errors);
    }

    fn store(&self) -> S3 {
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .credentials_provider(SharedCredentialsProvider::new(self.clone()))
            .identity_cache(IdentityCache::no_cache())
            .http_client(self.clone());
        S3 { clients: Arc::new(Clients::new(&config.build(), false)), bucket: "bucket".into(), prefix: "store/".into() }
    }

    fn hosts(&self) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|request| request.uri().split('/').nth(2).unwrap().to_owned())
            .collect()
    }

    fn header(&self, name: &str) -> Option<String> {
        self.requests.lock().unwrap().last()?.headers().get(name).map(str::to_owned)
    }
}

#[test]
fn a_bucket_in_another_region_is_followed_there_and_remembered() {
    let script = Script::default();
    let there = "bucket.s3.eu-north-1.amazonaws.com";
    script.answer(301, &[("x-amz-bucket-region", "eu-north-1")], "");
    script.answer(200, &[("content-length", "7")], "");
    script.answer(200, &[], "content");
    let store = script.store();
    assert_eq!((store.size("file").unwrap(), store.read("file").unwrap()), (7, "content".into()));
    assert_eq!(script.hosts(), ["bucket.s3.us-east-1.amazonaws.com", there, there]);
    assert!(script.header("authorization").unwrap().contains("/eu-north-1/s3/"));
}

#[test]
fn an_error_that_names_the_region_that_was_asked_is_final() {
    let script = Script::default();
    script.answer(400, &[("x-amz-bucket-region", "us-east-1")], "<Error><Code>InvalidArgument</Code></Error>");
    assert!(script.store().list("").unwrap_err().to_string().contains("400 InvalidArgument"));
}

#[test]
fn credentials_that_fail_for_a_while_are_waited_for() {
    let script = Script::default();
    let store = script.store();
    script.fail_credentials([
        CredentialsError::provider_error("STS: 503"),
        CredentialsError::provider_timed_out(Duration::from_secs(5)),
        CredentialsError::not_loaded("no answer from the metadata service"),
    ]);
    script.answer(200, &[], "first");
    assert_eq!(store.read("file").unwrap(), "first");
    script.fail_credentials([(); 4].map(|()| CredentialsError::not_loaded("no answer from the metadata service")));
    script.answer(200, &[], "second");
    assert_eq!(store.read("file").unwrap(), "second");
}

#[test]
fn having_no_credentials_at_all_is_final() {
    let script = Script::default();
    script.fail_credentials([(); 9].map(|()| CredentialsError::not_loaded("none is set")));
    let error = script.store().read("file").unwrap_err();
    assert!(!crate::is_transient(&error) && error.to_string().contains("none is set"), "{error}");
}

#[test]
fn an_upload_has_a_checksum_and_time_for_a_slow_link() {
    let script = Script::default();
    script.answer(200, &[], "");
    let store = script.store();
    let mut draft = store.draft("file", "");
    draft.write_all(&vec![0; 10_000_000]).unwrap();
    store.commit(vec![draft]).unwrap();
    assert!(script.header("x-amz-checksum-crc32").is_some());
    // Sixteen such uploads at once take this long on a link of one megabit per second.
    assert!(*script.read_timeouts.lock().unwrap().last().unwrap() > Duration::from_secs(16 * 80));
}

#[test]
fn a_deletion_has_the_checksum_that_older_servers_ask_for() {
    let script = Script::default();
    script.answer(200, &[], "<DeleteResult></DeleteResult>");
    script.store().delete(&["file".into()]).unwrap();
    let body = script.requests.lock().unwrap()[0].body().bytes().unwrap().to_vec();
    assert!(String::from_utf8_lossy(&body).contains("<Key>store/file</Key>"));
    assert_eq!(BASE64_STANDARD.decode(script.header("content-md5").unwrap()).unwrap(), Md5::digest(&body)[..]);
    assert!(script.header("authorization").unwrap().contains("content-md5"));
}
