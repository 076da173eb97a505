//! Why work on a release did not finish, sorted by what happens next.

use std::collections::BTreeSet;
use std::io;

use wikiparq_backend::is_transient;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Failure, Invalid, Task, now_ms};
use wikiparq_tables::Error as TableError;

/// The result of a job, or of anything else that reads or writes a release's files.
pub type Result<T, E = ReleaseError> = std::result::Result<T, E>;

/// A failure names at most this many damaged tasks. More would not fit in a broker's message.
const MAX_WRITERS: usize = 100_000;

/// An error in work on a release. A worker deals only with [`ReleaseError::Transient`] itself, and tells its
/// coordinator of the rest.
#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    /// A service cannot be reached. Try again.
    #[error("{0}")]
    Transient(String),
    /// Trying again cannot help.
    #[error("{0}")]
    Fatal(String),
    /// The source is bad, if the chunk began where it should, and was fetched without a fault.
    #[error("{cause}")]
    BadSource {
        /// The fault, with the file and the place in it.
        cause: String,
        /// The bit at which the chunk began, and the byte up to which it read, if it got that far.
        read: Option<(u64, u64)>,
    },
    /// What these tasks wrote is missing or has changed.
    #[error("{cause}")]
    Damaged {
        /// The tasks to do again.
        writers: BTreeSet<Task>,
        /// What is wrong with the first damaged file.
        cause: String,
    },
    /// The job needs a task that is not done.
    #[error("{0} is not done")]
    Early(Task),
    /// The release has been cancelled, restarted or deleted.
    #[error("the plan has changed: someone else has cancelled, deleted or restarted the release")]
    Stale,
}

impl ReleaseError {
    /// The error for a file that `writer` wrote, and that is missing or has changed.
    pub fn damaged(writer: Task, cause: String) -> ReleaseError {
        ReleaseError::Damaged { writers: BTreeSet::from([writer]), cause }
    }

    /// Blames `writer` if the error says that its file is missing, short or corrupt.
    pub fn blame(writer: Task, path: &str, error: impl Into<TableError>) -> ReleaseError {
        match error.into() {
            TableError::BadFile(cause) => ReleaseError::damaged(writer, format!("{path}: {cause}")),
            TableError::Io(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                ReleaseError::damaged(writer, error.to_string())
            }
            other => other.into(),
        }
    }

    /// Names the file that the error is about, if it does not name one yet.
    pub fn in_file(path: &str, error: TableError) -> ReleaseError {
        match error {
            TableError::BadFile(cause) => ReleaseError::Fatal(format!("{path}: {cause}")),
            TableError::BadSource(cause) => ReleaseError::BadSource { cause: format!("{path}: {cause}"), read: None },
            other => other.into(),
        }
    }

    /// Turns the error into the failure that the coordinator is told of.
    pub fn into_failure(self, task: Task, worker: &str, attempts: u32) -> Failure {
        let cause = self.to_string();
        let (kind, inputs, read) = match self {
            ReleaseError::Transient(_) | ReleaseError::Fatal(_) => (Kind::Fatal, BTreeSet::new(), None),
            ReleaseError::BadSource { read, .. } => (Kind::BadSource, BTreeSet::new(), read),
            ReleaseError::Damaged { writers, .. } => (Kind::Damaged, writers, None),
            ReleaseError::Early(input) => (Kind::Early, BTreeSet::from([input]), None),
            ReleaseError::Stale => (Kind::Stale, BTreeSet::new(), None),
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

impl From<io::Error> for ReleaseError {
    fn from(error: io::Error) -> ReleaseError {
        error.downcast().unwrap_or_else(|error| match is_transient(&error) {
            true => ReleaseError::Transient(error.to_string()),
            false => ReleaseError::Fatal(error.to_string()),
        })
    }
}

impl From<TableError> for ReleaseError {
    fn from(error: TableError) -> ReleaseError {
        match error {
            TableError::BadSource(cause) => ReleaseError::BadSource { cause, read: None },
            TableError::BadFile(cause) => ReleaseError::Fatal(cause),
            TableError::Io(error) => error.into(),
        }
    }
}

/// Carries a job's error through a callback of the tables crate. The conversion above takes it back out.
impl From<ReleaseError> for TableError {
    fn from(error: ReleaseError) -> TableError {
        TableError::Io(io::Error::other(error))
    }
}

impl From<Invalid> for ReleaseError {
    fn from(error: Invalid) -> ReleaseError {
        ReleaseError::Fatal(error.0)
    }
}
