//! What the coordinator needs to read a source, and a plan must not or cannot hold.

use std::io::Read;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use bytes::Bytes;
use wikiparq_proto::Plan;
use wikiparq_proto::location::is_url;
use wikiparq_release::Access;
use wikiparq_worker::source;

use super::fingerprint;
use super::source_file::SourceFile;
use super::web::{Web, probe_twice};

/// Access to a source that has been examined. A command that goes on with a stored plan starts with an empty handle.
#[derive(Clone, Default)]
pub(crate) struct SourceHandle {
    pub(super) source_file: Option<SourceFile>,
    /// A source that can be read only once.
    pub(super) pipe: Arc<Mutex<Option<Box<dyn Read + Send>>>>,
    /// The first bytes of a dump.
    pub(super) head: Bytes,
    pub(super) contact: Option<String>,
}

impl SourceHandle {
    /// A handle for a stored plan, whose source is opened only if it is needed.
    pub(crate) fn for_resuming(contact: Option<String>) -> SourceHandle {
        SourceHandle { contact, ..SourceHandle::default() }
    }

    pub(super) fn source_file(&self, plan: &Plan) -> Result<SourceFile> {
        let source = &plan.source;
        if let Some(source_file) = &self.source_file {
            return Ok(source_file.clone());
        }
        if !is_url(&source.location) {
            let (store, name) = Access::Unlimited.file(&source.location)?;
            return Ok(SourceFile::Stored { store, name });
        }
        let (file, head) = probe_twice(&Web::new(self.contact.as_deref())?, &source.location.parse()?)?;
        // The site's checksum will tell if it is the same file.
        let is_same = source.sha1.is_some()
            || format!("{:016x}", fingerprint::of_download(&file, &head, None)) == source.fingerprint;
        if !is_same || file.size != Some(source.size) {
            bail!(source::changed(plan));
        }
        Ok(SourceFile::Web(vec![file]))
    }

    pub(super) fn take_pipe(&self) -> Option<Box<dyn Read + Send>> {
        self.pipe.lock().ok()?.take()
    }
}
