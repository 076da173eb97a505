//! Why a job did not finish, sorted by what happens next.

use std::io;

use wikiparq_backend::is_transient;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Failure, Invalid, Task, now_ms};
use wikiparq_tables::Error as TableError;

/// The result of a job, or of a part of one.
pub type Result<T, E = JobError> = std::result::Result<T, E>;

/// Only [`JobError::Transient`] is the worker's to deal with. The coordinator is told of the rest.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// A service is away. Try again.
    #[error("{0}")]
    Transient(String),
    /// Trying again cannot help.
    #[error("{0}")]
    Fatal(String),
    /// The source is bad, if the chunk really began at bit `began`.
    #[error("{cause}")]
    BadSource {
        /// With the file and the place.
        cause: String,
        /// Where the chunk began, if it got that far.
        began: Option<u64>,
    },
    /// What `writer` wrote is missing or has changed.
    #[error("{cause}")]
    Damaged {
        /// The task to do again.
        writer: Task,
        /// With the file.
        cause: String,
    },
    /// It needs a task that is not done.
    #[error("{0} is not done")]
    Early(Task),
    /// The source has to be streamed.
    #[error("a gzip member is too large for the file to be cut into chunks")]
    Uncuttable,
    /// The release has been cancelled, restarted or deleted.
    #[error("the plan has changed")]
    Stale,
}

impl JobError {
    /// Blames `writer` if the error says that its file is missing, short or corrupt.
    pub fn blame(writer: Task, path: &str, error: impl Into<TableError>) -> JobError {
        match error.into() {
            TableError::BadFile(cause) => JobError::Damaged { writer, cause: format!("{path}: {cause}") },
            TableError::Io(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                JobError::Damaged { writer, cause: error.to_string() }
            }
            other => other.into(),
        }
    }

    /// Names the file that the error is about, if it does not name one yet.
    pub fn in_file(path: &str, error: TableError) -> JobError {
        match error {
            TableError::BadFile(cause) => JobError::Fatal(format!("{path}: {cause}")),
            TableError::BadSource(cause) => JobError::BadSource { cause: format!("{path}: {cause}"), began: None },
            other => other.into(),
        }
    }

    /// What the coordinator is told.
    pub fn into_failure(self, task: Task, worker: &str, attempts: u32) -> Failure {
        let (kind, input, began) = match self {
            JobError::Transient(_) | JobError::Fatal(_) => (Kind::Fatal, None, None),
            JobError::BadSource { began, .. } => (Kind::BadSource, None, began),
            JobError::Damaged { writer, .. } => (Kind::Damaged, Some(writer), None),
            JobError::Early(input) => (Kind::Early, Some(input), None),
            JobError::Uncuttable => (Kind::Uncuttable, None, None),
            JobError::Stale => (Kind::Stale, None, None),
        };
        Failure {
            kind: kind.into(),
            task: task.to_string(),
            cause: self.to_string(),
            worker: worker.to_owned(),
            attempts,
            at_ms: now_ms(),
            input: input.map(|input| input.to_string()),
            began,
        }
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
            TableError::BadSource(cause) => JobError::BadSource { cause, began: None },
            TableError::Uncuttable => JobError::Uncuttable,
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
