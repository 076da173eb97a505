//! The planner's rules hold in whatever order tasks complete.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use wikiparq::planner::{Goal, Planner};
use wikiparq_proto::{Input, ListedChunk, Piece, Plan, Record, Set, Stage, Step, Table, Task};
use wikiparq_release::Ledger;

use crate::seeds::for_each_seed;

/// The tables that are sorted between a set's claims and its claims_labels.
const OTHERS: [Table; 6] =
    [Table::Labels, Table::Descriptions, Table::Aliases, Table::Links, Table::Entities, Table::Names];

/// When each task became ready and when it completed, on one clock.
#[derive(Default)]
struct History {
    ledger: Ledger,
    times: BTreeMap<Task, (u32, u32)>,
    now: u32,
}

impl History {
    /// Completes ready tasks until the planner has no more. Returns whether the goal is reached.
    fn run(&mut self, plan: &Plan, goal: Goal, rng: &mut Rng) -> bool {
        let (planner, mut running) = (Planner::new(plan, goal), BTreeMap::<Task, (u32, u64)>::new());
        loop {
            self.now += 1;
            let states = planner.states(&self.ledger);
            let ready = states.iter().flat_map(|state| {
                let is_endless = state.is_open && state.stage.step == Step::Ingest;
                (0..if is_endless { state.done + 1 } else { state.ready }).map(|index| state.stage.task(index))
            });
            for task in ready.filter(|&task| !self.ledger.has(task)) {
                // Durations differ by orders of magnitude, so that one task can fall behind whole stages.
                running.entry(task).or_insert_with(|| (self.now, u64::from(self.now) + (1 << rng.u32(..10))));
            }
            let Some((&task, &(released, _))) = running.iter().min_by_key(|(_, (_, due))| *due) else {
                return states.iter().all(|state| state.is_complete || !state.is_wanted);
            };
            running.remove(&task);
            self.times.insert(task, (released, self.now));
            self.ledger.insert(task, random_record(task, rng));
        }
    }

    fn times_of(&self, chosen: impl Fn(Stage) -> bool) -> impl Iterator<Item = (Task, (u32, u32))> {
        self.times.iter().filter(move |(task, _)| chosen(task.stage)).map(|(&task, &times)| (task, times))
    }

    #[track_caller]
    fn assert_order(&self, earlier: impl Fn(Stage) -> bool, later: impl Fn(Stage) -> bool) {
        let last = self.times_of(earlier).max_by_key(|(_, (_, completed))| *completed);
        let first = self.times_of(later).min_by_key(|(_, (released, _))| *released);
        if let (Some((last, (_, completed))), Some((first, (released, _)))) = (last, first) {
            assert!(completed < released, "{first} was released before {last} had completed");
        }
    }

    /// Checks that no work was left out, which would meet any rule, and that a table's steps follow each other.
    fn assert_whole(&self, plan: &Plan) {
        let stages: BTreeSet<Stage> = self.times.keys().map(|task| task.stage).collect();
        for &stage in stages.iter().filter(|stage| stage.table.is_some()) {
            let preceding = if stage.table == Some(Table::Revisions) { Step::Check } else { Step::Group };
            self.assert_order(|other| other.step <= preceding, |other| other == stage);
            self.assert_order(|other| other.at(stage.step) == stage && other.step < stage.step, |other| other == stage);
            let record = self.ledger.only(stage).unwrap();
            let assigned = match stage.step {
                Step::Prepare => Step::Derive,
                Step::Survey if record.compacting() => Step::Compact,
                Step::Survey | Step::Resurvey => Step::Sort,
                _ => continue,
            };
            assert_eq!(self.ledger.count(stage.at(assigned)), record.assignments(), "{stage}");
        }
        for &set in plan.sets() {
            for table in Table::ALL.into_iter().filter(|&table| plan.builds(table)) {
                assert!(self.ledger.sealed(set, table).is_some(), "{set} {table} was never sealed");
            }
            let finish = Stage::finish(set);
            assert!(stages.contains(&finish));
            self.assert_order(|stage| stage.table.is_some() && stage.set == set, |stage| stage == finish);
        }
    }
}

fn random_record(task: Task, rng: &mut Rng) -> Record {
    let last = task.stage.step == Step::Ingest && rng.u32(..3) == 0;
    Record {
        assignments: Some(rng.u32(..4)),
        compacting: Some(rng.bool()),
        group_bounds: (0..rng.u32(..4)).collect(),
        piece: Some(Piece { last, ..Piece::default() }),
        ..Record::default()
    }
}

fn random_plan(input: Input, rng: &mut Rng) -> Plan {
    let mut plan = Plan { input: input.into(), chunk_size: 1 << 20, fetch: rng.bool(), ..Plan::default() };
    plan.source.size = rng.u64(1..6 << 20);
    if !plan.is_dump() {
        plan.chunks = vec![ListedChunk::default(); rng.usize(1..5)];
    }
    if rng.u32(..3) == 0 {
        plan.filters.tables = Table::public().filter(|_| rng.bool()).map(|table| table.to_string()).collect();
    }
    if input == Input::Ranges && rng.u32(..3) == 0 {
        plan.filters.claims = vec!["P31".into()];
    }
    plan
}

fn is_of(set: Set, tables: &[Table]) -> impl Fn(Stage) -> bool {
    move |stage| {
        stage.set == set && stage.step != Step::Figures && stage.table.is_some_and(|table| tables.contains(&table))
    }
}

#[test]
fn claims_come_first_and_claims_labels_wait_for_both_sets_labels() {
    for_each_seed(500, |rng| {
        let input = rng.choice([Input::Ranges, Input::Stream, Input::Processed, Input::Subset]).unwrap();
        let (plan, mut history) = (random_plan(input, rng), History::default());
        let earlier_commands =
            [Goal::Partition, Goal::Group, Goal::Finalise(Some(Set::Main)), Goal::Finalise(Some(Set::Scholar))];
        for _ in 0..rng.u32(..3) {
            history.run(&plan, rng.choice(earlier_commands).unwrap(), rng);
        }
        assert!(history.run(&plan, Goal::Release, rng), "the planner is stuck");

        history.assert_whole(&plan);
        for set in Set::EACH {
            history.assert_order(is_of(Set::Both, &[Table::Revisions]), |stage| stage.set == set);
            history.assert_order(is_of(set, &[Table::Claims]), is_of(set, &[Table::Refs]));
            // A survey only reads sidecars. It is compacting and sorting that must wait.
            let moves_other_rows = |stage: Stage| is_of(set, &OTHERS)(stage) && stage.step != Step::Survey;
            history.assert_order(is_of(set, &[Table::Claims, Table::Refs]), moves_other_rows);
            history.assert_order(is_of(set, &[Table::Claims, Table::Refs]), is_of(set, &[Table::ClaimsLabels]));
            for labelled in Set::EACH {
                history.assert_order(
                    is_of(labelled, &[plan.derivation_input(Table::Labels)]),
                    is_of(set, &[Table::ClaimsLabels]),
                );
            }
        }
    });
}

#[test]
fn one_set_waits_for_the_labels_of_the_other() {
    for_each_seed(20, |rng| {
        let plan = Plan { filters: Default::default(), ..random_plan(Input::Ranges, rng) };
        let mut history = History::default();
        assert!(!history.run(&plan, Goal::Finalise(Some(Set::Main)), rng));
        assert_eq!(history.times_of(is_of(Set::Main, &[Table::ClaimsLabels])).count(), 0);
        assert!(history.run(&plan, Goal::Finalise(Some(Set::Scholar)), rng));
        assert!(history.run(&plan, Goal::Finalise(Some(Set::Main)), rng));
    });
}

#[test]
fn without_a_release_all_tables_are_compacted_and_then_sorted_one_by_one() {
    use Table::{Aliases, Claims, ClaimsLabels, Descriptions, Labels, Links};
    for_each_seed(200, |rng| {
        let (plan, mut history) = (random_plan(Input::ProcessedAlone, rng), History::default());
        assert!(history.run(&plan, Goal::Release, rng), "the planner is stuck");

        history.assert_whole(&plan);
        let tables = [Labels, Descriptions, Aliases, Links, Claims, ClaimsLabels];
        let place = |stage: Stage| {
            let index = tables.iter().position(|&table| is_of(Set::Main, &[table])(stage))?;
            Some(index + if stage.step >= Step::Sort { tables.len() } else { 0 })
        };
        for turn in 0..2 * tables.len() {
            history.assert_order(|stage| place(stage) == Some(turn), |stage| place(stage) > Some(turn));
        }
    });
}
