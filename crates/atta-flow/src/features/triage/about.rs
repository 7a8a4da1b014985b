//! Which of a location's findings an issue is about.

use atta_wire::CitedSignal;
use serde_json::Value;

use super::class::{judgement, of, reasoning};
use crate::run::Run;

/// A signal this many times weaker than the strongest is in an issue only if the role asks for it.
const FAINT: f64 = 10.0;

/// Returns true if `name` is in the text, and not as a part of a longer word.
fn mentions(text: &str, name: &str) -> bool {
    let is_edge = |next: Option<char>| !next.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_whole = |(at, _): (usize, _)| {
        is_edge(text[..at].chars().next_back()) && is_edge(text[at + name.len()..].chars().next())
    };
    !name.is_empty() && text.match_indices(name).any(is_whole)
}

/// Returns the signals that the integrator has numbered. A role that gives no numbers may still name some in its text.
/// If it does neither, only the faint ones are left out. An empty list stands for all findings.
fn chosen(run: &Run) -> Vec<CitedSignal> {
    let (signals, output) = (of(run).signals, judgement(run).map(|part| part.output()).unwrap_or_default());
    let numbers = output["about"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect::<Vec<_>>();
    let numbered = (1..).zip(&signals).filter(|(number, _)| numbers.contains(number));
    let numbered: Vec<CitedSignal> = numbered.map(|(_, signal)| signal.clone()).collect();
    if !numbered.is_empty() {
        return numbered;
    }
    let texts = |keys: &[&str]| {
        let values = keys
            .iter()
            .flat_map(|key| output[key].as_array().map_or(std::slice::from_ref(&output[key]), Vec::as_slice));
        values.filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    };
    // The background may also mention what the issue is not about, so it counts only if the rest names nothing.
    let parts = [texts(&["title", "goal", "behaviour", "criteria", "scope"]), texts(&["background"]), reasoning(run)];
    let excluded = texts(&["out_of_scope"]);
    let named = |text: &String| {
        let is_named = |signal: &&CitedSignal| mentions(text, &signal.name) && !mentions(&excluded, &signal.name);
        Vec::from_iter(signals.iter().filter(is_named).cloned())
    };
    let strongest = signals.iter().map(|signal| signal.strength).fold(0.0, f64::max);
    let clear = Vec::from_iter(signals.iter().filter(|signal| signal.strength * FAINT >= strongest).cloned());
    parts.iter().map(named).find(|named| !named.is_empty()).unwrap_or(if clear.len() < signals.len() {
        clear
    } else {
        Vec::new()
    })
}

pub(super) fn signals(run: &Run) -> Vec<CitedSignal> {
    Some(chosen(run)).filter(|chosen| !chosen.is_empty()).unwrap_or_else(|| of(run).signals)
}

/// Returns the fingerprints of the findings that the run's issue is about.
pub fn findings(run: &Run) -> Vec<String> {
    let (chosen, mut findings) = (chosen(run), of(run).findings);
    findings.retain(|finding| chosen.is_empty() || chosen.iter().any(|signal| signal.fingerprint == *finding));
    findings
}
