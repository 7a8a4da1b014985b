//! Writes to the terminal.

use std::io::Write;

use console::style;
use serde::Serialize;

/// Removes escape sequences and control characters, so that text from agents, tasks and checks cannot control the
/// terminal.
pub fn safe(text: &str) -> String {
    console::strip_ansi_codes(text).replace(
        |c: char| {
            (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        },
        "",
    )
}

/// Ignores errors, because a reader such as `head` may close the pipe early.
pub fn write(bytes: &[u8]) {
    let mut out = std::io::stdout().lock();
    let _ = out.write_all(bytes).and_then(|()| out.flush());
}

pub fn print(text: &str) {
    write(format!("{text}\n").as_bytes());
}

pub fn print_json(value: &impl Serialize) {
    print(&serde_json::to_string_pretty(value).unwrap_or_default());
}

pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Formats a step's note, which may be good news or bad.
pub fn note(text: &str) -> String {
    format!("{} {}", style("note:").for_stderr().yellow(), safe(text))
}

pub fn warning(text: &str) -> String {
    format!("{} {}", style("warning:").for_stderr().yellow(), safe(text))
}
