//! A store in a local folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::TempPath;

use super::contract::check_path;
use super::{Draft, Listing, Store, optional};
use crate::telemetry::metrics::{Operation, count_request};

/// A draft stays in memory up to this size, so that thousands of small ones need no file descriptors.
const BUFFER_BYTES: usize = 1 << 20;
/// Drafts wait in this many folders, because making or moving a file locks its folder.
const SHARDS: u8 = 8;

/// Files under a root folder.
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    /// The folder is made when the first file is.
    pub fn new(root: PathBuf) -> Folder {
        Folder { root }
    }

    /// Runs `act` on the full path, and names that path in any error.
    fn at<T>(&self, path: &str, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = self.root.join(check_path(path)?);
        act(&path).map_err(|error| naming(&path, &error))
    }

    /// Removes a folder, and then its parents, as long as they are empty.
    fn remove_upwards(&self, folder: &str) {
        let mut folders = Path::new(folder).ancestors().filter(|folder| *folder != Path::new(""));
        _ = folders.try_for_each(|folder| optional(fs::remove_dir(self.root.join(folder))).map(drop));
    }

    /// The files under a folder, and the links that are not followed.
    fn walk(&self, folder: &str, follows_links: bool) -> io::Result<Listing> {
        count_request(Operation::List, 0);
        let mut files = Vec::new();
        let mut links = Vec::new();
        let walk = walkdir::WalkDir::new(self.root.join(check_path(folder)?.trim_end_matches('/')));
        for entry in walk.follow_links(follows_links).follow_root_links(follows_links) {
            let found =
                entry.and_then(|entry| Ok((entry.file_type().is_file().then(|| entry.metadata()).transpose()?, entry)));
            // A link to one of its own parent folders is a loop, and leads to no new files.
            if found.as_ref().is_err_and(|error| error.loop_ancestor().is_some()) {
                continue;
            }
            // Files come and go while a release runs.
            let found = found
                .map_err(|error| io::Error::new(error.io_error().map_or(io::ErrorKind::Other, io::Error::kind), error));
            let Some((metadata, entry)) = optional(found)? else { continue };
            let path = || entry.path().strip_prefix(&self.root).map(|path| path.to_string_lossy().into_owned());
            match metadata {
                Some(metadata) => files.push((path().map_err(io::Error::other)?, metadata.len())),
                None if entry.file_type().is_symlink() => links.push(path().map_err(io::Error::other)?),
                None => {}
            }
        }
        files.sort_unstable();
        Ok(Listing { files, links })
    }

    fn open_at(path: &Path, offset: u64) -> io::Result<File> {
        let mut file = File::open(path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(file)
    }
}

/// Whether a path within a folder for drafts has the name of a draft.
pub fn is_draft(path: &str) -> bool {
    let name = path.split_once('/').filter(|(shard, _)| shard.parse().is_ok_and(|shard: u8| shard < SHARDS));
    let random = name.map_or(path, |(_, name)| name).strip_prefix(".tmp");
    random.is_some_and(|random| random.len() == 6 && random.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Runs `act`, making `folder` if it is missing. Another process may remove it again while it is empty.
fn in_folder<T>(folder: &Path, mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..4 {
        match optional(act())? {
            Some(done) => return Ok(done),
            None => _ = optional(fs::create_dir_all(folder))?,
        }
    }
    act()
}

impl Store for Folder {
    fn read(&self, path: &str) -> io::Result<Bytes> {
        let bytes = self.at(path, |path| fs::read(path))?;
        count_request(Operation::Get, bytes.len());
        Ok(bytes.into())
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        let length = range.end - range.start;
        count_request(Operation::Get, length as usize);
        self.at(path, |path| {
            let mut bytes = Vec::with_capacity(length.min(1 << 30) as usize);
            let count = Folder::open_at(path, range.start)?.take(length).read_to_end(&mut bytes)?;
            if count as u64 == length { Ok(bytes.into()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        })
    }

    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        count_request(Operation::Get, (likely.end - likely.start) as usize);
        Ok(Box::new(self.at(path, |path| Folder::open_at(path, likely.start))?.take(size - likely.start)))
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        count_request(Operation::Head, 0);
        let metadata = self.at(path, |path| fs::metadata(path))?;
        if metadata.is_dir() { self.at(path, |_| Err(io::ErrorKind::NotFound.into())) } else { Ok(metadata.len()) }
    }

    /// Includes the ctime, because a copy can preserve the mtime but not the ctime.
    fn version(&self, path: &str) -> io::Result<Option<String>> {
        let file = self.at(path, |path| fs::metadata(path))?;
        Ok(Some(format!("{}.{} {}.{}", file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())))
    }

    fn draft(&self, path: &str, temporary: &str) -> Box<dyn Draft> {
        let path = path.to_owned();
        let temporary = temporary.to_owned();
        Box::new(FolderDraft { store: Folder::new(self.root.clone()), path, temporary, buffer: Vec::new(), file: None })
    }

    fn commit(&self, mut drafts: Vec<Box<dyn Draft>>) -> io::Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        drafts.iter_mut().try_for_each(Write::flush)?;
        self.at("", sync)?;
        drafts.into_iter().try_for_each(Draft::make_visible)
    }

    fn commit_unflushed(&self, mut draft: Box<dyn Draft>) -> io::Result<()> {
        draft.flush()?;
        draft.make_visible()
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        Ok(self.walk(folder, true)?.files)
    }

    fn list_in_place(&self, folder: &str) -> io::Result<Listing> {
        self.walk(folder, false)
    }

    fn is_link(&self, path: &str) -> bool {
        self.root.join(path.trim_end_matches('/')).is_symlink()
    }

    fn folders(&self, folder: &str) -> io::Result<Vec<String>> {
        count_request(Operation::List, 0);
        let entries = optional(self.at(folder, |path| fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()))?;
        let folders = entries.into_iter().flatten().filter(|entry| entry.path().is_dir());
        Ok(BTreeSet::from_iter(folders.map(|entry| entry.file_name().to_string_lossy().into_owned()))
            .into_iter()
            .collect())
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        count_request(Operation::Delete, 0);
        let mut folders = BTreeSet::new();
        for path in paths {
            optional(self.at(path, |path| fs::remove_file(path)))?;
            folders.extend(path.rsplit_once('/').map(|(folder, _)| folder));
        }
        // As in a bucket, a folder disappears with its last file.
        folders.iter().rev().for_each(|folder| self.remove_upwards(folder));
        Ok(())
    }

    fn remove_if_empty(&self, folder: &str) {
        if check_path(folder).is_ok() {
            (0..SHARDS).for_each(|shard| _ = fs::remove_dir(self.root.join(folder).join(shard.to_string())));
            self.remove_upwards(folder);
        }
    }

    fn free_space(&self) -> Option<u64> {
        let space = self.root.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
        Some(space.f_bavail * space.f_frsize)
    }
}

/// One flush for a whole commit: a release has thousands of files, and an `fsync` for each takes ten times as long.
/// It also makes the renames of earlier commits durable.
fn sync(root: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(root)?)?;
    #[cfg(not(target_os = "linux"))]
    {
        rustix::fs::sync();
        File::open(root)?.sync_all()?;
    }
    Ok(())
}

struct FolderDraft {
    store: Folder,
    path: String,
    temporary: String,
    buffer: Vec<u8>,
    file: Option<TempPath>,
}

impl FolderDraft {
    fn append(&mut self, more: &[u8]) -> io::Result<()> {
        let mut file = match &self.file {
            Some(path) => File::options().append(true).open(path)?,
            None => {
                let folder =
                    self.store.root.join(check_path(&self.temporary)?).join(fastrand::u8(..SHARDS).to_string());
                let create = || tempfile::Builder::new().make_in(&folder, |path| File::create_new(path));
                let (file, path) = in_folder(&folder, create)?.into_parts();
                self.file = Some(path);
                file
            }
        };
        count_request(Operation::Put, self.buffer.len() + more.len());
        file.write_all(&self.buffer)?;
        self.buffer.clear();
        file.write_all(more)
    }

    fn spill(&mut self, more: &[u8]) -> io::Result<()> {
        self.append(more).map_err(|error| naming(&self.store.root.join(&self.path), &error))
    }
}

impl Write for FolderDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() + bytes.len() > BUFFER_BYTES {
            self.spill(bytes)?
        } else {
            self.buffer.extend_from_slice(bytes)
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.file.is_none() || !self.buffer.is_empty() { self.spill(&[]) } else { Ok(()) }
    }
}

impl Draft for FolderDraft {
    fn make_visible(mut self: Box<Self>) -> io::Result<()> {
        let mut file =
            self.file.take().ok_or_else(|| io::Error::other("a draft was made visible before it was flushed"))?;
        self.store.at(&self.path, |path| in_folder(path.parent().unwrap_or(path), || fs::rename(&file, path)))?;
        file.disable_cleanup(true);
        Ok(())
    }
}
