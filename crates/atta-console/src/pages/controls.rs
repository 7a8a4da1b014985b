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

pub(super) fn button(caller: &Caller, path: &str, label: &str, confirm: Option<&str>) -> Markup {
    form(caller, path, &html! { button data-confirm=[confirm] { (label) } })
}

fn label(choice: &str) -> String {
    match choice {
        "post" => "Post comment and report".to_owned(),
        "attach" => "Attach the report only".to_owned(),
        "none" => "Post nothing".to_owned(),
        other => sentence(&words(other)).trim_end_matches('.').to_owned(),
    }
}

fn reply(caller: &Caller, run: &RunView) -> Markup {
    let (path, halt) =
        (format!("/runs/{}", run.id), html! { input type="hidden" name="halt" value=(run.halts) data-number; });
    let editable = run.report.as_ref().filter(|_| run.choices.iter().any(|choice| choice == "edit"));
    let choices = run.choices.iter().filter(|choice| editable.is_none() || *choice != "edit");
    html! {
        @if !run.choices.is_empty() {
            (form(caller, &format!("{path}/approve"), &html! {
                (halt)
                @for (index, choice) in choices.enumerate() { button.primary[index == 0] name="choice" value=(choice) { (label(choice)) } }
            }))
        }
        @if let Some(report) = editable.filter(|_| caller.person.operates) {
            details {
                summary { "Edit the comment" }
                (form(caller, &format!("{path}/approve"), &html! {
                    (halt)
                    textarea name="text" rows="6" required aria-label="The comment" lang=[language(&report.comment)] { (report.comment) }
                    button name="choice" value="edit" { "Post my comment and the report" }
                }))
            }
        }
        @if run.takes_text {
            (form(caller, &format!("{path}/answer"), &html! {
                (halt)
                textarea name="text" rows="2" required aria-label="Your answer" placeholder=(if run.choices.is_empty() { "Your answer" } else { "Or answer in words" }) {}
                button.primary[run.choices.is_empty()] { "Answer" }
            }))
        }
    }
}

/// Renders the forms that continue a halted run.
pub(super) fn continue_forms(caller: &Caller, run: &RunView) -> Markup {
    let reason_among = |reasons: &[HaltReason]| run.halt_reason().filter(|reason| reasons.contains(reason));
    let needs_money = reason_among(&[HaltReason::RunUsd, HaltReason::TicketUsd]).is_some();
    html! {
        @match run.state() {
            State::Waiting => (reply(caller, run)),
            State::Stopped | State::Failed => (form(caller, &format!("/runs/{}/resume", run.id), &html! {
                button.primary { "Resume" }
                @if needs_money { label { "with $ " input type="number" name="add_usd" value="10" min="0" step="any" data-number; " more" } }
                @if run.state() == State::Failed {
                    select name="from" aria-label="From which step" {
                        option value="" { "where it ended" }
                        @for path in run.steps.iter().map(|step| &step.path).collect::<BTreeSet<_>>() { option value=(path) { "from " (path) } }
                    }
                } @else if let Some(limit) = reason_among(&[HaltReason::RunSteps, HaltReason::StepUsd]) {
                    span.quiet { "Raise " code { (limit) } " under [limits] first." }
                }
                label { input type="checkbox" name="reload"; " with the current settings" }
            })),
            State::Running | State::Done | State::Cancelled | State::Unspecified => {}
        }
    }
}

pub(super) fn cancel(caller: &Caller, run: &RunView) -> Markup {
    html! { @if ![State::Done, State::Cancelled].contains(&run.state()) { (button(caller, &format!("/runs/{}/cancel", run.id), "Cancel run", Some("Cancel this run? Its work so far is kept."))) } }
}

/// Renders a form that sends one text, in the field `name`.
fn text_form(caller: &Caller, path: &str, name: &str, question: &str, label: &str) -> Markup {
    form(
        caller,
        path,
        &html! { textarea name=(name) rows="2" required aria-label=(question) placeholder=(format!("{question}?")) {} button { (label) } },
    )
}

pub(super) fn revise(caller: &Caller, run: &RunView) -> Markup {
    text_form(caller, &format!("/runs/{}/revise", run.id), "message", "What should change", "Ask for a revision")
}

pub(super) fn steer(caller: &Caller, run: &RunView) -> Markup {
    text_form(caller, &format!("/runs/{}/steer", run.id), "text", "What should the run know", "Steer")
}
