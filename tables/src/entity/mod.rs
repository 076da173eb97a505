//! Turns the lines of a dump into rows, with no tree in between.

#[macro_use]
mod reader;
mod claims;
mod filter;
mod form;
mod other_object;
mod seen;
mod snak;
mod terms;
mod unmapped;

use std::borrow::Cow;

use wikiparq_proto::{Notes, Plan, Set, Table, Tally};

pub(crate) use self::filter::Filter;
pub use self::form::check_entity_form;
use self::other_object::OtherObject;
use self::reader::Reader;
use self::seen::Seen;
pub use self::unmapped::{PathStep, general_path, path_steps};
use crate::json::{Cursor, Syntax};
use crate::rows::Row;
use crate::schema::{self, entity};
use crate::scratch::{KeyError, Run};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A line that gave no rows.
#[derive(Debug)]
pub struct BadLine {
    /// The offset of the fault in the line.
    pub at: usize,
    /// The entity, if its id came before the fault.
    pub id: Option<String>,
    /// What is wrong.
    pub cause: String,
    /// The line may be sound, but it passes a limit. Such a line is never skipped.
    pub is_limit: bool,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Syntax(#[from] Syntax),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("the values without a column take more than the limit of 1 GB")]
    TooMuchUnmapped,
    #[error("not valid UTF-8")]
    NotUtf8,
    #[error("not JSON, or not an entity: `{{` should come here")]
    NotAnEntity,
    #[error("an entity has no id")]
    NoId,
    #[error("{0}")]
    OtherObject(String),
}

/// Reads lines into a [`Run`], and counts what they hold before anything is done with it.
pub struct Parser {
    filter: Filter,
    notes: Notes,
    /// The open line's counts. They reach the run only if the whole line is sound.
    pending: Vec<(Set, Table, Tally)>,
    statements: claims::Statements,
    seen: Seen,
}

/// The entity being read.
struct Entity<'a, 'p> {
    reader: Reader<'a>,
    run: &'p mut Run,
    filter: &'p mut Filter,
    statements: &'p mut claims::Statements,
    seen: &'p mut Seen,
    id: Option<Cow<'a, [u8]>>,
    set: Set,
    counts: [Tally; Table::ALL.len()],
}

impl Parser {
    /// A parser that applies the plan's filters.
    pub fn new(plan: &Plan) -> Parser {
        Parser {
            filter: Filter::new(plan),
            notes: Notes::default(),
            pending: Vec::new(),
            statements: Vec::new(),
            seen: Seen::default(),
        }
    }

    /// Reads a line: any entities, with any commas and brackets around them. A bad line leaves no trace.
    pub fn line(&mut self, line: &[u8], run: &mut Run) -> Result<(), BadLine> {
        self.notes.json_bytes += line.len() as u64 + 1;
        let valid = simdutf8::compat::from_utf8(line).map_or_else(|error| error.valid_up_to(), str::len);
        let mark = run.mark();
        self.pending.clear();
        let mut noticed = Notes::default();
        let mut result = self.entities(&line[..valid], run, &mut noticed);
        if valid < line.len() {
            let id = result.err().and_then(|bad| bad.id);
            result = Err(BadLine { id, ..BadLine::new(valid, &Fault::NotUtf8) });
        }
        match result {
            Ok(()) => {
                self.pending.iter().for_each(|(set, table, tally)| run.tallies.of(*set, *table).add(tally));
                self.notes.add(&noticed);
            }
            Err(_) => run.roll_back(mark),
        }
        result
    }

    fn entities(&mut self, text: &[u8], run: &mut Run, noticed: &mut Notes) -> Result<(), BadLine> {
        let mut json = Cursor::new(text, 0);
        loop {
            match json.peek() {
                b'{' => {
                    json.at = self.entity(text, json.at, run, noticed)?;
                    continue;
                }
                b'[' => noticed.brackets_opened += 1,
                b']' => noticed.brackets_closed += 1,
                b',' => {}
                _ if json.at == text.len() => return Ok(()),
                _ if json.eat(BYTE_ORDER_MARK) => continue,
                _ => return Err(BadLine::new(json.at, &Fault::NotAnEntity)),
            }
            json.at += 1;
        }
    }

    /// Reads the entity at `start`, and returns where it ends.
    fn entity(&mut self, text: &[u8], start: usize, run: &mut Run, noticed: &mut Notes) -> Result<usize, BadLine> {
        let Parser { filter, statements, seen, pending, .. } = self;
        let reader = Reader::new(Cursor::new(text, start));
        let mut entity =
            Entity { reader, run, filter, statements, seen, id: None, set: Set::Main, counts: Default::default() };
        if let Err(fault) = entity.read() {
            if matches!(fault, Fault::NoId) {
                return self.other_object(text, start, run, noticed);
            }
            let at = entity.reader.json.at;
            let id = entity.id.map(|id| String::from_utf8_lossy(&id).into_owned());
            return Err(BadLine { id, ..BadLine::new(at, &fault) });
        }
        let counted = Table::ALL.into_iter().zip(entity.counts).filter(|(_, tally)| tally.parsed > 0);
        pending.extend(counted.map(|(table, tally)| (entity.set, table, tally)));
        noticed.lone_surrogates += entity.reader.json.lone_surrogates;
        Ok(entity.reader.json.at)
    }

    /// Reads the object at `start`, which has turned out to have no id, and returns where it ends.
    #[cold]
    fn other_object(
        &mut self,
        text: &[u8],
        start: usize,
        run: &mut Run,
        noticed: &mut Notes,
    ) -> Result<usize, BadLine> {
        run.roll_back(run.mark());
        let bad = |fault: Fault| BadLine::new(start, &fault);
        let (object, end) = OtherObject::read(text, start).map_err(|syntax| bad(syntax.into()))?;
        match object {
            OtherObject::Reply(starts) => starts.into_iter().try_for_each(|start| match text[start] {
                b'{' => self.entity(text, start, run, noticed).map(drop),
                _ => Err(BadLine::new(start, &Fault::NotAnEntity)),
            })?,
            OtherObject::Missing => {
                let json =
                    unmapped::compact(&mut Cursor::new(text, start), end).map_err(|syntax| bad(syntax.into()))?;
                keep_without_id(run, unmapped::MISSING, &json);
                self.pending.push((Set::Both, Table::Unmapped, Tally { parsed: 1, ..Tally::default() }));
            }
            OtherObject::Unknown(why) => return Err(bad(Fault::OtherObject(why))),
        }
        Ok(end)
    }

    /// Keeps a bad line in `unmapped`, as a JSON string with no id.
    pub fn keep_bad_line(&mut self, line: &[u8], run: &mut Run) {
        let json = serde_json::Value::from(String::from_utf8_lossy(line)).to_string();
        keep_without_id(run, unmapped::BAD_LINE, json.as_bytes());
        run.tallies.of(Set::Both, Table::Unmapped).parsed += 1;
        self.notes.bad_lines += 1;
    }

    /// What it has noticed.
    pub fn into_notes(self) -> Notes {
        Notes { matched: self.filter.into_matched(), ..self.notes }
    }
}

fn keep_without_id(run: &mut Run, path: &str, json: &[u8]) {
    run.add_row(Table::Unmapped, 0, |out| {
        out.text(&schema::unmapped::PATH, path.as_bytes());
        out.text(&schema::unmapped::JSON, json);
    });
    run.end_entity(b"", Set::Main, None);
}

impl BadLine {
    fn new(at: usize, fault: &Fault) -> BadLine {
        let is_limit = matches!(fault, Fault::Key(_) | Fault::TooMuchUnmapped | Fault::Syntax(Syntax::TooDeep));
        BadLine { at, id: None, cause: fault.to_string(), is_limit }
    }
}

impl Entity<'_, '_> {
    fn read(&mut self) -> Result<(), Fault> {
        let start = self.reader.json.at;
        self.filter.begin_entity();
        self.seen.properties.begin_map();
        let (mut missing, mut lastrevid) = (false, 0);
        self.writing(Table::Entities, |this| {
            let row = this.reader.out.len();
            members!(this.reader, {
                "type" => this.reader.scalar(&entity::TYPE)?,
                "id" => this.read_id()?,
                "labels" => this.writing(Table::Labels, |this| this.terms(Table::Labels))?,
                "descriptions" => this.writing(Table::Descriptions, |this| this.terms(Table::Descriptions))?,
                "aliases" => this.writing(Table::Aliases, |this| this.terms(Table::Aliases))?,
                "claims" => this.writing(Table::Claims, Entity::claims)?,
                "sitelinks" => this.writing(Table::Links, |this| this.terms(Table::Links))?,
                "pageid" => this.reader.scalar(&entity::PAGEID)?,
                "ns" => this.reader.scalar(&entity::NS)?,
                "title" => this.reader.scalar(&entity::TITLE)?,
                "lastrevid" => this.reader.scalar(&entity::LASTREVID)?,
                "modified" => this.reader.scalar(&entity::MODIFIED)?,
                "datatype" => this.reader.scalar(&entity::DATATYPE)?,
                "statements" => this.writing(Table::Claims, Entity::claims)?,
                "missing" => missing = this.reader.unmapped().map(|()| true)?,
            });
            this.reader.out.end();
            let fields = Row(&this.reader.out.bytes[row..]);
            // The API's word for an id that it does not know is not an entity.
            missing &= fields.get(&entity::TYPE).is_none();
            lastrevid = fields.int(&entity::LASTREVID);
            this.run.add_rows(Table::Entities, 0, (!missing).into(), row..this.reader.out.len());
            this.counts[Table::Entities as usize] = Tally { parsed: 1, unmapped: missing.into(), ..Tally::default() };
            Ok(())
        })?;
        if self.id.is_none() {
            return Err(Fault::NoId);
        }
        self.counts[Table::Unmapped as usize].parsed = self.reader.add_unmapped(start, self.run)?;
        self.apply_filters()?;
        self.run.end_entity(self.id.as_deref().unwrap_or_default(), self.set, Some(lastrevid));
        Ok(())
    }

    fn read_id(&mut self) -> Result<(), Syntax> {
        if self.reader.json.peek() != b'"' {
            return self.reader.json.skip();
        }
        self.id = Some(self.reader.json.string()?).filter(|id| !id.is_empty());
        Ok(())
    }

    /// Runs `read` with the reader writing to `table`.
    #[inline(always)]
    fn writing(&mut self, table: Table, read: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        std::mem::swap(&mut self.reader.out, self.run.packer(table));
        let result = read(self);
        std::mem::swap(&mut self.reader.out, self.run.packer(table));
        result
    }

    /// Drops the tables, or the whole entity, that the plan leaves out. Only now is it known whether `--claim` is met.
    fn apply_filters(&mut self) -> Result<(), Fault> {
        if self.filter.builds(Table::Names) {
            self.counts[Table::Names as usize].parsed = self.run.copy_open_rows(Table::Labels, Table::Names)?;
        }
        let chosen = self.filter.chooses_entity();
        for table in Table::ALL {
            if !(self.filter.builds(table) && (chosen || table == Table::Names)) {
                self.run.drop_open_rows(table);
                let tally = &mut self.counts[table as usize];
                *tally = Tally { parsed: tally.parsed, filtered: tally.parsed, ..Tally::default() };
            }
        }
        Ok(())
    }
}
