//! What every command has to work with: the store that was named, and the terminal.

use std::time::Instant;

use anyhow::Result;
use wikiparq_backend::store::Location;
use wikiparq_proto::Plan;
use wikiparq_release::user_input::WrongUsage;
use wikiparq_release::{Catalogue, Meter, Progress, Promoted, human};
use wikiparq_worker::cli::keep_freed_memory;

use super::flags::{Named, Running};
use super::interrupt::Advice;
use super::output::Output;
use super::progress_bar::Screen;
use super::summary;
use crate::source::is_small;
use crate::{Coordinator, Observer, Outcome};

pub(super) struct Console {
    pub(super) store: Location,
    /// The value of `--name`.
    pub(super) name: Option<String>,
    pub(super) screen: Screen,
    pub(super) advice: Advice,
    pub(super) began: Instant,
}

impl Console {
    pub(super) fn catalogue(&self) -> Result<Catalogue> {
        Catalogue::open(&self.store)
    }

    pub(super) fn progress(&self) -> &dyn Progress {
        &self.screen
    }

    /// The release to read: the one in `--name`, or else the latest.
    pub(super) fn promoted(&self) -> Result<Promoted> {
        Catalogue::open_promoted(&self.store, self.name.as_deref())
    }

    /// The release's name, for a command that takes it with or without `--name`.
    pub(super) fn name_in<'a>(&'a self, named: &'a Named) -> Result<Option<&'a str>> {
        match (&named.release, &self.name) {
            (Some(named), Some(name)) if named != name => {
                Err(WrongUsage(format!("give one release, and not both {named} and --name {name}")).into())
            }
            (named, name) => Ok(named.as_deref().or(name.as_deref())),
        }
    }

    /// Makes Ctrl-C say that the command can be run again. Commands that change files call this.
    pub(super) fn can_be_repeated(&self) {
        self.advice.set("To go on, run the same command again");
    }

    /// Has a coordinator do some work, and prints what came of it.
    pub(super) fn coordinate(
        &self,
        running: &Running,
        work: impl FnOnce(&Coordinator, &Catalogue) -> Result<Outcome>,
    ) -> Result<()> {
        self.can_be_repeated();
        let catalogue = self.catalogue()?;
        let settings = running.settings(&catalogue)?;
        let watcher = Watching { console: self, catalogue: &catalogue, slots: settings.capacity.working };
        let outcome = work(&Coordinator::new(&catalogue, settings, &watcher), &catalogue)?;
        watcher.print(&outcome)
    }
}

/// Shows a coordinator's progress and outcomes on the console.
struct Watching<'a> {
    console: &'a Console,
    catalogue: &'a Catalogue,
    slots: usize,
}

impl Watching<'_> {
    fn print(&self, outcome: &Outcome) -> Result<()> {
        let took = human::duration(self.console.began.elapsed().as_secs_f64());
        Ok(summary::write(&mut Output::default(), outcome, self.catalogue, &took, self.slots)?)
    }
}

impl Progress for Watching<'_> {
    fn begin(&self, what: String, total: Option<u64>) -> Box<dyn Meter> {
        self.console.screen.begin(what, total)
    }
}

impl Observer for Watching<'_> {
    fn starting(&self, plan: &Plan) {
        keep_freed_memory();
        if is_small(plan) {
            wikiparq_backend::use_small_pages();
        }
        self.console.advice.set(match plan.is_pipe() {
            true => "What is done is kept. To go on, pipe the same content into the same command".to_owned(),
            false => format!(
                "What is done is kept. To go on, run the same command again, or:  {}",
                self.catalogue.command("resume", &plan.name)
            ),
        });
    }

    fn finished_earlier(&self, outcome: &Outcome) {
        // If printing fails, it will fail again at the end.
        _ = self.print(outcome);
    }
}
