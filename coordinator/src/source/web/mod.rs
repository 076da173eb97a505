//! Sources on the web: finding a dump on the site or its mirrors, and downloading it.

mod client;
mod download;
mod file;
pub(crate) mod site;

pub(super) use self::client::{Web, public};
pub(super) use self::download::{CONNECTIONS, Download, Pace};
pub(super) use self::file::{RemoteFile, confirmed, probe_twice};
