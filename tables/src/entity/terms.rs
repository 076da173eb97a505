//! Labels, descriptions, aliases and sitelinks: maps from a key to rows.

use wikiparq_proto::Table;
use wikiparq_proto::tables::{link, term};

use super::fault::Fault;
use super::reader::{Reader, Result};
use super::state::Entity;

impl Entity<'_, '_> {
    #[inline(never)]
    pub(super) fn terms(&mut self, table: Table) -> std::result::Result<(), Fault> {
        self.seen.terms.begin_map();
        let mut more = self.reader.enter(b'}')?;
        while more {
            let key = self.reader.json.name()?;
            if key.is_empty() {
                self.reader.unmapped()?;
            } else {
                self.rows_of_key(table, &key)?;
            }
            more = self.reader.json.more(b'}')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn rows_of_key(&mut self, table: Table, key: &[u8]) -> std::result::Result<(), Fault> {
        let number = self.run.key(table, key)?;
        let wanted = self.filter.keeps_key(table, number, key);
        if wanted && self.seen.terms.is_repeat(number) {
            return Ok(self.reader.unmapped()?);
        }
        let reader = &mut self.reader;
        let tally = &mut self.counts[table as usize];
        let start = reader.out.len();
        let mut rows = 0;
        let is_list = table == Table::Aliases;
        let mut more = !is_list || reader.enter(b']')?;
        while more {
            tally.parsed += 1;
            if !wanted {
                reader.json.skip()?;
                tally.filtered += 1;
            } else if reader.json.peek() == b'{' {
                if table == Table::Links {
                    reader.link(key)?
                } else {
                    reader.term(key)?
                }
                rows += 1;
            } else if reader.null_or_unmapped()? {
                tally.null += 1;
            } else {
                tally.unmapped += 1;
            }
            more = is_list && reader.json.more(b']')?;
        }
        self.run.add_rows(table, number, rows, start..reader.out.len());
        Ok(())
    }
}

impl Reader<'_> {
    #[inline(always)]
    fn term(&mut self, language: &[u8]) -> Result {
        members!(self, {
            "language" => self.echo(language)?,
            "value" => self.scalar(&term::VALUE)?,
        });
        self.out.end();
        Ok(())
    }

    fn link(&mut self, site: &[u8]) -> Result {
        members!(self, {
            "site" => self.echo(site)?,
            "title" => self.scalar(&link::TITLE)?,
            "badges" => self.texts(&link::BADGES)?,
        });
        self.out.end();
        Ok(())
    }
}
