//! Which release is the latest.

use std::sync::Arc;

use anyhow::{Context, Result};
use wikiparq_backend::store::{Store, optional};
use wikiparq_proto::manifest::{Latest, Manifest};
use wikiparq_proto::{FORMAT_VERSION, LATEST, Table, check_format};

use super::State;
use super::inventory::inventory;
use super::series::{Kind, Series, has_shrunk};
use crate::promoted::{Inspected, Promoted};
use crate::{Release, human};

/// What `latest.json` says.
pub fn read_latest(store: &Arc<dyn Store>) -> Result<Option<Latest>> {
    let latest = optional(store.read(LATEST))?
        .map(|json| serde_json::from_slice::<Latest>(&json))
        .transpose()
        .with_context(|| format!("{LATEST} cannot be read, and `wikiparq promote NAME` writes it anew"))?;
    latest.as_ref().map(|latest| check_format(LATEST, latest.format_version)).transpose()?;
    Ok(latest)
}

/// Why a release does not take the latest's place by itself, or `None` if it does.
pub(crate) fn objection(release: &Release, manifest: &Manifest) -> Result<Option<String>> {
    if manifest.options.filters.is_subset() {
        return Ok(Some("it is a subset".into()));
    }
    let Some(current) = read_latest(&release.store)? else { return Ok(None) };
    let current = Inspected::of(&Release::new(release.store.clone(), &current.name)?)?.readable();
    Ok(current.and_then(|current| objection_to(manifest, &current.manifest, current.release.layout.name())))
}

fn objection_to(new: &Manifest, current: &Manifest, name: &str) -> Option<String> {
    let kind = Series::of(new).kind;
    let current_kind = Series::of(current).kind;
    // A small trial release gives way to a full one. Filtered entities count, so filters do not make a release a trial.
    let in_source = current.counts.entities
        + current
            .counts
            .filtered_rows
            .get(&Table::Entities)
            .filter(|_| current.options.filters.chooses_entities())
            .unwrap_or(&0);
    let is_trial = in_source * 10 < new.counts.entities;
    if current.is_empty() || (kind == Kind::Items && (current_kind != Kind::Items || is_trial)) {
        return None;
    }
    let filters = &new.options.filters;
    let date = &new.source.date;
    let current_date = &current.source.date;
    Some(if kind != current_kind {
        format!("it holds {kind}, and {name} holds {current_kind}")
    } else if !filters.is_empty() && *filters != current.options.filters {
        format!("it has other filters than {name}")
    } else if date.is_none() && current_date.is_some() {
        format!("its source has no date in its name, and that of {name} has")
    } else if date < current_date {
        format!("it is older than {name}")
    } else if new.counts.bracket_never_closed && !current.counts.bracket_never_closed {
        format!("its source is cut off, and that of {name} is not")
    } else if current_date.is_some() && has_shrunk(new.counts.entities, current.counts.entities) {
        format!("it has under 90% of the {} of {name}", human::counted(current.counts.entities, "entity"))
    } else {
        return None;
    })
}

/// Makes a release the latest.
pub fn point_at(release: &Release, manifest: &Manifest) -> Result<()> {
    let latest = Latest {
        format_version: FORMAT_VERSION,
        name: release.layout.name().to_owned(),
        date: manifest.source.date.clone(),
        created: manifest.created.clone(),
    };
    Ok(release.put(LATEST, &serde_json::to_vec_pretty(&latest)?)?)
}

/// If a release that is about to go is the latest, gives its place to the newest other of its series, or to none.
pub fn hand_over(release: &Release) -> Result<()> {
    let name = release.layout.name();
    if read_latest(&release.store)?.is_none_or(|latest| latest.name != name) {
        return Ok(());
    }
    let entries = inventory(&release.store, Some(name))?;
    let series = entries.iter().find(|entry| entry.latest).and_then(|entry| entry.series.as_ref());
    let others = super::prune::counted_releases(
        entries
            .iter()
            .filter(|entry| !entry.latest && entry.state == State::Promoted && entry.series.as_ref() == series),
    );
    let heir = others.into_iter().max_by_key(|entry| entry.date.is_some());
    match heir.map(|entry| Promoted::find(&entry.release)).transpose()?.flatten() {
        Some(heir) => {
            tracing::warn!("{} is the latest now", heir.manifest.name);
            point_at(&heir.release, &heir.manifest)?;
            heir.release.store.remove_if_empty(&heir.release.layout.temporary());
        }
        None => release.store.delete(&[LATEST.to_owned()])?,
    }
    Ok(())
}
