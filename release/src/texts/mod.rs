//! The texts beside a release's parts.

pub mod cards;
mod flags;
mod templates;
pub mod views;

pub use self::flags::as_flags;
