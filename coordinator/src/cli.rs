//! Reads the command line, and runs the command.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use wikiparq_backend::telemetry::Telemetry;
use wikiparq_worker::options::LogFormat;

use crate::arguments::{Arguments, Command};
use crate::commands::{Shelf, begin, diff, download, get, proceed, status, upkeep, verify};
use crate::interrupt::Advice;
use crate::keys::WrongUsage;
use crate::meter::Screen;
use crate::output::Output;
use crate::planner::Goal;

/// Exits with 0 on success, 2 on wrong usage, and 1 otherwise.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let logs_json = arguments.log_format == LogFormat::Json;
    let Err(error) =
        Telemetry::start("wikiparq", logs_json).map_err(Into::into).and_then(|_telemetry| dispatch(arguments))
    else {
        return ExitCode::SUCCESS;
    };
    if logs_json {
        tracing::error!("{error:#}")
    } else {
        _ = writeln!(io::stderr(), "error: {error:#}")
    }
    ExitCode::from(if error.is::<WrongUsage>() { 2 } else { 1 })
}

fn dispatch(Arguments { command, store, name, log_format }: Arguments) -> Result<()> {
    let (screen, advice, out) =
        (Screen { may_draw: log_format == LogFormat::Text }, Advice::default(), &mut Output::default());
    if let Command::Completions { shell } = command {
        clap_complete::generate(shell, &mut Arguments::command(), "wikiparq", out);
        return Ok(());
    }
    advice.clone().give_on_interrupt(!screen.may_draw)?;
    let (named, reads_one, changes_files) = match &command {
        Command::Promote(named) | Command::Cancel(named) | Command::Resume { named, .. } => {
            (named.release.clone(), false, true)
        }
        Command::Status(status) => (status.named.release.clone(), false, false),
        Command::Verify { named, .. } => (named.release.clone(), true, false),
        Command::Get(_) => (None, true, false),
        Command::Download(_) => (None, true, true),
        #[cfg(feature = "hub")]
        Command::Publish { .. } => (None, true, true),
        Command::List { .. } | Command::Diff { .. } => (None, false, false),
        _ => (None, false, true),
    };
    if changes_files {
        advice.set("To go on, run the same command again");
    }
    if let Some((name, named)) = name.as_ref().zip(named.as_ref()).filter(|(name, named)| name != named) {
        return Err(WrongUsage(format!("give one release, and not both {named} and --name {name}")).into());
    }
    let mut shelf = Shelf::open(&store, named.or(name), screen, advice);
    shelf.check_location(&store, reads_one)?;
    let shelf = &shelf;
    match command {
        Command::Release(from) => begin::from_source(shelf, &from, Goal::Release, out),
        Command::Partition(from) => begin::from_source(shelf, &from, Goal::Partition, out),
        Command::Group(running) => proceed::stage(shelf, &running, Goal::Group, out),
        Command::Finalise { set, running } => proceed::stage(shelf, &running, Goal::Finalise(set), out),
        Command::Promote(_) => proceed::promote(shelf, out),
        Command::Resume { skip_bad_lines, contact, running, .. } => {
            proceed::resume(shelf, &running, skip_bad_lines, contact, out)
        }
        Command::Subset(subset) => begin::subset(shelf, &subset, out),
        Command::Status(options) => status::run(shelf, &options, out),
        Command::Cancel(_) => upkeep::cancel(shelf, out),
        Command::List { json } => upkeep::list(shelf, json, out),
        Command::Delete { release, yes } => upkeep::delete(shelf, &release, yes, out),
        Command::Prune { keep, yes } => upkeep::prune(shelf, keep, yes, out),
        Command::Verify { threads, .. } => verify::run(&shelf.finished()?, threads.get(), screen, out),
        Command::Download(options) => download::run(&shelf.finished()?, options, screen, out),
        #[cfg(feature = "hub")]
        Command::Publish { to, dry_run } => {
            crate::commands::hub::publish(&shelf.finished()?, &to.0, &to.1, dry_run, screen, out)
        }
        Command::Get(options) => get::run(&shelf.finished()?, &options, screen, out),
        Command::Diff { old, new, out: file, threads } => {
            diff::run(&shelf.published(&old)?, &shelf.published(&new)?, file.as_deref(), threads.get(), screen, out)
        }
        Command::Completions { .. } => Ok(()),
    }
}
