//! Standard output, whose reader may leave at any time.

use std::io::{self, Write};

/// Once a reader such as `head` has gone, this writer drops its output. So a command still does all its work, and its
/// exit code still tells how that went.
#[derive(Default)]
pub(super) struct Output {
    is_closed: bool,
}

impl Output {
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn unless_closed(&mut self, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        match if self.is_closed { Ok(()) } else { write() } {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            other => other?,
        }
        Ok(())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|| io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(|| io::stdout().flush())
    }
}
