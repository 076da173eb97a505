//! The files that a dataset should have, and how they compare with those on the Hub.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use hf_hub::repository::{AddSource, SourceByteStream, StreamFactory, StreamSource};
use sha1::{Digest, Sha1};
use sha2::Sha256;
use wikiparq_backend::runtime;
use wikiparq_backend::store::optional;
use wikiparq_proto::manifest::File;
use wikiparq_release::StoredFile;

const WINDOW_BYTES: u64 = 16 << 20;

pub(super) enum Content<'a> {
    Part(StoredFile, &'a File),
    Card(Bytes),
}

/// A file as the Hub lists it.
pub(super) struct Listed {
    pub(super) size: u64,
    /// The git blob of the file or, if it `is_large`, of its LFS pointer. The client does not pass on its SHA-256.
    pub(super) oid: String,
    pub(super) is_large: bool,
}

impl Content<'_> {
    pub(super) fn size(&self) -> u64 {
        match self {
            Content::Part(stored, _) => stored.size,
            Content::Card(card) => card.len() as u64,
        }
    }

    pub(super) fn bytes(&self) -> Result<Bytes> {
        match self {
            Content::Part(stored, _) => Ok(stored.copy_sound(Vec::new())?.into()),
            Content::Card(card) => Ok(card.clone()),
        }
    }

    pub(super) fn matches(&self, listed: &Listed) -> io::Result<bool> {
        let is_blob = |bytes: &[u8]| {
            let blob = Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes);
            hex::encode(blob.finalize()) == listed.oid
        };
        Ok(match self {
            Content::Part(_, File { sha256, size, .. }) if listed.is_large => is_blob(
                format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {size}\n").as_bytes(),
            ),
            _ if listed.size != self.size() => false,
            Content::Part(stored, _) => stored.copy_checked(Vec::new())?.is_some_and(|bytes| is_blob(&bytes)),
            Content::Card(card) => is_blob(card),
        })
    }

    pub(super) fn source(&self) -> AddSource {
        match self {
            Content::Part(stored, file) => {
                let windows = Windows { file: stored.clone(), sha256: file.sha256.clone() };
                AddSource::stream(StreamSource::new(Arc::new(windows), stored.size))
            }
            Content::Card(card) => AddSource::bytes(card.clone()),
        }
    }
}

/// Streams a part from the store, so that it needs no local copy. The last read fails if the SHA-256 differs.
#[derive(Clone)]
struct Windows {
    file: StoredFile,
    sha256: String,
}

impl Windows {
    fn read(&self, start: u64, hash: &mut Sha256) -> io::Result<Bytes> {
        let file = &self.file;
        let end = (start + WINDOW_BYTES).min(self.file.size);
        let bytes = optional(file.store.read_range(&file.path, start..end))?.inspect(|bytes| hash.update(bytes));
        let is_sound = end < file.size || hex::encode(hash.clone().finalize()) == self.sha256;
        bytes.filter(|_| is_sound).ok_or_else(|| file.unsound())
    }
}

impl StreamFactory for Windows {
    fn open(&self) -> SourceByteStream {
        Box::pin(futures::stream::try_unfold(
            (self.clone(), 0, Sha256::new()),
            |(windows, start, mut hash)| async move {
                if start >= windows.file.size {
                    return Ok(None);
                }
                let read =
                    move || windows.read(start, &mut hash).map(|bytes| (bytes, (windows, start + WINDOW_BYTES, hash)));
                Ok(Some(runtime().spawn_blocking(read).await.map_err(io::Error::other)??))
            },
        ))
    }
}
