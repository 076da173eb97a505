//! The stages of a release, and which must be complete before which. Tables say in their specs what they wait for.

use std::collections::BTreeMap;

use itertools::Itertools;
use wikiparq_proto::{Input, Plan, Set, Stage, Step, Table};

/// The table that finds repeated ids. It is sorted before the chunks are grouped, because a group no longer says which
/// chunk a row came from.
const REPEATS: Table = Table::Revisions;
/// The first steps of a derived table. Other tables begin with their survey.
const DERIVING: [Step; 3] = [Step::Prepare, Step::Derive, Step::Survey];
const MERGING: [Step; 4] = [Step::Compact, Step::Resurvey, Step::Sort, Step::Seal];

/// Every stage with the indexes of the stages that it waits for, which all come before it.
#[derive(Clone, Default)]
pub(super) struct Order {
    pub(super) stages: Vec<(Stage, Vec<usize>)>,
}

/// Stages that must all be complete, as indexes.
type Barrier = Vec<usize>;
/// For each table, the barrier that is complete once the table is sorted.
type Sorted = BTreeMap<(Set, Table), Barrier>;

impl Order {
    pub(super) fn of(plan: &Plan) -> Order {
        let mut order = Order::default();
        let arranged = order.source(plan);
        let sorted = match plan.input() {
            Input::ProcessedAlone => order.alone(plan, &arranged),
            _ => order.by_specs(plan, &arranged),
        };
        let all_of = |set: Set| -> Barrier {
            sorted.iter().filter(|((home, _), _)| *home == set).flat_map(|(_, sealed)| sealed.clone()).collect()
        };
        for &set in plan.sets() {
            let with_cards = Table::public().filter(|&table| plan.includes(table));
            let figures: Barrier =
                with_cards.flat_map(|table| order.add(Stage::of(set, table, Step::Figures), &all_of(set))).collect();
            order.add(Stage::finish(set), &[figures, all_of(set), all_of(Set::Both)].concat());
        }
        order
    }

    /// Adds the stages from the source to runs that are ready to be finalised.
    fn source(&mut self, plan: &Plan) -> Barrier {
        let mut whole = self.add(Stage::whole(Step::Fetch), &[]);
        if plan.input() == Input::Stream {
            whole.extend(self.add(Stage::whole(Step::Ingest), &[]));
        }
        // Chunks start on the pieces that have arrived, so partition waits for no whole stage.
        whole.extend(self.add(Stage::whole(Step::Partition), &[]));
        // A wrong byte that a chunk finds costs one piece, and one that the checksum finds costs the download.
        if plan.source.sha1.is_some() {
            whole = self.add(Stage::whole(Step::Checksum), &whole);
        }
        let checked = self.add(Stage::whole(Step::Check), &whole);
        let repeats_settled = self.table(plan, (Set::Both, REPEATS), &checked, &checked);
        self.chain([Step::Arrange, Step::Group].map(Stage::whole), &repeats_settled)
    }

    /// Each table is sorted after those that its spec waits for.
    fn by_specs(&mut self, plan: &Plan, arranged: &Barrier) -> Sorted {
        let mut sorted = Sorted::new();
        for (set, table) in homes(plan) {
            let spec = table.spec();
            let own = spec.waits_for.iter().map(|&before| (before.home(set), before));
            let both = plan.sets().iter().cartesian_product(spec.waits_in_both_sets);
            let awaited = own.chain(both.map(|(&set, &before)| (before.home(set), before)));
            let after: Barrier = awaited.flat_map(|home| sorted[&home].clone()).collect();
            let after = if after.is_empty() { arranged } else { &after };
            sorted.insert((set, table), self.table(plan, (set, table), arranged, after));
        }
        sorted
    }

    /// Processed tables without a release are all compacted, and then sorted, one after another.
    fn alone(&mut self, plan: &Plan, arranged: &Barrier) -> Sorted {
        let mut sorted = Sorted::new();
        for home in homes(plan).filter(|&(set, _)| set == Set::Both) {
            sorted.insert(home, self.table(plan, home, arranged, arranged));
        }
        let built = plan.processed_tables().filter(|&table| plan.builds(table)).collect_vec();
        let stages = |steps: &'static [Step]| {
            built.iter().flat_map(move |&table| steps.iter().map(move |&step| Stage::of(Set::Main, table, step)))
        };
        let compacting = stages(&[Step::Survey, Step::Compact, Step::Resurvey]);
        let last = self.chain(compacting.chain(stages(&[Step::Sort, Step::Seal])), arranged);
        sorted.insert((Set::Main, built.last().copied().unwrap_or_default()), last);
        sorted
    }

    /// Adds the stages of one table. If the plan does not build the table, returns `after` unchanged.
    fn table(&mut self, plan: &Plan, (set, table): (Set, Table), arranged: &Barrier, after: &Barrier) -> Barrier {
        if !plan.builds(table) {
            return after.clone();
        }
        let stages = |steps: &'static [Step]| steps.iter().map(move |&step| Stage::of(set, table, step));
        let surveyed = match plan.derives(table) {
            true => self.chain(stages(&DERIVING), after),
            // A survey moves no rows, and is one long job, so it does not wait its turn.
            false => self.chain(stages(&[Step::Survey]), arranged),
        };
        self.chain(stages(&MERGING), &[after.clone(), surveyed].concat())
    }

    fn chain(&mut self, stages: impl IntoIterator<Item = Stage>, after: &Barrier) -> Barrier {
        stages.into_iter().fold(after.clone(), |after, stage| self.add(stage, &after))
    }

    fn add(&mut self, stage: Stage, after: &[usize]) -> Barrier {
        self.stages.push((stage, after.to_vec()));
        vec![self.stages.len() - 1]
    }
}

/// Every table of every set, each after all that it waits for. Jobs are sent in this order.
fn homes(plan: &Plan) -> impl Iterator<Item = (Set, Table)> + use<> {
    let tables = Table::ALL.into_iter().filter(|&table| table != REPEATS);
    let homes = plan.sets().iter().cartesian_product(tables).map(|(&set, table)| (table.home(set), table));
    homes.unique().sorted_by_key(|&(set, table)| (round(table), set != Set::Both, set, depth(table)))
}

/// How many times the two sets have to wait for each other before a table can be sorted.
fn round(table: Table) -> usize {
    let own = table.spec().waits_for.iter().map(|&before| round(before));
    own.chain(table.spec().waits_in_both_sets.iter().map(|&before| round(before) + 1)).max().unwrap_or(0)
}

/// How many tables of its own set have to be sorted one after another before this one.
fn depth(table: Table) -> usize {
    table.spec().waits_for.iter().map(|&before| depth(before) + 1).max().unwrap_or(0)
}
