//! `wikiparq completions`.

use clap::Args;

use crate::cli::output::Output;

/// Print a completion script for a shell
#[derive(Args)]
pub(in crate::cli) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub(in crate::cli) fn run(self, mut program: clap::Command, out: &mut Output) {
        clap_complete::generate(self.shell, &mut program, "wikiparq", out);
    }
}
