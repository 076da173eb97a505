//! Chooses the entities of a subset.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use wikiparq_backend::in_parallel;
use wikiparq_proto::tables::term;
use wikiparq_proto::{Filters, Table};
use wikiparq_tables::parquet::Selection;

use super::instances::{INSTANCE_OF, SUBCLASS_OF, instances};
use crate::{Progress, Promoted, human};

/// How the entities are chosen.
pub enum Choice {
    /// The entities with a truthy P31 to one of these classes, or to any of their subclasses.
    InstancesOf(Vec<String>),
    /// The entities with these ids.
    Ids(Selection),
}

/// The entities that a [`Choice`] means in one release.
pub struct Chosen {
    /// The chosen ids. There is at least one.
    pub ids: Selection,
    /// The ids or classes that were asked for, and that the release does not have.
    pub unknown: Selection,
    /// The parent's filters, with the choice added.
    pub filters: Filters,
}

/// Finds the entities of a choice. Refuses a parent whose filters have removed what the choice needs.
pub fn choose_entities(parent: &Promoted, choice: Choice, threads: usize, progress: &dyn Progress) -> Result<Chosen> {
    parent.check_whole()?;
    let mut filters = parent.manifest.options.filters.clone();
    if filters.keeps_table(Table::ClaimsLabels) && !filters.keeps_table(Table::Claims) {
        bail!(
            "the claims_labels of {} cannot be made for a subset: its filters removed the claims table",
            parent.manifest.name
        );
    }
    let (ids, unknown) = match choice {
        Choice::InstancesOf(classes) => {
            check_answerable(parent, &filters)?;
            let found = instances(parent, &classes, threads, progress)?;
            filters.instance_of = classes;
            found
        }
        Choice::Ids(ids) => {
            let (found, unknown) = present(parent, ids, threads, progress)?;
            filters.ids = Some(found.count());
            (found, unknown)
        }
    };
    if ids.count() == 0 {
        bail!("no entity of {} was chosen. Not found: {}", parent.manifest.name, human::first_few(unknown.iter()));
    }
    Ok(Chosen { ids, unknown, filters })
}

fn check_answerable(parent: &Promoted, filters: &Filters) -> Result<()> {
    let lacks =
        |property: &str| !filters.properties.is_empty() && !filters.properties.iter().any(|kept| kept == property);
    let removed = match filters {
        _ if !filters.keeps_table(Table::Claims) => "the claims table",
        _ if lacks(INSTANCE_OF) || lacks(SUBCLASS_OF) => "P31 or P279 statements",
        _ if filters.chooses_entities() => "entities, and so perhaps subclasses",
        _ => return Ok(()),
    };
    bail!("--instance-of cannot be answered from {}: its filters removed {removed}", parent.manifest.name)
}

/// Splits ids into those that the parent has and those that it has not.
fn present(
    parent: &Promoted,
    mut ids: Selection,
    threads: usize,
    progress: &dyn Progress,
) -> Result<(Selection, Selection)> {
    let has_entities = parent.manifest.has_table(Table::Entities);
    let tells = |table: Table| if has_entities { table == Table::Entities } else { !table.is_derived() };
    let files = parent.manifest.files.iter().filter(|file| tells(file.table));
    let meter = progress.meter("looking for the ids", files.clone().map(|file| file.rows).sum());
    let found = Mutex::new(Selection::default());
    in_parallel(threads, files, |file| {
        let mut in_file = Selection::default();
        parent.file(file).read(|reader| {
            reader.scan(&term::COLUMNS[..1], &ids, &mut |bundle| {
                in_file.insert(bundle.id);
                Ok(())
            })
        })?;
        found.lock().unwrap_or_else(PoisonError::into_inner).append(in_file);
        meter.add(file.rows);
        anyhow::Ok(())
    })?;
    let found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    ids.remove(&found);
    Ok((found, ids))
}
