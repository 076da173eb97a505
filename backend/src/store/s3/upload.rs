//! A draft in S3: one PUT if it is small, else a multipart upload that is completed last.

use std::io::{self, Write};

use aws_sdk_s3::Client;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::Bytes;
use futures::TryFutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Fault, sending};
use super::requests::{PAGE_BYTES, S3};
use crate::store::{Draft, optional};
use crate::telemetry::metrics::{Operation, count_bytes};
use crate::{runtime, unavailable};

/// Every upload part but the last has exactly this size, which some stores require. 10,000 of them hold 167 GB.
const UPLOAD_PART_BYTES: usize = 16 << 20;
/// The metadata key of a random token, by which an upload recognises the object that it wrote.
const TOKEN: &str = "wikiparq-upload";

pub(super) struct Upload {
    store: S3,
    path: String,
    buffer: Vec<u8>,
    id: Option<String>,
    token: String,
    parts: Vec<CompletedPart>,
    /// One upload part is sent while the next is being written.
    sending: Option<AbortOnDropHandle<io::Result<CompletedPart>>>,
}

impl Upload {
    pub(super) fn new(store: S3, path: &str) -> Upload {
        let token = format!("{:016x}", fastrand::u64(..));
        Upload { store, path: path.to_owned(), buffer: Vec::new(), id: None, token, parts: Vec::new(), sending: None }
    }

    fn take_buffer(&mut self) -> Bytes {
        count_bytes(Operation::Put, self.buffer.len());
        std::mem::take(&mut self.buffer).into()
    }

    fn wait(&mut self) -> io::Result<()> {
        let sent = self.sending.take().map(|sending| runtime().block_on(sending)?).transpose()?;
        self.parts.extend(sent);
        Ok(())
    }

    fn send_part(&mut self) -> io::Result<()> {
        self.wait()?;
        let store = self.store.clone();
        let key = self.store.key(&self.path)?;
        if self.id.is_none() {
            let create = async |client: Client| {
                Ok(client
                    .create_multipart_upload()
                    .bucket(&store.bucket)
                    .key(&key)
                    .metadata(TOKEN, &self.token)
                    .send()
                    .await?)
            };
            self.id = runtime().block_on(store.request(Operation::Put, &key, 0, &create))?.upload_id;
        }
        let id = self.id.clone();
        let number = self.parts.len() as i32 + 1;
        let body = self.take_buffer();
        self.sending = Some(AbortOnDropHandle::new(runtime().spawn(async move {
            let length = body.len() as u64;
            let send = |client: Client| {
                let request = client.upload_part().bucket(&store.bucket).key(&key).set_upload_id(id.clone());
                let request = request.part_number(number).body(body.clone().into());
                request.customize().config_override(sending(length)).send().map_err(Fault::from)
            };
            let tag = store.request(Operation::Put, &key, length, send).await?.e_tag;
            Ok(CompletedPart::builder().part_number(number).set_e_tag(tag).build())
        })));
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == UPLOAD_PART_BYTES {
            self.send_part()?;
        }
        let count = bytes.len().min(UPLOAD_PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Upload {
    fn make_visible(mut self: Box<Self>) -> io::Result<()> {
        let store = self.store.clone();
        let key = self.store.key(&self.path)?;
        if self.id.is_none() {
            let body = self.take_buffer();
            let length = body.len() as u64;
            let put = |client: Client| {
                let request = client.put_object().bucket(&store.bucket).key(&key).body(body.clone().into());
                request.customize().config_override(sending(length)).send().map_err(Fault::from)
            };
            return runtime().block_on(store.request(Operation::Put, &key, length, put)).map(drop);
        }
        self.send_part()?;
        self.wait()?;
        let parts = CompletedMultipartUpload::builder().set_parts(Some(std::mem::take(&mut self.parts))).build();
        let complete = async |client: Client| {
            let request = client.complete_multipart_upload().bucket(&store.bucket).key(&key);
            Ok(request.set_upload_id(self.id.clone()).multipart_upload(parts.clone()).send().await?)
        };
        // If the answer to our own first attempt was lost, the upload is gone, and the object is there.
        if optional(runtime().block_on(store.request(Operation::Put, &key, PAGE_BYTES, &complete)))?.is_none() {
            let found = optional(store.head(&self.path))?.and_then(|head| head.metadata?.remove(TOKEN));
            if found.as_ref() != Some(&self.token) {
                return Err(unavailable(format!("s3://{}/{key}: the upload was lost", store.bucket)));
            }
        }
        self.id = None;
        Ok(())
    }
}

/// Aborts an unfinished upload, because S3 bills for what was uploaded until then.
impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(id), Ok(key)) = (self.id.take(), self.store.key(&self.path)) {
            let abort = self
                .store
                .clients
                .of(&self.store.bucket)
                .abort_multipart_upload()
                .bucket(&self.store.bucket)
                .key(key)
                .upload_id(id);
            _ = runtime().block_on(abort.send());
        }
    }
}
