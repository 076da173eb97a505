//! Reconciles the plan that a command asks for with what its name holds already, and checks that it can run.

use anyhow::{Result, bail};
use wikiparq_proto::location::file_name;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Plan, Stage, Step};
use wikiparq_release::catalogue::{Discarded, discard, is_damaged, is_link, latest};
use wikiparq_release::{Access, Inspected, Promoted, Release, human};

use crate::source::estimate::check_room;
use crate::source::feed::compare_stream;
use crate::source::{self, SourceHandle};
use crate::{Coordinator, Released};

/// What is left to do for a plan.
pub(super) enum Admitted {
    Whole(Box<Released>),
    /// The plan to store and carry out.
    ToDo(Box<Plan>),
}

impl Coordinator<'_> {
    /// Refuses a plan whose name is taken, whose source has changed since it was begun, or that will not fit.
    pub(super) fn admit(&self, wanted: Plan, source: &SourceHandle, restart: bool) -> Result<Admitted> {
        let release = self.catalogue.release(&wanted.name)?;
        let _meter = self.progress().spinner(format!("examining {}", file_name(&wanted.source.location)));
        let plan = match reconcile(&release, wanted, restart)? {
            Existing::Whole(manifest) => return Ok(Admitted::Whole(Box::new(self.released(&release, *manifest)?))),
            Existing::New(mut plan) => {
                source::choose_input(&mut plan, source)?;
                let plan = self.adapt_plan(plan);
                if let Some(free) = self.catalogue.store.free_space() {
                    check_room(&plan, source, self.settings.capacity.working, &self.catalogue.location, free)?;
                }
                plan
            }
            // A pipe is known only by its start.
            Existing::Begun(plan) if plan.is_pipe() => compare_stream(&release, &plan, source).map(|()| plan)?,
            Existing::Begun(mut plan) => {
                plan.source.version = source::check_unchanged(&release, &plan, &Access::Unlimited)?;
                plan
            }
        };
        Ok(Admitted::ToDo(Box::new(plan)))
    }
}

/// What the store has under a release's name.
pub(super) enum Existing {
    /// The name is free, or has been cleared. This is the plan to store.
    New(Plan),
    /// The same release has been begun. This is its stored plan, with the current way of reaching the source.
    Begun(Plan),
    /// The same release is promoted, and its work has been deleted.
    Whole(Box<Manifest>),
}

pub(super) fn reconcile(release: &Release, mut wanted: Plan, restart: bool) -> Result<Existing> {
    let name = release.layout.name();
    if is_link(release) {
        bail!("{name} is a link, and no release of its own. Choose another --name");
    }
    let is_discarded = || release.plan().is_ok_and(|plan| plan.is_some_and(|plan| plan.discarded()));
    if (restart && release.exists()?) || is_discarded() || was_removed_by_hand(release)? {
        return Ok(Existing::New(Plan { epoch: clear(release)?, ..wanted }));
    }
    let promoted = Promoted::find(release)?;
    let stored = release.plan()?;
    // The site's checksum identifies a file better than any samples of it do.
    let known = stored.iter().map(|plan| (&plan.source.sha1, &plan.source.fingerprint));
    let mut known =
        known.chain(promoted.iter().map(|found| (&found.manifest.source.sha1, &found.manifest.source.fingerprint)));
    if let Some((_, fingerprint)) = known.find(|(sha1, _)| sha1.is_some() && **sha1 == wanted.source.sha1) {
        wanted.source.fingerprint = fingerprint.clone();
    }
    let remedy = if promoted.is_some() {
        "Choose another --name"
    } else {
        "Choose another --name, or discard it with --restart"
    };
    let refuse = |stored: &Plan| match difference(stored, &wanted) {
        Some(what) => bail!("{name} exists already, and {what}. {remedy}"),
        None => Ok(()),
    };
    match (stored, promoted) {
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
            let Plan { input, file_per_key, epoch, piece_bytes, .. } = stored;
            wanted.source.version = stored.source.version;
            Ok(Existing::Begun(Plan { input, file_per_key, epoch, piece_bytes, ..wanted }))
        }
        (None, Some(promoted)) => {
            let manifest = &promoted.manifest;
            let mut stored = Plan {
                chunk_size: manifest.options.chunk_size,
                part_size: manifest.options.part_size,
                ..wanted.clone()
            };
            stored.filters = manifest.options.filters.clone();
            stored.source.size = manifest.source.size;
            stored.source.fingerprint = manifest.source.fingerprint.clone();
            refuse(&stored)?;
            promoted.check_parts()?;
            Ok(Existing::Whole(Box::new(promoted.manifest)))
        }
        // The folder's files could be overwritten, as they may have the names that ours will get.
        (None, None) if !release.store.list(&release.layout.folder())?.is_empty() => {
            bail!("the store has a folder {name} that is not a release. Choose another --name or --store")
        }
        (None, None) => Ok(Existing::New(wanted)),
    }
}

/// Whether the ledger says that the release is promoted, while its folder is gone.
fn was_removed_by_hand(release: &Release) -> Result<bool> {
    Ok(release.has(&release.layout.promoted())? && release.store.list(&release.layout.folder())?.is_empty())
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

/// Discards what a name holds, and returns the epoch to go on with. Refuses a promoted release that is sound.
fn clear(release: &Release) -> Result<u32> {
    let name = release.layout.name();
    if let Inspected::Foreign(cause) = Inspected::of(release)? {
        bail!(cause);
    }
    if release.has(&release.layout.manifest())? {
        if !is_damaged(release)? {
            bail!(
                "{name} is promoted and sound, and never changes. Choose another --name, or `wikiparq delete {name}` first"
            );
        }
        latest::hand_over(release)?;
    }
    let Discarded { epoch, left } = discard(release)?;
    human::left_paths(&left).inspect(|left| tracing::warn!("{left}"));
    Ok(epoch)
}
