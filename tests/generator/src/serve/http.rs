//! As much of HTTP/1.1 as a download needs.

use std::io::{self, BufRead, Write};
use std::ops::Range;

pub struct Request {
    pub path: String,
    pub is_head: bool,
    /// The client waits for the connection to close.
    pub is_last: bool,
    range: Option<String>,
}

pub enum Wanted {
    Whole,
    Part(Range<u64>),
    Outside,
}

impl Request {
    /// None once the client has hung up.
    pub fn read(connection: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if connection.read_until(b'\n', &mut head)? == 0 {
                return Ok(None);
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let header = |name: &str| {
            let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
            Some(String::from_utf8_lossy(found.value).to_lowercase())
        };
        Ok(Some(Self {
            path: parsed.path.and_then(|target| target.split('?').next()).unwrap_or_default().to_owned(),
            is_head: parsed.method == Some("HEAD"),
            is_last: parsed.version == Some(0) || header("connection").as_deref() == Some("close"),
            range: header("range"),
        }))
    }

    /// What it asks for, of a file of this size. A range that makes no sense is ignored, as the standard allows.
    pub fn wanted(&self, size: u64) -> Wanted {
        let bounds = self.range.as_ref().and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
        let Some((first, last)) = bounds else { return Wanted::Whole };
        let range = match (first.parse::<u64>(), last.parse::<u64>()) {
            (Ok(first), Ok(last)) if first <= last => first..size.min(last.saturating_add(1)),
            (Ok(first), Err(_)) if last.is_empty() => first..size,
            (Err(_), Ok(length)) if first.is_empty() => size.saturating_sub(length)..size,
            _ => return Wanted::Whole,
        };
        if range.is_empty() { Wanted::Outside } else { Wanted::Part(range) }
    }

    pub fn reply_with_text(&self, status: &str, text: &str, out: &mut impl Write) -> io::Result<()> {
        let kind = if text.starts_with('<') { "text/html" } else { "text/plain" };
        begin_reply(status, &[format!("Content-Type: {kind}")], text.len() as u64, out)?;
        if self.is_head { Ok(()) } else { out.write_all(text.as_bytes()) }
    }
}

pub fn begin_reply(status: &str, headers: &[String], length: u64, out: &mut impl Write) -> io::Result<()> {
    let headers = headers.join("\r\n");
    out.write_all(format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n{headers}\r\n\r\n").as_bytes())
}
