//! Checks every file of a release against the manifest.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use wikiparq_backend::in_parallel;
use wikiparq_proto::Layout;
use wikiparq_proto::manifest::File;
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{IdRange, ReadAt, Reader};

use crate::promoted::Promoted;
use crate::{Progress, StoredFile};

/// A file up to this size is read once, into memory. A larger one is hashed as a stream, and its ids read again.
const IN_MEMORY: u64 = 32 << 20;

/// A file that is not as the manifest says.
pub struct BadFile {
    /// The file's path, relative to the release's folder.
    pub path: String,
    /// What is wrong with it.
    pub fault: String,
}

/// The release's bad files. It is sound if there are none.
pub fn verify(promoted: &Promoted, threads: usize, progress: &dyn Progress) -> Result<Vec<BadFile>> {
    let release = &promoted.release;
    let files = &promoted.manifest.files;
    let meter = progress.meter("verifying", files.iter().map(|file| file.size).sum());
    let present = release.store.list(&release.layout.folder())?;
    let size_of =
        |path: &String| present.binary_search_by_key(&path, |(path, _)| path).ok().map(|index| present[index].1);
    let checked = in_parallel(promoted.parallelism(threads), files, |file| {
        let stored = promoted.file(file);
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
            .map(|path| (path.to_owned(), "it is not in the manifest. Move it out of the release".to_owned())),
    );
    Ok(faults.into_iter().map(|(path, fault)| BadFile { path, fault }).collect())
}

fn check(stored: &StoredFile, file: &File) -> Result<()> {
    let source: Option<Arc<dyn ReadAt>> = match file.size {
        ..=IN_MEMORY => stored.copy_checked(Vec::new())?.map(|bytes| Arc::new(bytes::Bytes::from(bytes)) as _),
        _ => stored.copy_checked(io::sink())?.map(|_| Arc::new(stored.clone()) as _),
    };
    let Some(source) = source else { bail!("its SHA-256 is not the manifest's") };
    // A second sort column, where there is one, comes before the first.
    let columns = file.table.columns();
    let second = file.table.spec().distinct_by;
    let sort_columns = &columns[..if second.is_some() { 2 } else { 1 }];
    let mut rows = 0;
    let mut first = None;
    let mut last = (Vec::new(), Vec::new());
    Reader::open(source)?.scan(sort_columns, &IdRange::default(), &mut |bundle| {
        first.get_or_insert_with(|| bundle.id_text());
        for field in
            bundle.rows().map(|row| second.and_then(|second| row.get(second)).map_or(&[][..], |field| field.bytes()))
        {
            if (bundle.id, field) < (&last.0[..], &last.1[..]) {
                return Err(TableError::BadFile(format!("row {rows} is out of order")));
            }
            bundle.id.clone_into(&mut last.0);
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
