//! What can be told from the text of a source's location.

/// Whether the source is on the web.
pub fn is_url(location: &str) -> bool {
    location.starts_with("http://") || location.starts_with("https://")
}

/// The last segment of a path or URL.
pub fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// What readers are told of the source: a URL, or a file's name without its folder.
pub fn public_name(location: &str) -> &str {
    if is_url(location) { location } else { file_name(location) }
}
