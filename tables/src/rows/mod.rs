//! Packed rows: the one form that rows have between a reader and a writer.
//!
//! A row is its non-null fields in any order, each a tag byte and a value, and then a zero. Structs and
//! lists nest in the same way. A null costs nothing, which matters in claims, where three copies of a struct with
//! twenty mostly null fields would make Arrow arrays that are mostly padding. An entity's rows lie together in a
//! [`Bundle`], so sorting and merging move entities with one copy and never look inside.

mod bundle;
mod interner;
pub(crate) mod packed;
pub(crate) mod tree;
mod value;

pub(crate) use bundle::sort_prefix;
pub use bundle::{Bundle, bundles};
pub(crate) use interner::Interner;
pub(crate) use packed::Packer;
pub use value::{Row, Value};
