//! Waits for a service that is away.

use std::io;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use crate::is_transient;
use crate::telemetry::metrics::{Service, count_retry};

const WARN_EVERY: Duration = Duration::from_secs(30);

/// How one service is waited for.
pub(crate) struct Patience {
    pub(crate) service: Service,
    /// Counted from the end of the first attempt, which may itself have taken that long.
    pub(crate) lasts: Duration,
    pub(crate) warns_after: Duration,
}

impl Patience {
    /// Makes a call until it succeeds, fails for good, or has failed for too long. Messages begin with `name`.
    pub(crate) async fn retry<T, F: Future<Output = io::Result<T>>>(
        &self,
        name: impl Fn() -> String,
        attempt: impl FnMut() -> F,
    ) -> io::Result<T> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(2))
            .without_max_times()
            .with_jitter();
        let (mut warn_at, mut failing_since) = (Instant::now() + self.warns_after, None);
        let may_pass = |error: &io::Error| {
            is_transient(error) && failing_since.get_or_insert_with(Instant::now).elapsed() < self.lasts
        };
        let retried = attempt.retry(backoff).when(may_pass).notify(|error, _| {
            count_retry(self.service);
            if Instant::now() >= warn_at {
                warn_at = Instant::now() + WARN_EVERY;
                tracing::warn!("{}: {error}; still trying", name());
            }
        });
        retried.await.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", name())))
    }
}
