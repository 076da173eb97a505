//! Publishes a release on the Hugging Face Hub, as one dataset per set and table.
//!
//! `main` changes in one commit per table, so its readers never see half of one. If that is more than a batch, the
//! files go to a branch first, a batch at a time. The Hub then has their content, and the last commit moves no data.

mod content;
mod direct_commit;
mod errors;

use std::collections::BTreeMap;
use std::sync::mpsc;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use hf_hub::repository::{CommitOperation, RepoTreeEntry};
use hf_hub::{HFClient, HFRepository, RepoTypeDataset};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::{Layout, Set, Table};
use wikiparq_release::{Progress, Promoted, human};

use self::content::{Content, Listed};
use self::direct_commit::DirectCommit;
use self::errors::{is_missing, naming, patiently, unless_it_exists, unless_missing};

/// The Hub advises 50 to 100 files in a commit.
const BATCH_FILES: usize = 50;
/// The Hub's limit on the entries of one folder. Each key is a folder at a dataset's root.
const MAX_FOLDER_ENTRIES: usize = 10_000;
const DATASETS_AT_ONCE: usize = 4;
const MAIN: &str = "main";
const CARD: &str = "README.md";

struct Dataset<'a> {
    repository: HFRepository<RepoTypeDataset>,
    id: String,
    release: &'a str,
    /// Parts in order of path, and the card last.
    wanted: Vec<(String, Content<'a>)>,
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

/// The way to the Hub.
pub struct Account {
    /// It makes most requests.
    pub client: HFClient,
    /// The client's token, which it does not tell, for the one request that it cannot make.
    pub token: Option<String>,
}

/// Where a release is published.
#[derive(Clone)]
pub struct Destination {
    /// The account or organisation.
    pub owner: String,
    /// The datasets are named `PREFIX-set-table`.
    pub prefix: String,
}

/// Publishes a release. Tells `report` of each dataset once it is done: its id, and what was done or, in a dry run,
/// would be.
pub fn publish(
    promoted: &Promoted,
    account: &Account,
    Destination { owner, prefix }: &Destination,
    dry_run: bool,
    progress: &dyn Progress,
    report: &mut dyn FnMut(&str, &str),
) -> Result<()> {
    promoted.check_whole()?;
    let mut datasets = Vec::new();
    for (set, table) in Set::EACH.into_iter().cartesian_product(Table::public()) {
        let name = format!("{prefix}-{set}-{table}");
        datasets.extend(wanted(promoted, set, table)?.map(|wanted| Dataset {
            repository: account.client.dataset(owner, &name),
            id: format!("{owner}/{name}"),
            release: &promoted.manifest.name,
            wanted,
        }));
    }
    // The client reads one file after another, so only several datasets at once keep a store and the Hub busy.
    let size = |dataset: &Dataset| dataset.wanted.iter().map(|(_, wanted)| wanted.size()).sum::<u64>();
    let meter = &progress.meter("publishing", datasets.iter().map(size).sum());
    let (finished, outcomes) = mpsc::channel();
    std::thread::scope(|scope| {
        let publishing = scope.spawn(move || {
            in_parallel(DATASETS_AT_ONCE, datasets, |dataset| {
                let outcome = dataset.publish(account, dry_run).map_err(|error| naming(&dataset.id, error))?;
                meter.add(size(&dataset));
                _ = finished.send((dataset.id, outcome));
                anyhow::Ok(())
            })
        });
        outcomes.into_iter().for_each(|(id, outcome)| meter.suspend(&mut || report(&id, &outcome)));
        publishing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(drop)
    })
}

/// The files of a table's dataset, unless the release lacks the table.
fn wanted(promoted: &Promoted, set: Set, table: Table) -> Result<Option<Vec<(String, Content<'_>)>>> {
    let layout = &promoted.release.layout;
    let mut files = promoted.manifest.files_of(set, table);
    let path = layout.card(set, table);
    let folder = layout.table(set, table);
    let Some(card) = promoted.release.get(&path)? else {
        ensure!(files.next().is_none(), "{path} is missing: run `wikiparq finalise`");
        return Ok(None);
    };
    let per_key = promoted.manifest.files_of(set, table).counts_by(|file| &file.key);
    let fullest = per_key.values().copied().chain([per_key.len() + 2]).max().unwrap_or(0);
    ensure!(
        fullest <= MAX_FOLDER_ENTRIES,
        "{set} {table} has more keys, or parts of one key, than the 10,000 that the Hub allows"
    );
    let parts = files.map(|file| {
        let stored = promoted.file(file);
        (stored.path.strip_prefix(&folder).unwrap_or(&file.path).to_owned(), Content::Part(stored, file))
    });
    Ok(Some(parts.chain([(CARD.to_owned(), Content::Card(card))]).collect()))
}

impl Dataset<'_> {
    /// Brings the dataset up to date. Returns a summary of what was done or, in a dry run, would be.
    fn publish(&self, account: &Account, dry_run: bool) -> Result<String> {
        let listed = self.list(MAIN)?;
        // A token that is limited to one repository may write to it, but may not ask to create it.
        if listed.is_none() && !dry_run {
            patiently(|| {
                account.client.create_repository().repo_id(&self.id).repo_type(RepoTypeDataset).exist_ok(true).send()
            })?;
        }
        let changes = self.changes_to(listed.unwrap_or_default())?;
        if !dry_run {
            self.push(account, &changes)?;
        }
        let size = human::size(changes.uploads.iter().map(|&index| self.wanted[index].1.size()).sum());
        let files = human::counted(changes.uploads.len() as u64, "file");
        let stale = changes.stale.len();
        Ok(match dry_run {
            _ if changes.is_empty() => "up to date".to_owned(),
            true => format!("would upload {files} ({size}) and remove {stale}"),
            false => format!("uploaded {files} ({size}) and removed {stale}"),
        })
    }

    /// A revision's files by path, or `None` if there is no such repository or revision.
    fn list(&self, revision: &str) -> Result<Option<BTreeMap<String, Listed>>> {
        let list = || async {
            self.repository.list_tree().revision(revision).recursive(true).send()?.try_collect::<Vec<_>>().await
        };
        let entries = match patiently(list) {
            Err(error) if is_missing(&error) => return Ok(None),
            other => other?,
        };
        let mut remote = BTreeMap::new();
        for entry in entries {
            if let RepoTreeEntry::File { path, oid, size, lfs, .. } = entry {
                remote.insert(path, Listed { size, oid, is_large: lfs.is_some() });
            }
        }
        Ok(Some(remote))
    }

    fn changes(&self, revision: &str) -> Result<Changes> {
        self.changes_to(self.list(revision)?.unwrap_or_default())
    }

    fn changes_to(&self, mut remote: BTreeMap<String, Listed>) -> Result<Changes> {
        let mut uploads = Vec::new();
        for (index, (path, wanted)) in self.wanted.iter().enumerate() {
            if !remote.remove(path).map(|listed| wanted.matches(&listed)).transpose()?.unwrap_or(false) {
                uploads.push(index);
            }
        }
        Ok(Changes { uploads, stale: remote.into_keys().filter(|path| Layout::is_part(path)).collect() })
    }

    fn push(&self, account: &Account, changes: &Changes) -> Result<()> {
        let repository = &self.repository;
        let branch = format!("wikiparq-{}", self.release);
        let is_staged = changes.uploads.len() > BATCH_FILES;
        if is_staged {
            unless_it_exists(patiently(|| repository.create_branch().branch(&branch).send()))?;
            for batch in self.changes(&branch)?.uploads.chunks(BATCH_FILES) {
                self.commit(&branch, batch, &[])?;
            }
        }
        // The old tag goes first: if this attempt is cut off, the next finds no tag rather than a wrong one.
        if !changes.is_empty() {
            unless_missing(patiently(|| repository.delete_tag().tag(self.release).send()))?;
            // If the answer is lost, the client repeats the commit, and is told that the stale parts are missing.
            let committed = if is_staged {
                self.commit_staged(account, &branch, changes)
            } else {
                self.commit(MAIN, &changes.uploads, &changes.stale)
            };
            if let Err(error) = committed
                && !self.changes(MAIN).is_ok_and(|left| left.is_empty())
            {
                return Err(error);
            }
        }
        unless_missing(patiently(|| repository.delete_branch().branch(&branch).send()))?;
        Ok(unless_it_exists(patiently(|| repository.create_tag().tag(self.release).revision(MAIN).send()))?)
    }

    /// Commits to `main` what the branch has.
    fn commit_staged(&self, account: &Account, branch: &str, changes: &Changes) -> Result<()> {
        let staged = self.list(branch)?.unwrap_or_default();
        let mut commit = DirectCommit::new(&format!("Release {}", self.release));
        for (path, content) in changes.uploads.iter().map(|&index| &self.wanted[index]) {
            commit.add(path, content, staged.get(path).is_some_and(|listed| listed.is_large))?;
        }
        changes.stale.iter().for_each(|path| commit.delete(path));
        commit.send(account.client.endpoint(), account.token.as_deref(), &self.id, MAIN)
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
