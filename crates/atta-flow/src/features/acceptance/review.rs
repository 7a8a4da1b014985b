//! What one review says about the criteria, and the findings that follow from it.

use std::collections::BTreeMap;

use atta_text::headline;
use atta_wire::{Finding, RoleResult, Severity, Verdict, digest};
use serde_json::Value;

use super::{asked_in, with_owners};
use crate::features::review::gates::say;
use crate::run::Run;

/// The work goes back with at most this many. The rest come up in a later round.
const MAX_UNMET: usize = 200;

pub(super) struct Opinion {
    pub met: bool,
    pub note: String,
}

/// A reviewer that asks a question or gives up plays its step again.
pub(super) fn has_judged(result: &RoleResult) -> bool {
    matches!(result.verdict(), Verdict::Done | Verdict::Reject)
}

/// The clear verdicts in a reviewer's output, by the index of their criterion.
pub(super) fn opinions(output: &Value, count: usize) -> Vec<(usize, Opinion)> {
    let mut by_number: BTreeMap<usize, Vec<&Value>> = BTreeMap::new();
    for entry in output["criteria"].as_array().into_iter().flatten() {
        if let Some(number) = entry["number"].as_u64().and_then(|number| usize::try_from(number).ok()) {
            by_number.entry(number).or_default().push(entry);
        }
    }
    // A reviewer that counts from 0 means the next criterion with each of its numbers.
    let is_shifted = by_number.contains_key(&0) && !by_number.contains_key(&count);
    let opinion = |(number, entries): (usize, Vec<&Value>)| {
        let met = entries[0]["met"].as_bool()?;
        // A number that comes twice may be a slip for another, so only "not met" is still believed.
        let is_clear =
            if met { entries.len() == 1 && !is_shifted } else { entries.iter().all(|entry| entry["met"] == false) };
        let note = entries[0]["note"].as_str().unwrap_or_default().trim().to_owned();
        (is_clear && (1..=count).contains(&number)).then(|| (number - 1, Opinion { met, note }))
    };
    by_number.into_iter().filter_map(opinion).collect()
}

/// Adds a must-fix finding for each criterion that the review in `step` found unmet, and makes the review a rejection.
pub(crate) fn raise_unmet(run: &Run, step: &str, result: &mut RoleResult) {
    let Some((task, _)) = asked_in(run, step).filter(|_| has_judged(result)) else { return };
    let criteria: Vec<_> = with_owners(task).collect();
    let output = serde_json::from_str(&result.output).unwrap_or_default();
    let unmet = opinions(&output, criteria.len()).into_iter().filter(|(_, opinion)| !opinion.met);
    for (index, Opinion { note, .. }) in unmet.take(MAX_UNMET) {
        let (owner, text) = criteria[index];
        // A criterion's number depends on the step, so the key is made of what stays the same.
        let twins = criteria[..index].iter().filter(|(other, own)| std::ptr::eq(*other, owner) && *own == text).count();
        let key = digest(format!("{} {twins} {text}", owner.ticket.as_ref().map_or("", |ticket| &ticket.id)));
        // The reviewer may have upheld the disputed finding by its id, and one finding is enough.
        let is_upheld = |finding: &Finding| {
            run.disputes.contains_key(&finding.id)
                && run.finding(&finding.id).is_some_and(|known| known.criterion == key)
        };
        let heading = say(run, "An acceptance criterion is not met:", "受け入れ条件を満たしていません:");
        let answer = result.findings.iter().position(is_upheld).map(|index| result.findings.remove(index).text);
        let parts = [format!("{heading} {}", headline(text, 600)), note, answer.unwrap_or_default()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" — ");
        result.findings.push(Finding { severity: Severity::High.into(), text, criterion: key, ..Finding::default() });
        result.set_verdict(Verdict::Reject);
    }
}
