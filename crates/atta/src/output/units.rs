//! Formats money and times.

use std::time::Duration;

pub fn dollars(usd: Option<f64>) -> String {
    usd.map_or_else(|| "?".to_owned(), atta_text::dollars)
}

pub fn span(seconds: f64) -> String {
    if seconds < 60.0 {
        format!("{seconds:.1}s")
    } else {
        humantime::format_duration(Duration::from_secs(seconds as u64)).to_string()
    }
}

/// Formats a time in the future.
pub fn when(micros: i64) -> String {
    let seconds = ((micros - atta_client::now()) as f64 / 1e6).ceil();
    let wait = humantime::format_duration(Duration::from_secs(seconds.max(0.0) as u64));
    format!("in {wait} (at {})", atta_flow::view::time(micros / 1_000_000 * 1_000_000))
}

pub fn age(since: i64) -> String {
    atta_text::age((atta_client::now() - since) / 1_000_000)
}

/// Formats the age of a time that is written as in JSON.
pub fn ago(time: &str) -> String {
    let then = time.parse::<jiff::Timestamp>().unwrap_or_default();
    atta_text::ago(atta_client::now() / 1_000_000 - then.as_second())
}
