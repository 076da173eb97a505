//! Seeded properties of cutting, merging and Parquet.

mod checks {
    pub(crate) mod framing;
    pub(crate) mod line;
}
mod cutting;
mod entities;
mod merging;
mod parquet;
mod parsing;
mod seeds;
