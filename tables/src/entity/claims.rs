//! Reads statements. They also decide their entity's set, and whether it meets `--claim`.

use std::sync::LazyLock;

use foldhash::HashSet;
use wikiparq_proto::schema::Field;
use wikiparq_proto::snaks::{property_snaks, reference, snak, value};
use wikiparq_proto::tables::claim;
use wikiparq_proto::{Set, Table};

use super::fault::Fault;
use super::reader::{Reader, Result};
use super::repeated_names::SeenNames;
use super::state::{Entity, Statement};
use crate::rows::Row;
use crate::truthy::truthy_rank;

const INSTANCE_OF: &[u8] = b"P31";

static SCHOLARLY: LazyLock<HashSet<&str>> = LazyLock::new(|| include_str!("scholarly-classes.txt").lines().collect());

impl Entity<'_, '_> {
    #[inline(never)]
    pub(super) fn claims(&mut self) -> std::result::Result<(), Fault> {
        let start = self.reader.out.len();
        let mut rows = 0;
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
        let mut parsed = 0;
        let mut unmapped = 0;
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
        let best = truthy_rank(self.statements.iter().map(|statement| statement.rank));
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
    fn statement(&mut self, property: &[u8], seen: &mut SeenNames) -> Result<Option<Statement>> {
        if self.json.peek() != b'{' {
            return self.unmapped().map(|()| None);
        }
        let start = self.json.at;
        let before = self.checkpoint();
        let mut has_main_snak = false;
        let mut rank = None;
        members!(self, {
            "mainsnak" => has_main_snak = self.at_object()? && self.snak_fields(property).map(|()| true)?,
            "type" => self.scalar(&claim::TYPE)?,
            "id" => self.scalar(&claim::ID)?,
            "rank" => rank = self.word(&claim::RANK)?,
            "references" => self.list(&claim::REFERENCES, |this| this.reference(seen))?,
            "qualifiers" => self.snaks_by_property(&claim::QUALIFIERS, seen)?,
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
    fn reference(&mut self, seen: &mut SeenNames) -> Result {
        if self.at_object()? {
            self.out.open(&reference::ELEMENT);
            members!(self, {
                "hash" => self.scalar(&reference::HASH)?,
                "snaks" => self.snaks_by_property(&reference::SNAKS, seen)?,
                "snaks-order" => self.texts(&reference::ORDER)?,
            });
            self.out.end();
        }
        Ok(())
    }

    /// Reads a map from property to snaks, as a list.
    #[inline(never)]
    fn snaks_by_property(&mut self, field: &Field, seen: &mut SeenNames) -> Result {
        let start = self.out.open(field);
        seen.begin_map();
        let mut more = self.enter(b'}')?;
        while more {
            let property = self.json.name()?;
            if seen.is_repeat(&property) {
                self.unmapped()?
            } else {
                self.snaks_of(&property)?
            }
            more = self.json.more(b'}')?;
        }
        self.out.end_list(start);
        Ok(())
    }

    #[inline(always)]
    fn snaks_of(&mut self, property: &[u8]) -> Result {
        self.out.open(&property_snaks::ELEMENT);
        self.out.text(&property_snaks::KEY, property);
        self.list(&property_snaks::SNAKS, |this| {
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
