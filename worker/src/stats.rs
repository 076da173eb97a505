//! A worker's metrics.

use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use strum::VariantArray;
use wikiparq_proto::{Record, Step, Table};

const JOBS: &str = "wikiparq_jobs_total";
const DURATION: &str = "wikiparq_job_duration_seconds";
const JSON_BYTES: &str = "wikiparq_json_bytes_total";
const ENTITIES: &str = "wikiparq_entities_total";
const ROWS: &str = "wikiparq_rows_written_total";
const SLOTS: &str = "wikiparq_worker_slots";
const BUSY: &str = "wikiparq_worker_busy_slots";

/// How a delivery ended.
#[derive(Clone, Copy, strum::Display, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Outcome {
    Done,
    /// The task had been done already.
    Duplicate,
    Retried,
    /// The job was cancelled, or has to wait for an input.
    Dropped,
    Failed,
}

/// Registers every series, so that each is exported before its first job.
pub fn register_metrics() {
    describe_counter!(JOBS, "Deliveries of jobs, by kind and outcome");
    describe_histogram!(DURATION, "Time from taking a job to its record");
    describe_counter!(JSON_BYTES, "Bytes of JSON parsed");
    describe_counter!(ENTITIES, "Entities parsed");
    describe_counter!(ROWS, "Rows written to parts");
    describe_gauge!(SLOTS, "Jobs that this process can work on at once");
    describe_gauge!(BUSY, "Jobs that this process is working on");
    for &step in Step::VARIANTS.iter().filter(|step| step.is_job()) {
        _ = histogram!(DURATION, "kind" => <&str>::from(step));
        for &outcome in Outcome::VARIANTS {
            counter!(JOBS, "kind" => <&str>::from(step), "outcome" => <&str>::from(outcome)).increment(0);
        }
    }
    [JSON_BYTES, ENTITIES, ROWS].into_iter().for_each(|name| counter!(name).increment(0));
    [SLOTS, BUSY].into_iter().for_each(|name| gauge!(name).set(0));
}

pub(crate) fn count_job(step: Step, outcome: Outcome, took: Duration) {
    counter!(JOBS, "kind" => <&str>::from(step), "outcome" => <&str>::from(outcome)).increment(1);
    if matches!(outcome, Outcome::Done) {
        histogram!(DURATION, "kind" => <&str>::from(step)).record(took);
    }
}

pub(crate) fn count_record(step: Step, record: &Record) {
    counter!(JSON_BYTES).increment(record.notes.as_ref().map_or(0, |notes| notes.json_bytes));
    let entities = record.tallies.iter().filter(|tally| tally.table() == Table::Entities);
    counter!(ENTITIES).increment(entities.map(|tally| tally.parsed).sum());
    if step == Step::Sort {
        counter!(ROWS).increment(record.parts.iter().map(|part| part.rows).sum());
    }
}

pub(crate) fn set_slots(slots: usize) {
    gauge!(SLOTS).set(slots as f64);
}

pub(crate) fn add_busy(change: f64) {
    gauge!(BUSY).increment(change);
}
