//! A file for each command, with its flags, its help and what it prints.

mod cancel;
mod completions;
mod delete;
mod diff;
mod download;
mod finalise;
mod get;
mod group;
mod list;
mod partition;
mod promote;
mod prune;
#[cfg(feature = "hub")]
mod publish;
mod release;
mod resume;
mod status;
mod subset;
mod verify;

use anyhow::Result;
use clap::Subcommand;

use super::console::Console;
use super::output::Output;

#[derive(Subcommand)]
pub(super) enum Command {
    Release(release::Release),
    Partition(partition::Partition),
    Group(group::Group),
    Finalise(finalise::Finalise),
    Promote(promote::Promote),
    Resume(resume::Resume),
    Status(status::Status),
    Cancel(cancel::Cancel),
    List(list::List),
    Delete(delete::Delete),
    Prune(prune::Prune),
    Verify(verify::Verify),
    Download(download::Download),
    #[cfg(feature = "hub")]
    Publish(publish::Publish),
    Get(get::Get),
    Subset(subset::Subset),
    Diff(diff::Diff),
    Completions(completions::Completions),
}

impl Command {
    /// `program` describes the whole command line.
    pub(super) fn run(self, console: &Console, program: fn() -> clap::Command) -> Result<()> {
        let out = &mut Output::default();
        match self {
            Command::Release(command) => command.run(console),
            Command::Partition(command) => command.run(console),
            Command::Group(command) => command.run(console),
            Command::Finalise(command) => command.run(console),
            Command::Promote(command) => command.run(console, out),
            Command::Resume(command) => command.run(console),
            Command::Status(command) => command.run(console, out),
            Command::Cancel(command) => command.run(console, out),
            Command::List(command) => command.run(console, out),
            Command::Delete(command) => command.run(console, out),
            Command::Prune(command) => command.run(console, out),
            Command::Verify(command) => command.run(console, out),
            Command::Download(command) => command.run(console, out),
            #[cfg(feature = "hub")]
            Command::Publish(command) => command.run(console, out),
            Command::Get(command) => command.run(console, out),
            Command::Subset(command) => command.run(console, out),
            Command::Diff(command) => command.run(console, out),
            Command::Completions(command) => command.run(program(), out),
        }
    }
}
