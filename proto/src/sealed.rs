//! Bytes with a checksum behind them. Every stored message is sealed, so that damage is never read as data.

use bytes::Bytes;
use prost::Message;
pub use xxhash_rust::xxh3::{Xxh3Default as Checksum, xxh3_64 as checksum};

/// Appends the checksum.
pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(&bytes);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// The bytes that were sealed, or `None` if they have changed.
pub fn unseal(sealed: &Bytes) -> Option<Bytes> {
    content(sealed).map(|content| sealed.slice_ref(content))
}

/// A message as it is stored.
pub fn encode(message: &impl Message) -> Vec<u8> {
    seal(message.encode_to_vec())
}

/// The message that was stored, or `None` if it has changed.
pub fn decode<M: Message + Default>(sealed: &[u8]) -> Option<M> {
    M::decode(content(sealed)?).ok()
}

fn content(sealed: &[u8]) -> Option<&[u8]> {
    let (content, stored) = sealed.split_last_chunk()?;
    (checksum(content) == u64::from_le_bytes(*stored)).then_some(content)
}
