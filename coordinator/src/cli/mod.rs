//! The command line. Only this folder prints, asks, exits or changes the whole process.

mod claim_flag;
mod commands;
mod confirm;
mod console;
mod flags;
mod interrupt;
mod output;
mod progress_bar;
mod source_flags;
mod summary;
mod table;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use wikiparq_backend::store::Location;
use wikiparq_backend::telemetry::Telemetry;
use wikiparq_release::user_input::WrongUsage;
use wikiparq_worker::cli::LogFormat;

use self::commands::Command;
use self::console::Console;
use self::interrupt::Advice;
use self::progress_bar::Screen;

/// Turns Wikidata's JSON dump into sorted Parquet tables.
///
/// Start with `wikiparq release DUMP`. Results go to standard output, and progress to standard error. Sizes are
/// written like 64MB.
#[derive(Parser)]
#[command(name = "wikiparq", version, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Where releases are: a folder, or s3://bucket/prefix, set up by the usual AWS_* variables
    #[arg(
        long,
        global = true,
        env = "WIKIPARQ_STORE",
        default_value = "./wikiparq-store",
        value_name = "DIR|URL",
        help_heading = "Store"
    )]
    store: Location,

    /// The release [default: the source's date or file name; without a source, the only unfinished release for
    /// commands that run or watch, else the latest]
    #[arg(long, global = true, value_parser = values::name, help_heading = "Store")]
    name: Option<String>,

    /// How log lines look
    #[arg(
        long,
        global = true,
        env = "WIKIPARQ_LOG_FORMAT",
        value_enum,
        default_value_t,
        value_name = "FORMAT",
        help_heading = "Logs"
    )]
    log_format: LogFormat,
}

/// Exits with 0 on success, 2 on wrong usage, and 1 otherwise.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let logs_json = arguments.log_format == LogFormat::Json;
    let Err(error) = run(arguments, logs_json) else { return ExitCode::SUCCESS };
    if logs_json {
        tracing::error!("{error:#}")
    } else {
        _ = writeln!(io::stderr(), "error: {error:#}")
    }
    ExitCode::from(if error.is::<WrongUsage>() { 2 } else { 1 })
}

fn run(Arguments { command, store, name, .. }: Arguments, logs_json: bool) -> Result<()> {
    let _telemetry = Telemetry::start("wikiparq", logs_json)?;
    let advice = Advice::default();
    advice.clone().give_on_interrupt(logs_json)?;
    let console = Console { store, name, screen: Screen { may_draw: !logs_json }, advice, began: Instant::now() };
    command.run(&console, Arguments::command)
}
