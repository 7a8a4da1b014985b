//! Classifies text that comes from users.

/// Returns `ja` for Japanese text, so that the browser uses Japanese glyphs and line breaks.
pub(super) fn language(text: &str) -> Option<&'static str> {
    text.contains(|c: char| ('\u{3041}'..='\u{30ff}').contains(&c) || ('\u{4e00}'..='\u{9fff}').contains(&c))
        .then_some("ja")
}

pub(super) fn is_web(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}
