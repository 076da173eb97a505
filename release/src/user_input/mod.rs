//! Ids, languages and sites as people type them.

mod id;
mod id_list;
mod keys;

pub use self::id::normal_id;
pub use self::id_list::read_ids;
pub use self::keys::{WrongUsage, read_filters, read_keys_of};
