//! `publish`: one dataset on the Hugging Face Hub per set and table.
//!
//! `main` changes in one commit per table, so its readers never see half of one. If that is more than a batch, the
//! files go to a branch first, a batch at a time. The Hub then has their content, and the last commit moves no data.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use hf_hub::repository::{AddSource, CommitOperation, RepoTreeEntry, SourceByteStream, StreamFactory, StreamSource};
use hf_hub::{HFClient, HFError, HFRepository, HFResult, RepoTypeDataset};
use itertools::Itertools;
use sha1::{Digest, Sha1};
use wikiparq_backend::runtime;
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Layout, Set, Table};
use wikiparq_worker::parts::StoredFile;

use super::verify::copy_checked;
use crate::finish::Published;
use crate::words;

/// The Hub advises 50 to 100 files in a commit.
const BATCH_FILES: usize = 50;
const WINDOW_BYTES: u64 = 16 << 20;
const MAIN: &str = "main";
const CARD: &str = "README.md";

/// A file that a dataset should have.
enum Wanted<'a> {
    Part(StoredFile, &'a File),
    Card(Bytes),
}

/// How the Hub knows a file's content.
enum Digested {
    Sha256(String),
    GitBlob(String),
}

struct Dataset<'a> {
    repository: HFRepository<RepoTypeDataset>,
    release: &'a str,
    /// Parts in order of path, and the card last.
    wanted: Vec<(String, Wanted<'a>)>,
}

/// What a revision lacks, as indexes into [`Dataset::wanted`], and the parts that it should not have.
struct Changes {
    uploads: Vec<usize>,
    stale: Vec<String>,
}

pub(crate) fn publish(
    published: &Published,
    owner: &str,
    prefix: &str,
    dry_run: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let (client, layout) = (HFClient::new()?, &published.release.layout);
    for (set, table) in Set::EACH.into_iter().cartesian_product(Table::PUBLIC) {
        let Some(card) = published.release.get(&layout.card(set, table))? else { continue };
        let (name, folder) = (format!("{prefix}-{set}-{table}"), format!("{set}/{table}/"));
        let part = |file| part_of(published, file, &folder);
        let wanted =
            published.manifest.files_of(set, table).map(part).chain([(CARD.to_owned(), Wanted::Card(card))]).collect();
        let dataset = Dataset { repository: client.dataset(owner, &name), release: &published.manifest.name, wanted };
        let id = format!("{owner}/{name}");
        let changes = dataset.changes(MAIN).context(id.clone())?;
        let size = words::size(changes.uploads.iter().map(|&index| dataset.wanted[index].1.size()).sum());
        let (uploads, stale) = (changes.uploads.len(), changes.stale.len());
        if !dry_run {
            let create = || client.create_repository().repo_id(&id).repo_type(RepoTypeDataset).exist_ok(true).send();
            patiently(create).map_err(Into::into).and_then(|_| dataset.push(&changes)).context(id.clone())?;
        }
        match (uploads + stale, dry_run) {
            (0, _) => writeln!(out, "{id}: up to date")?,
            (_, true) => writeln!(out, "{id}: would upload {uploads} files ({size}) and remove {stale}")?,
            (_, false) => writeln!(out, "{id}: uploaded {uploads} files ({size}) and removed {stale}")?,
        }
    }
    Ok(())
}

/// The client's own retries are over in seconds, and the Hub's rate limits last minutes.
fn patiently<T, F: Future<Output = HFResult<T>>>(call: impl FnMut() -> F) -> HFResult<T> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_secs(5))
        .with_max_delay(Duration::from_secs(300))
        .with_max_times(10);
    let retried = call.retry(backoff).when(|error| matches!(error, HFError::RateLimited { .. })).adjust(
        |error, delay| match error {
            HFError::RateLimited { retry_after: Some(asked), .. } => delay.and(Some(*asked)),
            _ => delay,
        },
    );
    runtime().block_on(retried.notify(|_, delay| tracing::warn!("the Hub asks for a pause; waiting {delay:.0?}")))
}

/// `Ok(false)` if it exists already.
fn unless_it_exists(result: HFResult<()>) -> HFResult<bool> {
    match result {
        Err(HFError::Conflict { .. }) => Ok(false),
        other => other.map(|()| true),
    }
}

impl Dataset<'_> {
    fn changes(&self, revision: &str) -> Result<Changes> {
        let list = || async {
            self.repository.list_tree().revision(revision).recursive(true).send()?.try_collect::<Vec<_>>().await
        };
        let entries = match patiently(list) {
            Err(HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. }) => Vec::new(),
            other => other?,
        };
        let mut remote = BTreeMap::new();
        for entry in entries {
            if let RepoTreeEntry::File { path, oid, size, lfs, .. } = entry {
                remote.insert(
                    path,
                    (size, lfs.and_then(|lfs| lfs.sha256).map_or(Digested::GitBlob(oid), Digested::Sha256)),
                );
            }
        }
        let mut uploads = Vec::new();
        for (index, (path, wanted)) in self.wanted.iter().enumerate() {
            if !remote.remove(path).map(|(size, digest)| wanted.matches(size, &digest)).transpose()?.unwrap_or(false) {
                uploads.push(index);
            }
        }
        Ok(Changes { uploads, stale: remote.into_keys().filter(|path| Layout::is_part(path)).collect() })
    }

    fn push(&self, changes: &Changes) -> Result<()> {
        let (repository, branch) = (&self.repository, format!("wikiparq-{}", self.release));
        let has_changes = !changes.uploads.is_empty() || !changes.stale.is_empty();
        if changes.uploads.len() > BATCH_FILES {
            unless_it_exists(patiently(|| repository.create_branch().branch(&branch).send()))?;
            for batch in self.changes(&branch)?.uploads.chunks(BATCH_FILES) {
                self.commit(&branch, batch, &[])?;
            }
        }
        // The old tag goes first: if this run is cut off, the next finds no tag rather than a wrong one.
        if has_changes {
            forget(patiently(|| repository.delete_tag().tag(self.release).send()))?;
            self.commit(MAIN, &changes.uploads, &changes.stale)?;
        }
        if unless_it_exists(patiently(|| repository.create_tag().tag(self.release).revision(MAIN).send()))? {
            forget(patiently(|| repository.delete_branch().branch(&branch).send()))?;
        }
        Ok(())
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

/// Deleting what is not there is no fault.
fn forget(result: HFResult<()>) -> HFResult<()> {
    match result {
        Err(HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. }) => Ok(()),
        Err(HFError::Http { context }) if context.status.as_u16() == 404 => Ok(()),
        other => other,
    }
}

impl Wanted<'_> {
    fn size(&self) -> u64 {
        match self {
            Wanted::Part(stored, _) => stored.size,
            Wanted::Card(card) => card.len() as u64,
        }
    }

    fn matches(&self, size: u64, digest: &Digested) -> io::Result<bool> {
        let git_blob = |bytes: &[u8]| {
            hex::encode(Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize())
        };
        Ok(match (self, digest) {
            (Wanted::Part(_, file), Digested::Sha256(sha256)) => file.sha256 == *sha256,
            _ if size != self.size() => false,
            (Wanted::Part(stored, file), Digested::GitBlob(oid)) => {
                copy_checked(stored, file, Vec::new())?.is_some_and(|bytes| git_blob(&bytes) == *oid)
            }
            (Wanted::Card(card), Digested::GitBlob(oid)) => git_blob(card) == *oid,
            (Wanted::Card(_), Digested::Sha256(_)) => false,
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

/// A part, under its path in its table's dataset.
fn part_of<'a>(published: &Published, file: &'a File, folder: &str) -> (String, Wanted<'a>) {
    (file.path.strip_prefix(folder).unwrap_or(&file.path).to_owned(), Wanted::Part(published.file(file), file))
}
