//! A coordinator, and the program that watches it.

use anyhow::Result;
use wikiparq_proto::location::is_url;
use wikiparq_proto::manifest::Manifest;
use wikiparq_proto::{Input, Plan};
use wikiparq_release::{Catalogue, Progress, Release, Silent};

use crate::{Outcome, Released, Settings};

/// Makes releases in one store.
pub struct Coordinator<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) settings: Settings,
    pub(super) observer: &'a dyn Observer,
}

/// What a program is told while it waits for a coordinator.
pub trait Observer: Progress {
    /// The plan is admitted, and its jobs are about to run. From now on the release can be resumed.
    fn starting(&self, _plan: &Plan) {}

    /// An earlier release of `latest` was unfinished, and has been finished first.
    fn finished_earlier(&self, _outcome: &Outcome) {}
}

impl Observer for Silent {}

impl<'a> Coordinator<'a> {
    /// A coordinator for the catalogue's store. Nothing is read or written yet.
    pub fn new(catalogue: &'a Catalogue, settings: Settings, observer: &'a dyn Observer) -> Coordinator<'a> {
        Coordinator { catalogue, settings, observer }
    }

    pub(super) fn progress(&self) -> &dyn Progress {
        self.observer
    }

    /// The plan as this coordinator will run it.
    pub(super) fn adapt_plan(&self, plan: Plan) -> Plan {
        let location = &plan.source.location;
        // Workers never contact the dump site, and those on a broker cannot see the coordinator's disk.
        let is_out_of_reach = is_url(location) || (self.settings.broker.is_some() && !location.starts_with("s3://"));
        let fetch = is_out_of_reach && !matches!(plan.input(), Input::Subset | Input::Stream);
        Plan { fetch, cancelled: false, discarded: None, ..plan }
    }

    /// The plan's release. Writes to it fail once its name belongs to another release.
    pub(super) fn fenced(&self, plan: &Plan) -> Result<Release> {
        let identity = plan.identity();
        Ok(self.catalogue.release(&plan.name)?.fenced(move |release| release.is_for(identity)))
    }

    pub(super) fn released(&self, release: &Release, manifest: Manifest) -> Result<Released> {
        Ok(Released {
            folder: format!("{}/{}", self.catalogue.location, release.layout.name()),
            latest_remark: self.catalogue.latest_remark(release, &manifest)?,
            manifest,
        })
    }
}
