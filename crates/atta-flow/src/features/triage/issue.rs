//! Builds the issue that a triage run files.

use atta_text::markdown::{closing_nothing, inert, line};
use atta_text::{Language, message, without_local_paths};
use atta_wire::{CitedSignal, Issue};
use serde_json::json;

use super::about;
use super::class::{Class, NEEDS_PERSON, came_back, class, has_returned, judgement, of, reasoning};
use crate::features::ticket;
use crate::run::Run;

/// A linter is the evidence for its own findings, and a test for all others.
fn criteria(signals: &[CitedSignal], language: Language) -> Vec<String> {
    let (linted, others): (Vec<_>, Vec<_>) = signals.iter().partition(|signal| !signal.rule.is_empty());
    let code = |text: &str| format!("`{}`", text.replace('`', "'"));
    let silent = linted.iter().map(|CitedSignal { worker, rule, .. }| {
        message!(language, "triage.lint_criterion", tool = code(worker.trim_start_matches("sarif-")), rule = code(rule))
    });
    let tested = (linted.is_empty() || !others.is_empty()).then(|| message!(language, "triage.criterion"));
    // One rule can be at several of the matter's locations.
    let mut seen = std::collections::BTreeSet::new();
    tested.into_iter().chain(silent).filter(|criterion| seen.insert(criterion.clone())).collect()
}

pub fn issue(run: &Run) -> Option<Issue> {
    let (class, subject, mut output) = (class(run)?, of(run), judgement(run)?.output());
    let (language, places) = (run.language(), about::places(run));
    let signals = Vec::from_iter(places.iter().flat_map(|place| &place.signals).cloned());
    let others = places.iter().skip(1);
    let criteria = if class == Class::B1 { json!(criteria(&signals, language)) } else { json!(null) };
    for (key, otherwise) in
        [("title", json!(run.task().title)), ("background", json!(reasoning(run))), ("criteria", criteria)]
    {
        if [json!(null), json!(""), json!([])].contains(&output[key]) {
            output[key] = otherwise;
        }
    }
    let task = ticket::text::task(run, &output);
    let request = match class {
        _ if has_returned(run) => Some(message!(language, "triage.returned")),
        Class::C if came_back(run) => Some(message!(language, "triage.came_back")),
        Class::B2 => Some(message!(language, "triage.needs_decision")),
        Class::C => Some(message!(language, "triage.needs_investigation")),
        Class::A | Class::B1 => None,
    };
    let habits = if class == Class::B1 { subject.loop_tracker } else { subject.people_tracker }.unwrap_or_default();
    let commits =
        signals.iter().map(|signal| signal.commits.as_str()).find(|text| !text.is_empty()).unwrap_or_default();
    let context = [commits, &subject.context].join("\n\n");
    let body = message!(
        language,
        "triage.issue",
        task = without_local_paths(task.body.trim()),
        request,
        question = inert(&without_local_paths(output["question"].as_str().unwrap_or_default())),
        locations = Vec::from_iter(places.iter().filter(|_| places.len() > 1).map(|place| line(&place.location))),
        summaries = Vec::from_iter(signals.iter().map(|signal| &signal.summary)),
        // A run that an earlier version started has its evidence in one piece.
        context = if signals.is_empty() { subject.evidence.trim() } else { context.trim() },
        details = Vec::from_iter(signals.iter().map(|signal| &signal.detail)),
        folds = habits.folds,
        refusal = habits.refusal,
        run = run.header.id.to_string()
    );
    Some(Issue {
        title: closing_nothing(&without_local_paths(&task.title)),
        body: body.replace(NEEDS_PERSON, &NEEDS_PERSON.replace(':', ": ")),
        for_loop: class == Class::B1,
        path: match subject.scope.as_str() {
            "file" => subject.location,
            // A folder is owned by whoever would own a new file in it.
            "folder" => format!("{}/new", subject.location),
            _ => String::new(),
        },
        other_paths: others.filter(|place| place.scope == "file").map(|place| place.location.clone()).collect(),
    })
}

pub(super) fn approval_question(run: &Run, class: &str, issue: &Issue, same_as: Option<&str>) -> String {
    let Some(reference) = same_as else {
        return message!(run.language(), "triage.approval_question", class, title = issue.title, body = issue.body);
    };
    let summaries = Vec::from_iter(about::places(run).into_iter().flat_map(|it| it.signals).map(|it| it.summary));
    message!(
        run.language(),
        "triage.join_question",
        issue = line(reference),
        reason = inert(&reasoning(run)),
        summaries
    )
}
