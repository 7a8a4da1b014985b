//! Shows a run's history as a conversation between its roles and people.

use atta_flow::definition::{Builtin, Flow};
use atta_flow::run::{Deed, Run};
use atta_flow::view::{ActView, FindingView, RunView, StepView, time};
use atta_wire::{FailureKind, State};
use maud::{Markup, html};

use super::markdown;
use super::parts::{ago, badge, empty, user_text, words};

pub(super) fn finding(finding: &FindingView) -> Markup {
    html! {
        li {
            (badge(&finding.severity, &finding.severity)) " "
            @if let Some(file) = &finding.file { code { (file) @if let Some(line) = finding.line { ":" (line) } } " " }
            (user_text(&finding.text))
        }
    }
}

fn step(step: &StepView, since: i64, running: bool) -> Markup {
    let verdict = step.verdict.as_deref().unwrap_or(if running { "running" } else { "unfinished" });
    let tone = match verdict {
        "reject" | "fail" | "refused" | "invalid" => "failed",
        "ask" => "waiting",
        "running" => "running",
        "done" | "pass" => "done",
        _ => "plain",
    };
    html! {
        header {
            strong { (step.path) }
            span.quiet { @if let Some(role) = &step.role { (role) @if step.round > 1 { " · " } } @if step.round > 1 { (say!("page_run.round_round", round = step.round)) } }
            (badge(tone, verdict)) (ago(&time(since)))
        }
        @if let Some(summary) = step.summary.as_ref().filter(|text| !text.is_empty()) { (markdown::render(summary)) }
        @if !step.findings.is_empty() { ul.findings { @for one in &step.findings { (finding(one)) } } }
        @for check in step.checks.iter().filter(|check| !check.failed_tests.is_empty()) { p { (check.name) ": " code { (check.failed_tests.join(", ")) } } }
        @for failure in &step.failures { p.quiet { @if failure.kind != FailureKind::Steered.word() { (say!("page_run.attempt_failed_kind", kind = words(&failure.kind))) " " } (user_text(&failure.message)) } }
        @for note in &step.notes { p.quiet { (user_text(note)) } }
    }
}

fn act(deed: &Deed, act: &ActView) -> Markup {
    let what = match deed {
        Deed::Chose(choice) => say!("page_run.chose_choice", choice = words(choice)),
        Deed::Resumed { added_steps, .. } if *added_steps > 0 => {
            say!("page_run.carried_it_on_with_count", count = added_steps)
        }
        Deed::Resumed { added_usd, .. } if *added_usd > 0.0 => {
            say!("page_run.carried_it_on_with", usd = atta_text::dollars(*added_usd))
        }
        _ => words(&act.what),
    };
    html! {
        @if let Some(subject) = &act.subject { blockquote { (markdown::render(subject)) } }
        header { strong { (act.by) } span.quiet { (what) } (ago(&act.at)) }
        @if let Some(text) = &act.text { (markdown::render(text)) }
    }
}

pub(super) fn timeline(flow: &Flow, run: &Run, view: &RunView) -> Markup {
    let parts = run.history.rounds.iter().flat_map(|round| round.parts.iter().map(move |part| (round, part)));
    let (last, mut entries) = (run.history.rounds.last().map_or(0, |round| round.at.0), Vec::new());
    for (one, (round, part)) in view.steps.iter().zip(parts) {
        // What a gate has asked stands with the person's reply.
        let only_routes = matches!(flow.builtin_at(&round.path), Some(Builtin::Gate(_))) && !part.has_objected();
        if !only_routes && (one.role.is_some() || one.summary.as_ref().is_none_or(|text| !text.is_empty())) {
            entries.push((round.at.0, step(one, round.at.0, view.state() == State::Running && round.at.0 == last)));
        }
    }
    let actions = run.history.human_actions.iter().chain(&run.history.other_actions);
    entries.extend(actions.map(|action| (action.at.0 - 1, act(&action.what, &ActView::of(action)))));
    entries.sort_by_key(|(at, _)| *at);
    html! {
        @if let Some(report) = view.report.as_ref().filter(|_| view.state() != State::Waiting) { details.card open { summary { (say!("page.report")) } (markdown::render(&report.markdown)) } }
        @if entries.is_empty() { (empty(&say!("page_run.it_has_not_started"), &say!("page_run.its_first_step_waits"))) }
        ol.timeline { @for (_, entry) in &entries { li { (entry) } } }
    }
}
