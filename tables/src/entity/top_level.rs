//! An entity's own members, and which table each of them goes to.

use wikiparq_proto::tables::entity;
use wikiparq_proto::{Table, Tally};

use super::fault::Fault;
use super::state::Entity;
use crate::json::Syntax;
use crate::rows::Row;

impl Entity<'_, '_> {
    pub(super) fn read(&mut self) -> Result<(), Fault> {
        let start = self.reader.json.at;
        self.filter.begin_entity();
        self.seen.properties.begin_map();
        let mut missing = false;
        let mut lastrevid = 0;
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
            // The API's reply for an id that it does not know is not an entity.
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
