//! A checked copy of a release, or of some of its files.

mod file_choice;
mod target;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use bytes::Bytes;
use itertools::Itertools;
use wikiparq_backend::in_parallel;
use wikiparq_backend::store::optional;
use wikiparq_proto::manifest::{File, Manifest};
use wikiparq_proto::{Set, Table};

use self::target::Target;
use crate::promoted::Promoted;
use crate::texts::views;
use crate::{Progress, StoredFile, human};

pub use self::file_choice::FileChoice;

/// Files are made visible in batches, each with one flush to disk. A download that is cut off loses at most one batch.
const BATCH_FILES: usize = 1024;
const BATCH_BYTES: u64 = 2 << 30;

/// What a download did.
pub struct Downloaded {
    /// How many parts were copied.
    pub copied: u64,
    /// The bytes of the copied parts.
    pub size: u64,
    /// How many parts were there already.
    pub kept: u64,
    /// The languages and sites that no file has, each spelled with its flag.
    pub unmatched: Vec<String>,
}

/// Makes `folder` a copy of the chosen files. What an earlier download has brought is not copied again.
pub fn download(promoted: &Promoted, folder: &Path, typed: &FileChoice, progress: &dyn Progress) -> Result<Downloaded> {
    let Promoted { release, manifest } = promoted;
    let choice = typed.with_keys_of(manifest)?;
    let target = Target::open(folder, manifest)?;
    let chosen = manifest.files.iter().filter(|file| choice.admits(file)).collect_vec();
    if chosen.is_empty() {
        bail!("no file of {} matches these --tables, --languages, --sites and --set", manifest.name);
    }
    let threads = promoted.parallelism(4);
    let meter = progress.meter("checking what is there already", chosen.iter().map(|file| file.size).sum());
    let needed = in_parallel(threads, chosen.iter().copied(), |file| {
        let copy = StoredFile::of(&target.store, &file.to_part(&release.layout.clone().at_root()));
        let is_sound =
            optional(target.store.size(&file.path))? == Some(file.size) && copy.copy_checked(io::sink())?.is_some();
        meter.add(file.size);
        io::Result::Ok((!is_sound).then_some(file))
    })?;
    drop(meter);
    let needed = needed.into_iter().flatten().collect_vec();
    let copy = manifest_of_copy(manifest, &choice, &target);
    let texts = texts(promoted, &copy, &choice)?;
    target.check_replaceable(needed.iter().map(|file| file.path.as_str()), &texts)?;

    target.begin()?;
    let size = needed.iter().map(|file| file.size).sum();
    let meter = progress.meter(format!("copying {}", human::size(size)), size);
    for batch in batches(&needed) {
        let drafts = in_parallel(threads, batch, |file| {
            let mut draft = promoted.file(file).copy_sound(target.draft(&file.path))?;
            draft.flush()?;
            meter.add(file.size);
            anyhow::Ok(draft)
        })?;
        target.store.commit(drafts)?;
    }
    target.store.commit(texts.iter().map(|(path, text)| target.draft_of(path, text)).try_collect()?)?;
    target.finish(&copy)?;
    let copied = needed.len() as u64;
    Ok(Downloaded { copied, size, kept: chosen.len() as u64 - copied, unmatched: choice.unmatched(&chosen) })
}

/// The copy's manifest. It names just the files that the copy has, from this download and from earlier ones.
fn manifest_of_copy(manifest: &Manifest, choice: &FileChoice, target: &Target) -> Manifest {
    let had: HashSet<_> = target.earlier.iter().flat_map(|earlier| &earlier.files).map(|file| &file.path).collect();
    let files =
        manifest.files.iter().filter(|file| choice.admits(file) || had.contains(&file.path)).cloned().collect_vec();
    Manifest {
        is_partial_copy: manifest.is_partial_copy || files.len() < manifest.files.len(),
        files,
        ..manifest.clone()
    }
}

/// The copy's views and cards, by their paths in it.
fn texts(Promoted { release, .. }: &Promoted, copy: &Manifest, choice: &FileChoice) -> Result<Vec<(String, Bytes)>> {
    let in_copy = release.layout.clone().at_root();
    let mut texts = vec![(in_copy.views(), views::render(copy)?.into())];
    for (set, table) in Set::EACH.into_iter().cartesian_product(Table::public()) {
        if choice.admits_table(set, table) {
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
