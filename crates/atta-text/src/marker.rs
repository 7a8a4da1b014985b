//! The hidden first line of a comment or issue that atta wrote. Its key lets a retry find the earlier write.

const OPEN: &str = "<!-- atta:";
const CLOSE: &str = " -->";

/// Puts a marker before the body. The key must have no white space.
pub fn mark(key: &str, body: &str) -> String {
    format!("{OPEN}{key}{CLOSE}\n{body}")
}

/// Returns the key, if the text starts with a marker, and the rest of the text.
///
/// Anyone can type a marker. Trust it only in a text from atta's own account.
pub fn unmark(text: &str) -> (Option<&str>, &str) {
    let found = text.trim_start().strip_prefix(OPEN).and_then(|rest| rest.split_once(CLOSE));
    match found.filter(|(key, _)| !key.is_empty() && !key.contains(char::is_whitespace)) {
        Some((key, rest)) => {
            let rest = rest.trim_start_matches([' ', '\t', '\r']);
            (Some(key), rest.strip_prefix('\n').unwrap_or(rest))
        }
        None => (None, text),
    }
}

/// Returns the key, if the text starts with a marker.
pub fn key_in(text: &str) -> Option<&str> {
    unmark(text).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_read_as_forges_and_trackers_return_it() {
        assert_eq!(unmark(&mark("run:1_a-b", "\ntext")), (Some("run:1_a-b"), "\ntext"));
        assert_eq!(unmark("<!-- atta:k -->"), (Some("k"), ""));
        for text in ["<!-- atta:k -->\r\ntext", "\n <!-- atta:k --> \ntext", "<!-- atta:k --> text"] {
            assert_eq!(unmark(text), (Some("k"), "text"), "{text}");
        }
        assert_eq!(key_in("<!-- atta:reply-line-MDI0.x/y== -->\ntext"), Some("reply-line-MDI0.x/y=="));
    }

    #[test]
    fn a_quoted_or_malformed_marker_is_only_text() {
        for text in ["> <!-- atta:k -->\nquoted", "a\n<!-- atta:k -->", "<!-- atta:a b -->\n", "<!-- atta: -->", ""] {
            assert_eq!(unmark(text), (None, text));
        }
    }
}
