//! Which locations and findings a matter is about.

use atta_wire::{CitedSignal, HotLocation};
use serde_json::Value;

use super::class::{judgement, of, reasoning, taken_in};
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
/// The place's signals are numbered from `first`.
fn chosen(run: &Run, signals: &[CitedSignal], first: u64) -> Vec<CitedSignal> {
    let output = judgement(run).map(|part| part.output()).unwrap_or_default();
    let numbers = output["about"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect::<Vec<_>>();
    let numbered = (first..).zip(signals).filter(|(number, _)| numbers.contains(number));
    let numbered: Vec<CitedSignal> = numbered.map(|(_, signal)| signal.clone()).collect();
    if !numbered.is_empty() {
        return numbered;
    }
    // A place is taken in for what it has in common with the judged one, unless the role numbers its other signals.
    if signals.iter().any(|signal| signal.is_tied) {
        return signals.iter().filter(|signal| signal.is_tied).cloned().collect();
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

fn narrowed(run: &Run, mut place: HotLocation, first: usize) -> HotLocation {
    let chosen = chosen(run, &place.signals, first as u64);
    if !chosen.is_empty() {
        place.findings.retain(|finding| chosen.iter().any(|signal| signal.fingerprint == *finding));
        place.signals = chosen;
    }
    place
}

/// Returns the run's own location, and then those that the integrator has taken in. Each has only the findings and the
/// signals that the matter is about.
pub fn places(run: &Run) -> Vec<HotLocation> {
    let (mut own, taken) = (of(run), taken_in(run));
    let (related, mut first) = (std::mem::take(&mut own.related), 1 + own.signals.len());
    let mut places = vec![narrowed(run, own, 1)];
    for (index, other) in related.into_iter().enumerate() {
        let count = other.signals.len();
        places.extend(taken.contains(&index).then(|| narrowed(run, other, first)));
        first += count;
    }
    places
}

/// Returns the fingerprints of the findings at the run's own location that its issue is about.
pub fn findings(run: &Run) -> Vec<String> {
    narrowed(run, of(run), 1).findings
}

/// Returns the hash by which a run's summary names a location.
pub fn place_key(scope: &str, location: &str) -> String {
    format!("{:.12}", atta_wire::digest(format!("{scope} {location}")))
}
