//! Why a line gave no rows.

use crate::json::Syntax;
use crate::sort::KeyError;

/// A line that gave no rows.
#[derive(Debug)]
pub struct BadLine {
    /// The offset of the fault in the line.
    pub at: usize,
    /// The entity, if its id came before the fault.
    pub id: Option<String>,
    /// What is wrong.
    pub cause: String,
    /// The line may be sound, but it passes a limit. Such a line is never skipped.
    pub is_limit: bool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Syntax(#[from] Syntax),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("the values without a column take more than the limit of 1 GB")]
    TooMuchUnmapped,
    #[error("not valid UTF-8")]
    NotUtf8,
    #[error("not JSON, or not an entity: `{{` should come here")]
    NotAnEntity,
    #[error("an entity has no id")]
    NoId,
    #[error("{0}")]
    OtherObject(String),
}

impl BadLine {
    pub(super) fn new(at: usize, fault: &Fault) -> BadLine {
        let is_limit = matches!(fault, Fault::Key(_) | Fault::TooMuchUnmapped | Fault::Syntax(Syntax::TooDeep));
        BadLine { at, id: None, cause: fault.to_string(), is_limit }
    }
}
