//! Tells one file from another without reading all of it.

use std::io;

use wikiparq_backend::in_parallel;
use wikiparq_backend::store::Store;
use wikiparq_proto::checksummed::{Checksum, checksum};

use super::web::RemoteFile;

/// A file is known by this many samples, and a small one by all its bytes.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: u64 = 256 << 10;

pub(super) fn of_file(store: &dyn Store, name: &str, size: u64) -> io::Result<u64> {
    let length = size.div_ceil(SAMPLES).min(SAMPLE_BYTES);
    let starts = (0..SAMPLES).map(|sample| (size - length) * sample / (SAMPLES - 1));
    let mut hash = Checksum::new();
    let samples = in_parallel(store.concurrency(), starts, |start| store.read_range(name, start..start + length))?;
    samples.iter().for_each(|bytes| hash.update(bytes));
    Ok(hash.digest())
}

/// The site's checksum identifies a file on any mirror. Without one, the file's first bytes and the server's version of
/// it (ETag or Last-Modified) are used.
pub(super) fn of_download(file: &RemoteFile, head: &[u8], sha1: Option<&str>) -> u64 {
    match sha1 {
        Some(sha1) => checksum(sha1.as_bytes()),
        None => checksum(&[head, file.version.as_deref().unwrap_or_default().as_bytes()].concat()),
    }
}
