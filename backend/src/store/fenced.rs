//! A store that its holder may change only while a condition holds.
//!
//! A process can be suspended at any moment, and wake when what it was writing belongs to someone else.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Draft, Listing, Store};

/// Within one commit the condition is tested again after this long. The wall clock also counts a laptop's sleep.
const HOLDS_FOR: Duration = Duration::from_secs(2);

/// A store that tests a condition before each commit and deletion. Reads are not tested.
pub struct Fenced {
    store: Arc<dyn Store>,
    fence: Arc<Fence>,
}

struct Fence {
    condition: Box<dyn Fn() -> io::Result<()> + Send + Sync>,
    held_at: Mutex<SystemTime>,
}

impl Fence {
    fn test(&self) -> io::Result<()> {
        let now = SystemTime::now();
        (self.condition)()?;
        *self.held_at.lock().unwrap_or_else(PoisonError::into_inner) = now;
        Ok(())
    }

    fn test_unless_recent(&self) -> io::Result<()> {
        let held_at = *self.held_at.lock().unwrap_or_else(PoisonError::into_inner);
        if held_at.elapsed().is_ok_and(|elapsed| elapsed < HOLDS_FOR) { Ok(()) } else { self.test() }
    }
}

impl Fenced {
    /// Wraps `store`. If `condition` fails, the commit or deletion fails with the same error.
    pub fn new(store: Arc<dyn Store>, condition: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Fenced {
        Fenced {
            store,
            fence: Arc::new(Fence { condition: Box::new(condition), held_at: Mutex::new(SystemTime::UNIX_EPOCH) }),
        }
    }
}

impl Store for Fenced {
    /// A folder store's drafts are written out before the test. A process that takes over after the test deletes them,
    /// so they cannot become visible.
    fn commit(&self, mut drafts: Vec<Box<dyn Draft>>) -> io::Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        drafts.iter_mut().try_for_each(Write::flush)?;
        self.fence.test()?;
        self.store
            .commit(drafts.into_iter().map(|draft| Box::new(FencedDraft(draft, self.fence.clone())) as _).collect())
    }

    fn commit_unflushed(&self, draft: Box<dyn Draft>) -> io::Result<()> {
        self.fence.test()?;
        self.store.commit_unflushed(draft)
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        self.fence.test()?;
        self.store.delete(paths)
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        self.store.read(path)
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        self.store.read_range(path, range)
    }

    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        self.store.stream(path, size, likely)
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        self.store.size(path)
    }

    fn version(&self, path: &str) -> io::Result<Option<String>> {
        self.store.version(path)
    }

    fn draft(&self, path: &str, temporary: &str) -> Box<dyn Draft> {
        self.store.draft(path, temporary)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        self.store.list(folder)
    }

    fn list_in_place(&self, folder: &str) -> io::Result<Listing> {
        self.store.list_in_place(folder)
    }

    fn is_link(&self, path: &str) -> bool {
        self.store.is_link(path)
    }

    fn folders(&self, folder: &str) -> io::Result<Vec<String>> {
        self.store.folders(folder)
    }

    fn remove_if_empty(&self, folder: &str) {
        self.store.remove_if_empty(folder)
    }

    fn concurrency(&self) -> usize {
        self.store.concurrency()
    }

    fn free_space(&self) -> Option<u64> {
        self.store.free_space()
    }
}

struct FencedDraft(Box<dyn Draft>, Arc<Fence>);

impl Write for FencedDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Draft for FencedDraft {
    fn make_visible(self: Box<Self>) -> io::Result<()> {
        self.1.test_unless_recent()?;
        self.0.make_visible()
    }
}
