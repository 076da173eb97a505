//! Compares a download with the SHA-1 in the site's checksum file.

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use sha1::digest::common::hazmat::SerializableState;
use sha1::{Digest, Sha1};
use wikiparq_backend::with_causes;
use wikiparq_proto::{Fetched, Plan};
use wikiparq_tables::Error as TableError;

/// What was downloaded is not the file that the site lists, so nothing that was made from it may be kept.
#[derive(Debug, thiserror::Error)]
#[error("{0}. What was downloaded has been discarded")]
pub(crate) struct BadDownload(pub(super) String);

/// The hash's state after one more piece. Each piece's record keeps it, so that the piece itself can be deleted.
pub(super) fn state_after(state: &[u8], piece: &[u8]) -> Result<Vec<u8>> {
    Ok(restore(state)?.chain_update(piece).serialize().to_vec())
}

fn restore(state: &[u8]) -> Result<Sha1> {
    if state.is_empty() {
        return Ok(Sha1::new());
    }
    let restored = state.try_into().ok().and_then(|state| Sha1::deserialize(state).ok());
    restored.context("the download's checksum cannot be taken up again: use --restart")
}

/// Checks a download that was fetched in pieces, by the last one's record.
pub(crate) fn check_fetched(plan: &Plan, last: &Fetched) -> Result<()> {
    if let Err(fault) = compare(restore(&last.sha1_state)?, plan.source.sha1()) {
        bail!(BadDownload(format!("{}: {fault}", plan.source.location)));
    }
    Ok(())
}

fn compare(downloaded: Sha1, listed: &str) -> Result<(), String> {
    match hex::encode(downloaded.finalize()) {
        found if found == listed => Ok(()),
        found => Err(format!("its SHA-1 checksum is {found}, but the site lists {listed}")),
    }
}

/// A download that is read from its start, and whose end is an error unless it matches the site's checksum.
pub(super) struct Checked<R> {
    reader: R,
    sha1: Sha1,
    listed: Option<String>,
}

impl<R> Checked<R> {
    pub(super) fn new(reader: R, listed: Option<String>) -> Checked<R> {
        Checked { reader, sha1: Sha1::new(), listed }
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out).map_err(|error| io::Error::other(with_causes(&error)))?;
        if let Some(listed) = &self.listed {
            self.sha1.update(&out[..count]);
            if count == 0 && !out.is_empty() {
                compare(self.sha1.clone(), listed).map_err(TableError::BadSource)?;
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hash's state is stored in the ledger, and the library does not promise to keep its format.
    #[test]
    fn a_stored_state_goes_on_to_the_right_hash() {
        let stored = format!("0123456789abcdeffedcba9876543210f0e1d2c30000000000000000026162{}", "00".repeat(61));
        assert_eq!(hex::encode(state_after(&[], b"ab").unwrap()), stored);
        let whole = state_after(&hex::decode(stored).unwrap(), b"c").unwrap();
        assert_eq!(compare(restore(&whole).unwrap(), "a9993e364706816aba3e25717850c26c9cd0d89d"), Ok(()));
    }
}
