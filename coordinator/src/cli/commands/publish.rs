//! `wikiparq publish`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use hf_hub::HFClient;
use wikiparq_proto::Layout;

use crate::cli::console::Console;
use crate::cli::output::Output;
use crate::hub::{self, Account, Destination};

/// Push a release to the Hugging Face Hub, as one dataset per set and table. The token is HF_TOKEN
#[derive(Args)]
pub(in crate::cli) struct Publish {
    /// The datasets are named OWNER/PREFIX-set-table
    #[arg(long, value_parser = destination, value_name = "OWNER/PREFIX")]
    to: Destination,
    /// Show what would be uploaded and removed
    #[arg(long)]
    dry_run: bool,
}

impl Publish {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let promoted = console.promoted()?;
        let mut written = Ok(());
        let report = &mut |dataset: &str, outcome: &str| {
            if written.is_ok() {
                written = writeln!(out, "{dataset}: {outcome}")
            }
        };
        hub::publish(
            &promoted,
            &Account { client: HFClient::new()?, token: token() },
            &self.to,
            self.dry_run,
            console.progress(),
            report,
        )?;
        Ok(written?)
    }
}

fn destination(text: &str) -> Result<Destination, &'static str> {
    let is_plain = |word: &str| word.is_ascii() && Layout::new(word).is_ok();
    let parts = text.split_once('/').filter(|&(owner, prefix)| is_plain(owner) && is_plain(prefix));
    parts
        .map(|(owner, prefix)| Destination { owner: owner.to_owned(), prefix: prefix.to_owned() })
        .ok_or("give OWNER/PREFIX, in letters, digits, `.`, `_` and `-`")
}

/// The user's token, from where the Hub's own tools keep it.
fn token() -> Option<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let in_file = || {
        std::fs::read_to_string(variable("HF_TOKEN_PATH").map_or_else(|| hf_hub::hf_home().join("token"), Into::into))
    };
    let token =
        variable("HF_TOKEN").or_else(|| in_file().ok()).filter(|_| variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_none());
    token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}
