//! A dump site on loopback with one dump: two listings, the checksum file, and the dump in ranges.

mod content;
mod http;

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use anyhow::{Context, Result};

use self::content::Content;
pub use self::content::{Regenerated, Stored};
use self::http::{Request, Wanted};
use crate::options::SiteOptions;

const ROOT: &str = "/wikidatawiki/entities/";

/// Prints the URL of the folder of dated folders, and serves until the process is stopped.
pub fn run(content: &impl Content, options: &SiteOptions) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).context("cannot listen")?;
    println!("http://{}{ROOT}", listener.local_addr()?);
    let site = &Site { content, date: &options.date };
    std::thread::scope(|scope| {
        for connection in listener.incoming().flatten() {
            // A client may hang up at any time, which ends only its own connection.
            scope.spawn(move || site.converse(connection).ok());
        }
    });
    Ok(())
}

struct Site<'a, C> {
    content: &'a C,
    date: &'a str,
}

impl<C: Content> Site<'_, C> {
    fn converse(&self, mut connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut requests = BufReader::new(connection.try_clone()?);
        while let Some(request) = Request::read(&mut requests)? {
            self.answer(&request, &mut connection)?;
            if request.is_last {
                break;
            }
        }
        Ok(())
    }

    fn answer(&self, request: &Request, out: &mut TcpStream) -> io::Result<()> {
        let (date, path) = (self.date, request.path.as_str());
        let (dump, sums) = (format!("wikidata-{date}-all.json.gz"), format!("wikidata-{date}-sha1sums.txt"));
        let folder = format!("{date}/");
        let page = match path.strip_prefix(ROOT).and_then(|rest| rest.strip_prefix(&folder)) {
            None if path == ROOT => listing(path, &[&folder]),
            Some("") => listing(path, &[&dump, &sums]),
            Some(name) if name == sums => format!("{}  {dump}\n", self.content.sha1()),
            Some(name) if name == dump => return self.send_dump(request, out),
            _ => return request.reply_with_text("404 Not Found", "<h1>404 Not Found</h1>", out),
        };
        request.reply_with_text("200 OK", &page, out)
    }

    fn send_dump(&self, request: &Request, out: &mut TcpStream) -> io::Result<()> {
        let size = self.content.size();
        let mut headers = vec!["Accept-Ranges: bytes".to_owned(), format!("ETag: \"{}\"", self.content.sha1())];
        let (status, range) = match request.wanted(size) {
            Wanted::Whole => ("200 OK", 0..size),
            Wanted::Part(range) => {
                headers.push(format!("Content-Range: bytes {}-{}/{size}", range.start, range.end - 1));
                ("206 Partial Content", range)
            }
            Wanted::Outside => {
                headers.push(format!("Content-Range: bytes */{size}"));
                ("416 Range Not Satisfiable", 0..0)
            }
        };
        http::begin_reply(status, &headers, range.end - range.start, out)?;
        if request.is_head || range.is_empty() { Ok(()) } else { self.content.send(range, out) }
    }
}

/// As nginx writes it.
fn listing(path: &str, names: &[&str]) -> String {
    let rows: String = ["../"].iter().chain(names).map(|name| format!("<a href=\"{name}\">{name}</a>\r\n")).collect();
    format!("<html><body><h1>Index of {path}</h1><hr><pre>{rows}</pre><hr></body></html>\r\n")
}
