//! Why a job did not finish, sorted by what happens next.

use std::collections::BTreeSet;
use std::io;

use wikiparq_backend::is_transient;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Failure, Invalid, Task, now_ms};
use wikiparq_tables::Error as TableError;

/// The result of a job, or of a part of one.
pub type Result<T, E = JobError> = std::result::Result<T, E>;

/// More would not fit in a broker's message.
const MAX_WRITERS: usize = 100_000;

/// Only [`JobError::Transient`] is the worker's to deal with. The coordinator is told of the rest.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// A service is away. Try again.
    #[error("{0}")]
    Transient(String),
    /// Trying again cannot help.
    #[error("{0}")]
    Fatal(String),
    /// The source is bad, if the chunk began where it should, and was fetched without a fault.
    #[error("{cause}")]
    BadSource {
        /// With the file and the place.
        cause: String,
        /// The bit at which the chunk began, and the byte up to which it read, if it got that far.
        read: Option<(u64, u64)>,
    },
    /// What these tasks wrote is missing or has changed.
    #[error("{cause}")]
    Damaged {
        /// The tasks to do again.
        writers: BTreeSet<Task>,
        /// With the first file.
        cause: String,
    },
    /// It needs a task that is not done.
    #[error("{0} is not done")]
    Early(Task),
    /// The release has been cancelled, restarted or deleted.
    #[error("the plan has changed: someone else has cancelled, deleted or restarted the release")]
    Stale,
}

impl JobError {
    /// What `writer` wrote is missing or has changed.
    pub fn damaged(writer: Task, cause: String) -> JobError {
        JobError::Damaged { writers: BTreeSet::from([writer]), cause }
    }

    /// Blames `writer` if the error says that its file is missing, short or corrupt.
    pub fn blame(writer: Task, path: &str, error: impl Into<TableError>) -> JobError {
        match error.into() {
            TableError::BadFile(cause) => JobError::damaged(writer, format!("{path}: {cause}")),
            TableError::Io(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                JobError::damaged(writer, error.to_string())
            }
            other => other.into(),
        }
    }

    /// Names the file that the error is about, if it does not name one yet.
    pub fn in_file(path: &str, error: TableError) -> JobError {
        match error {
            TableError::BadFile(cause) => JobError::Fatal(format!("{path}: {cause}")),
            TableError::BadSource(cause) => JobError::BadSource { cause: format!("{path}: {cause}"), read: None },
            other => other.into(),
        }
    }

    /// What the coordinator is told.
    pub fn into_failure(self, task: Task, worker: &str, attempts: u32) -> Failure {
        let cause = self.to_string();
        let (kind, inputs, read) = match self {
            JobError::Transient(_) | JobError::Fatal(_) => (Kind::Fatal, BTreeSet::new(), None),
            JobError::BadSource { read, .. } => (Kind::BadSource, BTreeSet::new(), read),
            JobError::Damaged { writers, .. } => (Kind::Damaged, writers, None),
            JobError::Early(input) => (Kind::Early, BTreeSet::from([input]), None),
            JobError::Stale => (Kind::Stale, BTreeSet::new(), None),
        };
        let (began, read_until) = read.unzip();
        Failure {
            kind: kind.into(),
            task: task.to_string(),
            cause,
            worker: worker.to_owned(),
            attempts,
            at_ms: now_ms(),
            inputs: inputs.iter().take(MAX_WRITERS).map(Task::to_string).collect(),
            began,
            read_until,
        }
    }
}

/// Lets a job go on past damaged inputs, so that it can name them all, and one round repairs them.
#[derive(Default)]
pub(crate) struct Damage {
    writers: BTreeSet<Task>,
    first_cause: Option<String>,
}

impl Damage {
    /// Keeps an error that is damage, and passes any other on.
    pub(crate) fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        let Err(JobError::Damaged { writers, cause }) = result else { return result.map(Some) };
        self.writers.extend(writers);
        self.first_cause.get_or_insert(cause);
        Ok(None)
    }

    /// An error if there was any.
    pub(crate) fn check(self) -> Result<()> {
        self.first_cause.map_or(Ok(()), |cause| Err(JobError::Damaged { writers: self.writers, cause }))
    }
}

impl From<io::Error> for JobError {
    fn from(error: io::Error) -> JobError {
        error.downcast().unwrap_or_else(|error| match is_transient(&error) {
            true => JobError::Transient(error.to_string()),
            false => JobError::Fatal(error.to_string()),
        })
    }
}

impl From<TableError> for JobError {
    fn from(error: TableError) -> JobError {
        match error {
            TableError::BadSource(cause) => JobError::BadSource { cause, read: None },
            TableError::BadFile(cause) => JobError::Fatal(cause),
            TableError::Io(error) => error.into(),
        }
    }
}

/// Carries a job's error through a callback of the tables crate. The conversion above takes it back out.
impl From<JobError> for TableError {
    fn from(error: JobError) -> TableError {
        TableError::Io(io::Error::other(error))
    }
}

impl From<Invalid> for JobError {
    fn from(error: Invalid) -> JobError {
        JobError::Fatal(error.0)
    }
}
