//! `download`: a checked copy of a release, or of a part of it.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Folder, Store, optional};
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_proto::{Layout, Set};
use wikiparq_worker::parts::StoredFile;

use super::verify::{copy_checked, copy_sound};
use crate::arguments::Download;
use crate::finish::views;
use crate::meter::Screen;
use crate::published::Published;
use crate::words;

/// Files are made visible in batches, each with one flush to disk. A download that is cut off loses at most one.
const BATCH_FILES: usize = 1024;
const BATCH_BYTES: u64 = 2 << 30;
const TEMPORARY: &str = ".wikiparq-tmp/";

pub(crate) fn run(published: &Published, options: &Download, screen: Screen, out: &mut dyn Write) -> Result<()> {
    let (Published { release, manifest }, folder) = (published, options.folder.display());
    let relative = |path: String| release.layout.relative(&path).unwrap_or_default().to_owned();
    let target: Arc<dyn Store> = Arc::new(Folder::new(std::path::absolute(&options.folder)?));
    let earlier =
        optional(target.read(&relative(release.layout.manifest())))?.map(|json| Manifest::parse(&json)).transpose()?;
    if let Some(other) =
        earlier.as_ref().filter(|earlier| (&earlier.name, &earlier.created) != (&manifest.name, &manifest.created))
    {
        bail!("{folder} holds another release, {}. Choose an empty folder", other.name);
    }
    let chosen = manifest.files.iter().filter(|file| options.admits(file)).collect_vec();
    if chosen.is_empty() {
        bail!("no file of {} matches these --tables, --languages and --set", manifest.name);
    }
    let present = [Set::Main, Set::Scholar]
        .iter()
        .map(|set| target.list(&format!("{set}/")))
        .flatten_ok()
        .map_ok(|(path, _)| path);
    let present: Vec<String> = present.try_collect()?;
    let known: std::collections::HashSet<_> = manifest.files.iter().map(|file| &file.path).collect();
    if let Some(stray) = present.iter().find(|path| Layout::is_part(path) && !known.contains(path)) {
        bail!("{folder} holds {stray}, which is not part of {}. Choose an empty folder", manifest.name);
    }

    let threads = release.store.concurrency().max(4);
    let meter = screen.meter("checking what is there already", chosen.iter().map(|file| file.size).sum());
    let needed = in_parallel(threads, chosen.iter().copied(), |file| {
        let copy = StoredFile { store: target.clone(), path: file.path.clone(), size: file.size };
        let is_sound =
            optional(target.size(&file.path))? == Some(file.size) && copy_checked(&copy, file, io::sink())?.is_some();
        meter.add(file.size);
        io::Result::Ok((!is_sound).then_some(file))
    })?;
    let needed = needed.into_iter().flatten().collect_vec();
    let size = needed.iter().map(|file| file.size).sum();
    drop(meter);
    let meter = screen.meter(format!("copying {}", words::size(size)), size);
    for batch in batches(&needed) {
        let drafts = in_parallel(threads, batch, |file| {
            let mut draft = copy_sound(&published.file(file), file, target.draft(&file.path, TEMPORARY))?;
            draft.flush()?;
            meter.add(file.size);
            anyhow::Ok(draft)
        })?;
        target.commit(drafts)?;
    }
    drop(meter);

    // The copy's manifest and views name just the files that it has, from this run and from earlier ones.
    let had: std::collections::HashSet<_> =
        earlier.iter().flat_map(|earlier| &earlier.files).map(|file| &file.path).collect();
    let files: Vec<_> =
        manifest.files.iter().filter(|file| options.admits(file) || had.contains(&file.path)).cloned().collect();
    let copy = Manifest {
        is_partial_copy: manifest.is_partial_copy || files.len() < manifest.files.len(),
        files,
        ..manifest.clone()
    };
    let put = |path: String, bytes: &[u8]| {
        let mut draft = target.draft(&relative(path), TEMPORARY);
        draft.write_all(bytes).map(|()| draft)
    };
    let mut drafts = vec![put(release.layout.views(), views::render(&copy)?.as_bytes())?];
    for (set, table) in Set::EACH
        .into_iter()
        .cartesian_product(wikiparq_proto::Table::PUBLIC)
        .filter(|&(set, table)| options.admits_table(set, table))
    {
        let path = release.layout.card(set, table);
        drafts.extend(release.get(&path)?.map(|card| put(path, &card)).transpose()?);
    }
    target.commit(drafts)?;
    target.commit(vec![put(release.layout.manifest(), &serde_json::to_vec_pretty(&copy)?)?])?;
    target.delete(&target.list(TEMPORARY)?.into_iter().map(|(path, _)| path).collect_vec())?;
    target.remove_if_empty(TEMPORARY);
    let copied = words::counted(needed.len() as u64, "file");
    let (size, kept) = (words::size(size), chosen.len() - needed.len());
    writeln!(out, "Copied {copied} ({size}) of {} to {folder}; {kept} were there already", manifest.name)?;
    for language in options.languages.iter().filter(|&language| !chosen.iter().any(|file| file.key == *language)) {
        writeln!(out, "--languages {language} matched nothing")?;
    }
    Ok(())
}

fn batches<'a>(mut files: &'a [&'a File]) -> impl Iterator<Item = &'a [&'a File]> {
    std::iter::from_fn(move || {
        let sizes =
            files.iter().take(BATCH_FILES).scan(0, |total, file| Some(std::mem::replace(total, *total + file.size)));
        files.split_off(..sizes.take_while(|&before| before < BATCH_BYTES).count()).filter(|batch| !batch.is_empty())
    })
}

impl Download {
    fn admits_table(&self, set: Set, table: wikiparq_proto::Table) -> bool {
        self.set.is_none_or(|only| only == set) && (self.tables.is_empty() || self.tables.contains(&table))
    }

    fn admits(&self, file: &File) -> bool {
        let by_language = file.table.key_column() == Some("language") && !self.languages.is_empty();
        self.admits_table(file.set, file.table)
            && (!by_language || file.key == "mul" || self.languages.contains(&file.key))
    }
}
