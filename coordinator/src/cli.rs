//! Reads the command line, and runs the command.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use wikiparq_backend::telemetry::Telemetry;
use wikiparq_worker::options::LogFormat;

use crate::arguments::{Arguments, Command};
use crate::commands::{Shelf, begin, diff, download, get, proceed, status, upkeep, verify};
use crate::meter::Screen;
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
    // A reader such as `head` has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if logs_json {
        tracing::error!("{error:#}")
    } else {
        eprintln!("error: {error:#}")
    }
    ExitCode::FAILURE
}

fn dispatch(arguments: Arguments) -> Result<()> {
    let screen = Screen { may_draw: arguments.log_format == LogFormat::Text };
    let shelf = &Shelf::new(&arguments.store, arguments.name, screen);
    let out = &mut io::stdout().lock();
    match arguments.command {
        Command::Release(from) => begin::from_source(shelf, &from, Goal::Release, out),
        Command::Partition(from) => begin::from_source(shelf, &from, Goal::Partition, out),
        Command::Group(running) => proceed::stage(shelf, &running, Goal::Group, out),
        Command::Finalise { set, running } => proceed::stage(shelf, &running, Goal::Finalise(set), out),
        Command::Promote => proceed::promote(shelf, out),
        Command::Resume { skip_bad_lines, contact, running } => {
            proceed::resume(shelf, &running, skip_bad_lines, contact, out)
        }
        Command::Subset(subset) => begin::subset(shelf, &subset, out),
        Command::Status(options) => status::run(shelf, &options, out),
        Command::Cancel => upkeep::cancel(shelf, out),
        Command::List { json } => upkeep::list(shelf, json, out),
        Command::Delete { release, yes } => upkeep::delete(shelf, &release, yes, out),
        Command::Prune { keep, yes } => upkeep::prune(shelf, keep, yes, out),
        Command::Verify(threads) => verify::run(&shelf.finished()?, threads.get(), screen, out),
        Command::Download(options) => download::run(&shelf.finished()?, &options, screen, out),
        #[cfg(feature = "hub")]
        Command::Publish { to, dry_run } => {
            crate::commands::hub::publish(&shelf.finished()?, &to.0, &to.1, dry_run, screen, out)
        }
        Command::Get(options) => get::run(&shelf.finished()?, &options, screen, out),
        Command::Diff { old, new, out: file, threads } => {
            diff::run(&shelf.published(&old)?, &shelf.published(&new)?, file.as_deref(), threads.get(), screen, out)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "wikiparq", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}
