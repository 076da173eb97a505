//! Statements, and what they decide about their entity.

use std::sync::LazyLock;

use foldhash::HashSet;
use wikiparq_proto::{Set, Table};

use super::reader::{Reader, Result};
use super::seen::SeenKeys;
use super::{Entity, Fault};
use crate::rows::Row;
use crate::schema::{Field, claim, group, reference, snak, value};

const INSTANCE_OF: &[u8] = b"P31";
/// Indexes into the words of [`claim::RANK`].
const NORMAL: usize = 0;
const PREFERRED: usize = 1;

static SCHOLARLY: LazyLock<HashSet<&str>> = LazyLock::new(|| include_str!("scholarly-classes.txt").lines().collect());

/// The statements of the open property.
pub(super) type Statements = Vec<Statement>;

pub(super) struct Statement {
    start: usize,
    rank: Option<usize>,
    truthy_at: usize,
}

impl Entity<'_, '_> {
    #[inline(never)]
    pub(super) fn claims(&mut self) -> std::result::Result<(), Fault> {
        let (start, mut rows) = (self.reader.out.len(), 0);
        let mut more = self.reader.enter(b'}')?;
        while more {
            let property = self.reader.json.name()?;
            rows += self.statements_of(&property)?;
            more = self.reader.json.more(b'}')?;
        }
        self.run.add_rows(Table::Claims, 0, rows, start..self.reader.out.len());
        Ok(())
    }

    /// Reads one property's statements, and returns how many became rows.
    #[inline(always)]
    fn statements_of(&mut self, property: &[u8]) -> Result<u32> {
        let wanted = self.filter.keeps_property(property);
        // The set and `--claim` are decided before the other filters.
        let decides = property == INSTANCE_OF || self.filter.asks_about(property);
        if self.seen.properties.is_repeat(property) {
            return if wanted { self.reader.unmapped() } else { self.reader.json.skip() }.map(|()| 0);
        }
        let before = self.reader.checkpoint();
        let (mut parsed, mut unmapped) = (0, 0);
        self.statements.clear();
        let mut more = self.reader.enter(b']')?;
        while more {
            parsed += 1;
            if wanted || decides {
                match self.reader.statement(property, &mut self.seen.snaks)? {
                    Some(statement) => self.statements.push(statement),
                    None => unmapped += 1,
                }
            } else {
                self.reader.json.skip()?;
            }
            more = self.reader.json.more(b']')?;
        }
        self.mark_truthy();
        if decides {
            self.decide(property);
        }
        let tally = &mut self.counts[Table::Claims as usize];
        tally.parsed += parsed;
        if !wanted {
            self.reader.restore(before);
            tally.filtered += parsed;
            return Ok(0);
        }
        tally.unmapped += unmapped;
        Ok(self.statements.len() as u32)
    }

    #[inline(always)]
    fn mark_truthy(&mut self) {
        let any_preferred = self.statements.iter().any(|statement| statement.rank == Some(PREFERRED));
        let best = if any_preferred { PREFERRED } else { NORMAL };
        for statement in self.statements.iter() {
            self.reader.out.set_bool(statement.truthy_at, statement.rank == Some(best));
        }
    }

    fn decide(&mut self, property: &[u8]) {
        for statement in self.statements.iter() {
            let row = Row(&self.reader.out.bytes[statement.start..]);
            let target = row.child(&snak::DATAVALUE).and_then(|datavalue| datavalue.text(&value::ID));
            if property == INSTANCE_OF && target.is_some_and(|class| SCHOLARLY.contains(class)) {
                self.set = Set::Scholar;
            }
            if self.filter.asks_about(property) && row.int(&claim::TRUTHY) != 0 {
                self.filter.saw_truthy(property, target);
            }
        }
    }
}

impl Reader<'_> {
    /// Reads a statement as a row. Without a main snak it is unmapped, whole.
    #[inline(never)]
    fn statement(&mut self, property: &[u8], seen: &mut SeenKeys) -> Result<Option<Statement>> {
        if self.json.peek() != b'{' {
            return self.unmapped().map(|()| None);
        }
        let (start, before) = (self.json.at, self.checkpoint());
        let (mut has_main_snak, mut rank) = (false, None);
        members!(self, {
            "mainsnak" => has_main_snak = self.at_object()? && self.snak_fields(property).map(|()| true)?,
            "type" => self.scalar(&claim::TYPE)?,
            "id" => self.scalar(&claim::ID)?,
            "rank" => rank = self.word(&claim::RANK)?,
            "references" => self.list(&claim::REFERENCES, |this| this.reference(seen))?,
            "qualifiers" => self.groups(&claim::QUALIFIERS, seen)?,
            "qualifiers-order" => self.texts(&claim::ORDER)?,
        });
        if !has_main_snak {
            self.restore(before);
            self.unmapped.push(start..self.json.at);
            return Ok(None);
        }
        let truthy_at = self.out.bool(&claim::TRUTHY, false);
        self.out.end();
        Ok(Some(Statement { start: before.out, rank, truthy_at }))
    }

    #[inline(always)]
    fn reference(&mut self, seen: &mut SeenKeys) -> Result {
        if self.at_object()? {
            self.out.open(&reference::ELEMENT);
            members!(self, {
                "hash" => self.scalar(&reference::HASH)?,
                "snaks" => self.groups(&reference::SNAKS, seen)?,
                "snaks-order" => self.texts(&reference::ORDER)?,
            });
            self.out.end();
        }
        Ok(())
    }

    /// Reads a map from property to snaks, as a list.
    #[inline(never)]
    fn groups(&mut self, field: &Field, seen: &mut SeenKeys) -> Result {
        let start = self.out.open(field);
        seen.begin_map();
        let mut more = self.enter(b'}')?;
        while more {
            let property = self.json.name()?;
            if seen.is_repeat(&property) {
                self.unmapped()?
            } else {
                self.group(&property)?
            }
            more = self.json.more(b'}')?;
        }
        self.out.end_list(start);
        Ok(())
    }

    #[inline(always)]
    fn group(&mut self, property: &[u8]) -> Result {
        self.out.open(&group::ELEMENT);
        self.out.text(&group::KEY, property);
        self.list(&group::SNAKS, |this| {
            if this.at_object()? {
                this.out.open(&snak::ELEMENT);
                this.snak_fields(property)?;
                this.out.end();
            }
            Ok(())
        })?;
        self.out.end();
        Ok(())
    }
}
