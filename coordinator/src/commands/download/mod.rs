//! `download`: a checked copy of a release, or of a part of it.

mod target;

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::{Result, bail};
use bytes::Bytes;
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::optional;
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_proto::{Set, Table};
use wikiparq_worker::parts::StoredFile;

use self::target::Target;
use super::verify::copy_sound;
use crate::arguments::Download;
use crate::finish::views;
use crate::keys::KeyKind;
use crate::meter::Screen;
use crate::published::Published;
use crate::words;

/// Files are made visible in batches, each with one flush to disk. A download that is cut off loses at most one.
const BATCH_FILES: usize = 1024;
const BATCH_BYTES: u64 = 2 << 30;

pub(crate) fn run(published: &Published, mut options: Download, screen: Screen, out: &mut dyn Write) -> Result<()> {
    let Published { release, manifest } = published;
    options.languages = KeyKind::Language.read_for(&options.languages, manifest)?;
    options.sites = KeyKind::Site.read_for(&options.sites, manifest)?;
    let target = Target::open(&options.folder, manifest)?;
    let chosen = manifest.files.iter().filter(|file| options.admits(file)).collect_vec();
    if chosen.is_empty() {
        bail!("no file of {} matches these --tables, --languages, --sites and --set", manifest.name);
    }
    let threads = release.store.concurrency().max(4);
    let meter = screen.meter("checking what is there already", chosen.iter().map(|file| file.size).sum());
    let needed = in_parallel(threads, chosen.iter().copied(), |file| {
        let copy = StoredFile::of(&target.store, &file.to_part(&release.layout.clone().at_root()));
        let is_sound =
            optional(target.store.size(&file.path))? == Some(file.size) && copy.copy_checked(io::sink())?.is_some();
        meter.add(file.size);
        io::Result::Ok((!is_sound).then_some(file))
    })?;
    drop(meter);
    let (needed, copy) = (needed.into_iter().flatten().collect_vec(), manifest_of_copy(manifest, &options, &target));
    let texts = texts(published, &copy, &options)?;
    target.check_replaceable(needed.iter().map(|file| file.path.as_str()), &texts)?;

    target.begin()?;
    let size = needed.iter().map(|file| file.size).sum();
    let meter = screen.meter(format!("copying {}", words::size(size)), size);
    for batch in batches(&needed) {
        let drafts = in_parallel(threads, batch, |file| {
            let mut draft = copy_sound(&published.file(file), target.draft(&file.path))?;
            draft.flush()?;
            meter.add(file.size);
            anyhow::Ok(draft)
        })?;
        target.store.commit(drafts)?;
    }
    target.store.commit(texts.iter().map(|(path, text)| target.draft_of(path, text)).try_collect()?)?;
    target.finish(&copy)?;
    drop(meter);

    let (copied, kept) = (words::counted(needed.len() as u64, "file"), chosen.len() - needed.len());
    let (size, folder) = (words::size(size), options.folder.display());
    writeln!(out, "Copied {copied} ({size}) of {} to {folder}; {kept} were there already", manifest.name)?;
    for (flag, keys) in [("languages", &options.languages), ("sites", &options.sites)] {
        for key in keys.iter().filter(|&key| !chosen.iter().any(|file| file.key == *key)) {
            writeln!(out, "--{flag} {key} matched nothing")?;
        }
    }
    Ok(())
}

/// It names just the files that the copy has, from this run and from earlier ones.
fn manifest_of_copy(manifest: &Manifest, options: &Download, target: &Target) -> Manifest {
    let had: HashSet<_> = target.earlier.iter().flat_map(|earlier| &earlier.files).map(|file| &file.path).collect();
    let files =
        manifest.files.iter().filter(|file| options.admits(file) || had.contains(&file.path)).cloned().collect_vec();
    Manifest {
        is_partial_copy: manifest.is_partial_copy || files.len() < manifest.files.len(),
        files,
        ..manifest.clone()
    }
}

/// The copy's views and cards, by their paths in it.
fn texts(Published { release, .. }: &Published, copy: &Manifest, options: &Download) -> Result<Vec<(String, Bytes)>> {
    let in_copy = release.layout.clone().at_root();
    let mut texts = vec![(in_copy.views(), views::render(copy)?.into())];
    for (set, table) in Set::EACH.into_iter().cartesian_product(Table::PUBLIC) {
        if options.admits_table(set, table) {
            texts.extend(release.get(&release.layout.card(set, table))?.map(|card| (in_copy.card(set, table), card)));
        }
    }
    Ok(texts)
}

fn batches<'a>(mut files: &'a [&'a File]) -> impl Iterator<Item = &'a [&'a File]> {
    std::iter::from_fn(move || {
        let sizes =
            files.iter().take(BATCH_FILES).scan(0, |total, file| Some(std::mem::replace(total, *total + file.size)));
        files.split_off(..sizes.take_while(|&before| before < BATCH_BYTES).count()).filter(|batch| !batch.is_empty())
    })
}

impl Download {
    fn admits_table(&self, set: Set, table: Table) -> bool {
        self.set.is_none_or(|only| only == set) && (self.tables.is_empty() || self.tables.contains(&table))
    }

    fn admits(&self, file: &File) -> bool {
        let has_key = match file.table.key_column() {
            Some("language") => self.languages.is_empty() || file.key == "mul" || self.languages.contains(&file.key),
            Some(_) => self.sites.is_empty() || self.sites.contains(&file.key),
            None => true,
        };
        has_key && self.admits_table(file.set, file.table)
    }
}
