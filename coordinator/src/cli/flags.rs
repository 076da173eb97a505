//! The flags that several commands share.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use wikiparq_backend::queue::Depth;
use wikiparq_backend::telemetry::metrics;
use wikiparq_proto::{Filters, Table};
use wikiparq_release::Catalogue;
use wikiparq_worker::cli::{Resources, broker_or_exit};
use wikiparq_worker::threads_or_cores;

use super::claim_flag::{self, Conditions};
use super::values;
use crate::Settings;
use crate::status::gauges;

#[derive(Args)]
pub(super) struct Named {
    /// The release, as with --name
    #[arg(value_parser = values::name, value_name = "NAME")]
    pub(super) release: Option<String>,
}

#[derive(Args)]
pub(super) struct Contact {
    /// Your email address or web page, for the User-Agent. Wikimedia asks for a way to reach those who download
    #[arg(long, env = "WIKIPARQ_CONTACT", value_name = "EMAIL|URL")]
    pub(super) contact: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterFlags {
    /// Keep only terms in these languages, and in `mul`
    #[arg(long, value_delimiter = ',', value_parser = values::word, value_name = "en,de")]
    languages: Vec<String>,

    /// Keep only links to these sites
    #[arg(long, value_delimiter = ',', value_parser = values::word, value_name = "enwiki")]
    sites: Vec<String>,

    /// Keep only statements of these properties
    #[arg(long, value_delimiter = ',', value_parser = claim_flag::property, value_name = "P31,P279")]
    properties: Vec<String>,

    /// Keep only these tables
    #[arg(long, value_delimiter = ',', value_parser = values::table, value_name = "labels,claims")]
    tables: Vec<Table>,

    /// Keep only entities with a truthy statement of this property and, if any are given, one of these values. If it
    /// is repeated, an entity must meet each
    #[arg(long, value_parser = claim_flag::conditions, value_name = "P31:Q5,Q6256")]
    claim: Vec<Conditions>,
}

impl FilterFlags {
    pub(super) fn into_filters(self) -> Filters {
        Filters {
            languages: self.languages,
            sites: self.sites,
            properties: self.properties,
            tables: self.tables.iter().map(Table::to_string).collect(),
            claims: self.claim.into_iter().flat_map(|conditions| conditions.0).collect(),
            ..Filters::default()
        }
    }
}

#[derive(Args)]
pub(super) struct Running {
    /// Send jobs to this RabbitMQ for `wikiparq-worker`s, as amqp[s]://user:password@host[:port][/vhost]
    /// [default: run them in this process]
    #[arg(long, env = "WIKIPARQ_AMQP", hide_env_values = true, value_name = "URL", help_heading = "Resources")]
    pub(super) amqp: Option<String>,

    #[command(flatten)]
    pub(super) resources: Resources,
}

impl Running {
    /// The settings that these flags ask for. Also starts to serve metrics, if `--metrics` is given.
    pub(super) fn settings(&self, catalogue: &Catalogue) -> Result<Settings> {
        let broker = self.amqp.as_deref().filter(|url| !url.is_empty()).map(broker_or_exit);
        if let Some(address) = self.resources.metrics {
            metrics::serve(address, || {
                wikiparq_worker::register_metrics();
                gauges::register_metrics();
                gauges::export_depth(Depth { ready: 0, workers: 0 });
            })?;
            gauges::export_latest(catalogue)?;
        }
        Ok(Settings {
            broker,
            capacity: self.resources.capacity(),
            threads: self.resources.threads(),
            exports_metrics: self.resources.metrics.is_some(),
        })
    }
}

#[derive(Args)]
pub(super) struct Threads {
    /// Files to read at once [default: the number of cores]
    #[arg(long, env = "WIKIPARQ_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    pub(super) fn get(&self) -> usize {
        threads_or_cores(self.threads)
    }
}
