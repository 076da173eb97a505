//! A dataset card for each set and table.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value as Json, json};
use wikiparq_backend::in_parallel;
use wikiparq_proto::{Figures, Filters, Layout, Part, Plan, Set, Stage, Step, Table, Task, UNSPLIT};
use wikiparq_tables::schema::{self, Kind};
use wikiparq_worker::{Release, default_key, figures_basis};

use super::types::{short_type, templates};
use crate::planner::Ledger;
use crate::{source, words};

const MAX_CELL_CHARACTERS: usize = 120;

/// Renders a set's cards, and writes those that differ. Returns how many did.
pub(crate) fn write(release: &Release, plan: &Plan, ledger: &Ledger, set: Set) -> Result<usize> {
    let mut templates = templates()?;
    templates.add_filter("text", markdown_text);
    templates.add_template("card", include_str!("card.md.jinja"))?;
    let published = Table::PUBLIC.into_iter().filter(|&table| plan.publishes(table));
    let drafts = in_parallel(release.store.concurrency(), published, |table| {
        let parts = &ledger.sealed(set, table).context("the table is not sorted")?.parts;
        let figures = ledger.only(Stage::of(set, table, Step::Figures)).and_then(|record| record.figures.as_ref());
        let facts = facts(plan, set, table, parts, figures.context("the table has no figures")?);
        let (path, card) =
            (release.layout.card(set, table), templates.get_template("card")?.render(minijinja::value::Serde(facts))?);
        let differs = release.get(&path)?.is_none_or(|stored| stored != card);
        anyhow::Ok(differs.then(|| release.draft_of(&path, card.as_bytes())).transpose()?)
    })?;
    let drafts: Vec<_> = drafts.into_iter().flatten().collect();
    let written = drafts.len();
    release.store.commit(drafts)?;
    Ok(written)
}

/// The figures that were computed from other parts, or in another way, than today's.
pub(crate) fn stale_figures(plan: &Plan, ledger: &Ledger) -> Vec<Task> {
    let stages = plan.sets().iter().flat_map(|&set| Table::PUBLIC.map(|table| Stage::of(set, table, Step::Figures)));
    let is_stale = |stage: &Stage| {
        let basis = ledger.only(*stage).map(|record| record.figures.as_ref().map(|figures| figures.basis));
        basis.is_some_and(|basis| basis != ledger.only(stage.at(Step::Seal)).map(|sealed| figures_basis(&sealed.parts)))
    };
    stages.filter(is_stale).map(|stage| stage.task(0)).collect()
}

fn facts(plan: &Plan, set: Set, table: Table, parts: &[Part], figures: &Figures) -> Json {
    let totals = |parts: &[Part]| {
        let sum = |of: fn(&Part) -> u64| parts.iter().map(of).sum();
        json!({"files": parts.len(), "rows": words::count(sum(|part| part.rows)), "size": words::size(sum(|part| part.size))})
    };
    let keys: Vec<Json> = (parts.chunk_by(|a, b| a.key == b.key))
        .map(|parts| {
            let (key, folder) = (&parts[0].key, Layout::key_folder(&parts[0].key));
            // `all` is ours, `datasets` gives `default` a meaning of its own, and a folder's name never holds a dot.
            let config =
                if folder == UNSPLIT || folder == "default" { format!("{folder}.key") } else { folder.clone() };
            json!({"key": key, "folder": folder, "config": config, "totals": totals(parts)})
        })
        .collect();
    let columns = schema::columns(table);
    let cell = |row: &Json, name: &str| {
        row[name]
            .as_str()
            .map_or_else(|| if row[name].is_null() { String::new() } else { row[name].to_string() }, str::to_owned)
    };
    let rows = figures.sample_rows.iter().filter_map(|row| serde_json::from_str::<Json>(row).ok());
    let has_default = table.key_column().is_some() && parts.iter().any(|part| part.key == default_key(table));
    json!({
        "release": plan.name,
        "content": format!("{:016x}", figures.basis),
        "source": source::public_name(&plan.source.location),
        "is_subset": plan.input() == wikiparq_proto::Input::Subset,
        "date": plan.source.date,
        "filters": flags(&plan.filters),
        "set": set,
        "table": table,
        "key_column": table.key_column(),
        "sort_column": columns.iter().find(|column| matches!(column.kind, Kind::Id)).map(|column| column.name),
        "default": if has_default { default_key(table) } else { UNSPLIT },
        "columns": columns.iter().map(|column| json!({"name": column.name, "type": short_type(column)})).collect_vec(),
        "sample": rows.map(|row| columns.iter().map(|column| shorten(cell(&row, column.name))).collect_vec()).collect_vec(),
        "keys": keys,
        "totals": totals(parts),
        "coverage": figures.coverage.map(|coverage| [coverage.with_en, coverage.with_mul, coverage.mul_without_en].map(words::count)),
    })
}

/// Filters as the flags that ask for them.
pub(crate) fn flags(filters: &Filters) -> Vec<String> {
    let Filters { languages, sites, properties, tables, claims, instance_of, ids } = filters;
    let lists = [
        ("languages", languages),
        ("sites", sites),
        ("properties", properties),
        ("tables", tables),
        ("instance-of", instance_of),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(flag, list)| Filters::spell(flag, &list.join(",")));
    let claims = claims.iter().map(|claim| Filters::spell("claim", claim));
    lists
        .chain(claims)
        .chain(ids.map(|count| Filters::spell("ids", &format!("({})", words::counted(count, "id")))))
        .collect()
}

fn shorten(text: String) -> String {
    match text.char_indices().nth(MAX_CELL_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Text that Markdown shows as it is, even in a table's cell.
fn markdown_text(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '~' | '$' | '!' | '{' | '}' => format!("\\{character}"),
        '<' | '>' | '&' | '|' | '\u{2028}' | '\u{2029}' => format!("&#{};", u32::from(character)),
        _ if character.is_control() => format!("&#{};", u32::from(character)),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
