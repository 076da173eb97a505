//! The end of a release: cards, views, the check of its counts, and promotion.

pub(crate) mod cards;
mod promote;
pub(crate) mod summary;
mod types;
pub(crate) mod views;

pub use promote::{Pointer, promote};
