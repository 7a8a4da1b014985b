//! Results go to standard output, and everything else to standard error.

pub mod progress;
pub mod run;
pub mod table;

use std::io::Write;
use std::time::Duration;

use atta_flow::run::Run;
use atta_flow::view::RunView;
use console::style;
use serde::Serialize;

use crate::commands::Global;

/// Text from agents, tasks and checks cannot steer the terminal.
pub fn safe(text: &str) -> String {
    console::strip_ansi_codes(text).replace(
        |c: char| {
            (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        },
        "",
    )
}

/// A reader that has gone, as `head` does, is no error.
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

pub fn print_run(run: &Run, global: &Global) {
    let view = RunView::of(run);
    if global.json { print_json(&view) } else { print(&run::outcome(&view)) }
}

pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Of a step, which may tell of something good as well as of trouble.
pub fn note(text: &str) -> String {
    format!("{} {}", style("note:").for_stderr().yellow(), safe(text))
}

pub fn warning(text: &str) -> String {
    format!("{} {}", style("warning:").for_stderr().yellow(), safe(text))
}

pub fn dollars(usd: Option<f64>) -> String {
    match usd {
        None => "?".to_owned(),
        Some(usd) if usd > 0.0 && usd < 0.1 => format!("${usd:.4}"),
        Some(usd) => format!("${usd:.2}"),
    }
}

pub fn span(seconds: f64) -> String {
    if seconds < 60.0 {
        format!("{seconds:.1}s")
    } else {
        humantime::format_duration(Duration::from_secs(seconds as u64)).to_string()
    }
}

/// A time that is still to come.
pub fn when(micros: i64) -> String {
    let seconds = ((micros - atta_client::now()) as f64 / 1e6).ceil();
    let wait = humantime::format_duration(Duration::from_secs(seconds.max(0.0) as u64));
    format!("in {wait} (at {})", atta_flow::view::time(micros / 1_000_000 * 1_000_000))
}

pub fn age(since: i64) -> String {
    match (atta_client::now() - since).max(0) / 1_000_000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// For a time as JSON has it.
pub fn ago(time: &str) -> String {
    age(time.parse::<jiff::Timestamp>().unwrap_or_default().as_microsecond())
}
