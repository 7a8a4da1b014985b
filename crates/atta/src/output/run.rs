//! Describes a run in text: its state, its results and its history.

use atta_flow::features::acceptance;
use atta_flow::features::acceptance::CriterionView;
use atta_flow::model::HaltReason;
use atta_flow::run::Run;
use atta_flow::view::{FindingView, RunView, StepView};
use atta_text::english;
use atta_wire::{State, Task};
use console::style;

use super::next_step::next_step;
use super::terminal::{print, print_json, safe};
use super::units::dollars;
use crate::args::Global;

pub fn print_run(run: &Run, global: &Global) {
    let view = RunView::of(run);
    if global.json { print_json(&view) } else { print(&outcome(&view)) }
}

fn indented(text: &str) -> String {
    safe(text.trim()).lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn list(heading: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items: Vec<String> =
        items.into_iter().map(|item| indented(&format!("- {}", item.replace('\n', "\n  ")))).collect();
    (!items.is_empty()).then(|| format!("{heading}\n{}", items.join("\n")))
}

fn finding(finding: &FindingView) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.file.as_ref().map(|file| format!(" {file}{line}")).unwrap_or_default();
    format!("{} [{}, {}]{place}: {}", finding.id, finding.severity, finding.role, finding.text)
}

/// Lists the criteria that atta read from a task, so that a person can stop a run that misread them.
pub fn task_criteria(task: &Task) -> Option<String> {
    numbered(&acceptance::unjudged(task), CriterionView::label)
}

fn verdicts(run: &RunView) -> Option<String> {
    let describe = |criterion: &CriterionView| {
        let note = criterion.note.as_ref().map(|note| format!(" — {note}")).unwrap_or_default();
        format!("{}: {}{note}", criterion.status(), criterion.label())
    };
    numbered(&run.criteria, describe).filter(|_| run.is_held_to_criteria())
}

fn numbered(criteria: &[CriterionView], describe: impl Fn(&CriterionView) -> String) -> Option<String> {
    let lines = criteria.iter().map(|one| indented(&format!("{}. {}", one.number, describe(one).replace('\n', " "))));
    (!criteria.is_empty()).then(|| english!("show.criteria", lines = lines.collect::<Vec<_>>().join("\n")))
}

pub fn outcome(run: &RunView) -> String {
    let state = match run.state() {
        State::Done => style(&run.state).green(),
        State::Failed | State::Cancelled => style(&run.state).red(),
        State::Running | State::Waiting | State::Stopped | State::Unspecified => style(&run.state).yellow(),
    };
    let reason = run.halt_reason().filter(|reason| ![HaltReason::Completed, HaltReason::Cancelled].contains(reason));
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let mut notes: Vec<String> = run.notes.clone();
    for step in &run.steps {
        notes.extend(step.notes.iter().map(|note| format!("{}: {note}", step.role.as_ref().unwrap_or(&step.path))));
    }
    let mut seen = std::collections::BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    let latest: std::collections::BTreeMap<_, _> =
        run.steps.iter().flat_map(|step| &step.checks).map(|check| (&check.name, check)).collect();
    let checks =
        latest.into_values().filter(|check| check.name != "setup" || run.state() != State::Done).map(|check| {
            format!(
                "{}: {}{}{}",
                check.name,
                check.status,
                if check.detail.is_empty() { "" } else { "; " },
                check.detail
            )
        });
    let total = &run.usage.total;
    let cost = match (total.usd, total.complete) {
        (None, _) => english!("show.cost_unknown"),
        (usd, complete) => dollars(usd) + if complete { "" } else { " or more" },
    };
    let mut facts = vec![format!("Cost:   {cost}")];
    if let (Some(branch), Some(commit)) = (&run.branch, &run.commit) {
        facts.insert(0, english!("show.branch", branch, commit = format!("{commit:.10}"), base = safe(&run.base)));
    }
    facts.splice(..0, run.pr_url.iter().map(|url| format!("Pull:   {}", safe(url))));
    facts.extend(next_step(run).map(|next| format!("Next:   {next}")));
    let parts = [
        Some(english!("show.headline", id = run.id, state = state.bold(), reason, title = safe(&run.title))),
        run.question
            .as_ref()
            .or(run.message.as_ref())
            .or(run.waiting_for.as_ref().map(|sleep| &sleep.message))
            .filter(|text| !text.trim().is_empty())
            .map(|text| indented(text)),
        list(
            &english!("show.withheld"),
            run.withheld.iter().filter(|_| run.halt_reason() != Some(HaltReason::Screen)).cloned(),
        ),
        verdicts(run),
        list("Evidence:", run.evidence.iter().map(|evidence| evidence.summary.clone())),
        list("Checks:", checks),
        list(&english!("show.open_findings"), run.findings.iter().map(finding)),
        list("Assumptions:", run.assumptions.clone()),
        list(&english!("closed_network.heading"), run.refusal_texts()),
        list("Notes:", notes),
        Some(facts.join("\n")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// Lists every step with its hand-over.
pub fn history(run: &RunView) -> String {
    let describe = |step: &StepView| {
        let role = step.role.as_ref().map(|role| format!(", {role}")).unwrap_or_default();
        let verdict = step.verdict.as_deref().unwrap_or("unfinished");
        let heading =
            style(english!("show.round", path = step.path, role, round = step.round, verdict = safe(verdict)))
                .bold()
                .to_string();
        let failures = step
            .failures
            .iter()
            .map(|failure| english!("show.failed_attempt", kind = failure.kind, message = failure.message));
        let body = step
            .summary
            .clone()
            .into_iter()
            .chain(step.findings.iter().map(|item| format!("- {}", finding(item))))
            .chain(failures);
        [heading]
            .into_iter()
            .chain(body.filter(|text| !text.is_empty()).map(|text| indented(&text)))
            .collect::<Vec<_>>()
            .join("\n")
    };
    run.steps.iter().map(describe).collect::<Vec<_>>().join("\n\n")
}
