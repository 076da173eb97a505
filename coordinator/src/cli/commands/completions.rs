//! `wikiparq completions`.

use std::io::Write;

use anyhow::Result;
use clap::Args;

use crate::cli::output::Output;

/// Print a completion script for a shell
#[derive(Args)]
pub(in crate::cli) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub(in crate::cli) fn run(self, mut program: clap::Command, out: &mut Output) -> Result<()> {
        // The library would panic if it could not write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "wikiparq", &mut script);
        Ok(out.write_all(&script)?)
    }
}
