//! Fuzzes what a worker decodes before it trusts anything: a job, and the plan that it names.

#![no_main]

use wikiparq_proto::{Job, Layout, Message, Plan, Set, Table, Task, checksummed};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(job) = Job::decode(bytes) {
        assert_eq!(Job::decode(&job.encode_to_vec()[..]).as_ref(), Ok(&job));
        if let (Ok(task), Ok(layout)) = (job.task.parse::<Task>(), Layout::new(&job.release)) {
            assert_eq!(task.to_string().parse().ok(), Some(task));
            check_paths(&layout, task, &job.invocation);
        }
    }
    check_checksum(bytes);
});

fn check_paths(layout: &Layout, task: Task, key: &str) {
    let (Task { stage, index }, table) = (task, task.stage.table.unwrap_or_default());
    let paths = [
        layout.record(task),
        layout.piece(task),
        layout.assignment(task),
        layout.card(stage.set, table),
        layout.part(stage, true, key, index, index),
        layout.part(stage, false, key, index, index),
        layout.partition_file(index, stage.set, table, key),
        layout.shared_runs(stage.step, index, stage.set, table),
        layout.sidecar(stage.step, index, stage.set, table),
    ];
    for path in paths {
        let segments: Vec<&str> = path.split('/').collect();
        assert!(matches!(segments[..], ["_work", name, _, ..] | [name, _, ..] if name == layout.name()), "{path}");
        assert!(!segments.iter().any(|segment| matches!(*segment, "." | "..")), "{path}");
    }
}

fn check_checksum(bytes: &[u8]) {
    let mut stored = checksummed::append(bytes.to_vec());
    let plan = checksummed::decode::<Plan>(&stored);
    assert_eq!(plan, Plan::decode(bytes).ok());
    if let Some(plan) = plan {
        let last = plan.chunk_count().unwrap_or(0).saturating_sub(1);
        for range in [plan.chunk_range(last), plan.piece_range(plan.fetch_count())] {
            assert!(range.start <= range.end && range.end <= plan.source.size);
        }
        assert!(plan.partitioned(last).iter().all(|&(_, table)| plan.builds(table)));
        assert!(plan.sets().contains(&Set::Main) && plan.includes(Table::Unmapped));
        assert_eq!(checksummed::decode::<Plan>(&checksummed::encode(&plan)).map(|again| again.id()), Some(plan.id()));
    }
    let bit = checksummed::checksum(bytes) as usize % (stored.len() * 8);
    stored[bit / 8] ^= 1 << (bit % 8);
    assert_eq!(checksummed::decode::<Plan>(&stored), None);
}
