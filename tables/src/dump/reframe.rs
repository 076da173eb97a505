//! Brings JSON in any layout into lines of one entity each.
//!
//! It only moves newlines and blanks out the API's wrapper, so a byte keeps its offset for messages. It judges
//! only that brackets close: whatever else it does not understand goes on to the parser, which says what is wrong.

use std::io::{self, BufRead, BufReader, Read};

use super::lines::{MAX_LINE, too_large};
use crate::json::Cursor;
use crate::{Error, Result};

/// The member of an API reply that holds its entities.
const WRAPPER: &[u8] = b"\"entities\"";

pub(super) struct Reframe<R> {
    reader: BufReader<R>,
    framer: Framer,
    /// How much of the framer's output has been read.
    taken: usize,
}

#[derive(Default)]
struct Framer {
    out: Vec<u8>,
    /// The offset of `out[0]` in the text.
    base: u64,
    /// Brackets open since the last top-level `{`.
    depth: usize,
    within: Within,
    in_string: bool,
    escaped: bool,
    /// Where the open object began. It is held back, as it may yet turn out to be a wrapper.
    held: Option<usize>,
    needs_newline: bool,
    /// The blanks that start the current line, and whether anything has followed them.
    indent: usize,
    is_past_indent: bool,
    /// The indentation of the line on which the open entity began.
    entity_indent: usize,
    /// The open entity's brackets cannot be trusted, so only indentation tells where it ends.
    is_broken: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    TopLevel,
    /// The wrapper's map or list of entities.
    Entities,
    /// The wrapper's other members.
    Wrapper,
}

impl<R: Read> Reframe<R> {
    pub(super) fn new(reader: R) -> Reframe<R> {
        Reframe { reader: BufReader::with_capacity(256 << 10, reader), framer: Framer::default(), taken: 0 }
    }
}

impl<R: Read> Read for Reframe<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let framer = &mut self.framer;
        while self.taken == framer.held.unwrap_or(framer.out.len()) {
            framer.out.drain(..self.taken);
            framer.base += std::mem::take(&mut self.taken) as u64;
            framer.held = framer.held.and(Some(0));
            if framer.out.len() > MAX_LINE {
                return Err(too_large(&format!("byte {}", framer.base)).into());
            }
            let bytes = self.reader.fill_buf()?;
            if bytes.is_empty() {
                framer.finish()?;
                break;
            }
            bytes.iter().for_each(|&byte| framer.push(byte));
            let count = bytes.len();
            self.reader.consume(count);
        }
        let count = (&framer.out[self.taken..framer.held.unwrap_or(framer.out.len())]).read(out)?;
        self.taken += count;
        Ok(count)
    }
}

impl Framer {
    #[inline]
    fn push(&mut self, byte: u8) {
        let starts_line = self.follow_indent(byte);
        if self.is_broken {
            // Objects nested in a broken entity must not be taken for entities.
            if !starts_line || self.indent > self.entity_indent || (self.indent == self.entity_indent && byte == b'}') {
                return self.out.push(if byte == b'\n' { b' ' } else { byte });
            }
            self.out.pop_if(|last| *last != b'\r');
            self.out.push(b'\n');
            self.is_broken = false;
            self.held = None;
            self.depth = self.entity_depth().unwrap_or(0);
        }
        let is_text = self.in_string;
        if is_text {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
        }
        if std::mem::take(&mut self.needs_newline) {
            self.out.push(b'\n');
            if matches!(byte, b',' | b' ' | b'\n' | b'\r' | b'\t') {
                return;
            }
        }
        match byte {
            // No string holds a newline. Another control character tells the parser so, without ending the line.
            b'\n' if is_text => {
                self.is_broken = true;
                self.in_string = false;
                self.escaped = false;
                self.held.get_or_insert(self.out.len());
                self.out.push(b'\r');
            }
            _ if is_text => self.emit(byte),
            b'"' => {
                self.in_string = self.depth > 0;
                self.emit(byte);
            }
            b'\n' if self.held.is_some() => self.out.push(b' '),
            b'{' | b'[' if self.depth > 0 || byte == b'{' => self.open(byte),
            b'}' | b']' if self.depth > 0 => self.close(byte),
            _ => self.emit(byte),
        }
    }

    /// Returns whether this is the first byte of its line that is not blank.
    #[inline]
    fn follow_indent(&mut self, byte: u8) -> bool {
        match byte {
            b'\n' => (self.indent, self.is_past_indent) = (0, false),
            _ if self.is_past_indent => {}
            b' ' | b'\t' | b'\r' => self.indent += 1,
            _ => return !std::mem::replace(&mut self.is_past_indent, true),
        }
        false
    }

    #[inline]
    fn emit(&mut self, byte: u8) {
        let is_wrapper = self.held.is_none() && self.within != Within::TopLevel;
        self.out.push(if is_wrapper { b' ' } else { byte });
    }

    fn entity_depth(&self) -> Option<usize> {
        match self.within {
            Within::TopLevel => Some(0),
            Within::Entities => Some(2),
            Within::Wrapper => None,
        }
    }

    fn open(&mut self, byte: u8) {
        if self.entity_depth() == Some(self.depth) {
            self.held = Some(self.out.len());
            self.entity_indent = self.indent;
        } else if let (Within::TopLevel, 1, Some(start)) = (self.within, self.depth, self.held)
            && let Some(members) = self.out[start..].trim_ascii_end().strip_suffix(b":")
            && members.trim_ascii_end().ends_with(WRAPPER)
            && memchr::memmem::find(members, b"\"id\"").is_none()
        {
            self.out[start..].fill(b' ');
            self.held = None;
            self.within = Within::Entities;
        }
        self.depth += 1;
        self.emit(byte);
    }

    fn close(&mut self, byte: u8) {
        self.emit(byte);
        self.depth -= 1;
        if self.entity_depth() == Some(self.depth) {
            self.held = None;
            self.needs_newline = true;
        } else if self.held.is_none() {
            self.within = if self.depth == 0 { Within::TopLevel } else { Within::Wrapper };
        }
    }

    /// Fails if a bracket is still open. Nothing then tells where later entities begin, so this cannot be skipped as a
    /// bad line.
    fn finish(&mut self) -> Result<()> {
        if self.depth > 0 && !self.is_broken {
            let id = self.held.and_then(|start| id_of(&self.out[start..])).map(|id| format!("{}: ", id.escape_debug()));
            let end = self.base + self.out.len() as u64;
            let id = id.unwrap_or_default();
            let cause = "the text ends with a bracket that never closes: it is cut off, or one is missing";
            return Err(Error::BadSource(format!("byte {end}: {id}{cause}")));
        }
        self.held = None;
        Ok(())
    }
}

/// The id of an entity, if it comes before whatever is wrong with it.
fn id_of(entity: &[u8]) -> Option<String> {
    let mut json = Cursor::new(entity, 0);
    let mut more = json.enter(b'}').ok()?;
    while more {
        if *json.name().ok()? == *b"id" && json.peek() == b'"' {
            return Some(String::from_utf8_lossy(&json.string().ok()?).into_owned());
        }
        more = json.skip().and_then(|()| json.more(b'}')).ok()?;
    }
    None
}
