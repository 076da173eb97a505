//! What the coordinator needs to read a source, and a plan must not or cannot hold.

use std::io::Read;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use bytes::Bytes;
use wikiparq_proto::Plan;
use wikiparq_worker::{Access, source};

use super::original::Original;
use super::web::Web;
use super::{is_url, remote};

/// A command that goes on with a stored plan starts with an empty one.
#[derive(Clone, Default)]
pub(crate) struct Supply {
    pub(super) original: Option<Original>,
    /// A source that can be read only once.
    pub(super) pipe: Arc<Mutex<Option<Box<dyn Read + Send>>>>,
    /// The first bytes of a dump.
    pub(super) head: Bytes,
    pub(super) contact: Option<String>,
}

impl Supply {
    /// For a stored plan, whose source is opened only if it is needed.
    pub(crate) fn for_resuming(contact: Option<String>) -> Supply {
        Supply { contact, ..Supply::default() }
    }

    pub(super) fn original(&self, plan: &Plan) -> Result<Original> {
        let source = &plan.source;
        if let Some(original) = &self.original {
            return Ok(original.clone());
        }
        if !is_url(&source.location) {
            let (store, name) = Access::Unlimited.file(&source.location)?;
            return Ok(Original::Stored { store, name });
        }
        let (file, head) = remote::probe_twice(&Web::new(self.contact.as_deref())?, &source.location.parse()?)?;
        // A published checksum will tell if it is the same file.
        let is_same =
            source.sha1.is_some() || format!("{:016x}", remote::fingerprint(&file, &head, None)) == source.fingerprint;
        if !is_same || file.size != Some(source.size) {
            bail!(source::changed(plan));
        }
        Ok(Original::Web(vec![file]))
    }

    pub(super) fn take_pipe(&self) -> Option<Box<dyn Read + Send>> {
        self.pipe.lock().ok()?.take()
    }
}
