//! Formats money and times.

use std::time::Duration;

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

/// Formats a time in the future.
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

/// Formats the age of a time that is written as in JSON.
pub fn ago(time: &str) -> String {
    age(time.parse::<jiff::Timestamp>().unwrap_or_default().as_microsecond())
}
