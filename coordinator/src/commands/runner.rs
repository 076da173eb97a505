//! Takes a stored plan to a goal, and leaves the store in order however that ends.

use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use tracing::{info, info_span, warn};
use wikiparq_backend::queue::{BrokerUrl, Depth};
use wikiparq_backend::telemetry::metrics;
use wikiparq_proto::failure::Kind;
use wikiparq_proto::{Failure, Input, Plan, Stage, Step, Table, sealed};
use wikiparq_worker::{JobError, Release};

use super::Shelf;
use crate::arguments::Running;
use crate::catalogue::removal::{discard, end_epoch};
use crate::driver::session::{self, Setting};
use crate::driver::{Ending, progress};
use crate::finish::{self, Pointer, cards, views};
use crate::planner::{Goal, Ledger};
use crate::published::Published;
use crate::source::feed::mend;
use crate::source::{self, BadDownload, Supply};
use crate::words;

/// A chunk whose bytes differ this often, and still have a fault, is not fetched again.
const MAX_MENDINGS: u32 = 8;

/// One invocation.
pub(super) struct Runner<'a> {
    shelf: &'a Shelf,
    running: &'a Running,
    broker: Option<BrokerUrl>,
    invocation: String,
    lacks_workers: AtomicBool,
    pub(super) began: Instant,
}

/// Tasks that cannot succeed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Failed {
    message: String,
    failures: Vec<Failure>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(shelf: &'a Shelf, running: &'a Running) -> Result<Runner<'a>> {
        let broker =
            running.amqp.as_deref().filter(|url| !url.is_empty()).map(wikiparq_worker::options::broker_or_exit);
        if let Some(address) = running.resources.metrics {
            metrics::serve(address, || {
                wikiparq_worker::register_metrics();
                progress::register_metrics();
                progress::export_depth(Depth { ready: 0, workers: 0 });
            })?;
            super::status::export_latest(shelf)?;
        }
        Ok(Runner {
            shelf,
            running,
            invocation: format!("{:016x}", fastrand::u64(..)),
            lacks_workers: AtomicBool::new(broker.is_some()),
            broker,
            began: Instant::now(),
        })
    }

    /// The plan as this invocation will run it.
    pub(super) fn fit(&self, plan: Plan) -> Plan {
        Plan { fetch: source::needs_fetching(&plan, self.broker.is_some()), cancelled: false, discarded: None, ..plan }
    }

    /// The plan's release, which this process can no longer change once its name is for another.
    pub(super) fn release(&self, plan: &Plan) -> Result<Release> {
        let identity = plan.identity();
        Ok(self.shelf.release(&plan.name)?.fenced(move |release| release.is_for(identity)))
    }

    /// Runs to the goal, and says what came of it.
    pub(super) fn run(&self, plan: Plan, goal: Goal, supply: &Supply, out: &mut dyn Write) -> Result<()> {
        let (release, name) = (self.release(&plan)?, plan.name.clone());
        let _span = info_span!("release", release = name).entered();
        let plan = self.fit(plan);
        if source::is_small(&plan) {
            wikiparq_backend::use_small_pages();
        }
        if release.plan().ok().flatten().as_ref() != Some(&plan) {
            release.put_plan(&plan)?;
        }
        release.delete(&[release.layout.failures()])?;
        let (is_pipe, is_url) = (source::is_pipe(&plan), source::is_url(&plan.source.location));
        let is_dump = plan.is_dump() && !is_url;
        self.shelf.advice.set(match is_pipe {
            true => "What is done is kept. To go on, pipe the same content into the same command".to_owned(),
            false => format!(
                "What is done is kept. To go on, run the same command again, or:  {}",
                self.shelf.command("resume", &name)
            ),
        });
        let Err(error) =
            session::with_heartbeat(&release, &self.lacks_workers, || self.reach(&release, plan, goal, supply, out))
        else {
            return Ok(());
        };
        if let Err(unrecorded) = self.record_failure(&release, &error) {
            warn!("the failure could not be recorded: {unrecorded:#}");
        }
        let mut advice = format!("To go on once the cause is gone:  {}", self.shelf.command("resume", &name));
        if is_dump && blames_source(&error) {
            advice +=
                "\nA source that has been mended or replaced is another source: run its command again with --restart";
        } else if is_url && blames_source(&error) {
            advice +=
                "\nIf the server's copy is at fault, give `release` another --mirror or URL: what is done is kept";
        } else if is_pipe {
            advice += "\nIf the source was not read to its end, run the first command again instead";
        }
        Err(anyhow!("{error:#}\n{advice}"))
    }

    fn reach(&self, release: &Release, mut plan: Plan, goal: Goal, supply: &Supply, out: &mut dyn Write) -> Result<()> {
        let Runner { shelf, running, broker, invocation, .. } = self;
        let setting = Setting {
            store: shelf.location.clone(),
            broker: broker.as_ref(),
            resources: &running.resources,
            screen: shelf.screen,
            invocation,
            lacks_workers: &self.lacks_workers,
        };
        let (mut mendings, mut may_stream_again) = (HashMap::<u64, u32>::new(), !source::is_pipe(&plan));
        loop {
            let (mut ending, ledger) = match session::run(&setting, release, &plan, goal, supply) {
                // Nothing tells where in a stream the wrong byte was.
                Err(error) if error.is::<BadDownload>() && plan.input() == Input::Stream && may_stream_again => {
                    ensure!(Published::find(release)?.is_none(), JobError::Stale);
                    warn!("{error:#}, and is downloaded once more");
                    (plan.epoch, may_stream_again) = (discard(release)?.epoch, false);
                    release.put_plan(&plan)?;
                    continue;
                }
                other => other?,
            };
            if let Ending::Doubtful { suspect, otherwise } = ending {
                let _meter = shelf.screen.spinner(format!("fetching again from byte {}", suspect.start));
                let times = mendings.entry(suspect.start).or_default();
                (plan.epoch, *times) = (end_epoch(release, false)?, *times + 1);
                if *times <= MAX_MENDINGS && mend::fetch_again(release, &plan, supply, suspect)? {
                    continue;
                }
                ending = *otherwise;
            }
            match ending {
                Ending::Reached => return self.conclude(release, &plan, &ledger, goal, out),
                Ending::Waiting { stage, on } => {
                    let (set, other) = (stage.set, on.set);
                    writeln!(
                        out,
                        "{set} is waiting: its claims_labels need the labels of {other}, which are not sorted yet."
                    )?;
                    return Ok(writeln!(
                        out,
                        "Run `wikiparq finalise --set {other}`, and then `wikiparq finalise --set {set}` again."
                    )?);
                }
                Ending::Failed(failures) => {
                    let describe = |failure: &Failure| {
                        format!(
                            "{} failed: {}",
                            failure.task.parse().map_or_else(|_| failure.task.clone(), |task| plan.describe(task)),
                            failure.cause
                        )
                    };
                    bail!(Failed { message: failures.iter().map(describe).join("\n"), failures });
                }
                Ending::MustStream => plan = self.stream_instead(release, plan)?,
                Ending::Replanned | Ending::Doubtful { .. } => plan = release.plan()?.ok_or(JobError::Stale)?,
            }
        }
    }

    /// Forgets what the chunks made of the source.
    fn stream_instead(&self, release: &Release, old: Plan) -> Result<Plan> {
        info!("{} cannot be read in ranges, so it is read from its start", old.source.location);
        let (layout, epoch) = (&release.layout, end_epoch(release, false)?);
        let plan = self.fit(Plan { input: Input::Stream.into(), epoch, ..old });
        release.put_plan(&plan)?;
        let work = release.holdings(&layout.work())?.own.into_iter();
        let is_stale = |path: &String| {
            ![layout.temporary(), layout.plan(), layout.heartbeat()].iter().any(|kept| path.starts_with(kept))
        };
        release.delete(&work.filter(is_stale).collect_vec())?;
        Ok(plan)
    }

    fn conclude(&self, release: &Release, plan: &Plan, ledger: &Ledger, goal: Goal, out: &mut dyn Write) -> Result<()> {
        let (name, took) = (&plan.name, || words::duration(self.began.elapsed().as_secs_f64()));
        let (chunks, groups) = (ledger.count(Stage::whole(Step::Partition)), ledger.count(Stage::whole(Step::Group)));
        let chunks = words::counted(chunks, "chunk");
        match goal {
            Goal::Release => {
                let manifest = info_span!("stage", otel.name = "promote").in_scope(|| {
                    let _meter = self.shelf.screen.spinner("promoting");
                    finish::promote(release, plan, ledger, Pointer::Leave)
                })?;
                ensure!(release.is_for(plan.identity())?, JobError::Stale);
                self.shelf.summarise(release, &manifest, self.began.elapsed().as_secs_f64(), out)?;
            }
            Goal::Partition => {
                writeln!(out, "Partitioned {name} in {}: {} COMPLETE\n", took(), chunks)?;
                let rows = ledger.tallies().by_table(|tally| tally.expected().max(0) as u64);
                let rows = rows.into_iter().filter(|&(table, _)| table != Table::ClaimsLabels || !plan.joins());
                let rows = rows.map(|(table, rows)| vec![table.to_string(), words::count(rows)]);
                writeln!(out, "{}\n", words::table(&["table", "rows"], 1, rows))?;
                writeln!(out, "Next:  {}", self.shelf.command("finalise", name))?;
            }
            Goal::Group if groups == 0 => {
                writeln!(out, "{name} is being finalised from its chunks, so there is nothing to group")?
            }
            Goal::Group => {
                writeln!(out, "Grouped {name} in {}: {chunks} in {}", took(), words::counted(groups, "group"))?
            }
            Goal::Finalise(only) => {
                Published::find(release)?.map(|published| views::refresh(release, &published.manifest)).transpose()?;
                for &set in plan.sets().iter().filter(|&&set| only.is_none_or(|only| only == set)) {
                    let rewritten = match cards::write(release, plan, ledger, set)? {
                        0 => String::new(),
                        count => format!("; {} brought up to date", words::counted(count as u64, "card")),
                    };
                    writeln!(out, "Finalised {set} of {name} in {}{rewritten}", took())?;
                }
            }
        }
        Ok(())
    }

    /// Drops the release's queued jobs, and leaves the cause for `status`.
    fn record_failure(&self, release: &Release, error: &anyhow::Error) -> Result<()> {
        let Some(plan) = release.plan()?.filter(|plan| !plan.cancelled) else { return Ok(()) };
        if Published::find(release)?.is_some() {
            return Ok(());
        }
        if error.is::<BadDownload>() {
            let epoch = discard(release)?.epoch;
            release.put_plan(&Plan { epoch, discarded: Some(true), ..plan })?;
        } else if self.broker.is_some() && error.is::<Failed>() {
            end_epoch(release, false)?;
        }
        let own = JobError::Fatal(format!("{error:#}")).into_failure(
            Stage::whole(Step::Check).task(0),
            &wikiparq_backend::process_name(),
            1,
        );
        let own = [Failure { task: "coordinator".into(), ..own }];
        let failures = error.downcast_ref::<Failed>().map_or(&own[..], |failed| &failed.failures);
        let draft = |(number, failure)| {
            release.draft_of(&release.layout.failure(&self.invocation, number), &sealed::encode(failure))
        };
        Ok(release.store.commit(failures.iter().enumerate().map(draft).try_collect()?)?)
    }
}

fn blames_source(error: &anyhow::Error) -> bool {
    let in_job = error
        .downcast_ref::<Failed>()
        .is_some_and(|failed| failed.failures.iter().any(|failure| failure.kind() == Kind::BadSource));
    in_job || matches!(error.downcast_ref(), Some(JobError::BadSource { .. }))
}
