//! What one review says about the criteria, and the findings that follow from it.

use std::collections::BTreeMap;

use atta_text::{headline, message};
use atta_wire::{Finding, RoleResult, Severity, Task, Verdict, digest};
use serde_json::Value;

use crate::model::StepPath;
use crate::run::Run;

/// The work goes back with at most this many unmet criteria. The rest come up in a later round.
const MAX_UNMET: usize = 200;

pub(super) struct Opinion {
    pub met: bool,
    pub note: String,
}

/// Returns the task whose criteria a reviewer in this step is asked about, and how many of the run's come before them.
pub(super) fn asked_in<'a>(run: &'a Run, step: &StepPath) -> Option<(&'a Task, usize)> {
    let task = run.task();
    let Some(key) = step.item().filter(|_| run.items.has_children()) else { return Some((task, 0)) };
    let index = run.items.all().position(|(own, _)| own == key)?;
    let before: usize = task.items[..index].iter().map(|item| item.criteria.len()).sum();
    Some((&task.items[index], task.criteria.len() + before))
}

/// Returns the clear verdicts in a reviewer's output, by the index of their criterion.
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
        // A number that comes twice may be a mistake for another number, so only "not met" is trusted.
        let is_clear =
            if met { entries.len() == 1 && !is_shifted } else { entries.iter().all(|entry| entry["met"] == false) };
        let note = entries[0]["note"].as_str().unwrap_or_default().trim().to_owned();
        (is_clear && (1..=count).contains(&number)).then(|| (number - 1, Opinion { met, note }))
    };
    by_number.into_iter().filter_map(opinion).collect()
}

/// Adds a must-fix finding for each criterion that the review in `step` found unmet, and makes the review a rejection.
pub(crate) fn raise_unmet(run: &Run, step: &StepPath, result: &mut RoleResult) {
    let Some((task, _)) = asked_in(run, step).filter(|_| result.is_judgement()) else { return };
    let criteria: Vec<_> = task.criteria_with_owners().collect();
    let output = serde_json::from_str(&result.output).unwrap_or_default();
    let unmet = opinions(&output, criteria.len()).into_iter().filter(|(_, opinion)| !opinion.met);
    for (index, Opinion { note, .. }) in unmet.take(MAX_UNMET) {
        let (owner, text) = criteria[index];
        // A criterion's number depends on the step, so the key is made of what stays the same.
        let duplicates =
            criteria[..index].iter().filter(|(other, own)| std::ptr::eq(*other, owner) && *own == text).count();
        let key = digest(format!("{} {duplicates} {text}", owner.ticket().map_or("", |ticket| &ticket.id)));
        // The reviewer may have upheld the disputed finding by its id, and one finding is enough.
        let is_upheld = |finding: &Finding| {
            run.review.disputes.contains_key(&finding.id)
                && run.review.finding(&finding.id).is_some_and(|known| known.criterion == key)
        };
        let heading = message!(run.language(), "acceptance.finding", criterion = headline(text, 600));
        let answer = result.findings.iter().position(is_upheld).map(|index| result.findings.remove(index).text);
        let parts = [heading, note, answer.unwrap_or_default()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" — ");
        result.findings.push(Finding { severity: Severity::High.into(), text, criterion: key, ..Finding::default() });
        result.set_verdict(Verdict::Reject);
    }
}
