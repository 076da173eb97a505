//! The plan for a subset: which entities of a finished release, and which of its parts each chunk reads.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::sealed::Checksum;
use wikiparq_proto::{Filters, Input, ListedChunk, Plan, Set, Source, Table};
use wikiparq_tables::parquet::Selection;
use wikiparq_tables::schema::term;
use wikiparq_tables::scratch::survey::share_out;

use super::Request;
use super::instances::{INSTANCE_OF, SUBCLASS_OF, instances};
use crate::meter::Screen;
use crate::published::Published;

/// How the entities are chosen.
pub(crate) enum Choice {
    InstancesOf(Vec<String>),
    Ids(Selection),
}

/// The plan, the ids that it chooses, and those that were asked for and are not in the parent.
pub(crate) fn examine(
    parent: &Published,
    choice: Choice,
    name: &str,
    threads: usize,
    screen: Screen,
    request: &Request,
) -> Result<(Plan, Selection, Selection)> {
    parent.check_whole()?;
    let mut filters = parent.manifest.options.filters.clone();
    if filters.keeps_table(Table::ClaimsLabels) && !filters.keeps_table(Table::Claims) {
        bail!("the claims_labels of {} cannot be cut down: its filters removed the claims table", parent.manifest.name);
    }
    let (ids, unknown) = match choice {
        Choice::InstancesOf(classes) => {
            check_answerable(parent, &filters)?;
            let found = instances(parent, &classes, threads, screen)?;
            filters.instance_of = classes;
            found
        }
        Choice::Ids(ids) => {
            let (found, unknown) = present(parent, ids, threads, screen)?;
            filters.ids = Some(found.count());
            (found, unknown)
        }
    };
    if ids.count() == 0 {
        bail!("no entity of {} was chosen. Not found: {}", parent.manifest.name, crate::words::some(unknown.iter()));
    }
    let (_meter, mut hash) = (screen.spinner("planning the subset"), Checksum::new());
    for id in ids.iter() {
        hash.update(id.as_bytes());
        hash.update(&[0]);
    }
    parent.manifest.files.iter().for_each(|file| hash.update(file.sha256.as_bytes()));
    let fingerprint = format!("{:016x}", hash.digest());
    let source = Source {
        location: parent.manifest.name.clone(),
        fingerprint,
        date: parent.manifest.source.date.clone(),
        ..Source::default()
    };
    let plan = Plan {
        source,
        input: Input::Subset.into(),
        chunks: chunks(parent),
        selected: Some(ids.count()),
        ..Plan::default()
    };
    let part_size = request.part_size.or(Some(parent.manifest.options.part_size));
    Ok((super::complete(plan, name.to_owned(), &Request { filters, part_size, ..Request::default() }), ids, unknown))
}

fn check_answerable(parent: &Published, filters: &Filters) -> Result<()> {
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
fn present(parent: &Published, mut ids: Selection, threads: usize, screen: Screen) -> Result<(Selection, Selection)> {
    let has_entities = parent.manifest.files.iter().any(|file| file.table == Table::Entities);
    let tells = |table| if has_entities { table == Table::Entities } else { table != Table::ClaimsLabels };
    let files = parent.manifest.files.iter().filter(|file| tells(file.table));
    let (meter, found) = (
        screen.meter("looking for the ids", files.clone().map(|file| file.rows).sum()),
        Mutex::new(Selection::default()),
    );
    in_parallel(threads, files, |file| {
        let mut in_file = Selection::default();
        parent.file(file).read(|reader| {
            reader.scan(&term::COLUMNS[..1], &ids, &mut |record| {
                in_file.insert(record.id);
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

fn chunks(parent: &Published) -> Vec<ListedChunk> {
    let mut chunks = Vec::new();
    for ((set, table), files) in &parent.manifest.files.iter().chunk_by(|file| (file.set, file.table)) {
        let parts = files.map(|file| file.to_part(&parent.release.layout));
        for parts in share_out(parts.collect(), |part| 3 * part.size + (16 << 10)) {
            let (set, number) = (if set == Set::Both { Set::Main } else { set }, chunks.len() as u32);
            chunks.push(ListedChunk { set: set.into(), number, table: Some(table.into()), parts, fingerprint: None });
        }
    }
    chunks
}
