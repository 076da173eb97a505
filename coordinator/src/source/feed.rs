//! Copies a source into the store, a piece at a time, so that chunks can start before it is whole.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use sha1::{Digest, Sha1};
use url::Url;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Draft, optional};
use wikiparq_proto::{Input, Layout, Plan, Record, Stage, Step, Task, now_ms, sealed};
use wikiparq_worker::{Access, JobError, Release, source};

use super::web::{Fault, Remote, Web, insistently};
use super::{Supply, site};
use crate::planner::Ledger;

/// The dump site allows an address three.
const CONNECTIONS: usize = 3;

/// What was downloaded is not what was published, so nothing that was made from it may be kept.
#[derive(Debug, thiserror::Error)]
#[error("{0}. What was downloaded has been discarded")]
pub(crate) struct BadDownload(pub(super) String);

/// Does the tasks of one of the stages that bring a source in.
pub(crate) struct Feeder {
    pub(crate) release: Release,
    pub(crate) plan: Plan,
    pub(crate) supply: Supply,
    pub(crate) stop: Arc<AtomicBool>,
    /// Tells the driver of a new record.
    pub(crate) announce: Box<dyn Fn(Task) + Send + Sync>,
}

impl Feeder {
    pub(crate) fn run(&self, step: Step) -> Result<()> {
        match step {
            Step::Checksum => self.checksum(),
            Step::Ingest => self.ingest(),
            _ => self.fetch(),
        }
    }

    pub(super) fn commit(&self, task: Task, started_ms: i64, files: Vec<Box<dyn Draft>>, record: Record) -> Result<()> {
        self.check_stop()?;
        self.release.store.commit(files)?;
        self.release.put_record(self.plan.id(), task, started_ms, record)?;
        (self.announce)(task);
        Ok(())
    }

    fn check_stop(&self) -> Result<()> {
        if self.stop.load(Relaxed) { bail!("stopped") } else { Ok(()) }
    }

    fn fetch(&self) -> Result<()> {
        let (plan, ledger) = (&self.plan, Ledger::load(&self.release, &self.plan)?);
        let tasks = (0..plan.fetch_count()).map(|index| Stage::whole(Step::Fetch).task(index));
        let missing: Vec<Task> = tasks.filter(|&task| !ledger.has(task)).collect();
        if !plan.is_dump() {
            return in_parallel(CONNECTIONS, missing, |task| self.upload_chunk(task)).map(drop);
        }
        if !super::is_url(&plan.source.location) {
            let (store, name) = Access::Unlimited.file(&plan.source.location)?;
            let upload = |task: Task| {
                self.put_piece(task, now_ms(), store.read_range(&name, plan.piece_range(task.index))?.into())
            };
            return in_parallel(CONNECTIONS, missing, upload).map(drop);
        }
        let (web, url) = (Web::new()?, self.supply.url.clone().map_or_else(|| plan.source.location.parse(), Ok)?);
        let remote = web.probe(&url)?;
        if remote.size != Some(plan.source.size)
            || format!("{:016x}", remote.fingerprint(plan.source.sha1.as_deref())) != plan.source.fingerprint
        {
            bail!(source::changed(plan));
        }
        if !remote.serves_ranges {
            return self.download_whole(&web, &url, &remote, &missing);
        }
        let download =
            |task: Task| self.put_piece(task, now_ms(), web.range(&url, &remote, plan.piece_range(task.index))?);
        in_parallel(CONNECTIONS, missing, download).map(drop)
    }

    fn put_piece(&self, task: Task, started_ms: i64, bytes: Vec<u8>) -> Result<()> {
        let draft = self.release.draft_of(&self.release.layout.piece(task), &sealed::seal(bytes))?;
        self.commit(task, started_ms, vec![draft], Record::default())
    }

    /// A server that ignores ranges is read from the start, past the pieces that are here already.
    fn download_whole(&self, web: &Web, url: &Url, remote: &Remote, mut missing: &[Task]) -> Result<()> {
        insistently(url, || {
            let (mut response, mut offset) = (web.get(url, None)?, 0);
            remote.check(&response)?;
            while let Some((&task, rest)) = missing.split_first() {
                let (range, started) = (self.plan.piece_range(task.index), now_ms());
                io::copy(&mut response.by_ref().take(range.start - offset), &mut io::sink())?;
                let mut bytes = vec![0; (range.end - range.start) as usize];
                response.read_exact(&mut bytes)?;
                self.put_piece(task, started, bytes).map_err(Fault::Final)?;
                (offset, missing) = (range.end, rest);
            }
            Ok(())
        })
    }

    fn upload_chunk(&self, task: Task) -> Result<()> {
        let (chunk, started) = (&self.plan.chunks[task.index as usize], now_ms());
        let (store, mut drafts) = (Access::Unlimited.store(&self.plan.source.location)?, Vec::new());
        for table in self.plan.processed_tables().filter(|&table| self.plan.builds(table)) {
            let path = Layout::processed_chunk(
                (self.plan.input() == Input::Processed).then_some(chunk.set()),
                table,
                chunk.number,
            );
            // A missing file fails its own chunk, and no other.
            if let Some(size) = optional(store.size(&path))? {
                let mut draft = self.release.draft(&(self.release.layout.source() + &path));
                io::copy(&mut store.stream(&path, size, 0..size)?, &mut draft)?;
                drafts.push(draft);
            }
        }
        self.commit(task, started, drafts, Record::default())
    }

    /// Hashes the pieces in order as they arrive, so that it ends just after the download does.
    fn checksum(&self) -> Result<()> {
        let (mut sha1, started, mut index) = (Sha1::new(), now_ms(), 0);
        while index < self.plan.fetch_count() {
            self.check_stop()?;
            match source::piece(&self.release, &self.plan, index) {
                Ok(bytes) => {
                    sha1.update(&bytes);
                    index += 1;
                }
                Err(JobError::Early(_)) => std::thread::sleep(Duration::from_millis(100)),
                Err(JobError::Damaged { cause, .. }) => bail!(BadDownload(cause)),
                Err(error) => return Err(error.into()),
            }
        }
        site::check_sum(&self.plan.source.location, sha1, self.plan.source.sha1()).map_err(BadDownload)?;
        self.commit(Stage::whole(Step::Checksum).task(0), started, Vec::new(), Record::default())
    }
}
