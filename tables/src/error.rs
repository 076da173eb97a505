//! Errors, classified by what the caller does next.

use std::io;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why rows could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source is wrong or passes a limit. The message names the place and the cause; trying again cannot help.
    #[error("{0}")]
    BadSource(String),
    /// A Parquet or scratch file is not what it should be.
    #[error("{0}")]
    BadFile(String),
    /// The caller's own reader or writer failed.
    #[error(transparent)]
    Io(io::Error),
}

/// Takes our own errors back out of the `io::Error`s that carried them through a `Read`.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        error.downcast().unwrap_or_else(Error::Io)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        match error {
            Error::Io(error) => error,
            other => io::Error::other(other),
        }
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Error {
        match error {
            parquet::errors::ParquetError::External(cause) => match cause.downcast::<io::Error>() {
                Ok(cause) => Error::from(*cause),
                Err(cause) => Error::BadFile(cause.to_string()),
            },
            other => Error::BadFile(other.to_string()),
        }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Error {
        Error::BadFile(error.to_string())
    }
}
