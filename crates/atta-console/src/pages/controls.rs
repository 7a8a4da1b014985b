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

/// Renders the field for a decision's reason, under this name.
pub(super) fn reason(name: &str) -> Markup {
    let placeholder = say!("page_run.why_optional");
    html! { input name=(name) aria-label=(placeholder) placeholder=(placeholder) autocomplete="off"; }
}

/// Ties an action to the halt that the person sees.
fn halt(run: &RunView) -> Markup {
    html! { input type="hidden" name="halt" value=(run.halts) data-number; }
}

pub(super) fn is_trial(run: &RunView) -> bool {
    run.id.starts_with(atta_wire::SEALED_PREFIX)
}

fn label(choice: &str) -> String {
    match choice {
        "post" => say!("page_run.post_comment_and_report"),
        "attach" => say!("page_run.attach_report_only"),
        "none" => say!("page_run.post_nothing"),
        other => sentence(&words(other)).trim_end_matches('.').to_owned(),
    }
}

/// One form has all the buttons, so the text goes with whichever is pressed.
fn reply(caller: &Caller, run: &RunView) -> Markup {
    let [approve, answer] = ["approve", "answer"].map(|action| format!("/runs/{}/{action}", run.id));
    let editable = run.report.as_ref().filter(|_| run.choices.iter().any(|choice| choice == "edit"));
    let choices = run.choices.iter().filter(|choice| editable.is_none() || *choice != "edit");
    let prompt = match (run.takes_text, run.choices.is_empty()) {
        (true, true) => say!("page_run.your_answer"),
        (true, false) => say!("page_run.remark_or_answer_in"),
        (false, _) if editable.is_some() => say!("page_run.why_not_if_you"),
        (false, _) => say!("page_run.why_optional"),
    };
    let fields = html! {
        (halt(run))
        @if let Some(report) = editable {
            details {
                summary { (say!("page_run.edit_comment")) }
                textarea name="comment" rows="6" data-if-changed aria-label=(say!("page_run.comment")) lang=[language(&report.comment)] { (report.comment) }
            }
        }
        textarea name="text" rows=(if run.takes_text { 2 } else { 1 }) required[run.choices.is_empty()] aria-label=(prompt) placeholder=(prompt) {}
        @for (index, choice) in choices.enumerate() { button.primary[index == 0] name="choice" value=(choice) { (label(choice)) } }
        @if run.takes_text {
            button.primary[run.choices.is_empty()] formaction=(caller.url(&format!("/api/v1{answer}"), &[])) data-for-text { (say!("page_run.answer")) }
        }
    };
    form(caller, &approve, &fields)
}

fn resume(caller: &Caller, run: &RunView) -> Markup {
    let reason_among = |reasons: &[HaltReason]| run.halt_reason().filter(|reason| reasons.contains(reason));
    let needs_money = reason_among(&[HaltReason::RunUsd, HaltReason::TicketUsd]).is_some();
    let fields = html! {
        (halt(run))
        button.primary[run.state() != State::Cancelled] { (say!("page_run.resume")) }
        @if needs_money { label { (say!("page_run.more_dollars")) " " input type="number" name="add_usd" value="10" min="0.01" step="any" required data-number; } }
        @if run.halt_reason() == Some(HaltReason::RunSteps) { label { (say!("page_run.more_agent_sessions")) " " input type="number" name="add_steps" value="20" min="1" required data-number; } }
        @if run.state() == State::Failed || run.is_at_end {
            select name="from" aria-label=(say!("page_run.from_which_step")) {
                @if !run.is_at_end { option value="" { (say!("page_run.where_it_ended")) } }
                @for path in run.steps.iter().map(|step| &step.path).collect::<BTreeSet<_>>() { option value=(path) { (say!("page_run.from_path", path)) } }
            }
        } @else if let Some(limit) = reason_among(&[HaltReason::StepUsd]) {
            span.quiet { (say!("page_run.raise_limit_under_limits", limit)) }
        }
        label { input type="checkbox" name="reload"; " " (say!("page_run.with_current_settings")) }
        (reason("reason"))
        @if run.state() != State::Cancelled { (cancel_button(caller, run)) }
    };
    form(caller, &format!("/runs/{}/resume", run.id), &fields)
}

/// Renders the forms that continue a halted run, or end it.
pub(super) fn continue_forms(caller: &Caller, run: &RunView) -> Markup {
    html! {
        @match run.state() {
            // Help from a person would change an evaluation's result.
            _ if is_trial(run) => {}
            State::Waiting => (reply(caller, run)),
            State::Stopped if run.halt_reason().is_some_and(|reason| reason.is_shared_stop()) => {
                p.quiet { (say!("page_run.it_continues_by_itself")) }
            }
            State::Stopped | State::Failed => (resume(caller, run)),
            State::Cancelled => @if run.pr_outcome.is_none() { (resume(caller, run)) },
            State::Running | State::Done | State::Unspecified => {}
        }
    }
}

fn cancel_button(caller: &Caller, run: &RunView) -> Markup {
    let confirm = say!("page_run.cancel_run_id_its", id = run.id);
    other_button(caller, &format!("/runs/{}/cancel", run.id), &say!("page_run.cancel_run"), Some(&confirm))
}

/// A run that can be resumed has this button in that form, so that one reason serves both.
pub(super) fn cancel(caller: &Caller, run: &RunView) -> Markup {
    let fields = html! { (halt(run)) (reason("reason")) (cancel_button(caller, run)) };
    let is_under_way = run.state() == State::Running || run.halt_reason().is_some_and(|reason| reason.is_shared_stop());
    let may_cancel = is_under_way || (run.state() == State::Waiting && !is_trial(run));
    html! { @if may_cancel { (form(caller, &format!("/runs/{}/cancel", run.id), &fields)) } }
}

pub(super) fn revise(caller: &Caller, run: &RunView) -> Markup {
    form(
        caller,
        &format!("/runs/{}/revise", run.id),
        &html! {
            @if let Some(commit) = &run.commit { input type="hidden" name="commit" value=(commit); }
            textarea name="message" rows="2" required aria-label=(say!("page_run.what_should_change")) placeholder=(say!("page_run.what_should_change")) {}
            input name="at" aria-label=(say!("page_run.at_which_line")) placeholder=(say!("page_run.file_line_optional")) autocomplete="off";
            button { (say!("page_run.ask_for_revision")) }
        },
    )
}

pub(super) fn steer(caller: &Caller, run: &RunView) -> Markup {
    let fields = html! {
        textarea name="text" rows="2" required aria-label=(say!("page_run.what_should_run_know")) placeholder=(say!("page_run.what_should_run_know")) {}
        button { (say!("page_run.steer")) }
    };
    form(caller, &format!("/runs/{}/steer", run.id), &fields)
}
