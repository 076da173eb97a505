//! Where a store or a source is.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

/// A local path or an S3 URL. It holds no credentials, so it can go in a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An absolute path.
    Folder(PathBuf),
    /// `s3://bucket/key`.
    S3 {
        /// The bucket.
        bucket: String,
        /// The object's key or prefix, without a slash at either end. It may be empty.
        key: String,
    },
}

impl Location {
    /// The folder that holds a file, and the file's name in it.
    pub fn split(&self) -> (Location, String) {
        match self {
            Location::Folder(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (Location::Folder(path.parent().unwrap_or(path).to_owned()), name)
            }
            Location::S3 { bucket, key } => {
                let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
                (Location::S3 { bucket: bucket.clone(), key: folder.to_owned() }, name.to_owned())
            }
        }
    }

    /// Whether this location is `prefix`, or lies under it. Symbolic links and `..` are followed first.
    pub fn is_under(&self, prefix: &Location) -> bool {
        match (self, prefix) {
            (Location::Folder(path), Location::Folder(prefix)) => {
                matches!((path.canonicalize(), prefix.canonicalize()), (Ok(path), Ok(prefix)) if path.starts_with(&prefix))
            }
            (Location::S3 { bucket, key }, Location::S3 { bucket: allowed, key: prefix }) => {
                bucket == allowed && Path::new(key).starts_with(prefix)
            }
            _ => false,
        }
    }
}

impl FromStr for Location {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Location> {
        let invalid = |why: &str| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        let Some(url) = text.strip_prefix("s3://") else {
            if text.contains("://") {
                return invalid("give a path or s3://bucket/prefix");
            }
            return Ok(Location::Folder(std::path::absolute(expand_home(text))?.components().collect()));
        };
        let (bucket, key) = url.split_once('/').unwrap_or((url, ""));
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            return invalid("that is not a bucket's name. Credentials go in the AWS_* variables");
        }
        if key.split('/').any(|segment| matches!(segment, "." | "..")) {
            return invalid("an S3 prefix cannot hold `.` or `..`");
        }
        Ok(Location::S3 { bucket: bucket.to_owned(), key: key.trim_matches('/').to_owned() })
    }
}

/// Expands a leading `~`, which a shell does not do in `--store=~/wd`.
pub fn expand_home(text: &str) -> PathBuf {
    let below_home = Path::new(text).strip_prefix("~").ok().zip(std::env::home_dir());
    below_home.map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Folder(path) => path.display().fmt(f),
            Location::S3 { bucket, key } if key.is_empty() => write!(f, "s3://{bucket}"),
            Location::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}
