//! From what the user gave to a plan, and from the source into the store where that is needed.

mod checksum;
mod dump;
pub(crate) mod estimate;
mod examine;
pub(crate) mod feed;
mod fingerprint;
mod handle;
mod names;
mod processed;
mod remote;
mod request;
mod sample;
mod source_file;
mod subset;
mod unchanged;
mod web;

pub(crate) use self::checksum::{BadDownload, check_fetched};
pub(crate) use self::dump::{choose_input, is_small};
pub(crate) use self::examine::{examine, examine_on_site};
pub(crate) use self::handle::SourceHandle;
pub(crate) use self::names::is_dump_of;
pub use self::request::Request;
pub(crate) use self::sample::keys_in_sample;
pub(crate) use self::subset::plan_subset;
pub(crate) use self::unchanged::check_unchanged;
pub(crate) use self::web::site;
