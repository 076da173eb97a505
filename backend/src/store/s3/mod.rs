//! A store in an S3 bucket.

mod client;
mod requests;
mod stream;
#[cfg(test)]
mod tests;
mod upload;

use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;

use self::stream::Stream;
use self::upload::Upload;
use super::{Draft, Store};
use crate::{in_parallel, runtime};

pub use self::requests::S3;

const CONCURRENCY: usize = 16;
const MAX_DELETES: usize = 1000;

impl Store for S3 {
    fn read(&self, path: &str) -> io::Result<Bytes> {
        runtime().block_on(self.clone().get(path.to_owned(), None))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        runtime().block_on(self.clone().get(path.to_owned(), Some(range)))
    }

    fn stream(&self, path: &str, size: u64, likely: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Stream::new(self.clone(), path, size, likely)))
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        Ok(self.head(path)?.content_length.unwrap_or(0) as u64)
    }

    fn version(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.head(path)?.e_tag)
    }

    fn draft(&self, path: &str, _: &str) -> Box<dyn Draft> {
        Box::new(Upload::new(self.clone(), path))
    }

    fn commit(&self, drafts: Vec<Box<dyn Draft>>) -> io::Result<()> {
        in_parallel(CONCURRENCY, drafts, Draft::make_visible).map(drop)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        let objects = self.pages(folder, None)?.into_iter().flat_map(|page| page.contents.unwrap_or_default());
        let file = |key: &str| Some(key.strip_prefix(&self.prefix)?.to_owned()).filter(|path| !path.ends_with('/'));
        let mut files: Vec<_> =
            objects.filter_map(|object| Some((file(object.key()?)?, object.size()? as u64))).collect();
        // Not every server lists in order.
        files.sort_unstable();
        Ok(files)
    }

    fn folders(&self, folder: &str) -> io::Result<Vec<String>> {
        let parent = self.key(folder)?;
        let prefixes =
            self.pages(folder, Some("/"))?.into_iter().flat_map(|page| page.common_prefixes.unwrap_or_default());
        let name = |prefix: &str| Some(prefix.strip_prefix(&parent)?.trim_end_matches('/').to_owned());
        let mut names: Vec<_> = prefixes.filter_map(|prefix| name(prefix.prefix()?)).collect();
        names.sort_unstable();
        Ok(names)
    }

    fn delete(&self, paths: &[String]) -> io::Result<()> {
        in_parallel(CONCURRENCY, paths.chunks(MAX_DELETES), |batch| self.delete_batch(batch)).map(drop)
    }

    fn concurrency(&self) -> usize {
        CONCURRENCY
    }
}
