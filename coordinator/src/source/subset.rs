//! The plan for a subset: which entities of a finished release, and which of its parts each chunk reads.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Filters, Input, ListedChunk, Part, Plan, Set, Source, Table};
use wikiparq_tables::parquet::{IdRange, Selection};
use wikiparq_tables::schema::{Columns, Field, Kind, claim, snak, term, value};
use wikiparq_tables::scratch::survey::share_out;

use super::Request;
use crate::published::Published;

const INSTANCE_OF: &str = "P31";
const SUBCLASS_OF: &str = "P279";
static TARGET: Field = Field { kind: Kind::Struct(&[value::ID]), ..snak::DATAVALUE };
/// The only columns that finding instances needs.
const EDGES: Columns = &[claim::COLUMNS[0], snak::PROPERTY, TARGET, claim::TRUTHY];

/// How the entities are chosen.
pub(crate) enum Choice {
    InstancesOf(Vec<String>),
    Ids(BTreeSet<String>),
}

/// The plan, its encoded [`Selection`], and the ids that were asked for and are not in the parent.
pub(crate) fn examine(
    parent: &Published,
    choice: Choice,
    name: &str,
    threads: usize,
    request: &Request,
) -> Result<(Plan, Vec<u8>, Vec<String>)> {
    parent.check_whole()?;
    let mut filters = parent.manifest.options.filters.clone();
    if filters.keeps_table(Table::ClaimsLabels) && !filters.keeps_table(Table::Claims) {
        bail!("the claims_labels of {} cannot be cut down: its filters removed the claims table", parent.manifest.name);
    }
    let (ids, unknown) = match choice {
        Choice::InstancesOf(classes) => {
            check_answerable(parent, &filters)?;
            let found = instances(parent, &classes, threads)?;
            filters.instance_of = classes;
            found
        }
        Choice::Ids(ids) => {
            let (found, unknown) = present(parent, ids.into_iter().collect(), threads)?;
            filters.ids = Some(found.len() as u64);
            (found, unknown)
        }
    };
    if ids.is_empty() {
        bail!("no entity of {} was chosen. Not found: {}", parent.manifest.name, crate::words::some(unknown));
    }
    let selection = Selection::encode(&ids);
    let digests: String = parent.manifest.files.iter().map(|file| file.sha256.as_str()).collect();
    let fingerprint = format!("{:016x}", checksum(&[&selection[..], digests.as_bytes()].concat()));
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
        selected: Some(ids.len() as u64),
        ..Plan::default()
    };
    let part_size = request.part_size.or(Some(parent.manifest.options.part_size));
    Ok((
        super::complete(plan, name.to_owned(), &Request { filters, part_size, ..Request::default() }),
        selection,
        unknown,
    ))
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

/// Every instance of the classes or their subclasses, and the classes that no statement names.
fn instances(parent: &Published, classes: &[String], threads: usize) -> Result<(Vec<String>, Vec<String>)> {
    let files = parent.manifest.files.iter().filter(|file| file.table == Table::Claims).map(|file| parent.file(file));
    let readers = in_parallel(threads, files, |file| file.read(Ok).map(|reader| (file, reader)))?;
    let groups = readers.iter().flat_map(|(file, reader)| (0..reader.groups()).map(move |group| (file, reader, group)));
    // For each class, its subclasses and its instances, as ids that each end in a zero.
    let found = in_parallel(threads, groups, |(file, reader, group)| {
        let mut members: HashMap<String, [String; 2]> = HashMap::default();
        file.naming(reader.scan_group(group, EDGES, &IdRange::default(), &mut |record| {
            for row in record.rows() {
                let property = row.get(&snak::PROPERTY).map(|property| property.bytes());
                let Some(kind) = [SUBCLASS_OF, INSTANCE_OF].iter().position(|name| Some(name.as_bytes()) == property)
                else {
                    continue;
                };
                if let Some(class) = row
                    .child(&TARGET)
                    .and_then(|target| target.text(&value::ID))
                    .filter(|_| row.int(&claim::TRUTHY) != 0)
                {
                    members.entry(class.to_owned()).or_default()[kind]
                        .extend([&*String::from_utf8_lossy(record.id), "\0"]);
                }
            }
            Ok(())
        }))?;
        anyhow::Ok(members)
    })?;
    let mut members: HashMap<&str, Vec<&[String; 2]>> = HashMap::default();
    found.iter().flatten().for_each(|(class, lists)| members.entry(class).or_default().push(lists));
    let members_of = |class: &str, kind: usize| {
        members.get(class).into_iter().flatten().flat_map(move |lists| lists[kind].split_terminator('\0'))
    };
    let mut reached: HashSet<&str> = classes.iter().map(String::as_str).collect();
    let mut open: Vec<&str> = reached.iter().copied().collect();
    while let Some(class) = open.pop() {
        open.extend(members_of(class, 0).filter(|subclass| reached.insert(subclass)));
    }
    let ids =
        reached.iter().flat_map(|class| members_of(class, 1)).sorted_unstable().dedup().map(str::to_owned).collect();
    Ok((ids, classes.iter().filter(|class| !members.contains_key(class.as_str())).cloned().collect()))
}

/// Splits sorted ids into those that the parent has and those that it has not.
fn present(parent: &Published, ids: Vec<String>, threads: usize) -> Result<(Vec<String>, Vec<String>)> {
    let has_entities = parent.manifest.files.iter().any(|file| file.table == Table::Entities);
    let tells = |table| if has_entities { table == Table::Entities } else { table != Table::ClaimsLabels };
    let found = in_parallel(threads, parent.manifest.files.iter().filter(|file| tells(file.table)), |file| {
        let mut found = Vec::new();
        parent.file(file).read(|reader| {
            reader.scan(&term::COLUMNS[..1], &&ids[..], &mut |record| {
                found.push(record.id_text());
                Ok(())
            })
        })?;
        anyhow::Ok(found)
    })?;
    let found: HashSet<String> = found.into_iter().flatten().collect();
    Ok(ids.into_iter().partition(|id| found.contains(id)))
}

fn chunks(parent: &Published) -> Vec<ListedChunk> {
    let mut chunks = Vec::new();
    for ((set, table), files) in &parent.manifest.files.iter().chunk_by(|file| (file.set, file.table)) {
        let parts = files.map(|file| Part {
            key: file.key.clone(),
            path: parent.release.layout.file(&file.path),
            size: file.size,
            min_id: file.min_id.clone(),
            max_id: file.max_id.clone(),
            ..Part::default()
        });
        for parts in share_out(parts.collect(), |part| 3 * part.size + (16 << 10)) {
            let (set, number) = (if set == Set::Both { Set::Main } else { set }, chunks.len() as u32);
            chunks.push(ListedChunk { set: set.into(), number, table: Some(table.into()), parts, fingerprint: None });
        }
    }
    chunks
}
