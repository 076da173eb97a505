//! Every ordering rule of a release: its stages, and which must be complete before which.

use wikiparq_proto::{Input, Plan, Set, Stage, Step, Table};

/// The order of processed tables without a release.
const ALONE: [Table; 6] =
    [Table::Labels, Table::Descriptions, Table::Aliases, Table::Links, Table::Claims, Table::ClaimsLabels];
/// The tables that wait for claims. Labels lead, because both sets' claims_labels wait for them in turn.
const OTHERS: [Table; 6] =
    [Table::Labels, Table::Names, Table::Descriptions, Table::Aliases, Table::Links, Table::Entities];
/// The first steps of a derived table. The others begin with their survey.
const DERIVING: [Step; 3] = [Step::Prepare, Step::Derive, Step::Survey];
const MERGING: [Step; 4] = [Step::Compact, Step::Resurvey, Step::Sort, Step::Seal];

/// Stages, each after all that it waits for.
#[derive(Clone, Default)]
pub(super) struct Order {
    pub(super) stages: Vec<(Stage, Vec<usize>)>,
}

/// Stages that must all be complete, as indexes.
type Barrier = Vec<usize>;

impl Order {
    pub(super) fn of(plan: &Plan) -> Order {
        let mut order = Order::default();
        let arranged = order.source(plan);
        let unmapped = order.table(plan, Set::Both, Table::Unmapped, &arranged);
        let sorted = match plan.input() {
            Input::ProcessedAlone => vec![order.alone(plan, arranged)],
            _ => order.both_sets(plan, &arranged),
        };
        for (&set, sorted) in plan.sets().iter().zip(sorted) {
            let published = Table::PUBLIC.into_iter().filter(|&table| plan.publishes(table));
            let figures: Barrier =
                published.flat_map(|table| order.add(Stage::of(set, table, Step::Figures), &sorted)).collect();
            order.add(Stage::finish(set), &[figures, sorted, unmapped.clone()].concat());
        }
        order
    }

    /// From the source to runs that are ready to be finalised.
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
        let repeats_settled = self.table(plan, Set::Both, Table::Revisions, &checked);
        self.chain([Step::Arrange, Step::Group].map(Stage::whole), &repeats_settled)
    }

    /// Returns, for each set, the barrier after which all its tables are sorted.
    fn both_sets(&mut self, plan: &Plan, arranged: &Barrier) -> Vec<Barrier> {
        let (mut labels, mut others) = (Barrier::new(), Vec::new());
        for set in Set::EACH {
            // Claims first: their scratch, the largest, is gone before any other table's parts are written.
            let claims = self.table(plan, set, Table::Claims, arranged);
            let refs = self.table(plan, set, Table::Refs, &claims);
            // A survey moves no rows, and is one long job, so it does not wait its turn.
            let sorted = OTHERS.map(|table| (table, self.table_surveyed_after(plan, set, table, arranged, &refs)));
            labels
                .extend(sorted.iter().filter(|(table, _)| *table == plan.label_table()).flat_map(|(_, sorted)| sorted));
            others.push(sorted.into_iter().flat_map(|(_, sorted)| sorted).collect::<Barrier>());
        }
        let join = |(set, own): (Set, Barrier)| match plan.joins() {
            true => self.table(plan, set, Table::ClaimsLabels, &[own, labels.clone()].concat()),
            false => own,
        };
        Set::EACH.into_iter().zip(others).map(join).collect()
    }

    /// All six tables are compacted, and then sorted, one after another.
    fn alone(&mut self, plan: &Plan, arranged: Barrier) -> Barrier {
        let built = ALONE.into_iter().filter(|&table| plan.builds(table));
        let stages = |steps: &'static [Step]| {
            built.clone().flat_map(|table| steps.iter().map(move |&step| Stage::of(Set::Main, table, step)))
        };
        self.chain(
            stages(&[Step::Survey, Step::Compact, Step::Resurvey]).chain(stages(&[Step::Sort, Step::Seal])),
            &arranged,
        )
    }

    /// The stages of one table. If the plan does not build it, `after` comes straight back.
    fn table(&mut self, plan: &Plan, set: Set, table: Table, after: &Barrier) -> Barrier {
        self.table_surveyed_after(plan, set, table, after, after)
    }

    /// As [`Order::table`], where the steps up to the survey wait only for `first`.
    fn table_surveyed_after(
        &mut self,
        plan: &Plan,
        set: Set,
        table: Table,
        first: &Barrier,
        after: &Barrier,
    ) -> Barrier {
        if !plan.builds(table) {
            return after.clone();
        }
        let stages = |steps: &'static [Step]| steps.iter().map(move |&step| Stage::of(set, table, step));
        let is_derived = matches!(table, Table::Refs | Table::ClaimsLabels);
        let surveyed = self.chain(stages(if is_derived { &DERIVING } else { &[Step::Survey] }), first);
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
