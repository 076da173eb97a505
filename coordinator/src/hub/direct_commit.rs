//! A commit of files that the Hub has already, by their hashes.
//!
//! The client library would read each file again, and ask about all of them in one request, which the Hub refuses
//! for more than 1,000.

use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value as Json, json};
use wikiparq_backend::retry::Verdict;

use super::content::Content;
use super::errors::{RATE_LIMITS, pause_asked};

const TIMEOUT: Duration = Duration::from_secs(300);

/// The lines of one request.
pub(super) struct DirectCommit(Vec<Json>);

impl DirectCommit {
    pub(super) fn new(message: &str) -> DirectCommit {
        DirectCommit(vec![json!({"key": "header", "value": {"summary": message, "description": ""}})])
    }

    /// Adds a file. Only one that the Hub keeps as a large file can be named by its hash.
    pub(super) fn add(&mut self, path: &str, content: &Content, is_large: bool) -> Result<()> {
        self.0.push(match content {
            Content::Part(_, file) if is_large => {
                json!({"key": "lfsFile", "value": {"path": path, "algo": "sha256", "oid": file.sha256, "size": file.size}})
            }
            _ => {
                let content = BASE64_STANDARD.encode(content.bytes()?);
                json!({"key": "file", "value": {"path": path, "encoding": "base64", "content": content}})
            }
        });
        Ok(())
    }

    pub(super) fn delete(&mut self, path: &str) {
        self.0.push(json!({"key": "deletedFile", "value": {"path": path}}));
    }

    /// Only a rate limit is waited out here. After any other error the commit may have been made, or not.
    pub(super) fn send(self, endpoint: &str, token: Option<&str>, dataset: &str, revision: &str) -> Result<()> {
        let url = format!("{}/api/datasets/{dataset}/commit/{revision}", endpoint.trim_end_matches('/'));
        let client = reqwest::blocking::Client::builder().timeout(TIMEOUT).build()?;
        let body = self.0.iter().join("\n") + "\n";
        let post = || {
            let request = token.into_iter().fold(client.post(&url), |request, token| request.bearer_auth(token));
            let response = request.header(CONTENT_TYPE, "application/x-ndjson").body(body.clone()).send()?;
            if response.status() == StatusCode::TOO_MANY_REQUESTS { response.error_for_status() } else { Ok(response) }
        };
        let judge =
            |error: &reqwest::Error| if error.status().is_some() { Verdict::Transient(None) } else { Verdict::Final };
        let response = RATE_LIMITS.retry_blocking(pause_asked, judge, post)?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status => Err(anyhow!(
                "the Hub refused the commit: {status} {}",
                response.text().unwrap_or_default().escape_debug()
            )),
        }
    }
}
