//! Finds the instances of classes and of their subclasses, in a finished release's claims.
//!
//! Nearly every entity is an instance of something, so the claims are read twice rather than held: once for the
//! subclasses, and once for the instances.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use wikiparq_backend::in_parallel;
use wikiparq_proto::Table;
use wikiparq_proto::schema::{Columns, Field, Kind};
use wikiparq_proto::snaks::{snak, value};
use wikiparq_proto::tables::claim;
use wikiparq_tables::parquet::{IdRange, Selection};
use wikiparq_tables::rows::Row;

use crate::{Meter, Progress, Promoted};

pub(super) const INSTANCE_OF: &str = "P31";
pub(super) const SUBCLASS_OF: &str = "P279";
static TARGET: Field = Field { kind: Kind::Struct(&[value::ID]), ..snak::DATAVALUE };
/// The only columns of claims that the search reads.
const EDGES: Columns = &[claim::COLUMNS[0], snak::PROPERTY, TARGET, claim::TRUTHY];

/// Returns every instance, and the given classes that no statement names.
pub(super) fn instances(
    parent: &Promoted,
    classes: &[String],
    threads: usize,
    progress: &dyn Progress,
) -> Result<(Selection, Selection)> {
    let size: u64 = parent.manifest.files_in(Table::Claims).map(|file| file.size).sum();
    let claims = Claims { parent, threads, meter: progress.meter("finding the instances", 2 * size) };

    // For each class, its subclasses, as ids that each end in a zero.
    let mut subclasses = HashMap::<String, String>::default();
    claims.scan(
        SUBCLASS_OF,
        |_| true,
        |subclass, class| subclasses.entry(class.to_owned()).or_default().extend([subclass, "\0"]),
    )?;
    let mut reached: HashSet<&str> = classes.iter().map(String::as_str).collect();
    let mut open: Vec<&str> = reached.iter().copied().collect();
    while let Some(class) = open.pop() {
        let below = subclasses.get(class).into_iter().flat_map(|ids| ids.split_terminator('\0'));
        open.extend(below.filter(|subclass| reached.insert(subclass)));
    }

    let mut unnamed: HashSet<&str> =
        classes.iter().map(String::as_str).filter(|class| !subclasses.contains_key(*class)).collect();
    let mut found = Selection::default();
    claims.scan(
        INSTANCE_OF,
        |class| reached.contains(class),
        |instance, class| {
            found.insert(instance.as_bytes());
            unnamed.remove(class);
        },
    )?;
    Ok((found, unnamed.into_iter().collect()))
}

struct Claims<'a> {
    parent: &'a Promoted,
    threads: usize,
    meter: Box<dyn Meter>,
}

impl Claims<'_> {
    /// Hands `found` the subject and the value of each truthy statement of a property whose value `is_wanted`.
    fn scan(
        &self,
        property: &str,
        is_wanted: impl Fn(&str) -> bool + Sync,
        found: impl FnMut(&str, &str) + Send,
    ) -> Result<()> {
        let found = Mutex::new(found);
        for file in self.parent.manifest.files_in(Table::Claims) {
            let stored = self.parent.file(file);
            let reader = stored.read(Ok)?;
            in_parallel(self.threads, 0..reader.row_groups(), |row_group| {
                let mut pairs = Vec::new();
                stored.naming(reader.scan_row_group(row_group, EDGES, &IdRange::default(), &mut |bundle| {
                    let has_property =
                        |row: &Row| row.get(&snak::PROPERTY).is_some_and(|own| own.bytes() == property.as_bytes());
                    let truthy = bundle.rows().filter(has_property).filter(|row| row.int(&claim::TRUTHY) != 0);
                    let values =
                        truthy.filter_map(|row| row.child(&TARGET)?.text(&value::ID)).filter(|value| is_wanted(value));
                    pairs.extend(values.map(|value| (bundle.id_text(), value.to_owned())));
                    Ok(())
                }))?;
                let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
                pairs.iter().for_each(|(subject, value)| found(subject, value));
                self.meter.add(file.size / reader.row_groups() as u64);
                anyhow::Ok(())
            })?;
        }
        Ok(())
    }
}
