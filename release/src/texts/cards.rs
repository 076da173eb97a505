//! A dataset card for each set and table.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value as Json, json};
use wikiparq_backend::in_parallel;
use wikiparq_proto::location::public_name;
use wikiparq_proto::schema::Kind;
use wikiparq_proto::{Figures, Layout, Part, Plan, Set, Split, Stage, Step, Table, Task, UNSPLIT};

use super::flags::as_flags;
use super::signature;
use super::templates::{short_type, templates};
use crate::{Ledger, Release, human};

const MAX_CELL_CHARACTERS: usize = 120;

/// Renders a set's cards, and writes those that differ. Returns how many did.
pub fn write(release: &Release, plan: &Plan, ledger: &Ledger, set: Set) -> Result<usize> {
    let mut templates = templates()?;
    templates.add_filter("text", markdown_text);
    templates.add_template("card", include_str!("card.md.jinja"))?;
    let tables = Table::public().filter(|&table| plan.includes(table));
    let drafts = in_parallel(release.store.concurrency(), tables, |table| {
        let parts = &ledger.sealed(set, table).context("the table is not sorted")?.parts;
        let figures = ledger.only(Stage::of(set, table, Step::Figures)).and_then(|record| record.figures.as_ref());
        let facts = facts(plan, set, table, parts, figures.context("the table has no figures")?);
        let path = release.layout.card(set, table);
        let card = templates.get_template("card")?.render(minijinja::value::Serde(facts))?;
        let card = signature::sign(&card, signature::MARKDOWN);
        let is_due = signature::is_due(release, &path, &card)?;
        anyhow::Ok(is_due.then(|| release.draft_of(&path, card.as_bytes())).transpose()?)
    })?;
    let drafts: Vec<_> = drafts.into_iter().flatten().collect();
    let written = drafts.len();
    release.store.commit(drafts)?;
    Ok(written)
}

/// The figures tasks to do again, because the parts or the way of computing figures have changed.
pub fn stale_figures(plan: &Plan, ledger: &Ledger) -> Vec<Task> {
    let stages =
        plan.sets().iter().flat_map(|&set| Table::public().map(move |table| Stage::of(set, table, Step::Figures)));
    let is_stale = |stage: &Stage| {
        let basis = ledger.only(*stage).map(|record| record.figures.as_ref().map(|figures| figures.basis));
        basis.is_some_and(|basis| {
            basis != ledger.only(stage.at(Step::Seal)).map(|sealed| Figures::basis_of(&sealed.parts))
        })
    };
    stages.filter(is_stale).map(|stage| stage.task(0)).collect()
}

fn facts(plan: &Plan, set: Set, table: Table, parts: &[Part], figures: &Figures) -> Json {
    let totals = |parts: &[Part]| {
        let sum = |of: fn(&Part) -> u64| parts.iter().map(of).sum();
        json!({"files": parts.len(), "rows": human::count(sum(|part| part.rows)), "size": human::size(sum(|part| part.size))})
    };
    let keys: Vec<Json> = (parts.chunk_by(|a, b| a.key == b.key))
        .map(|parts| {
            let key = &parts[0].key;
            let folder = Layout::key_folder(&parts[0].key);
            // `all` is ours, `datasets` gives `default` a meaning of its own, and a folder's name never holds a dot.
            let config =
                if folder == UNSPLIT || folder == "default" { format!("{folder}.key") } else { folder.clone() };
            json!({"key": key, "folder": folder, "config": config, "totals": totals(parts)})
        })
        .collect();
    let columns = table.columns();
    let cell = |row: &Json, name: &str| {
        row[name]
            .as_str()
            .map_or_else(|| if row[name].is_null() { String::new() } else { row[name].to_string() }, str::to_owned)
    };
    let rows = figures.sample_rows.iter().filter_map(|row| serde_json::from_str::<Json>(row).ok());
    let split = table.spec().split;
    let has_default = split.is_some() && parts.iter().any(|part| part.key == table.default_key());
    json!({
        "release": plan.name,
        "content": format!("{:016x}", figures.basis),
        "source": public_name(&plan.source.location),
        "is_subset": plan.input() == wikiparq_proto::Input::Subset,
        "date": plan.source.date,
        "filters": as_flags(&plan.filters),
        "set": set,
        "table": table,
        "sentence": table.spec().sentence,
    "key_column": split.map(Split::column),
        "sort_column": columns.iter().find(|column| matches!(column.kind, Kind::Id)).map(|column| column.name),
        "default": if has_default { table.default_key() } else { UNSPLIT },
        "columns": columns.iter().map(|column| json!({"name": column.name, "type": short_type(column)})).collect_vec(),
        "sample": rows.map(|row| columns.iter().map(|column| shorten(cell(&row, column.name))).collect_vec()).collect_vec(),
        "keys": keys,
        "totals": totals(parts),
        "coverage": figures.coverage.map(|coverage| [coverage.with_en, coverage.with_mul, coverage.mul_without_en].map(human::count)),
    })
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
