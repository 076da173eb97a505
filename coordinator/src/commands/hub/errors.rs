//! What the Hub's errors mean, and which are waited out.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use hf_hub::{HFError, HFResult};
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

pub(super) fn rate_limit_backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_secs(5))
        .with_max_delay(Duration::from_secs(300))
        .with_max_times(10)
}

/// The client's own retries are over in seconds, and the Hub's rate limits last minutes.
pub(super) fn patiently<T, F: Future<Output = HFResult<T>>>(call: impl FnMut() -> F) -> HFResult<T> {
    let retried = call.retry(rate_limit_backoff()).when(is_rate_limit).adjust(|error, delay| match error {
        HFError::RateLimited { retry_after: Some(asked), .. } => delay.and(Some(*asked)),
        _ => delay,
    });
    runtime().block_on(retried.notify(|_, delay| tracing::warn!("the Hub asks for a pause; waiting {delay:.0?}")))
}

/// Listings report every fault as a bare status, where other calls name it.
fn has_status(error: &HFError, status: u16) -> bool {
    matches!(error, HFError::Http { context } if context.status.as_u16() == status)
}

fn is_rate_limit(error: &HFError) -> bool {
    matches!(error, HFError::RateLimited { .. }) || has_status(error, 429)
}

pub(super) fn is_missing(error: &HFError) -> bool {
    matches!(error, HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. })
        || has_status(error, 404)
}

/// Making what is there already is no fault.
pub(super) fn unless_it_exists(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if matches!(error, HFError::Conflict { .. }) { Ok(()) } else { Err(error) })
}

/// Nor is deleting what is not.
pub(super) fn forget(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
}
