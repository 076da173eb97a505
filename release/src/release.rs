//! One release in one store: its plan, its ledger and its files.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Draft, Fenced, Listing, Store, is_draft, optional};
use wikiparq_proto::{FORMAT_VERSION, Layout, Message, Plan, Record, Task, check_format, checksummed, now_ms};

use crate::{ReleaseError, Result};

/// A store, seen through a release's layout.
#[derive(Clone)]
pub struct Release {
    /// The store that holds the release.
    pub store: Arc<dyn Store>,
    /// The release's paths in the store.
    pub layout: Layout,
}

/// The paths under a folder, by who wrote them.
pub struct FilesByOwner {
    /// wikiparq's files.
    pub own: Vec<String>,
    /// Other files, and links.
    pub others: Vec<String>,
}

impl Release {
    /// The release of this name in a store. Nothing is read or written yet.
    pub fn new(store: Arc<dyn Store>, name: &str) -> Result<Release> {
        Ok(Release { store, layout: Layout::new(name)? })
    }

    /// The same release, which can be changed only while `is_ours` holds.
    pub fn fenced(self, is_ours: impl Fn(&Release) -> Result<bool> + Send + Sync + 'static) -> Release {
        let Release { store, layout } = self.clone();
        let condition = move || {
            is_ours(&self)
                .and_then(|is_ours| is_ours.then_some(()).ok_or(ReleaseError::Stale))
                .map_err(io::Error::other)
        };
        Release { store: Arc::new(Fenced::new(store, condition)), layout }
    }

    /// Whether a file exists.
    pub fn has(&self, path: &str) -> io::Result<bool> {
        Ok(optional(self.store.size(path))?.is_some())
    }

    /// Whether the release has been begun, or has come as a download.
    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.has(&self.layout.manifest())? || self.has(&self.layout.plan())?)
    }

    /// Whether this name is still for a release of this identity, or for none.
    pub fn is_for(&self, identity: u64) -> Result<bool> {
        match self.plan()? {
            Some(plan) => Ok(plan.identity() == identity),
            None => Ok(!self.has(&self.layout.manifest())?),
        }
    }

    /// What one of the release's folders holds. Links are not followed.
    pub fn files_by_owner(&self, folder: &str) -> io::Result<FilesByOwner> {
        let Listing { files, links } = self.store.list_in_place(folder)?;
        let temporary = self.layout.temporary();
        let is_own = |path: &String| self.layout.is_own(path) || path.strip_prefix(&temporary).is_some_and(is_draft);
        let (own, others): (Vec<_>, Vec<_>) = files.into_iter().map(|(path, _)| path).partition(is_own);
        Ok(FilesByOwner { own, others: [others, links].concat() })
    }

    /// Begins a file.
    pub fn draft(&self, path: &str) -> Box<dyn Draft> {
        self.store.draft(path, &self.layout.temporary())
    }

    /// A draft that holds these bytes.
    pub fn draft_of(&self, path: &str, bytes: &[u8]) -> io::Result<Box<dyn Draft>> {
        let mut draft = self.draft(path);
        draft.write_all(bytes)?;
        Ok(draft)
    }

    /// Writes one file.
    pub fn put(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let commit = || self.store.commit(vec![self.draft_of(path, bytes)?]);
        // Another coordinator's promotion may sweep the temporary file away.
        optional(commit())?.map_or_else(commit, Ok)
    }

    /// A file, if it exists.
    pub fn get(&self, path: &str) -> io::Result<Option<Bytes>> {
        optional(self.store.read(path))
    }

    /// A stored message, unless it is missing or damaged.
    pub fn message<M: Message + Default>(&self, path: &str) -> io::Result<Option<M>> {
        Ok(self.get(path)?.and_then(|bytes| checksummed::decode(&bytes)))
    }

    /// The plan, if the release has been begun.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let path = self.layout.plan();
        let Some(bytes) = self.get(&path)? else { return Ok(None) };
        let plan: Plan = checksummed::decode(&bytes)
            .ok_or_else(|| ReleaseError::Fatal(format!("{path} is damaged: use --restart")))?;
        check_format("the plan", plan.format)?;
        Ok(Some(plan))
    }

    /// Stores the plan.
    pub fn put_plan(&self, plan: &Plan) -> io::Result<()> {
        self.put(&self.layout.plan(), &checksummed::encode(plan))
    }

    /// A task's record. One that is damaged, or belongs to another plan, counts as absent.
    pub fn record(&self, plan: u64, task: Task) -> Result<Option<Record>> {
        let record = self.message::<Record>(&self.layout.record(task))?.filter(|record| record.plan == plan);
        record.as_ref().map(|record| check_format("the ledger", record.format)).transpose()?;
        Ok(record)
    }

    /// The records of tasks that must be done by now.
    pub fn records(&self, plan: u64, tasks: impl IntoIterator<Item = Task>) -> Result<Vec<Record>> {
        in_parallel(self.store.concurrency(), tasks, |task| self.record(plan, task)?.ok_or(ReleaseError::Early(task)))
    }

    /// The plan, unless the task is done. It is an error if the stored plan has another id or epoch.
    pub fn still_to_do(&self, plan_id: u64, epoch: u32, task: Task) -> Result<Option<Plan>> {
        if self.record(plan_id, task)?.is_some() {
            return Ok(None);
        }
        let plan = self.plan()?.filter(|plan| plan.id() == plan_id && plan.epoch == epoch && !plan.cancelled);
        plan.map(Some).ok_or(ReleaseError::Stale)
    }

    /// Says that a task, which began at `started_ms`, is done. Its outputs must have been committed.
    pub fn put_record(&self, plan: u64, task: Task, started_ms: i64, record: Record) -> io::Result<Record> {
        let worker = wikiparq_backend::process_name();
        let record = Record { format: FORMAT_VERSION, plan, worker, started_ms, finished_ms: now_ms(), ..record };
        self.put(&self.layout.record(task), &checksummed::encode(&record))?;
        Ok(record)
    }

    /// Deletes files, and wikiparq's own under those paths that end in `/`. It refuses any outside the release.
    pub fn delete(&self, paths: &[String]) -> io::Result<()> {
        let is_ours = |path: &&String| path.starts_with(&self.layout.work()) || path.starts_with(&self.layout.folder());
        if let Some(path) = paths.iter().find(|path| !is_ours(path)) {
            return Err(io::Error::other(format!("{path} is not part of {}", self.layout.name())));
        }
        let (folders, mut files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| path.ends_with('/'));
        let listed = in_parallel(self.store.concurrency(), folders, |folder| self.files_by_owner(&folder))?;
        files.extend(listed.into_iter().flat_map(|files_by_owner| files_by_owner.own));
        if files.is_empty() { Ok(()) } else { self.store.delete(&files) }
    }
}
