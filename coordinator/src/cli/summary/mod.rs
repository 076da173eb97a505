//! Prints what came of a coordinator's work.

mod dry_run;
mod released;

use std::io::{self, Write};

use wikiparq_release::{Catalogue, human};

use super::table::text_table;
use crate::Outcome;

/// `took` is the time since the command began, and `slots` how many jobs it runs at once.
pub(super) fn write(
    out: &mut dyn Write,
    outcome: &Outcome,
    catalogue: &Catalogue,
    took: &str,
    slots: usize,
) -> io::Result<()> {
    match outcome {
        Outcome::Released(release) => released::write(out, release, took),
        Outcome::DryRun(plan) => dry_run::write(out, plan, &catalogue.location, slots),
        Outcome::AlreadyReleased { date, name } => writeln!(out, "The dump of {date} is already released, as {name}"),
        Outcome::Partitioned { name, chunks, rows } => {
            writeln!(out, "Partitioned {name} in {took}: {} COMPLETE\n", human::counted(*chunks, "chunk"))?;
            let rows = rows.iter().map(|(table, &rows)| vec![table.to_string(), human::count(rows)]);
            writeln!(out, "{}\n", text_table(&["table", "rows"], 1, rows))?;
            writeln!(out, "Next:  {}", catalogue.command("finalise", name))
        }
        Outcome::Grouped { name, groups: 0, .. } => {
            writeln!(out, "{name} is being finalised from its chunks, so there is nothing to group")
        }
        Outcome::Grouped { name, chunks, groups } => {
            let chunks = human::counted(*chunks, "chunk");
            writeln!(out, "Grouped {name} in {took}: {chunks} in {}", human::counted(*groups, "group"))
        }
        Outcome::Finalised { name, sets } => sets.iter().try_for_each(|&(set, cards)| {
            let rewritten = match cards {
                0 => String::new(),
                _ => format!("; {} brought up to date", human::counted(cards as u64, "card")),
            };
            writeln!(out, "Finalised {set} of {name} in {took}{rewritten}")
        }),
        Outcome::Waiting { set, other } => {
            writeln!(out, "{set} is waiting: its claims_labels need the labels of {other}, which are not sorted yet.")?;
            writeln!(out, "Run `wikiparq finalise --set {other}`, and then `wikiparq finalise --set {set}` again.")
        }
    }
}
