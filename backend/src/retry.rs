//! The retry policy for every service that can be unavailable for a while.

use std::fmt::Display;
use std::io;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};

use crate::telemetry::metrics::{Service, count_retry};

/// How long a request to S3 is retried before its job is.
pub(crate) const STORE: RetryPolicy =
    RetryPolicy::for_essential_service(Service::Store, Duration::from_secs(60), Duration::from_secs(3));

/// How long a call waits for RabbitMQ to come back.
pub(crate) const BROKER: RetryPolicy =
    RetryPolicy::for_essential_service(Service::Broker, Duration::from_secs(300), Duration::ZERO);

/// What an error says about trying again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The call would fail again.
    Final,
    /// The fault may be transient. The service may have asked for a pause of this length.
    Transient(Option<Duration>),
}

/// How one service is waited for. Pauses double from the first to the longest.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// The service's name in the metrics, if it has one.
    pub service: Option<Service>,
    /// The pause after the first failure.
    pub first_pause: Duration,
    /// No pause is longer, unless the service asks for it.
    pub longest_pause: Duration,
    /// When to give up.
    pub limit: Limit,
    /// Failures are not logged until they have gone on for this long.
    pub warns_after: Duration,
    /// After that, failures are logged at most this often.
    pub warns_every: Duration,
}

/// When to stop trying.
#[derive(Clone, Copy)]
pub enum Limit {
    /// After this many more attempts.
    Retries(usize),
    /// This long after the first failure. Many processes may be waiting, so the pauses have random jitter.
    Time(Duration),
}

impl RetryPolicy {
    /// The policy for a service that the whole release depends on: it retries often, and logs only now and then.
    const fn for_essential_service(service: Service, limit: Duration, warns_after: Duration) -> RetryPolicy {
        RetryPolicy {
            service: Some(service),
            first_pause: Duration::from_millis(50),
            longest_pause: Duration::from_secs(2),
            limit: Limit::Time(limit),
            warns_after,
            warns_every: Duration::from_secs(30),
        }
    }

    /// Makes a call until it succeeds, fails for good, or reaches the limit. Warnings begin with `name`.
    pub async fn retry<T, E: Display, F: Future<Output = Result<T, E>>>(
        &self,
        name: impl Fn() -> String,
        judge: impl Fn(&E) -> Verdict,
        attempt: impl FnMut() -> F,
    ) -> Result<T, E> {
        let wait = Wait::new(self);
        attempt
            .retry(self.backoff())
            .when(|error| wait.goes_on(judge(error)))
            .adjust(|error, pause| pause.map(|pause| judge(error).lengthen(pause)))
            .notify(|error, pause| wait.note(&name, error, pause))
            .await
    }

    /// The blocking form of [`RetryPolicy::retry`].
    pub fn retry_blocking<T, E: Display>(
        &self,
        name: impl Fn() -> String,
        judge: impl Fn(&E) -> Verdict,
        attempt: impl FnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        let wait = Wait::new(self);
        let notify = |error: &E, pause: Duration| {
            let lengthened = judge(error).lengthen(pause);
            wait.note(&name, error, lengthened);
            // The library cannot lengthen a blocking pause itself.
            std::thread::sleep(lengthened - pause);
        };
        attempt.retry(self.backoff()).when(|error| wait.goes_on(judge(error))).notify(notify).call()
    }

    /// Retries the transient errors of a store or a queue. Warnings and the final error begin with `name`.
    pub(crate) async fn retry_io<T, F: Future<Output = io::Result<T>>>(
        &self,
        name: impl Fn() -> String,
        attempt: impl FnMut() -> F,
    ) -> io::Result<T> {
        let judge =
            |error: &io::Error| if crate::is_transient(error) { Verdict::Transient(None) } else { Verdict::Final };
        self.retry(&name, judge, attempt)
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", name())))
    }

    fn backoff(&self) -> ExponentialBuilder {
        let backoff = ExponentialBuilder::new().with_min_delay(self.first_pause).with_max_delay(self.longest_pause);
        match self.limit {
            Limit::Retries(count) => backoff.with_max_times(count),
            Limit::Time(_) => backoff.without_max_times().with_jitter(),
        }
    }
}

impl Verdict {
    fn lengthen(self, pause: Duration) -> Duration {
        if let Verdict::Transient(Some(asked)) = self { pause.max(asked) } else { pause }
    }
}

/// One call's failures so far.
struct Wait<'a> {
    policy: &'a RetryPolicy,
    first_failure: OnceLock<Instant>,
    next_warning: Mutex<Instant>,
}

impl Wait<'_> {
    fn new(policy: &RetryPolicy) -> Wait<'_> {
        let next_warning = Mutex::new(Instant::now() + policy.warns_after);
        Wait { policy, first_failure: Default::default(), next_warning }
    }

    fn goes_on(&self, verdict: Verdict) -> bool {
        let failing_for = self.first_failure.get_or_init(Instant::now).elapsed();
        verdict != Verdict::Final && !matches!(self.policy.limit, Limit::Time(limit) if failing_for >= limit)
    }

    fn note(&self, name: &impl Fn() -> String, error: &impl Display, pause: Duration) {
        self.policy.service.into_iter().for_each(count_retry);
        let mut next_warning = self.next_warning.lock().unwrap_or_else(PoisonError::into_inner);
        if Instant::now() >= *next_warning {
            *next_warning = Instant::now() + self.policy.warns_every;
            tracing::warn!("{}: {error}; trying again in {pause:.1?}", name());
        }
    }
}
