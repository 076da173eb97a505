//! Tables for a terminal.

/// A plain table with a header, whose columns from `first_number` on are aligned to the right.
pub(super) fn text_table(header: &[&str], first_number: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .skip(first_number)
        .for_each(|column| column.set_cell_alignment(comfy_table::CellAlignment::Right));
    table.trim_fmt()
}
