//! Entity ids as people write them: on the command line, and in files.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wikiparq_tables::dump::as_utf8;

/// An id may be in any case, as a URI, or with a prefix.
pub(crate) fn normal_id(text: &str) -> Option<String> {
    let id = text.trim().trim_matches(['<', '>', '"']).rsplit(['/', ':']).next()?.to_ascii_uppercase();
    let is_segment = |segment: &str| matches!(segment.as_bytes(), [b'A'..=b'Z', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit));
    id.split('-').all(is_segment).then_some(id)
}

/// Reads one id a line, or the first column that holds ids in a CSV or TSV file.
pub(crate) fn read_ids(path: &Path) -> Result<BTreeSet<String>> {
    let name = path.display();
    let file: Box<dyn std::io::Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(|| name.to_string())?)
    };
    let mut bytes = Vec::new();
    std::io::copy(&mut as_utf8(file), &mut bytes)?;
    let first = bytes.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let delimiter = [b'\t', b',', b';'].into_iter().find(|delimiter| first.contains(delimiter)).unwrap_or(b',');
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .delimiter(delimiter)
        .from_reader(&bytes[..]);
    let (mut ids, mut column) = (BTreeSet::new(), None);
    for row in rows.byte_records() {
        let row = row.with_context(|| name.to_string())?;
        let cell = |index: usize| String::from_utf8_lossy(row.get(index).unwrap_or_default());
        // The lines before the first id are a header. A label may look like an id, so a URI goes first.
        let with_ids = (0..row.len()).filter(|&index| normal_id(&cell(index)).is_some());
        column = column.or_else(|| with_ids.min_by_key(|&index| !cell(index).contains("/entity/")));
        if let Some(text) = column.map(cell).filter(|text| !text.trim().is_empty()) {
            let line = row.position().map_or(0, csv::Position::line);
            ids.insert(normal_id(&text).with_context(|| format!("{name}: line {line}: {text:?} is not an id"))?);
        }
    }
    if ids.is_empty() {
        bail!("{name}: it holds no ids");
    }
    Ok(ids)
}
