//! Bytes with a checksum appended. Every stored message has one, so that damage is never read as data.

use bytes::Bytes;
use prost::Message;
pub use xxhash_rust::xxh3::{Xxh3Default as Checksum, xxh3_64 as checksum};

/// Appends the checksum.
pub fn append(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(&bytes);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// The bytes without their checksum, or `None` if they have changed.
pub fn strip(stored: &Bytes) -> Option<Bytes> {
    content(stored).map(|content| stored.slice_ref(content))
}

/// Encodes a message with its checksum, as it is stored.
pub fn encode(message: &impl Message) -> Vec<u8> {
    append(message.encode_to_vec())
}

/// The message that was stored, or `None` if it has changed.
pub fn decode<M: Message + Default>(stored: &[u8]) -> Option<M> {
    M::decode(content(stored)?).ok()
}

fn content(stored: &[u8]) -> Option<&[u8]> {
    let (content, expected) = stored.split_last_chunk()?;
    (checksum(content) == u64::from_le_bytes(*expected)).then_some(content)
}
