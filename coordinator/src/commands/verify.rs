//! `verify`: every file against the manifest.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use wikiparq_backend::in_parallel;
use wikiparq_proto::manifest::File;
use wikiparq_proto::{Layout, Table};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{IdRange, ReadAt, Reader};
use wikiparq_tables::schema::{self, claim_label};
use wikiparq_worker::parts::StoredFile;

use crate::meter::Screen;
use crate::published::Published;
use crate::words;

/// A file up to this size is read once, into memory. A larger one is hashed as a stream, and its ids read again.
const IN_MEMORY: u64 = 32 << 20;

pub(crate) fn run(published: &Published, threads: usize, screen: Screen, out: &mut dyn Write) -> Result<()> {
    let (release, files) = (&published.release, &published.manifest.files);
    let meter = screen.meter("verifying", files.iter().map(|file| file.size).sum());
    let present = release.store.list(&release.layout.published())?;
    let size_of =
        |path: &String| present.binary_search_by_key(&path, |(path, _)| path).ok().map(|index| present[index].1);
    let checked = in_parallel(threads.max(release.store.concurrency()), files, |file| {
        let stored = published.file(file);
        let fault = match size_of(&stored.path) {
            None => Some("it is missing".to_owned()),
            Some(size) if size != file.size => Some(format!("its size is {size}, not {}", file.size)),
            Some(_) => check(&stored, file).err().map(|error| format!("{error:#}")),
        };
        meter.add(file.size);
        io::Result::Ok(fault.map(|fault| (file.path.clone(), fault)))
    })?;
    drop(meter);
    let mut faults: Vec<_> = checked.into_iter().flatten().collect();

    let filled: Vec<&File> = files.iter().filter(|file| file.rows > 0).collect();
    for [a, b] in filled
        .array_windows()
        .filter(|[a, b]| (a.set, a.table, &a.key) == (b.set, b.table, &b.key) && a.max_id >= b.min_id)
    {
        faults.push((b.path.clone(), format!("its ids do not come after those of {}", a.path)));
    }
    let listed: HashSet<&str> = files.iter().map(|file| file.path.as_str()).collect();
    let parts =
        present.iter().filter_map(|(path, _)| release.layout.relative(path)).filter(|path| Layout::is_part(path));
    faults.extend(
        parts
            .filter(|path| !listed.contains(path))
            .map(|path| (path.to_owned(), "it is not in the manifest".to_owned())),
    );

    for (path, fault) in &faults {
        writeln!(out, "{path}: {fault}")?;
    }
    if !faults.is_empty() {
        bail!("{} has bad files: {}", release.layout.name(), words::some(faults.iter().map(|(path, _)| path)));
    }
    let (rows, size): (u64, u64) = (files.iter().map(|file| file.rows).sum(), files.iter().map(|file| file.size).sum());
    let (files, rows) = (words::counted(files.len() as u64, "file"), words::counted(rows, "row"));
    Ok(writeln!(out, "{} is sound: {files}, {rows}, {}", release.layout.name(), words::size(size))?)
}

/// Copies a file that must be sound to `out`, and returns that.
pub(super) fn copy_sound<W: Write>(stored: &StoredFile, out: W) -> Result<W> {
    stored.copy_checked(out)?.ok_or_else(|| anyhow!(not_sound(stored)))
}

pub(super) fn not_sound(stored: &StoredFile) -> String {
    format!("{} is missing or is not what the manifest says. Run `wikiparq verify`", stored.path)
}

fn check(stored: &StoredFile, file: &File) -> Result<()> {
    let source: Option<Arc<dyn ReadAt>> = match file.size {
        ..=IN_MEMORY => stored.copy_checked(Vec::new())?.map(|bytes| Arc::new(bytes::Bytes::from(bytes)) as _),
        _ => stored.copy_checked(io::sink())?.map(|_| Arc::new(stored.clone()) as _),
    };
    let Some(source) = source else { bail!("its SHA-256 is not the manifest's") };
    // claims_labels has its second sort column before its first.
    let sort_columns = &schema::columns(file.table)[..if file.table == Table::ClaimsLabels { 2 } else { 1 }];
    let (mut rows, mut first, mut last) = (0, None, (Vec::new(), Vec::new()));
    Reader::open(source)?.scan(sort_columns, &IdRange::default(), &mut |record| {
        first.get_or_insert_with(|| record.id_text());
        for field in record.rows().map(|row| row.get(&claim_label::FIELD).map_or(&[][..], |field| field.bytes())) {
            if (record.id, field) < (&last.0[..], &last.1[..]) {
                return Err(TableError::BadFile(format!("row {rows} is out of order")));
            }
            record.id.clone_into(&mut last.0);
            field.clone_into(&mut last.1);
            rows += 1;
        }
        Ok(())
    })?;
    ensure!(rows == file.rows, "it has {rows} rows, not {}", file.rows);
    ensure!(
        first.unwrap_or_default() == file.min_id && last.0 == file.max_id.as_bytes(),
        "its id range is not the manifest's"
    );
    Ok(())
}
