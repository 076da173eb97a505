//! Reconciles the plan that a command asks for with what its name holds already.

use anyhow::{Result, bail};
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Plan, Stage, Step};
use wikiparq_worker::Release;

use super::shelf::exists;
use crate::published::Published;

/// What a name holds.
pub(super) enum Found {
    /// Nothing, or nothing any more. This is the plan to store.
    New(Plan),
    /// The same identity. This is the stored plan, with today's way of reaching the source.
    Begun(Plan),
    /// The same identity, promoted, with nothing left of its work.
    Whole(Box<Manifest>),
}

pub(super) fn adopt(release: &Release, mut wanted: Plan, restart: bool) -> Result<Found> {
    let (name, published) = (release.layout.name(), Published::find(release)?);
    if restart && published.is_some() {
        bail!("{name} is promoted, and never changes. Choose another --name, or `wikiparq delete {name}` first");
    }
    let is_discarded = || release.plan().is_ok_and(|plan| plan.is_some_and(|plan| plan.discarded()));
    if (restart && exists(release, &release.layout.plan())?) || is_discarded() {
        let epoch = discard(release)?;
        return Ok(Found::New(Plan { epoch, ..wanted }));
    }
    let stored = release.plan()?;
    // A published checksum tells a file better than any samples of it do.
    let known = stored.iter().map(|plan| (&plan.source.sha1, &plan.source.fingerprint));
    let mut known =
        known.chain(published.iter().map(|found| (&found.manifest.source.sha1, &found.manifest.source.fingerprint)));
    if let Some((_, fingerprint)) = known.find(|(sha1, _)| sha1.is_some() && **sha1 == wanted.source.sha1) {
        wanted.source.fingerprint = fingerprint.clone();
    }
    let remedy = if published.is_some() {
        "Choose another --name"
    } else {
        "Choose another --name, or discard it with --restart"
    };
    let refuse = |stored: &Plan| match difference(stored, &wanted) {
        Some(what) => bail!("{name} exists already, and {what}. {remedy}"),
        None => Ok(()),
    };
    match (stored, published) {
        (Some(stored), _) => {
            refuse(&stored)?;
            for (index, _) in (0..)
                .zip(stored.chunks.iter().zip(&wanted.chunks))
                .filter(|(_, (old, new))| old.fingerprint != new.fingerprint)
            {
                let task = Stage::whole(Step::Partition).task(index);
                if release.record(stored.id(), task)?.is_some() {
                    bail!("{name} exists already, and {} of its source has changed. {remedy}", stored.describe(task));
                }
                release.delete(&[release.layout.record(Stage::whole(Step::Fetch).task(index))])?;
            }
            let Plan { input, file_per_key, epoch, .. } = stored;
            Ok(Found::Begun(Plan { input, file_per_key, epoch, ..wanted }))
        }
        (None, Some(Published { manifest, .. })) => {
            let mut stored = Plan {
                chunk_size: manifest.options.chunk_size,
                part_size: manifest.options.part_size,
                ..wanted.clone()
            };
            stored.filters = manifest.options.filters.clone();
            (stored.source.size, stored.source.fingerprint) =
                (manifest.source.size, manifest.source.fingerprint.clone());
            refuse(&stored).map(|()| Found::Whole(Box::new(manifest)))
        }
        // `delete` and --restart remove the whole folder, so it must be ours alone.
        (None, None) if !release.store.list(&release.layout.published())?.is_empty() => {
            bail!("the store has a folder {name} that is not a release. Choose another --name or --store")
        }
        (None, None) => Ok(Found::New(wanted)),
    }
}

fn difference(stored: &Plan, wanted: &Plan) -> Option<String> {
    if stored.identity() == wanted.identity() {
        return None;
    }
    let with_same_options = Plan { source: wanted.source.clone(), ..stored.clone() };
    Some(if with_same_options.identity() != stored.identity() {
        "it was made from another source, or its source has changed since".into()
    } else if stored.filters != wanted.filters {
        "it has other filters".into()
    } else {
        format!("it has --chunk-size {} and --part-size {}", stored.chunk_size, stored.part_size)
    })
}

/// Makes workers drop the jobs that have been published so far. Returns the new epoch.
pub(super) fn end_epoch(release: &Release, cancelled: bool) -> Result<u32> {
    let Some(plan) = release.plan()? else { return Ok(0) };
    release.put_plan(&Plan { epoch: plan.epoch + 1, cancelled: cancelled || plan.cancelled, ..plan.clone() })?;
    Ok(plan.epoch + 1)
}

/// Deletes a release and its work, and returns an epoch that none of its jobs have.
///
/// Records go before the files that they speak for, and the plan goes last. So if this is cut off, what is left is
/// an unfinished release that can be resumed or deleted.
pub(super) fn discard(release: &Release) -> Result<u32> {
    let layout = &release.layout;
    // A damaged plan has no epoch to end, and a full disk no room for the next: neither may stop a deletion.
    let epoch = end_epoch(release, false).unwrap_or(0);
    if exists(release, &layout.plan())? {
        release.delete(&[layout.manifest()])?;
    }
    let work =
        release.store.list(&layout.work())?.into_iter().map(|(path, _)| path).filter(|path| *path != layout.plan());
    let (ledger, scratch): (Vec<_>, Vec<_>) = work.partition(|path| layout.is_kept(path));
    let parts = release
        .store
        .list(&layout.published())?
        .into_iter()
        .map(|(path, _)| path)
        .filter(|path| *path != layout.manifest());
    for files in [ledger, scratch, parts.collect(), vec![layout.manifest(), layout.plan()]] {
        release.delete(&files)?;
    }
    release.store.remove_if_empty(&layout.temporary());
    Ok(epoch)
}
