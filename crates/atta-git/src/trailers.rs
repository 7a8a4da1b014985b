//! Adds trailers to a commit message.

atta_text::patterns! {
    TRAILER = r"^[A-Za-z0-9][A-Za-z0-9-]*:\s";
}

/// Git reads trailers only from the last paragraph, so a new paragraph would hide those that the message has.
pub fn with_trailer(message: &str, trailer: &str) -> String {
    let message = message.trim_end();
    let is_trailer =
        |(index, line): (usize, &str)| TRAILER.is_match(line) || (index > 0 && line.starts_with([' ', '\t']));
    match message.rsplit_once("\n\n").filter(|(_, last)| last.lines().enumerate().all(is_trailer)) {
        Some((_, trailers)) if trailers.lines().any(|line| line == trailer) => format!("{message}\n"),
        Some(_) => format!("{message}\n{trailer}\n"),
        None => format!("{message}\n\n{trailer}\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::with_trailer;

    #[test]
    fn a_trailer_joins_the_others_and_never_the_subject_or_the_body() {
        for (message, expected) in [
            ("fix: round up\n", "fix: round up\n\nA: b\n"),
            (
                "Round up\n\nNote: it is rare.\nSo it was missed.",
                "Round up\n\nNote: it is rare.\nSo it was missed.\n\nA: b\n",
            ),
            ("Round up\n\nSigned-off-by: S <s@example.com>\n", "Round up\n\nSigned-off-by: S <s@example.com>\nA: b\n"),
            ("Round up\n\nRefs: one\n  two", "Round up\n\nRefs: one\n  two\nA: b\n"),
            ("Round up\n\nA: b\n", "Round up\n\nA: b\n"),
        ] {
            assert_eq!(with_trailer(message, "A: b"), expected);
        }
    }
}
