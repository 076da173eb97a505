//! Flattens processed tables: Parquet with one row per entity, whose terms, links and statements are nested lists.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, StructArray};
use wikiparq_proto::schema::Field;
use wikiparq_proto::snaks::snak;
use wikiparq_proto::tables::{claim, claim_label, entity, link, term, unmapped};
use wikiparq_proto::{Notes, Plan, Set, Table, Tally};

use crate::entity::Filter;
use crate::parquet::{Entries, Foreign, Packable, Reader, column, columns_of, entries_of, text_column};
use crate::rows::Row;
use crate::sort::Run;
use crate::truthy::truthy_rank;
use crate::{Error, Flusher, Result};

/// Each row is a whole entity, so batches are small.
const BATCH_ROWS: usize = 256;

/// A statement's own fields, under the names that they have before it is flattened.
const STATEMENT: [Field; 6] = [
    Field { name: "type", ..claim::TYPE },
    Field { name: "id", ..claim::ID },
    claim::RANK,
    claim::REFERENCES,
    claim::QUALIFIERS,
    claim::ORDER,
];

/// Reads the tables of one chunk into a run.
pub struct Flattener<'r> {
    set: Set,
    filter: Filter,
    run: &'r mut Run,
    foreign: Foreign,
}

/// The list column of a table, exploded once.
struct Pairs {
    entries: Entries,
    pairs: StructArray,
    keys: StringArray,
    /// The other columns, which have no place in the table.
    others: Packable,
    path: String,
}

impl<'r> Flattener<'r> {
    /// Applies the plan's filters on keys and properties.
    pub fn new(plan: &Plan, set: Set, run: &'r mut Run) -> Flattener<'r> {
        Flattener { set, filter: Filter::new(plan), run, foreign: Foreign::new() }
    }

    /// Reads one table's file.
    pub fn read(&mut self, table: Table, file: &Reader, flusher: &mut Flusher) -> Result<()> {
        for row_group in 0..file.row_groups() {
            for batch in file.arrays(row_group, BATCH_ROWS)? {
                let batch = batch?;
                match table {
                    Table::Entities => self.entities(&batch)?,
                    Table::ClaimsLabels => self.claims_labels(&batch)?,
                    Table::Claims => self.claims(&batch)?,
                    _ => self.terms(table, &batch)?,
                }
                flusher.flush_if_full(self.run)?;
            }
        }
        Ok(())
    }

    /// Which filter values matched.
    pub fn into_notes(self) -> Notes {
        Notes { matched: self.filter.into_matched(), ..Notes::default() }
    }

    fn tally(&mut self, table: Table) -> &mut Tally {
        self.run.tallies.of(self.set, table)
    }

    fn add_row(&mut self, table: Table, key: u32, fields: &Packable, row: usize) {
        self.run.add_row(table, key, |out| fields.pack(row, out, &mut self.foreign));
    }

    fn end_entity(&mut self, ids: &StringArray, row: usize) {
        for (path, json) in self.foreign.drain(..) {
            self.run.add_row(Table::Unmapped, 0, |out| {
                out.text(&unmapped::PATH, path.as_bytes());
                out.text(&unmapped::JSON, &json);
            });
            self.run.tallies.of(Set::Both, Table::Unmapped).parsed += 1;
        }
        self.run.end_entity(text(ids, row).unwrap_or_default(), self.set, None);
    }

    /// The number of a key if its row is to be kept. Otherwise the row is counted as null, unmapped or filtered.
    fn admit(&mut self, table: Table, key: Option<&[u8]>, fields: &Packable, row: usize) -> Result<Option<u32>> {
        let Some(key) = key else {
            self.tally(table).null += 1;
            return Ok(None);
        };
        if key.is_empty() {
            let mut packed = Default::default();
            fields.pack(row, &mut packed, &mut self.foreign);
            packed.end();
            let json = serde_json::Value::from(Row(&packed.bytes).to_json(table.columns()));
            self.foreign.push((format!("{table}[\"\"]"), json.to_string().into()));
            self.tally(table).unmapped += 1;
            return Ok(None);
        }
        let number = self.run.key(table, key)?;
        let kept = self.filter.keeps_key(table, number, key);
        self.tally(table).filtered += u64::from(!kept);
        Ok(kept.then_some(number))
    }

    fn entities(&mut self, batch: &StructArray) -> Result<()> {
        self.tally(Table::Entities).parsed += batch.len() as u64;
        let ids = text_column(batch, "id")?;
        let fields = Packable::new(batch, entity::COLUMNS, &["id"], "");
        for row in 0..batch.len() {
            self.add_row(Table::Entities, 0, &fields, row);
            self.end_entity(&ids, row);
        }
        Ok(())
    }

    fn claims_labels(&mut self, batch: &StructArray) -> Result<()> {
        let table = Table::ClaimsLabels;
        self.tally(table).parsed += batch.len() as u64;
        let [refs, languages, labels] = ["ref", "language", "label"].map(|name| text_column(batch, name));
        let refs = refs?;
        let languages = languages?;
        let labels = labels?;
        // Duplicates are found by their bytes, so the fields are packed in one order whatever the file's order is.
        let field = Packable::new(batch, claim_label::COLUMNS, &["ref", "language", "label"], "");
        for row in 0..batch.len() {
            let key = text(&languages, row).filter(|_| refs.is_valid(row) && labels.is_valid(row));
            if let Some(key) = self.admit(table, key, &field, row)? {
                self.run.add_row(table, key, |out| {
                    field.pack(row, out, &mut self.foreign);
                    out.text(&claim_label::LABEL, labels.value(row).as_bytes());
                });
            }
            self.end_entity(&refs, row);
        }
        Ok(())
    }

    fn terms(&mut self, table: Table, batch: &StructArray) -> Result<()> {
        let ids = text_column(batch, "id")?;
        let list = Pairs::new(table, batch)?;
        let value = &list.value()?;
        let path = format!("{}.value", list.path);
        let extras = Packable::new(&list.pairs, &[], &["key", "value"], &list.path);
        let aliases = (table == Table::Aliases).then(|| entries(value, &path)).transpose()?;
        // A link's key is its `site`, and its text its `title`.
        let (fields, sites, texts) = if table == Table::Links {
            let links = &structs(value, &path)?;
            let sites = links.column_by_name("site").map(|_| text_column(links, "site")).transpose()?;
            (Packable::new(links, link::COLUMNS, &["site"], &path), sites, text_column(links, "title")?)
        } else {
            let values = aliases.as_ref().map_or(value, |aliases| &aliases.values);
            let values = StructArray::try_from(vec![("value", values.clone())])?;
            (Packable::new(&values, &[term::VALUE], &[], &path), None, text_column(&values, "value")?)
        };
        for row in 0..batch.len() {
            list.others.pack(row, self.run.packer(table), &mut self.foreign);
            for pair in list.entries.of_row(row) {
                extras.pack(pair, self.run.packer(table), &mut self.foreign);
                let items = aliases.as_ref().map_or(pair..pair + 1, |aliases| aliases.of_row(pair));
                self.tally(table).parsed += items.len() as u64;
                for item in items {
                    let key = text(sites.as_ref().unwrap_or(&list.keys), pair);
                    let key = key.filter(|_| ids.is_valid(row) && texts.is_valid(item));
                    if let Some(key) = self.admit(table, key, &fields, item)? {
                        self.add_row(table, key, &fields, item);
                    }
                }
            }
            self.end_entity(&ids, row);
        }
        Ok(())
    }

    fn claims(&mut self, batch: &StructArray) -> Result<()> {
        let table = Table::Claims;
        let ids = text_column(batch, "id")?;
        let list = Pairs::new(table, batch)?;
        let path = format!("{}.value[]", list.path);
        let extras = Packable::new(&list.pairs, &[], &["key", "value"], &list.path);
        let lists = entries(&list.value()?, &path)?;
        let statements = &structs(&lists.values, &path)?;
        let main_snaks = &structs(&column(statements, "mainsnak")?, &path)?;
        let main_snak = Packable::new(main_snaks, snak::ELEMENT.children(), &[], &format!("{path}.mainsnak"));
        let own = Packable::new(statements, &STATEMENT, &["mainsnak"], &path);
        let ranks = statements.column_by_name("rank").and_then(|ranks| ranks.as_string_opt::<i32>());
        let rank = |item: usize| {
            let word = text(ranks?, item)?;
            claim::RANK.words().iter().position(|known| known.as_bytes() == word)
        };
        for row in 0..batch.len() {
            list.others.pack(row, self.run.packer(table), &mut self.foreign);
            let start = self.run.packer(table).len();
            let mut count = 0;
            for pair in list.entries.of_row(row) {
                extras.pack(pair, self.run.packer(table), &mut self.foreign);
                let items = lists.of_row(pair);
                self.tally(table).parsed += items.len() as u64;
                if !self.filter.keeps_property(text(&list.keys, pair).unwrap_or_default()) {
                    self.tally(table).filtered += items.len() as u64;
                    continue;
                }
                let best = truthy_rank(items.clone().map(rank));
                for item in items {
                    if statements.is_null(item) {
                        self.tally(table).null += 1;
                        continue;
                    }
                    let out = self.run.packer(table);
                    main_snak.pack(item, out, &mut self.foreign);
                    own.pack(item, out, &mut self.foreign);
                    out.bool(&claim::TRUTHY, rank(item) == Some(best));
                    out.end();
                    count += 1;
                }
            }
            let end = self.run.packer(table).len();
            self.run.add_rows(table, 0, count, start..end);
            self.end_entity(&ids, row);
        }
        Ok(())
    }
}

impl Pairs {
    fn new(table: Table, batch: &StructArray) -> Result<Pairs> {
        let name = table.spec().dump_member.unwrap_or_default();
        let path = format!("{name}[]");
        let entries = entries(&column(batch, name)?, name)?;
        let pairs = structs(&entries.values, &path)?;
        let others = Packable::new(batch, &[], &["id", name], "");
        Ok(Pairs { keys: text_column(&pairs, "key")?, entries, pairs, others, path })
    }

    fn value(&self) -> Result<ArrayRef> {
        column(&self.pairs, "value")
    }
}

fn text(texts: &StringArray, row: usize) -> Option<&[u8]> {
    texts.is_valid(row).then(|| texts.value(row).as_bytes())
}

fn entries(array: &ArrayRef, path: &str) -> Result<Entries> {
    entries_of(array).ok_or_else(|| Error::BadFile(format!("{path} is {}, not a list", array.data_type())))
}

fn structs(array: &ArrayRef, path: &str) -> Result<StructArray> {
    columns_of(array).ok_or_else(|| Error::BadFile(format!("{path} is {}, not a struct", array.data_type())))
}
