//! One entity's id.

/// The plain upper-case id in `text`, which may be in any case, a URI, or behind a prefix such as `wd:`.
pub fn normal_id(text: &str) -> Option<String> {
    let text = text.trim().trim_matches(['<', '>', '"']);
    // A comment or a label may end in an id.
    if text.starts_with('#') || text.contains(char::is_whitespace) {
        return None;
    }
    let mut words = text.rsplit(['/', ':']).map(str::to_ascii_uppercase);
    let id = words.next()?;
    let is_segment = |segment: &str| match segment.as_bytes() {
        [b'A'..=b'Z', digits @ ..] => !digits.is_empty() && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    };
    // `P31:Q5` is a statement, and not an id with a prefix.
    let has_id_as_prefix = !text.contains('/') && words.any(|word| is_segment(&word));
    (id.split('-').all(is_segment) && !has_id_as_prefix).then_some(id)
}
