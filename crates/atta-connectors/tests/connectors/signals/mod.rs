mod alerts;
mod coverage;
pub mod datadog;
mod harm;
mod landing;
mod otlp;
mod polling;
mod sarif;
mod sentry;

use std::sync::Arc;

use atta_connectors::Result;
use atta_connectors::signals::{Context, Format, LARGEST_INPUT, Observed, Report, Source, Strengths};
use atta_field::Deposit;
use atta_screen::secrets::Secrets;
use atta_testbed::{have, shared};
use jiff::Timestamp;
use serde_json::Value;

pub const NOW: &str = "2026-03-20T09:00:00Z";

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Leaves out the deposits that only withdraw findings.
fn read(bytes: &[u8], format: Option<Format>, context: &Context) -> Result<(Format, Vec<Deposit>), String> {
    let report = Report::new(std::io::Cursor::new(bytes.to_vec())).unwrap();
    let (format, deposits) = atta_connectors::signals::read(&report, format, context)?;
    let deposits: Vec<Deposit> = deposits.collect::<Result<_, _>>()?;
    Ok((format, deposits.into_iter().filter(|deposit| deposit.strength != 0.0).collect()))
}

fn read_at(bytes: &[u8], now: &str) -> Result<(Format, Vec<Deposit>), String> {
    read(bytes, None, &Context::new(time(now), &Strengths::default(), &Secrets::NONE))
}

/// Also checks that the result depends neither on the day of reading nor on the file's encoding.
fn deposits(text: &str, format: Format) -> Vec<Deposit> {
    let (recognised, deposits) = read_at(text.as_bytes(), NOW).unwrap();
    assert_eq!(recognised, format);
    let untidy = format!("\u{feff}\r\n{}\r\n", text.replace("\r\n", "\n").replace('\n', "\r\n\r\n"));
    assert_eq!(read_at(untidy.as_bytes(), NOW).unwrap().1, deposits);
    let wide: Vec<_> = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_at(&wide, NOW).unwrap().1, deposits);
    assert_eq!(ids(&read_at(text.as_bytes(), "2026-05-01T00:00:00Z").unwrap().1), ids(&deposits));
    deposits
}

fn of_json(value: &Value, format: Format) -> Vec<Deposit> {
    deposits(&value.to_string(), format)
}

fn sample(path: &str, format: Format) -> Option<Vec<Deposit>> {
    let file = shared(&format!("samples/{path}"));
    have("../shared", file.exists()).then(|| deposits(&std::fs::read_to_string(file).unwrap(), format))
}

fn refusal(text: &str) -> String {
    read_at(text.as_bytes(), NOW).unwrap_err()
}

fn ids(deposits: &[Deposit]) -> Vec<&str> {
    deposits.iter().map(|deposit| deposit.id.as_str()).collect()
}

fn field<'a>(deposit: &'a Deposit, key: &str) -> &'a str {
    deposit.metadata.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn brief(deposits: &[Deposit]) -> Vec<String> {
    deposits.iter().map(|one| format!("{} {} {}", field(one, "category"), one.scope, one.location)).collect()
}

pub async fn observe(source: &Arc<dyn Source>, now: &str) -> Result<Observed> {
    source.observe(&Context::new(time(now), &Strengths::default(), &Secrets::NONE)).await
}

#[test]
fn what_cannot_be_read_says_why() {
    assert_eq!(refusal(" \n"), "it is empty");
    assert!(refusal("hello").contains("nor SARIF") && refusal(r#"{"a": 1}"#).contains("nor SARIF"));
    assert!(refusal("\n{\n\"runs\": [,]}").starts_with("line 3: it is not valid JSON"));
    assert!(read_at(&[0x1f, 0x8b, 8], NOW).unwrap_err().contains("gzip"));
    assert!(read_at(&vec![0; LARGEST_INPUT + 1], NOW).unwrap_err().contains("64 MiB"));
}

#[test]
fn the_context_sets_worker_and_strength() {
    let (mut strengths, event) = (Strengths::default(), br#"{"event_id": "1", "message": "Oh", "timestamp": 4e9}"#);
    strengths.set("runtime_error", Some(3.0), None);
    let secrets = &Secrets::NONE;
    let context = Context { worker: Some("mine"), ..Context::new(time(NOW), &strengths, secrets) };
    let one = read(event, Some(Format::Sentry), &context).unwrap().1.remove(0);
    assert_eq!((one.worker.as_str(), one.strength, one.half_life_days, one.at), ("mine", 3.0, 14.0, time(NOW)));
    assert!(read(event, Some(Format::Sarif), &context).unwrap_err().contains("no list `runs`"));
}

#[test]
fn a_stronger_finding_replaces_its_twin_in_its_place() {
    let event = |name: &str, level: &str| format!(r#"{{"event_id": "1", "message": "{name}", "level": "{level}"}}"#);
    let events = [event("One", "warning"), event("Two", "error"), event("One", "error"), event("Two", "warning")];
    let found = read_at(events.join("\n").as_bytes(), NOW).unwrap().1;
    let kept: Vec<_> = found.iter().map(|one| (field(one, "title"), field(one, "category"))).collect();
    assert_eq!(kept, [("One", "runtime_error"), ("Two", "runtime_error")]);
}

#[test]
fn an_item_past_its_limit_is_refused_with_its_line() {
    let (small, large) = (r#"{"event_id": "1", "message": "Oh"}"#, "x".repeat(2 << 20));
    for report in [
        format!("{small}\n{}", small.replace("Oh", &large)),
        format!("[{small},\n{}]", small.replace("Oh", &large)),
        format!("{{\"alerts\": [\n{}]}}", small.replace("Oh", &large)),
    ] {
        assert_eq!(refusal(&report), "line 2: the item there is larger than 2 MiB");
    }
    assert_eq!(refusal(&format!("TN:\nSF:{large}")), "line 2: the item there is larger than 1 MiB");
}
