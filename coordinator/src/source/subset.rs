//! The plan for a subset: which entities of a finished release, and which of its parts each chunk reads.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_proto::sealed::checksum;
use wikiparq_proto::{Filters, Input, ListedChunk, Message, Part, Plan, Selection, Set, Source, Table};
use wikiparq_tables::dump::as_utf8;
use wikiparq_tables::parquet::IdRange;
use wikiparq_tables::schema::{Columns, Field, Kind, claim, snak, term, value};
use wikiparq_tables::scratch::survey::share_out;

use super::Request;
use crate::finish::Published;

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

/// An id as people write it: in any case, as a URI, or with a prefix.
pub(crate) fn normal_id(text: &str) -> Option<String> {
    let id = text.trim().trim_matches(['<', '>', '"']).rsplit(['/', ':']).next()?.to_ascii_uppercase();
    let is_segment = |segment: &str| matches!(segment.as_bytes(), [b'A'..=b'Z', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit));
    id.split('-').all(is_segment).then_some(id)
}

/// Reads one id a line, or the first column that holds ids in a CSV or TSV file.
pub(crate) fn read_ids(path: &Path) -> Result<BTreeSet<String>> {
    let name = path.display();
    let file: Box<dyn std::io::Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(|| name.to_string())?)
    };
    let mut bytes = Vec::new();
    std::io::copy(&mut as_utf8(file), &mut bytes)?;
    let first = bytes.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let delimiter = [b'\t', b',', b';'].into_iter().find(|delimiter| first.contains(delimiter)).unwrap_or(b',');
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .delimiter(delimiter)
        .from_reader(&bytes[..]);
    let (mut ids, mut column) = (BTreeSet::new(), None);
    for row in rows.byte_records() {
        let row = row.with_context(|| name.to_string())?;
        let cell = |index: usize| String::from_utf8_lossy(row.get(index).unwrap_or_default());
        // The lines before the first id are a header.
        column = column.or_else(|| (0..row.len()).find(|&index| normal_id(&cell(index)).is_some()));
        if let Some(text) = column.map(cell).filter(|text| !text.trim().is_empty()) {
            let line = row.position().map_or(0, csv::Position::line);
            ids.insert(normal_id(&text).with_context(|| format!("{name}: line {line}: {text:?} is not an id"))?);
        }
    }
    if ids.is_empty() {
        bail!("{name}: it holds no ids");
    }
    Ok(ids)
}

/// The plan, its entities, and the ids that were asked for and are not in the parent.
pub(crate) fn examine(
    parent: &Published,
    choice: Choice,
    name: &str,
    threads: usize,
    request: &Request,
) -> Result<(Plan, Selection, Vec<String>)> {
    let mut filters = parent.manifest.options.filters.clone();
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
    let selection = Selection { ids };
    let digests: String = parent.manifest.files.iter().map(|file| file.sha256.as_str()).collect();
    let fingerprint = format!("{:016x}", checksum(&[selection.encode_to_vec(), digests.into_bytes()].concat()));
    let source = Source {
        location: parent.manifest.name.clone(),
        fingerprint,
        date: parent.manifest.source.date.clone(),
        ..Source::default()
    };
    let plan = Plan { source, input: Input::Subset.into(), chunks: chunks(parent), ..Plan::default() };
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
