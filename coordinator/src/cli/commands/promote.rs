//! `wikiparq promote`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use wikiparq_proto::location::file_name;

use crate::cli::console::Console;
use crate::cli::flags::Named;
use crate::cli::output::Output;
use crate::{Coordinator, Released, Settings};

/// Check a finalised release's rows, write its manifest, and make it the latest
#[derive(Args)]
pub(in crate::cli) struct Promote {
    #[command(flatten)]
    named: Named,
}

impl Promote {
    pub(in crate::cli) fn run(self, console: &Console, out: &mut Output) -> Result<()> {
        console.can_be_repeated();
        let name = console.name_in(&self.named)?;
        let catalogue = console.catalogue()?;
        let Released { folder, latest_remark, .. } =
            Coordinator::new(&catalogue, Settings::default(), &console.screen).promote(name)?;
        let remark = latest_remark.as_deref().unwrap_or("It is the latest");
        Ok(writeln!(out, "Promoted {}, in {folder}. {remark}", file_name(&folder))?)
    }
}
