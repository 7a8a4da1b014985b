//! What a reply says about rate limits.

use std::time::Duration;

use atta_wire::Backoff;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

use super::Reply;
use crate::Allowance;

/// Rate limits reset every hour, so a longer wait comes from a wrong clock or a wrong unit.
const LONGEST_WAIT: i64 = 3660;
/// The wait when the service states none. GitHub asks for at least a minute.
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(60), longest: Duration::from_secs(960) };
/// GitHub reports its limit on new comments and issues as a failed validation.
const TOO_QUICKLY: &str = "was submitted too quickly";

pub fn refused(reply: &Reply) -> bool {
    let says = |words| reply.text().to_lowercase().contains(words);
    let stated = reply.headers.contains_key("retry-after") || limit_header(&reply.headers, "remaining") == Some(0);
    // Notion answers 529 when it is overloaded.
    matches!(reply.status, 429 | 529)
        || (reply.status == 403 && (stated || says("rate limit") || says("abuse detection")))
        // Linear has no status of its own for this.
        || (reply.status == 400 && says(r#""ratelimited""#))
        || (reply.status == 422 && says(TOO_QUICKLY))
}

/// GraphQL reports a rate limit with status 200 and a list of errors.
pub fn mentioned_in_errors(reply: &Reply) -> bool {
    let json = reply.json().unwrap_or_default();
    let limit = |error: &serde_json::Value| {
        error["type"].as_str().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))
            || error["message"].as_str().is_some_and(|message| message.contains(TOO_QUICKLY))
    };
    json["errors"].as_array().is_some_and(|errors| errors.iter().any(limit))
}

pub fn allowance_for(path: &str) -> Allowance {
    match path.trim_start_matches("/api").trim_start_matches("/v3") {
        "/graphql" => Allowance::Graphql,
        path if path.starts_with("/search/") => Allowance::Search,
        _ => Allowance::General,
    }
}

/// Returns the allowance that a reply puts on hold. A limit on bursts comes with requests left, and holds them all.
pub fn exhausted(headers: &HeaderMap) -> Allowance {
    let resource = headers.get("x-ratelimit-resource").filter(|_| limit_header(headers, "remaining") == Some(0));
    match resource.map(|name| name.as_bytes()) {
        Some(b"search") => Allowance::Search,
        Some(b"graphql") => Allowance::Graphql,
        _ => Allowance::General,
    }
}

/// If no requests are left, returns the time at which the limit resets.
pub fn used_up(headers: &HeaderMap, now: Timestamp) -> Option<Timestamp> {
    let reset = limit_header(headers, "reset").filter(|_| limit_header(headers, "remaining") == Some(0))?;
    // Some services give epoch seconds, and others give the seconds to wait.
    Some(after(now, if reset > 1_000_000_000 { reset - now.as_second() } else { reset }))
}

/// Returns the time of the next try after a rate-limit error that follows `strikes` earlier ones.
pub fn wait(headers: &HeaderMap, now: Timestamp, strikes: u32) -> Timestamp {
    let stated = headers.get("retry-after").and_then(|value| value.to_str().ok()).and_then(|text| {
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        text.parse().ok().or_else(|| Some(date()?.as_second() - now.as_second()))
    });
    let stated = stated.map(|seconds| after(now, seconds)).or_else(|| used_up(headers, now));
    stated.unwrap_or_else(|| after(now, BACKOFF.delay(strikes).as_secs() as i64))
}

fn after(now: Timestamp, seconds: i64) -> Timestamp {
    now + SignedDuration::from_secs(seconds.clamp(1, LONGEST_WAIT))
}

fn limit_header(headers: &HeaderMap, name: &str) -> Option<i64> {
    let prefixes = ["x-ratelimit", "ratelimit", "x-sentry-rate-limit"];
    let value = prefixes.iter().find_map(|prefix| headers.get(format!("{prefix}-{name}")))?;
    value.to_str().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_the_stated_one_else_the_reset_else_a_growing_back_off() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let seconds = |headers: &[(&'static str, &str)], strikes| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            wait(&headers, now, strikes).as_second() - now.as_second()
        };
        let (spent, reset) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1800000900"));
        assert_eq!(seconds(&[("retry-after", "7"), spent, reset], 0), 7);
        assert_eq!(seconds(&[("retry-after", "Fri, 15 Jan 2027 08:00:30 GMT")], 0), 30);
        assert_eq!(seconds(&[("retry-after", "9223372036854775807")], 0), LONGEST_WAIT);
        assert_eq!(seconds(&[spent, reset], 3), 900);
        assert_eq!(seconds(&[spent, ("x-ratelimit-reset", "1700000000")], 0), 1);
        assert_eq!(seconds(&[("ratelimit-remaining", "0"), ("ratelimit-reset", "12")], 0), 12);
        assert_eq!(
            [0, 1, 99].map(|strikes| seconds(&[("x-ratelimit-remaining", "5"), reset], strikes)),
            [60, 120, 960]
        );
    }
}
