//! Turns the lines of a dump into rows, with no tree in between.

#[macro_use]
mod reader;
mod claims;
mod fault;
mod filter;
mod form;
mod other_object;
mod parser;
mod seen;
mod snak;
mod state;
mod terms;
mod top_level;
mod unmapped;

pub use self::fault::BadLine;
pub(crate) use self::filter::Filter;
pub use self::form::check_entity_form;
pub use self::parser::Parser;
pub use self::unmapped::{PathStep, general_path, path_steps};
