//! People edit cards and views. Each ends with a checksum of itself, so that an edited one is never replaced or deleted.

use std::io;

use wikiparq_proto::checksummed::checksum;

use crate::Release;

const LABEL: &str = "wikiparq checksum ";
/// Texts in format 1 stores may have no checksum. They are known by one of these.
const UNSIGNED_MARKS: [&str; 2] = ["-- Views of this release for DuckDB", "\nMade by wikiparq from "];

/// How a kind of text opens and closes a comment.
pub(super) type Comment = (&'static str, &'static str);
pub(super) const SQL: Comment = ("-- ", "");
/// A link definition that nothing uses is not shown, and keeps HTML out of the cards.
pub(super) const MARKDOWN: Comment = ("[//]: # (", ")");

pub(super) fn sign(text: &str, (open, close): Comment) -> String {
    format!("{text}\n{open}{LABEL}{:016x}{close}\n", checksum(text.as_bytes()))
}

/// Whether somebody has changed a card or views since wikiparq wrote them, or has put another text in their place.
pub(crate) fn is_edited(stored: &[u8]) -> bool {
    let text = String::from_utf8_lossy(stored);
    let signed = [SQL, MARKDOWN].into_iter().find_map(|comment| {
        let (body, _) = text.rsplit_once(&format!("\n{}{LABEL}", comment.0))?;
        Some(sign(body, comment))
    });
    match signed {
        Some(signed) => signed != text,
        None => !text.is_empty() && !UNSIGNED_MARKS.iter().any(|mark| text.contains(mark)),
    }
}

/// Whether `text` should be stored: not if it is there already, or if what is there has been edited.
pub(super) fn is_due(release: &Release, path: &str, text: &str) -> io::Result<bool> {
    match release.get(path)? {
        Some(stored) if stored == text => Ok(false),
        Some(stored) if is_edited(&stored) => {
            tracing::warn!("{path} has been edited, and is left as it is. Remove it to have it written anew");
            Ok(false)
        }
        _ => Ok(true),
    }
}
