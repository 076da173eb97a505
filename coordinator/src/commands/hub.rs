//! `publish`: one dataset on the Hugging Face Hub per set and table.
//!
//! `main` changes in one commit per table, so its readers never see half of one. If that is more than a batch, the
//! files go to a branch first, a batch at a time. The Hub then has their content, and the last commit moves no data.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use hf_hub::repository::{AddSource, CommitOperation, RepoTreeEntry, SourceByteStream, StreamFactory, StreamSource};
use hf_hub::{HFClient, HFError, HFRepository, HFResult, RepoTypeDataset};
use itertools::Itertools;
use sha1::{Digest, Sha1};
use wikiparq_backend::{in_parallel, runtime};
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Layout, Set, Table};
use wikiparq_worker::parts::StoredFile;

use super::verify::{copy_checked, copy_sound};
use crate::meter::Screen;
use crate::published::Published;
use crate::words;

/// The Hub advises 50 to 100 files in a commit.
const BATCH_FILES: usize = 50;
const WINDOW_BYTES: u64 = 16 << 20;
const DATASETS_AT_ONCE: usize = 4;
const CHECKS_AT_ONCE: usize = 4;
const MAIN: &str = "main";
const CARD: &str = "README.md";

/// A file that a dataset should have.
enum Wanted<'a> {
    Part(StoredFile, &'a File),
    Card(Bytes),
}

/// A file as the Hub lists it.
struct Listed {
    size: u64,
    /// The git blob of the file or, if it `is_large`, of its LFS pointer. The client does not pass on its SHA-256.
    oid: String,
    is_large: bool,
}

struct Dataset<'a> {
    repository: HFRepository<RepoTypeDataset>,
    id: String,
    release: &'a str,
    /// Parts in order of path, and the card last.
    wanted: Vec<(String, Wanted<'a>)>,
}

/// What a revision lacks, as indexes into [`Dataset::wanted`], and the parts that it should not have.
struct Changes {
    uploads: Vec<usize>,
    stale: Vec<String>,
}

impl Changes {
    fn is_empty(&self) -> bool {
        self.uploads.is_empty() && self.stale.is_empty()
    }
}

pub(crate) fn publish(
    published: &Published,
    owner: &str,
    prefix: &str,
    dry_run: bool,
    screen: Screen,
    out: &mut dyn Write,
) -> Result<()> {
    published.check_whole()?;
    let (client, mut datasets) = (HFClient::new()?, Vec::new());
    for (set, table) in Set::EACH.into_iter().cartesian_product(Table::PUBLIC) {
        let name = format!("{prefix}-{set}-{table}");
        datasets.extend(wanted(published, set, table)?.map(|wanted| Dataset {
            repository: client.dataset(owner, &name),
            id: format!("{owner}/{name}"),
            release: &published.manifest.name,
            wanted,
        }));
    }
    // The client reads one file after another, so only several datasets at once keep a store and the Hub busy.
    let size = |dataset: &Dataset| dataset.wanted.iter().map(|(_, wanted)| wanted.size()).sum::<u64>();
    let meter = &screen.meter("publishing", datasets.iter().map(size).sum());
    let (report, reports) = mpsc::channel();
    std::thread::scope(|scope| {
        let publishing = scope.spawn(move || {
            in_parallel(DATASETS_AT_ONCE, datasets, |dataset| {
                let outcome = dataset.publish(&client, dry_run).map_err(|error| naming(&dataset.id, error))?;
                meter.add(size(&dataset));
                _ = report.send(format!("{}: {outcome}", dataset.id));
                anyhow::Ok(())
            })
        });
        // A closed pipe neither stops the publishing nor hides its failure.
        let written = reports.into_iter().try_for_each(|line| meter.suspend(|| writeln!(out, "{line}")));
        publishing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(written?)
    })
}

/// The files of a table's dataset, unless the release lacks the table.
fn wanted(published: &Published, set: Set, table: Table) -> Result<Option<Vec<(String, Wanted<'_>)>>> {
    let (layout, mut files) = (&published.release.layout, published.manifest.files_of(set, table));
    let (path, folder) = (layout.card(set, table), layout.table(set, table));
    let Some(card) = published.release.get(&path)? else {
        ensure!(files.next().is_none(), "{path} is missing: run `wikiparq finalise`");
        return Ok(None);
    };
    let parts = files.map(|file| {
        let stored = published.file(file);
        (stored.path.strip_prefix(&folder).unwrap_or(&file.path).to_owned(), Wanted::Part(stored, file))
    });
    Ok(Some(parts.chain([(CARD.to_owned(), Wanted::Card(card))]).collect()))
}

fn naming(dataset: &str, error: anyhow::Error) -> anyhow::Error {
    let is_refusal = |error: &HFError| {
        matches!(error, HFError::AuthRequired { .. } | HFError::Forbidden { .. })
            || has_status(error, 401)
            || has_status(error, 403)
    };
    let hint = if error.downcast_ref().is_some_and(is_refusal) { " (HF_TOKEN must allow writing to it)" } else { "" };
    error.context(format!("{dataset}{hint}"))
}

/// The client's own retries are over in seconds, and the Hub's rate limits last minutes.
fn patiently<T, F: Future<Output = HFResult<T>>>(call: impl FnMut() -> F) -> HFResult<T> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_secs(5))
        .with_max_delay(Duration::from_secs(300))
        .with_max_times(10);
    let retried = call.retry(backoff).when(is_rate_limit).adjust(|error, delay| match error {
        HFError::RateLimited { retry_after: Some(asked), .. } => delay.and(Some(*asked)),
        _ => delay,
    });
    runtime().block_on(retried.notify(|_, delay| tracing::warn!("the Hub asks for a pause; waiting {delay:.0?}")))
}

/// Listings report every fault as a bare status, where other calls name it.
fn has_status(error: &HFError, status: u16) -> bool {
    matches!(error, HFError::Http { context } if context.status.as_u16() == status)
}

fn is_rate_limit(error: &HFError) -> bool {
    matches!(error, HFError::RateLimited { .. }) || has_status(error, 429)
}

fn is_missing(error: &HFError) -> bool {
    matches!(error, HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. })
        || has_status(error, 404)
}

/// Making what is there already is no fault.
fn unless_it_exists(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if matches!(error, HFError::Conflict { .. }) { Ok(()) } else { Err(error) })
}

/// Nor is deleting what is not.
fn forget(result: HFResult<()>) -> HFResult<()> {
    result.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
}

impl Dataset<'_> {
    /// Returns what it did, or would do.
    fn publish(&self, client: &HFClient, dry_run: bool) -> Result<String> {
        let changes = self.changes(MAIN)?;
        if !dry_run {
            patiently(|| {
                client.create_repository().repo_id(&self.id).repo_type(RepoTypeDataset).exist_ok(true).send()
            })?;
            self.push(&changes)?;
        }
        let size = words::size(changes.uploads.iter().map(|&index| self.wanted[index].1.size()).sum());
        let (files, stale) = (words::counted(changes.uploads.len() as u64, "file"), changes.stale.len());
        Ok(match dry_run {
            _ if changes.is_empty() => "up to date".to_owned(),
            true => format!("would upload {files} ({size}) and remove {stale}"),
            false => format!("uploaded {files} ({size}) and removed {stale}"),
        })
    }

    fn changes(&self, revision: &str) -> Result<Changes> {
        let list = || async {
            self.repository.list_tree().revision(revision).recursive(true).send()?.try_collect::<Vec<_>>().await
        };
        let entries = match patiently(list) {
            Err(error) if is_missing(&error) => Vec::new(),
            other => other?,
        };
        let mut remote = BTreeMap::new();
        for entry in entries {
            if let RepoTreeEntry::File { path, oid, size, lfs, .. } = entry {
                remote.insert(path, Listed { size, oid, is_large: lfs.is_some() });
            }
        }
        let mut uploads = Vec::new();
        for (index, (path, wanted)) in self.wanted.iter().enumerate() {
            if !remote.remove(path).map(|listed| wanted.matches(&listed)).transpose()?.unwrap_or(false) {
                uploads.push(index);
            }
        }
        Ok(Changes { uploads, stale: remote.into_keys().filter(|path| Layout::is_part(path)).collect() })
    }

    fn push(&self, changes: &Changes) -> Result<()> {
        let (repository, branch) = (&self.repository, format!("wikiparq-{}", self.release));
        in_parallel(CHECKS_AT_ONCE, &changes.uploads, |&index| self.wanted[index].1.check())?;
        if changes.uploads.len() > BATCH_FILES {
            unless_it_exists(patiently(|| repository.create_branch().branch(&branch).send()))?;
            for batch in self.changes(&branch)?.uploads.chunks(BATCH_FILES) {
                self.commit(&branch, batch, &[])?;
            }
        }
        // The old tag goes first: if this run is cut off, the next finds no tag rather than a wrong one.
        if !changes.is_empty() {
            forget(patiently(|| repository.delete_tag().tag(self.release).send()))?;
            // If its answer is lost the client sends it again, and is told that the stale parts are missing.
            if let Err(error) = self.commit(MAIN, &changes.uploads, &changes.stale)
                && !self.changes(MAIN).is_ok_and(|left| left.is_empty())
            {
                return Err(error);
            }
        }
        forget(patiently(|| repository.delete_branch().branch(&branch).send()))?;
        Ok(unless_it_exists(patiently(|| repository.create_tag().tag(self.release).revision(MAIN).send()))?)
    }

    fn commit(&self, revision: &str, uploads: &[usize], stale: &[String]) -> Result<()> {
        let add = |&index: &usize| CommitOperation::Add {
            path_in_repo: self.wanted[index].0.clone(),
            source: self.wanted[index].1.source(),
        };
        let operations = uploads.iter().map(add).chain(stale.iter().map(CommitOperation::delete)).collect_vec();
        let message = format!("Release {}", self.release);
        patiently(|| {
            self.repository
                .create_commit()
                .operations(operations.clone())
                .commit_message(message.clone())
                .revision(revision.to_owned())
                .send()
        })?;
        Ok(())
    }
}

impl Wanted<'_> {
    fn size(&self) -> u64 {
        match self {
            Wanted::Part(stored, _) => stored.size,
            Wanted::Card(card) => card.len() as u64,
        }
    }

    fn check(&self) -> Result<()> {
        match self {
            Wanted::Part(stored, file) => copy_sound(stored, file, io::sink()).map(drop),
            Wanted::Card(_) => Ok(()),
        }
    }

    fn matches(&self, listed: &Listed) -> io::Result<bool> {
        let is_blob = |bytes: &[u8]| {
            let blob = Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes);
            hex::encode(blob.finalize()) == listed.oid
        };
        Ok(match self {
            Wanted::Part(_, File { sha256, size, .. }) if listed.is_large => is_blob(
                format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {size}\n").as_bytes(),
            ),
            _ if listed.size != self.size() => false,
            Wanted::Part(stored, file) => copy_checked(stored, file, Vec::new())?.is_some_and(|bytes| is_blob(&bytes)),
            Wanted::Card(card) => is_blob(card),
        })
    }

    fn source(&self) -> AddSource {
        match self {
            Wanted::Part(stored, _) => {
                AddSource::stream(StreamSource::new(Arc::new(Windows(stored.clone())), stored.size))
            }
            Wanted::Card(card) => AddSource::bytes(card.clone()),
        }
    }
}

/// Streams a part from the store, so that it needs no local copy.
struct Windows(StoredFile);

impl StreamFactory for Windows {
    fn open(&self) -> SourceByteStream {
        let file = self.0.clone();
        Box::pin(futures::stream::iter((0..file.size).step_by(WINDOW_BYTES as usize)).then(move |start| {
            let file = file.clone();
            let read = runtime().spawn_blocking(move || {
                file.store.read_range(&file.path, start..(start + WINDOW_BYTES).min(file.size))
            });
            async { Ok(read.await.map_err(io::Error::other)??) }
        }))
    }
}
