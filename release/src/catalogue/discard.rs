//! Removes what wikiparq wrote of a release, and nothing else.

use std::collections::HashSet;
use std::io;

use anyhow::Result;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::optional;
use wikiparq_proto::Layout;

use super::cancel::end_epoch;
use crate::Release;
use crate::promoted::Inspected;
use crate::texts::is_edited;

/// Parts are hashed on at least this many threads.
const THREADS: usize = 4;

/// What is known of a release that has been removed.
pub struct Discarded {
    /// An epoch that none of the release's jobs has, for the next plan of this name.
    pub epoch: u32,
    /// The files and links in its folders that wikiparq did not write.
    pub left: Vec<String>,
}

/// Deletes a release and its work.
///
/// Records go before the files that they speak for, and the plan goes last. So if this is cut off, what is left is
/// an unfinished release that can be resumed or deleted.
pub fn discard(release: &Release) -> Result<Discarded> {
    let layout = &release.layout;
    // Ending the epoch fails on a damaged plan or a full disk, and neither may stop a deletion.
    let epoch = if release.store.is_link(&layout.work()) { 0 } else { end_epoch(release, false).unwrap_or(0) };
    let work = release.files_by_owner(&layout.work())?;
    let in_folder = release.files_by_owner(&layout.folder())?;
    // A manifest tells its own parts from others that are only named like parts.
    let listed = Inspected::of(release)?
        .readable()
        .map(|found| found.manifest.files.iter().map(|file| layout.file(&file.path)).collect::<HashSet<_>>());
    let is_unlisted =
        |path: &String| Layout::is_part(path) && listed.as_ref().is_some_and(|listed| !listed.contains(path));
    let (unlisted, own): (Vec<_>, Vec<_>) = in_folder.own.into_iter().partition(is_unlisted);
    let (manifest, mut parts): (Vec<_>, Vec<_>) = own.into_iter().partition(|path| *path == layout.manifest());
    let mut edited = Vec::new();
    for text in parts.iter().filter(|path| !Layout::is_part(path)) {
        edited.extend(release.get(text)?.is_some_and(|stored| is_edited(&stored)).then(|| text.clone()));
    }
    parts.retain(|path| !edited.contains(path));
    let (plan, work_files): (Vec<_>, Vec<_>) = work.own.into_iter().partition(|path| *path == layout.plan());
    let (ledger, scratch): (Vec<_>, Vec<_>) = work_files.into_iter().partition(|path| layout.is_kept(path));
    let order = if plan.is_empty() {
        [ledger, scratch, parts, manifest, plan]
    } else {
        [manifest, ledger, scratch, parts, plan]
    };
    order.iter().try_for_each(|files| release.delete(files))?;
    if !release.store.is_link(&layout.work()) {
        release.store.remove_if_empty(&layout.temporary());
    }
    // A part that was lost has left its folder behind.
    if in_folder.others.is_empty() {
        let deleted: HashSet<&String> = order.iter().flatten().collect();
        let lost = listed.iter().flatten().filter(|path| layout.is_own(path) && !deleted.contains(path));
        let folders = lost.filter_map(|path| path.rsplit_once('/'));
        folders.for_each(|(folder, _)| release.store.remove_if_empty(folder));
    }
    Ok(Discarded { epoch, left: [in_folder.others, unlisted, edited, work.others].concat() })
}

/// Whether a promoted release has lost its manifest, or any byte of its parts. This may read all of it.
pub fn is_damaged(release: &Release) -> Result<bool> {
    let promoted = match Inspected::of(release)? {
        Inspected::Readable(promoted) => promoted,
        other => return Ok(matches!(other, Inspected::Damaged(_))),
    };
    let threads = release.store.concurrency().max(THREADS);
    let files = &promoted.manifest.files;
    // The first fault ends the search, as the error `None`.
    let searched = in_parallel(threads, files, |file| {
        let stored = promoted.file(file);
        let has_size = optional(stored.store.size(&stored.path))? == Some(file.size);
        if has_size && stored.copy_checked(io::sink())?.is_some() { Ok(()) } else { Err(None) }
    });
    match searched {
        Ok(_) => Ok(false),
        Err(error) => error.map_or(Ok(true), |error: io::Error| Err(error.into())),
    }
}
