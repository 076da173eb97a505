//! What the Hub's errors mean, and which are waited out.

use std::time::Duration;

use hf_hub::{HFError, HFResult};
use wikiparq_backend::retry::{Limit, RetryPolicy, Verdict};
use wikiparq_backend::runtime;

pub(super) fn naming(dataset: &str, error: anyhow::Error) -> anyhow::Error {
    let is_refusal = |error: &HFError| {
        matches!(error, HFError::AuthRequired { .. } | HFError::Forbidden { .. })
            || has_status(error, 401)
            || has_status(error, 403)
    };
    let hint = if error.downcast_ref().is_some_and(is_refusal) { " (HF_TOKEN must allow writing to it)" } else { "" };
    error.context(format!("{dataset}{hint}"))
}

/// The client's own retries are over in seconds, and the Hub's rate limits last minutes.
pub(super) const RATE_LIMITS: RetryPolicy = RetryPolicy {
    service: None,
    first_pause: Duration::from_secs(5),
    longest_pause: Duration::from_secs(300),
    limit: Limit::Retries(10),
    warns_after: Duration::ZERO,
    warns_every: Duration::ZERO,
};

pub(super) fn pause_asked() -> String {
    "the Hub asks for a pause".to_owned()
}

pub(super) fn patiently<T, F: Future<Output = HFResult<T>>>(call: impl FnMut() -> F) -> HFResult<T> {
    let judge = |error: &HFError| match error {
        HFError::RateLimited { retry_after, .. } => Verdict::Transient(*retry_after),
        _ if has_status(error, 429) => Verdict::Transient(None),
        _ => Verdict::Final,
    };
    runtime().block_on(RATE_LIMITS.retry(pause_asked, judge, call))
}

/// Listings report every fault as a bare status, where other calls name it.
fn has_status(error: &HFError, status: u16) -> bool {
    matches!(error, HFError::Http { context } if context.status.as_u16() == status)
}

pub(super) fn is_missing(error: &HFError) -> bool {
    matches!(error, HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. })
        || has_status(error, 404)
}

/// Counts it as success if what was to be created exists already.
pub(super) fn unless_it_exists(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if matches!(error, HFError::Conflict { .. }) { Ok(()) } else { Err(error) })
}

/// Counts it as success if what was to be deleted is gone already.
pub(super) fn unless_missing(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
}
