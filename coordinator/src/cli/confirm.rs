//! Asks before releases are deleted.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_release::catalogue::Deletion;
use wikiparq_release::human;

use super::console::Console;
use super::interrupt::wait_if_interrupted;

/// Deletes the releases if the user agrees, or has said `yes` beforehand.
pub(super) fn delete_if_confirmed(
    console: &Console,
    deletion: &Deletion,
    yes: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let names = deletion.entries.iter().map(|entry| &entry.name).join(", ");
    let size = human::size(deletion.entries.iter().map(|entry| entry.size + entry.work_size).sum());
    let question = format!("Delete {names} ({size}) from {}?", console.store);
    if !yes && !std::io::stdin().is_terminal() {
        bail!("{question} There is no terminal to ask on, so say --yes");
    }
    let ask = || dialoguer::Confirm::new().with_prompt(question).default(false).interact();
    if !yes && !ask().inspect_err(wait_if_interrupted)? {
        bail!("nothing was deleted");
    }
    for entry in &deletion.entries {
        let left = deletion.delete(entry, console.progress())?;
        writeln!(out, "Deleted {}", entry.name)?;
        if let Some(left) = human::left_paths(&left) {
            writeln!(out, "{left}")?;
        }
    }
    Ok(())
}
