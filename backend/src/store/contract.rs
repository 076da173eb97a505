//! What every store promises.

use std::io::{self, Read, Write};
use std::ops::Range;

use bytes::Bytes;

/// Holds files by `/`-separated paths.
///
/// A missing file is [`io::ErrorKind::NotFound`], and nothing else is. Transient faults have been retried for a
/// while already when they are returned as [`unavailable`](crate::unavailable).
pub trait Store: Send + Sync {
    /// Reads a whole file.
    fn read(&self, path: &str) -> io::Result<Bytes>;

    /// Reads exactly this range, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes>;

    /// Streams a file of `size` bytes from `likely.start`. The caller expects to read `likely`, but may stop early or
    /// read on.
    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>>;

    /// A file's size.
    fn size(&self, path: &str) -> io::Result<u64>;

    /// A value that changes whenever the file is written. It may also change at other times.
    fn version(&self, _path: &str) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Begins a file, which nobody sees until it is committed. Until then it may be kept in the folder `temporary`.
    fn draft(&self, path: &str, temporary: &str) -> Box<dyn Draft>;

    /// Makes drafts visible, in place of any older files. Each appears whole or not at all, and all are on disk
    /// before any file of a later commit is visible.
    fn commit(&self, drafts: Vec<Box<dyn Draft>>) -> io::Result<()>;

    /// Makes a draft visible without waiting for the disk, so a power cut may leave the file empty.
    fn commit_unflushed(&self, draft: Box<dyn Draft>) -> io::Result<()> {
        self.commit(vec![draft])
    }

    /// Every file under a folder, with its size, in order of path. `folder` is empty or ends in `/`.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>>;

    /// Lists a folder like [`Store::list`], but reports symbolic links instead of following them.
    fn list_in_place(&self, folder: &str) -> io::Result<Listing> {
        Ok(Listing { files: self.list(folder)?, links: Vec::new() })
    }

    /// Whether a path is a symbolic link.
    fn is_link(&self, _path: &str) -> bool {
        false
    }

    /// The names of the folders directly in a folder, in order. Some may hold no file.
    fn folders(&self, folder: &str) -> io::Result<Vec<String>>;

    /// Deletes files, and ignores missing ones.
    fn delete(&self, paths: &[String]) -> io::Result<()>;

    /// Removes a folder for drafts if it is empty, and any parents that are then empty. A bucket has no folders.
    fn remove_if_empty(&self, _folder: &str) {}

    /// How many calls at once are worth making.
    fn concurrency(&self) -> usize {
        1
    }

    /// The free space, if it is limited.
    fn free_space(&self) -> Option<u64> {
        None
    }
}

/// What lies under a folder.
pub struct Listing {
    /// The files with their sizes, in order of path.
    pub files: Vec<(String, u64)>,
    /// Symbolic links. The folder itself may be one.
    pub links: Vec<String>,
}

/// A file that is being written. If it is dropped, it leaves nothing.
pub trait Draft: Write + Send {
    /// Makes the file visible. Only its store calls this, after [`Write::flush`].
    fn make_visible(self: Box<Self>) -> io::Result<()>;
}

/// Turns a missing file into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Refuses a path that could leave its store.
pub(super) fn check_path(path: &str) -> io::Result<&str> {
    if path.starts_with('/') || path.split('/').any(|segment| segment == "..") {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{path:?} is outside the store")));
    }
    Ok(path)
}
