//! Refuses JSON whose entities are not in Wikibase's form, which would otherwise convert to nearly nothing.

use std::io::Read;

use wikiparq_proto::{Plan, Set, Table};

use super::Parser;
use crate::dump::{Form, Lines, text};
use crate::sort::Run;
use crate::{Error, Result};

const MAX_TEXT_BYTES: u64 = 4 << 20;
const CONTENT: [Table; 4] = [Table::Labels, Table::Descriptions, Table::Aliases, Table::Claims];

/// Reads the start of a source until one term or statement fits its table. It is an error if none does.
pub fn check_entity_form(head: &[u8], form: Form) -> Result<()> {
    let plan = Plan::default();
    let mut parser = Parser::new(&plan);
    let mut run = Run::default();
    let mut lines = Lines::new(text(head, form)?.take(MAX_TEXT_BYTES));
    let mut has_wikibase_id = false;
    let tallies = |run: &Run, table| Set::EACH.map(|set| *run.tallies.get(set, table));
    // Errors are ignored here: the head is cut off anywhere, and a bad line is reported by its chunk.
    while let Ok(Some((_, line))) = lines.next(|_, _| String::new()) {
        _ = parser.line(line, &mut run);
        has_wikibase_id |= run.last_id().is_some_and(|id| matches!(id, [b'A'..=b'Z', b'0'..=b'9', ..]));
        if CONTENT.iter().flat_map(|&table| tallies(&run, table)).any(|tally| tally.expected() > 0) {
            return Ok(());
        }
    }
    let misfits: u64 = CONTENT.iter().flat_map(|&table| tallies(&run, table)).map(|tally| tally.unmapped).sum();
    let has_entities = tallies(&run, Table::Entities).iter().any(|tally| tally.expected() > 0);
    let what = match run.tallies.get(Set::Both, Table::Unmapped).parsed {
        _ if misfits > 0 => {
            "its entities are simplified, as wikibase-sdk and the REST API give them: labels are bare text, or \
             statements have no `mainsnak`"
        }
        1.. if has_entities && !has_wikibase_id => "its objects have no labels or statements, and no ids such as Q42",
        _ => return Ok(()),
    };
    Err(Error::BadSource(format!(
        "this is not Wikibase's JSON: {what}. wikiparq reads dumps, and what wbgetentities gives"
    )))
}
