//! Builds the issue that a triage run files.

use atta_text::markdown::{closing_nothing, inert};
use atta_text::message;
use atta_wire::Issue;
use serde_json::json;

use super::class::{Class, NEEDS_PERSON, class, judgement, of, reasoning};
use crate::features::ticket;
use crate::run::Run;

pub fn issue(run: &Run) -> Option<Issue> {
    let (class, subject, mut output) = (class(run)?, of(run), judgement(run)?.output());
    let language = run.language();
    let criteria = if class == Class::B1 { json!([message!(language, "triage.criterion")]) } else { json!(null) };
    for (key, otherwise) in
        [("title", json!(run.task().title)), ("background", json!(reasoning(run))), ("criteria", criteria)]
    {
        if [json!(null), json!(""), json!([])].contains(&output[key]) {
            output[key] = otherwise;
        }
    }
    let task = ticket::text::task(run, &output);
    let request = match class {
        _ if subject.returned => Some(message!(language, "triage.returned")),
        Class::B2 => Some(message!(language, "triage.needs_decision")),
        Class::C => Some(message!(language, "triage.needs_investigation")),
        Class::A | Class::B1 => None,
    };
    let body = message!(
        language,
        "triage.issue",
        task = task.body.trim(),
        request,
        question = inert(output["question"].as_str().unwrap_or_default()),
        evidence = subject.evidence.trim(),
        run = run.header.id.to_string()
    );
    Some(Issue {
        title: closing_nothing(&task.title),
        body: body.replace(NEEDS_PERSON, &NEEDS_PERSON.replace(':', ": ")),
        for_loop: class == Class::B1,
        path: if subject.scope == "file" { subject.location } else { String::new() },
    })
}

pub(super) fn approval_question(run: &Run, class: &str, issue: &Issue) -> String {
    message!(run.language(), "triage.approval_question", class, title = issue.title, body = issue.body)
}
