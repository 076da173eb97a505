//! What a user asks for when they start a release.

use wikiparq_proto::Filters;

use crate::Format;

/// The source of a release, and all that shapes it. The command line has a flag for each field.
#[derive(Clone, Default)]
pub struct Request {
    /// A path, an S3 or HTTP URL, `latest`, a date, or `-` for standard input.
    pub source: String,
    /// The release's name. By default it is the source's date or file name.
    pub name: Option<String>,
    /// Bytes of the source in one job.
    pub chunk_size: Option<u64>,
    /// About how large a part may be.
    pub part_size: Option<u64>,
    /// What to leave out. Languages and sites may be as people type them.
    pub filters: Filters,
    /// Keep lines that do not parse in `unmapped`, and go on.
    pub skip_bad_lines: bool,
    /// Discard an unpromoted or damaged release of this name first.
    pub restart: bool,
    /// The sites that `latest` and dates are looked up on. By default it is the official one.
    pub mirrors: Vec<String>,
    /// Which of the site's files to take. By default it is the smaller.
    pub format: Option<Format>,
    /// How the site's operators can reach the user.
    pub contact: Option<String>,
}

impl Request {
    /// A whole release of a source, with every default.
    pub fn of(source: impl Into<String>) -> Request {
        Request { source: source.into(), ..Request::default() }
    }
}
