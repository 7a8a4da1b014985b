//! Reads what agents report only as prose: their result, and why the model's provider rejected a request.

use std::time::Duration;

use atta_flow::prompt::check_size;
use atta_text::{headline, patterns};
use atta_wire::{Failure, FailureKind};
use serde_json::Value;
use serde_json::value::RawValue;

/// The limit on failed attempts to parse JSON, so that text full of braces cannot take long.
const MOST_FALSE_STARTS: usize = 200;

patterns! {
    flags "i-u";
    RATE_LIMIT = r"\b429\b|rate[ _-]?limit|too many requests|quota|(usage|your) limit|credit balance|resource[ _]exhausted|spend cap|out of credits";
    CREDENTIAL = r"\b401\b|unauthori[sz]ed|authenticat|api[ _-]?key|token (has |is )?(expired|invalid|revoked)|refresh token|(log|sign) ?in again";
    OVERLOAD = r"\b(50[0234]|529)\b|overload|high demand|at capacity|service unavailable|server error|connection (failed|refused|dropped|reset)|error sending request|stream disconnected|cannot connect|unable to connect";
}

/// Makes a failure that waiting or a new login may fix. Without a `reset`, the colony chooses how long to wait.
pub(crate) fn refusal(kind: FailureKind, said: &str, reset: Option<Duration>) -> Failure {
    Failure::new(kind, headline(said, 500)).retry_after(reset.unwrap_or_default())
}

pub(crate) fn classify(said: &str, reset: Option<Duration>) -> Failure {
    let signs = [
        (FailureKind::RateLimit, &RATE_LIMIT),
        (FailureKind::Credential, &CREDENTIAL),
        (FailureKind::Overload, &OVERLOAD),
    ];
    match signs.iter().find(|(_, sign)| sign.is_match(said)) {
        Some((kind, _)) => refusal(*kind, said, reset.filter(|_| *kind == FailureKind::RateLimit)),
        None => Failure::new(FailureKind::Provider, headline(said, 500)),
    }
}

/// Returns the time from now until `epoch_seconds`.
pub(crate) fn until(epoch_seconds: i64) -> Option<Duration> {
    u64::try_from(epoch_seconds.saturating_sub(jiff::Timestamp::now().as_second())).ok().map(Duration::from_secs)
}

/// Finds the last JSON object that has a verdict. Models often wrap it in prose or a code fence.
pub(crate) fn result_in(message: &str) -> Result<Value, Failure> {
    let (mut rest, mut result, mut false_starts) = (message, None, 0);
    while let Some(start) = rest.find('{').filter(|_| false_starts < MOST_FALSE_STARTS) {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<&RawValue>();
        let skipped = match values.next() {
            Some(Ok(json)) => {
                check_size(json.get()).map_err(|cause| Failure::new(FailureKind::InvalidResult, cause))?;
                let value = serde_json::from_str::<Value>(json.get()).ok();
                result = value.filter(|value| value.get("verdict").is_some()).or(result);
                values.byte_offset()
            }
            _ => {
                false_starts += usize::from(rest[start + 1..].trim_start().starts_with('"'));
                1
            }
        };
        rest = &rest[start + skipped..];
    }
    result.ok_or_else(|| {
        let message = format!("the last message contains no JSON object with a verdict: {}", headline(message, 200));
        Failure::new(FailureKind::InvalidResult, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_is_found_among_prose_and_code() {
        let message = "I changed `if x { y }`.\n```json\n{\"verdict\": \"done\", \"output\": {\"verdict\": 1}}\n```\nSee {\"a\": 1}.";
        assert_eq!(result_in(message).unwrap()["verdict"], "done");
        assert!(result_in("All done {").is_err());
        assert!(
            result_in(&format!(r#"{{"summary": "{}"}}"#, "x".repeat(8 << 20))).unwrap_err().message.contains("8 MiB")
        );
    }

    #[test]
    fn refusals_are_told_apart() {
        for (said, kind) in [
            ("unexpected status 401 Unauthorized", FailureKind::Credential),
            ("Rate limit reached for this API key", FailureKind::RateLimit),
            ("We’re currently experiencing high demand", FailureKind::Overload),
            ("the model `x-4015` does not exist", FailureKind::Provider),
        ] {
            assert_eq!(classify(said, None).kind(), kind, "{said}");
        }
    }
}
