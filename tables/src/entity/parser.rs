//! Finds the entities in a line, and counts what they hold.

use wikiparq_proto::{Notes, Plan, Set, Table, Tally, tables};

use super::fault::Fault;
use super::filter::Filter;
use super::other_object::OtherObject;
use super::reader::Reader;
use super::repeated_names::Seen;
use super::state::{Entity, Statement};
use super::unmapped;
use crate::BadLine;
use crate::json::Cursor;
use crate::sort::Run;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads lines into a [`Run`], and counts what they hold before anything is done with it.
pub struct Parser {
    filter: Filter,
    notes: Notes,
    /// The open line's counts. They reach the run only if the whole line is sound.
    pending: Vec<(Set, Table, Tally)>,
    statements: Vec<Statement>,
    seen: Seen,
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

    /// What the parser has noticed.
    pub fn into_notes(self) -> Notes {
        Notes { matched: self.filter.into_matched(), ..self.notes }
    }
}

fn keep_without_id(run: &mut Run, path: &str, json: &[u8]) {
    run.add_row(Table::Unmapped, 0, |out| {
        out.text(&tables::unmapped::PATH, path.as_bytes());
        out.text(&tables::unmapped::JSON, json);
    });
    run.end_entity(b"", Set::Main, None);
}
