//! Seeded properties of chunks, merging and Parquet.

mod checks {
    pub(crate) mod framing;
    pub(crate) mod line;
}
mod chunks;
mod entities;
mod merging;
mod parquet;
mod parsing;
mod property;
