//! The texts beside a release's parts.

pub mod cards;
mod flags;
mod signature;
mod templates;
pub mod views;

pub use self::flags::as_flags;
pub(crate) use self::signature::is_edited;
