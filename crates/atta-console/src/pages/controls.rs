//! The forms with which an operator acts on a run. The script sends each to the API.

use std::collections::BTreeSet;

use atta_flow::model::HaltReason;
use atta_flow::view::RunView;
use atta_wire::State;
use maud::{Markup, html};

use super::parts::{sentence, words};
use super::text::language;
use crate::request::Caller;

/// Renders nothing for a person who may only read.
pub(super) fn form(caller: &Caller, path: &str, fields: &Markup) -> Markup {
    html! {
        @if caller.person.operates {
            form.act method="post" action=(caller.url(&format!("/api/v1{path}"), &[])) { (fields) p.error role="alert" data-keep {} }
        }
    }
}

/// Renders a button that sends its form to another route, so that what was typed goes along.
pub(super) fn other_button(caller: &Caller, path: &str, label: &str, confirm: Option<&str>) -> Markup {
    html! { button formaction=(caller.url(&format!("/api/v1{path}"), &[])) data-confirm=[confirm] { (label) } }
}

pub(super) fn reason(placeholder: &str) -> Markup {
    html! { input name="reason" aria-label=(placeholder) placeholder=(placeholder) autocomplete="off"; }
}

/// Ties an action to the halt that the person sees.
fn halt(run: &RunView) -> Markup {
    html! { input type="hidden" name="halt" value=(run.halts) data-number; }
}

fn label(choice: &str) -> String {
    match choice {
        "post" => "Post comment and report".to_owned(),
        "attach" => "Attach the report only".to_owned(),
        "none" => "Post nothing".to_owned(),
        other => sentence(&words(other)).trim_end_matches('.').to_owned(),
    }
}

/// One form has all the buttons, so the text goes with whichever is pressed.
fn reply(caller: &Caller, run: &RunView) -> Markup {
    let [approve, answer] = ["approve", "answer"].map(|action| format!("/runs/{}/{action}", run.id));
    let editable = run.report.as_ref().filter(|_| run.choices.iter().any(|choice| choice == "edit"));
    let choices = run.choices.iter().filter(|choice| editable.is_none() || *choice != "edit");
    let prompt = match (run.takes_text, run.choices.is_empty()) {
        (true, true) => "Your answer",
        (true, false) => "A remark, or an answer in words",
        (false, _) if editable.is_some() => "Why not, if you post nothing",
        (false, _) => "Your reason (optional)",
    };
    let fields = html! {
        (halt(run))
        @if let Some(report) = editable {
            details {
                summary { "Edit the comment" }
                textarea name="comment" rows="6" data-if-changed aria-label="The comment" lang=[language(&report.comment)] { (report.comment) }
            }
        }
        textarea name="text" rows=(if run.takes_text { 2 } else { 1 }) required[run.choices.is_empty()] aria-label=(prompt) placeholder=(prompt) {}
        @for (index, choice) in choices.enumerate() { button.primary[index == 0] name="choice" value=(choice) { (label(choice)) } }
        @if run.takes_text {
            button.primary[run.choices.is_empty()] formaction=(caller.url(&format!("/api/v1{answer}"), &[])) data-for-text { "Answer" }
        }
    };
    form(caller, &approve, &fields)
}

fn resume(caller: &Caller, run: &RunView) -> Markup {
    let reason_among = |reasons: &[HaltReason]| run.halt_reason().filter(|reason| reasons.contains(reason));
    let needs_money = reason_among(&[HaltReason::RunUsd, HaltReason::TicketUsd]).is_some();
    let fields = html! {
        (halt(run))
        button.primary[run.state() != State::Cancelled] { "Resume" }
        @if needs_money { label { "with $ " input type="number" name="add_usd" value="10" min="0.01" step="any" required data-number; " more" } }
        @if run.state() == State::Failed {
            select name="from" aria-label="From which step" {
                option value="" { "where it ended" }
                @for path in run.steps.iter().map(|step| &step.path).collect::<BTreeSet<_>>() { option value=(path) { "from " (path) } }
            }
        } @else if let Some(limit) = reason_among(&[HaltReason::RunSteps, HaltReason::StepUsd]) {
            span.quiet { "Raise " code { (limit) } " under [limits] first, or it stops again." }
        }
        label { input type="checkbox" name="reload"; " with the current settings" }
    };
    form(caller, &format!("/runs/{}/resume", run.id), &fields)
}

/// Renders the forms that continue a halted run, or end it.
pub(super) fn continue_forms(caller: &Caller, run: &RunView) -> Markup {
    html! {
        @match run.state() {
            State::Waiting => (reply(caller, run)),
            State::Stopped if run.halt_reason().is_some_and(|reason| reason.is_shared_stop()) => {
                p.quiet { "It continues by itself when that limit clears." }
            }
            State::Stopped | State::Failed => (resume(caller, run)),
            State::Cancelled => @if run.pr_outcome.is_none() { (resume(caller, run)) },
            State::Running | State::Done | State::Unspecified => {}
        }
    }
}

pub(super) fn cancel(caller: &Caller, run: &RunView) -> Markup {
    let confirm = format!("Cancel run {}? Its work so far is kept.", run.id);
    let fields = html! { (halt(run)) (reason("Why? (optional)")) button data-confirm=(confirm) { "Cancel run" } };
    html! { @if ![State::Done, State::Cancelled].contains(&run.state()) { (form(caller, &format!("/runs/{}/cancel", run.id), &fields)) } }
}

pub(super) fn revise(caller: &Caller, run: &RunView) -> Markup {
    form(
        caller,
        &format!("/runs/{}/revise", run.id),
        &html! {
            @if let Some(commit) = &run.commit { input type="hidden" name="commit" value=(commit); }
            textarea name="message" rows="2" required aria-label="What should change" placeholder="What should change?" {}
            input name="at" aria-label="At which line" placeholder="file:line (optional)" autocomplete="off";
            button { "Ask for a revision" }
        },
    )
}

pub(super) fn steer(caller: &Caller, run: &RunView) -> Markup {
    let fields = html! {
        textarea name="text" rows="2" required aria-label="What should the run know" placeholder="What should the run know?" {}
        button { "Steer" }
    };
    form(caller, &format!("/runs/{}/steer", run.id), &fields)
}
