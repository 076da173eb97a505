//! Repeated ids: the highest `lastrevid` wins, and the later line on a tie.

use foldhash::HashSet;
use wikiparq_proto::schema::Columns;
use wikiparq_proto::tables::revision;
use wikiparq_proto::{Set, Table, Tallies};

use crate::Result;
use crate::rows::{Bundle, Interner, Packer, Row};

/// Whether one occurrence of an id wins over another. Each is its `lastrevid` and its place in the source.
pub(crate) fn supersedes<Place: Ord>(one: (i64, Place), other: (i64, Place)) -> bool {
    one >= other
}

/// The run that an occurrence of an id is in. A run holds an id once, and a later run holds later lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The index of its chunk.
    pub chunk: u32,
    /// Which of that chunk's runs.
    pub run: u32,
}

impl Origin {
    fn of(revision: Row) -> Origin {
        Origin { chunk: revision.int(&revision::CHUNK) as u32, run: revision.int(&revision::RUN) as u32 }
    }
}

/// A row of the revisions table.
#[derive(Clone, Copy)]
pub(crate) struct Revision {
    pub(crate) lastrevid: i64,
    pub(crate) origin: Origin,
    pub(crate) set: Set,
    /// How many rows the entity has in each table. They are dropped if this revision is superseded.
    pub(crate) rows: [u32; Table::ALL.len()],
}

impl Revision {
    pub(crate) fn pack(&self, out: &mut Packer) {
        out.int(&revision::LASTREVID, self.lastrevid);
        out.int(&revision::SET, self.set as i64);
        out.int(&revision::CHUNK, self.origin.chunk.into());
        out.int(&revision::RUN, self.origin.run.into());
        out.open(&revision::ROWS);
        self.rows.iter().for_each(|&count| out.int(&revision::COUNT, count.into()));
        out.end();
        out.end();
    }

    fn unpack(row: Row) -> Revision {
        let mut counts = row.list(&revision::ROWS).map(|count| count.int() as u32);
        Revision {
            lastrevid: row.int(&revision::LASTREVID),
            origin: Origin::of(row),
            set: Set::try_from(row.int(&revision::SET) as i32).unwrap_or_default(),
            rows: std::array::from_fn(|_| counts.next().unwrap_or(0)),
        }
    }

    pub(crate) fn count_as_superseded(&self, tallies: &mut Tallies) {
        for table in Table::ALL {
            tallies.of(self.set, table).superseded += u64::from(self.rows[table as usize]);
        }
        // The entity is counted under `revisions` too, so that the summary has the number whatever tables are built.
        let revisions = tallies.of(self.set, Table::Revisions);
        revisions.parsed += 1;
        revisions.superseded += 1;
    }
}

/// Turns the sorted revisions table into the list of superseded revisions.
#[derive(Default)]
pub struct RepeatResolver {
    id: Vec<u8>,
    newest: Vec<u8>,
    /// The rows of the superseded revisions, counted by set and table.
    pub tallies: Tallies,
}

impl RepeatResolver {
    /// Takes the next revision. If it repeats an id, hands the superseded revision to `emit`.
    pub fn push(&mut self, bundle: Bundle, emit: impl FnOnce(Bundle) -> Result<()>) -> Result<()> {
        if self.newest.is_empty() || self.id != bundle.id {
            bundle.id.clone_into(&mut self.id);
            bundle.packed.clone_into(&mut self.newest);
            return Ok(());
        }
        let newest = Revision::unpack(Row(&self.newest));
        let candidate = Revision::unpack(Row(bundle.packed));
        if !supersedes((candidate.lastrevid, candidate.origin), (newest.lastrevid, newest.origin)) {
            candidate.count_as_superseded(&mut self.tallies);
            return emit(bundle);
        }
        newest.count_as_superseded(&mut self.tallies);
        emit(Bundle { packed: &self.newest, ..bundle })?;
        bundle.packed.clone_into(&mut self.newest);
        Ok(())
    }
}

/// The superseded occurrences of ids. The first merge that reads them must drop them.
#[derive(Default)]
pub struct Superseded {
    ids: Interner,
    origins: HashSet<(u32, Origin)>,
}

impl Superseded {
    /// The only columns that [`Superseded::add`] looks at.
    pub const COLUMNS: Columns = &[revision::COLUMNS[0], revision::CHUNK, revision::RUN];

    /// Adds what a [`RepeatResolver`] emitted, as far as it is in the chunks that a job `reads`.
    pub fn add(&mut self, bundle: Bundle, reads: impl Fn(u32) -> bool) {
        for origin in bundle.rows().map(Origin::of).filter(|origin| reads(origin.chunk)) {
            self.origins.insert((self.ids.intern(bundle.id), origin));
        }
    }

    /// Whether any revision is superseded.
    #[inline]
    pub fn any(&self) -> bool {
        !self.origins.is_empty()
    }

    /// Whether this occurrence of an id is superseded.
    pub fn contains(&self, id: &[u8], origin: Origin) -> bool {
        self.ids.find(id).is_some_and(|id| self.origins.contains(&(id, origin)))
    }
}
