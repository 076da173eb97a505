//! Closes a table: checks its parts against its sidecars, lists them, and has its scratch deleted.

use std::collections::BTreeMap;

use wikiparq_proto::{Part, Step, Table};
use wikiparq_release::Result;

use super::{merge, sort};
use crate::context::{Context, Output};

pub(super) fn run(context: &Context) -> Result<Output> {
    let (release, (set, table)) = (context.release, context.home());
    let survey = context.last_survey()?.1;
    let sorts = (0..survey.assignments()).map(|index| context.task.stage.at(Step::Sort).task(index));
    let mut output = Output::default();
    let mut keys = BTreeMap::<String, Vec<Part>>::new();
    for record in release.records(context.plan_id, sorts)? {
        record.parts.into_iter().for_each(|part| keys.entry(part.key.clone()).or_default().push(part));
        for (path, count) in record.unmapped_paths {
            sort::count_path(&mut output.record.unmapped_paths, path, count);
        }
    }
    for (key, listed) in survey.key_rows {
        let mut parts = keys.remove(&key).unwrap_or_default();
        merge::check_rows(set, table, &key, parts.iter().map(|part| part.rows + part.dropped).sum(), listed)?;
        parts.sort_by(|a, b| a.path.cmp(&b.path));
        // A key whose rows were all superseded has no folder. Promotion sweeps its empty parts away.
        let keeps_empty = context.plan.includes(table) && parts.iter().any(|part| part.rows > 0);
        output.record.parts.extend(parts.into_iter().filter(|part| keeps_empty || part.rows > 0));
    }
    // The claims' scratch goes when their refs have been collected.
    let finished: &[Table] = match table {
        Table::Claims if context.plan.builds(Table::Refs) => &[],
        Table::Refs => &[Table::Claims, Table::Refs],
        _ => &[table],
    };
    output.needless = finished
        .iter()
        .flat_map(|&table| [release.layout.results(set, table), release.layout.scratch(set, table)])
        .collect();
    Ok(output)
}
