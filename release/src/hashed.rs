//! A writer that takes a part's checksums as it goes.

use std::io::{self, Write};

use sha2::{Digest, Sha256};
use wikiparq_proto::Footer;
use wikiparq_proto::checksummed::Checksum;

/// Measures and hashes what is written through it.
pub struct Hashed<W> {
    out: W,
    size: u64,
    sha256: Sha256,
    /// Where the footer began, and its checksum so far.
    footer: Option<(u64, Box<Checksum>)>,
}

impl<W> Hashed<W> {
    /// Wraps a writer.
    pub fn new(out: W) -> Hashed<W> {
        Hashed { out, size: 0, sha256: Sha256::new(), footer: None }
    }

    /// Marks the end of the last row group.
    pub fn begin_footer(&mut self) {
        self.footer = Some((self.size, Box::default()));
    }

    /// The place and checksum of all that has been written since [`Hashed::begin_footer`].
    pub fn footer(&self) -> Option<Footer> {
        let (offset, checksum) = self.footer.as_ref()?;
        Some(Footer { offset: *offset, length: (self.size - offset) as u32, checksum: checksum.digest() })
    }

    /// The writer, the size, and the SHA-256 in hexadecimal.
    pub fn finish(self) -> (W, u64, String) {
        (self.out, self.size, hex::encode(self.sha256.finalize()))
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write_all(bytes)?;
        self.sha256.update(bytes);
        self.footer.iter_mut().for_each(|(_, checksum)| checksum.update(bytes));
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    /// Does nothing, because a draft is flushed when it is committed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
