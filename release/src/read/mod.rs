//! What can be done with a promoted release.

mod cursor;
mod diff;
mod download;
mod get;
mod instances;
mod subset;
mod verify;

pub use self::cursor::Cursor;
pub use self::diff::{ChangeCounts, diff};
pub use self::download::{Downloaded, FileChoice, download};
pub use self::get::{Entities, get_json, get_text};
pub use self::subset::{Choice, Chosen, choose_entities};
pub use self::verify::{BadFile, verify};
