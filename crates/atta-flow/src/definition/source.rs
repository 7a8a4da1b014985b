//! Parses the TOML files that users write, and reports mistakes by file and line.

use std::ops::Range;

use atta_text::{english, suggest};
use atta_wire::Problem;
use serde::de::DeserializeOwned;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
}

impl Source<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        toml::from_str(self.text).map_err(|error| {
            let (message, hint) = explain(error.message(), toml::de::DeTable::parse(self.text).is_ok());
            self.problem(error.span().unwrap_or_default(), message, hint)
        })
    }

    pub fn problem(&self, span: Range<usize>, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        Problem::new(message, hint).at(self.path, self.line(span))
    }

    pub fn line(&self, span: Range<usize>) -> u32 {
        self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() as u32 + 1
    }
}

/// Serde names the wrong word first and then the right ones, all in backticks.
fn explain(message: &str, is_valid_toml: bool) -> (String, String) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    match (what, quoted.next()) {
        (Some((_, what)), Some(wrong)) => (format!("unknown {what} `{wrong}`"), suggest(wrong, quoted)),
        (None, Some(key)) if message.starts_with("missing field") => {
            (english!("config.missing_key", key), english!("config.missing_key_hint"))
        }
        _ if message.contains("expected") && message.contains("invalid type") => {
            (message.trim().to_owned(), english!("config.wrong_type_hint"))
        }
        _ if is_valid_toml => (message.trim().to_owned(), english!("config.bad_value_hint")),
        _ => (message.trim().to_owned(), english!("config.bad_line_hint")),
    }
}
