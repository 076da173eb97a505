//! Reads a sorted part of an internal table.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use wikiparq_backend::store::Store;
use wikiparq_proto::schema::Columns;
use wikiparq_proto::{Part, Stage, Step};
use wikiparq_release::{ReleaseError, Result};
use wikiparq_tables::Error as TableError;
use wikiparq_tables::parquet::{Reader, Wanted};
use wikiparq_tables::rows::Bundle;

/// Reads a small part of scratch whole, and checks it first.
pub(crate) fn scan_checked(
    store: &dyn Store,
    stage: Stage,
    part: &Part,
    columns: Columns,
    wanted: &dyn Wanted,
    emit: &mut dyn FnMut(Bundle),
) -> Result<()> {
    let scanned = store.read(&part.path).map_err(TableError::from).and_then(|bytes| {
        if hex::encode(Sha256::digest(&bytes)) != part.sha256 {
            return Err(TableError::BadFile("it fails its checksum".into()));
        }
        Reader::open(Arc::new(bytes))?.scan(columns, wanted, &mut |bundle| {
            emit(bundle);
            Ok(())
        })
    });
    scanned.map_err(|error| ReleaseError::blame(stage.at(Step::Sort).task(part.task), &part.path, error))
}
