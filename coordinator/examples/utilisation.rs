//! How busy the real planner keeps 64 one-thread workers on the full dump. The job times are simulated.
//!
//! `cargo run --release --example utilisation`
//!
//! A worker is busy while it holds a job. Jobs are taken in the order in which they were sent. The constants
//! and [`shape`] are the assumptions: none of it was measured on a cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use fastrand::Rng;
use wikiparq::planner::{Goal, Planner};
use wikiparq_proto::{Plan, Record, Set, Stage, Step, Table, Task};
use wikiparq_release::Ledger;
use wikiparq_tables::sort::survey::share_out;

const WORKERS: usize = 64;
const CHUNKS: f64 = 2200.0;
const CHUNK_JSON: f64 = 800e6;
const JSON: f64 = CHUNKS * CHUNK_JSON;
const PART_BYTES: f64 = 500e6;
/// A chunk fills about this many runs, and each has a block for every key.
const RUNS_PER_CHUNK: f64 = 4.0;
const MAIN_SHARE: f64 = 0.62;
/// Each job takes up to this much longer or shorter.
const JITTER: f64 = 0.2;

// Processor seconds.
const PARTITION_PER_GB: f64 = 1.9;
const JOIN_PER_GB: f64 = 0.02;
const SURVEY_PER_BLOCK: f64 = 1e-6;
/// The seconds to count the ids that have `en` and `mul` terms.
const COVERAGE: f64 = 3.0;

// S3 and the broker.
const REQUEST_SECONDS: f64 = 0.03;
const REQUESTS_AT_ONCE: f64 = 16.0;
const SIDECARS_AT_ONCE: f64 = 96.0;
/// A job's requests, made one after another: the record and the plan twice, the assignment, the commit, the record and
/// the reply.
const REQUESTS_PER_JOB: f64 = 8.0;
const BYTES_PER_SECOND: f64 = 100e6;
/// Compression ratios: JSON to gzip, and packed rows to scratch or Parquet.
const GZIP_RATIO: f64 = 12.0;
const SCRATCH_RATIO: f64 = 3.5;

/// A table's packed rows as a share of the JSON, the seconds to sort them per GB of JSON, and its keys.
fn shape(table: Table) -> (f64, f64, u32) {
    match table {
        Table::Claims => (0.17, 0.55, 1),
        Table::Descriptions => (0.09, 0.25, 400),
        Table::Labels => (0.025, 0.1, 400),
        Table::ClaimsLabels => (0.008, 0.03, 400),
        Table::Aliases => (0.003, 0.015, 300),
        Table::Links => (0.002, 0.015, 500),
        Table::Entities => (0.004, 0.015, 1),
        Table::Revisions => (0.003, 0.015, 1),
        Table::Refs => (0.002, 0.01, 1),
        Table::Unmapped | Table::Names => (0.0, 0.0, 0),
    }
}

/// The packed bytes of a stage's table.
fn bytes_of(stage: Stage) -> f64 {
    JSON * share_of(stage.set) * shape(stage.table.unwrap_or_default()).0
}

fn share_of(set: Set) -> f64 {
    match set {
        Set::Main => MAIN_SHARE,
        Set::Scholar => 1.0 - MAIN_SHARE,
        Set::Both => 1.0,
    }
}

/// The bytes of each job of a table's sort, as a survey shares them out. Keys' sizes follow Zipf's law.
fn sorts(stage: Stage) -> Vec<f64> {
    let table = stage.table.unwrap_or_default();
    let part_bytes = match table {
        Table::Refs | Table::Revisions => f64::from(32 << 20),
        Table::Descriptions => 6.0 * PART_BYTES,
        _ => 3.0 * PART_BYTES,
    };
    let weights = (1..=shape(table).2).map(|rank| 1.0 / f64::from(rank));
    let total: f64 = weights.clone().sum();
    let parts = weights.map(|weight| bytes_of(stage) * weight / total).flat_map(|bytes| {
        let parts = (bytes / part_bytes).ceil();
        vec![bytes / parts; parts as usize]
    });
    share_out(parts.collect(), |&bytes| bytes as u64).iter().map(|job| job.iter().sum()).collect()
}

/// The number of join jobs: each range of refs meets eight batches of languages.
fn joins(set: Set) -> usize {
    8 * sorts(Stage::of(set, Table::Refs, Step::Sort)).len()
}

/// The seconds that a task takes, and its record. Ids are taken to be nearly in order, so nothing is compacted.
fn simulate(task: Task, counts_transfers: bool) -> (f64, Record) {
    let (stage, table) = (task.stage, task.stage.table.unwrap_or_default());
    let requests = |count: f64| (count / REQUESTS_AT_ONCE).ceil() * REQUEST_SECONDS;
    let transfer = |bytes: f64| if counts_transfers { bytes / BYTES_PER_SECOND } else { 0.0 };
    let (packed_share, sort_per_gb, keys) = shape(table);
    let (writers, runs) = match table {
        Table::ClaimsLabels => (joins(stage.set) as f64, joins(stage.set) as f64 / 8.0),
        _ => (CHUNKS, CHUNKS * RUNS_PER_CHUNK),
    };
    let (seconds, assignments) = match stage.step {
        Step::Partition => {
            let packed: f64 = Table::ALL.iter().map(|&table| CHUNK_JSON * shape(table).0).sum();
            (PARTITION_PER_GB * CHUNK_JSON / 1e9 + transfer(CHUNK_JSON / GZIP_RATIO + packed / SCRATCH_RATIO), 0)
        }
        Step::Prepare if table == Table::Refs => ((2.0 * CHUNKS / 1000.0).ceil() * REQUEST_SECONDS, 0),
        Step::Prepare => (requests(writers), joins(stage.set)),
        Step::Derive => (JOIN_PER_GB * JSON * share_of(stage.set) / 1e9 / writers, 0),
        Step::Survey => {
            let (jobs, blocks) = (sorts(stage).len(), runs * f64::from(keys) + bytes_of(stage) / 1e6);
            (
                (writers / SIDECARS_AT_ONCE).ceil() * REQUEST_SECONDS
                    + blocks * SURVEY_PER_BLOCK
                    + requests(jobs as f64),
                jobs,
            )
        }
        Step::Sort => {
            let bytes = sorts(stage)[task.index as usize];
            (sort_per_gb * bytes / packed_share / 1e9 + transfer(2.0 * bytes / SCRATCH_RATIO), 0)
        }
        // The scratch folders are listed side by side, a thousand files at a time, and then all are deleted at once.
        // Those requests are ten times as slow as others. The claims' scratch goes with the refs'.
        Step::Seal => {
            let rounds = if table == Table::Claims { 0.0 } else { (writers / 1000.0).ceil() + 1.0 };
            (requests(sorts(stage).len() as f64) + rounds * 10.0 * REQUEST_SECONDS, 0)
        }
        Step::Figures if matches!(table, Table::Labels | Table::Descriptions) => (COVERAGE, 0),
        _ => (0.0, 0),
    };
    (
        seconds + REQUESTS_PER_JOB * REQUEST_SECONDS,
        Record { assignments: Some(assignments as u32), ..Record::default() },
    )
}

/// The seconds that a release takes, and the share of them for which the average worker is busy.
fn release(workers: usize, counts_transfers: bool) -> (f64, f64) {
    let mut plan = Plan { chunk_size: CHUNK_JSON as u64, part_size: PART_BYTES as u64, ..Plan::default() };
    plan.source.size = JSON as u64;
    let (planner, mut ledger, mut rng) = (Planner::new(&plan, Goal::Release), Ledger::default(), Rng::with_seed(0));
    let (mut issued, mut queue) = (BTreeMap::<Stage, u32>::new(), VecDeque::new());
    let mut running = BinaryHeap::<Reverse<(u64, Task)>>::new();
    let (mut now_ms, mut busy_ms) = (0, 0);
    loop {
        for state in planner.states(&ledger) {
            let issued = issued.entry(state.stage).or_default();
            queue.extend((*issued..state.ready).map(|index| state.stage.task(index)));
            *issued = state.ready.max(*issued);
        }
        while let Some(task) = queue.pop_front_if(|_| running.len() < workers) {
            let jitter = 1.0 + JITTER * (2.0 * rng.f64() - 1.0);
            let takes_ms = (simulate(task, counts_transfers).0 * jitter * 1000.0) as u64;
            busy_ms += if task.stage.step.is_job() { takes_ms } else { 0 };
            running.push(Reverse((now_ms + takes_ms, task)));
        }
        let Some(Reverse((ends_ms, task))) = running.pop() else { break };
        now_ms = ends_ms;
        ledger.insert(task, simulate(task, counts_transfers).1);
    }
    assert!(planner.states(&ledger).iter().all(|state| state.is_complete));
    (now_ms as f64 / 1000.0, busy_ms as f64 / (now_ms * workers as u64) as f64)
}

fn main() {
    println!("{CHUNKS} chunks on {WORKERS} one-thread workers, simulated:");
    for (counts_transfers, network) in [(false, "bytes move in no time"), (true, "each worker moves 100 MB/s")] {
        let (seconds, busy) = release(WORKERS, counts_transfers);
        println!("  {:.1}% busy for {seconds:.0} s if {network}", busy * 100.0);
    }
}
