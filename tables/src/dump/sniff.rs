//! Tells from its first bytes what a source is.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;
use wikiparq_proto::Compression;

use super::chunk::Chunk;
use super::reframe::Reframe;
use super::{bzip2, gzip};
use crate::json::Cursor;
use crate::{Error, Result};

/// How much of a source [`sniff`] wants: enough for any first bzip2 block of JSON.
pub const HEAD_BYTES: u64 = 1 << 20;
/// The text is read in these steps until its form is clear, so that the usual dump costs next to nothing.
const TEXT_STEPS: [u64; 2] = [64 << 10, 8 << 20];

/// Files that people give by mistake: where their magic number is, what it is, and what to say.
const MISTAKES: [(usize, &[u8], &str); 5] = [
    (0, b"PK\x03\x04", "a zip archive: unpack it first"),
    (0, b"\xfd7zXZ", "xz data: unpack it first, or pipe it in and give `-` as the source"),
    (0, b"7z\xbc\xaf", "a 7z archive: unpack it first"),
    (0, b"PAR1", "a Parquet file: for processed tables, give their folder"),
    (257, b"ustar", "a tar archive: unpack it first"),
];

/// How a source is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The compression, told by the file's magic number and not its name.
    pub compression: Compression,
    /// Whether the source has an entity on each line.
    has_lines: bool,
    is_utf16: bool,
}

impl Form {
    /// Whether chunks can read byte ranges of the source directly.
    pub fn is_divisible(&self) -> bool {
        self.has_lines && !self.is_utf16 && self.compression != Compression::Zstd
    }
}

/// Looks at the first [`HEAD_BYTES`] of a source, and refuses what is not JSON at all.
pub fn sniff(head: &[u8]) -> Result<Form> {
    let compression = match head {
        _ if head.starts_with(gzip::MAGIC) => Compression::Gzip,
        _ if head.starts_with(bzip2::MAGIC) => Compression::Bzip2,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
        _ => Compression::Plain,
    };
    // Errors are ignored here: the head is cut off anywhere, and the chunks report real faults.
    let mut unpacked = Vec::new();
    let mut chunk = Chunk::whole(head, compression).ok();
    let mut form = Form { compression, has_lines: false, is_utf16: false };
    let mut text = Vec::new();
    for step in TEXT_STEPS {
        if chunk.as_mut().is_some_and(|chunk| chunk.take(step).read_to_end(&mut unpacked).is_err()) {
            chunk = None;
        }
        form.is_utf16 = matches!(unpacked[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        text.clear();
        as_utf8(&unpacked[..]).read_to_end(&mut text)?;
        if let Some((.., what)) =
            MISTAKES.iter().find(|(at, magic, _)| unpacked.get(*at..at + magic.len()) == Some(magic))
        {
            return Err(Error::BadSource(format!("byte 0: this is {what}")));
        }
        let lines = || text.split(|&byte| byte == b'\n');
        if lines().any(is_entity_line) {
            // An indented reply from the API may have been joined to entities on lines.
            form.has_lines = !lines().tuple_windows().any(|(line, next)| opens_indented_object(line, next));
            return Ok(form);
        }
    }
    let what = match text.trim_ascii_start() {
        [] | [b'[' | b'{', ..] => return Ok(form),
        [b'<', b'h', b't', b't', b'p', ..] | [b'@' | b'#' | b'_', ..] | [b'P', b'R', b'E', b'F', ..] => "RDF",
        [b'<', ..] => "XML or HTML",
        _ if text.starts_with(gzip::MAGIC) || text.starts_with(bzip2::MAGIC) => "a file that was compressed twice",
        _ => "other text or data",
    };
    Err(Error::BadSource(format!("byte 0: this is not JSON but {what}. wikiparq reads the dumps named *-all.json.gz")))
}

fn opens_indented_object(line: &[u8], next: &[u8]) -> bool {
    line.trim_ascii_end() == b"{" && matches!(next, [b' ' | b'\t', ..]) && next.trim_ascii_start().starts_with(b"\"")
}

/// Whether a line is one whole entity, from its first column on.
fn is_entity_line(line: &[u8]) -> bool {
    let mut json = Cursor::new(line, 0);
    _ = json.eat(b"[") || json.eat(b",");
    if line.get(json.at) != Some(&b'{') {
        return false;
    }
    let mut has_id = false;
    let mut more = json.enter(b'}');
    while more == Ok(true) {
        has_id |= json.name().is_ok_and(|name| *name == *b"id");
        more = json.skip().and_then(|()| json.more(b'}'));
    }
    has_id && more.is_ok() && matches!(line[json.at..].trim_ascii(), b"" | b"," | b"]")
}

/// Text as UTF-8 without a byte order mark. Input that has such a mark may be UTF-16.
pub fn as_utf8(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// A whole source as UTF-8 with an entity on each line.
pub fn text<'a>(reader: impl Read + 'a, form: Form) -> Result<Box<dyn Read + 'a>> {
    let utf8 = as_utf8(Chunk::whole(reader, form.compression)?);
    Ok(if form.has_lines { Box::new(utf8) } else { Box::new(Reframe::new(utf8)) })
}
