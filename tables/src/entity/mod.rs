//! Turns the lines of a dump into rows, with no tree in between.

#[macro_use]
mod reader;
mod claims;
mod fault;
mod filter;
mod other_object;
mod parser;
mod repeated_names;
mod snak;
mod state;
mod terms;
mod top_level;
mod unmapped;
mod wikibase_check;

pub use self::fault::BadLine;
pub(crate) use self::filter::Filter;
pub use self::parser::Parser;
pub use self::unmapped::{PathStep, general_path, path_steps};
pub use self::wikibase_check::check_entity_form;
