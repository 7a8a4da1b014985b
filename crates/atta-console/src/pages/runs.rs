//! The list of runs, and the form that starts one.

use std::collections::BTreeSet;
use std::sync::Arc;

use atta_config::Release;
use atta_flow::model::HaltReason;
use atta_text::Language;
use maud::html;
use serde::Deserialize;

use super::frame::Page;
use super::parts::{ago, dollars, empty, pager, pull, run_link, state_badge, words};
use crate::reads::{self, RUNS_PAGE, RunFilter};
use crate::request::{Caller, Reply};

const STATES: [&str; 6] = ["running", "waiting", "done", "stopped", "failed", "cancelled"];
const FLOWS: [(&str, &str); 6] = [
    ("relay", "design, build and review a change"),
    ("quick", "build it, check it and review it once"),
    ("solo", "build it and check it, with no review"),
    ("resolve", "fix it, with red-to-green evidence"),
    ("investigate", "find the cause of the ticket at a URL"),
    ("plan", "split it into tasks"),
];

pub(super) async fn list(caller: Arc<Caller>, filter: RunFilter) -> Reply<Page> {
    let found = reads::runs(&caller, &filter).await?;
    let flows: Vec<String> =
        BTreeSet::from_iter(caller.app.host.index().await?.unordered(caller.repo()).map(|run| &run.flow))
            .into_iter()
            .cloned()
            .collect();
    let body = html! {
        div.heading {
            h1 { "Runs" }
            a.button.aside href=(caller.url("/evaluations", &[])) { "Evaluations" }
            @if caller.person.operates { a.button.primary href=(caller.url("/runs/new", &[])) { "Start a run" } }
        }
        @if flows.is_empty() {
            (empty("No runs yet", "Start one here, or with `atta run task.md`. `atta loop` takes them from your tracker."))
        } @else {
            form.filter role="search" autocomplete="off" data-at-once {
                input type="hidden" name="repo" value=(caller.repo());
                input type="search" name="q" value=(filter.q) placeholder="Search titles, ids and people" aria-label="Search";
                select name="state" aria-label="State" { option value="" { "Any state" } @for state in STATES { option selected[state == filter.state] { (state) } } }
                select name="flow" aria-label="Flow" { option value="" { "Any flow" } @for flow in &flows { option selected[*flow == filter.flow] { (flow) } } }
            }
            @if found.runs.is_empty() { (empty("No run matches", "Try fewer words, or another state.")) }
            ol.list {
                @for run in &found.runs {
                    li id=(format!("run-{}", run.id)) {
                        (state_badge(&run.state, run.halt_reason()))
                        div {
                            strong { (run_link(&caller, &run.id, &run.title)) }
                            p.facts {
                                code { (run.id) } span { (run.flow) }
                                @if let Some(at) = run.reason.as_ref().or(run.step.as_ref()).filter(|at| **at != run.state && run.halt_reason() != Some(HaltReason::Completed)) { span { (words(at)) } }
                                @if run.track == atta_wire::CANARY_TRACK { span { "canary" } }
                                span { (run.requester) } @if run.pr_url.is_some() { span { (pull(run)) } }
                            }
                        }
                        span.figure { (dollars(run.usd)) } (ago(&run.created_at))
                    }
                }
            }
            (pager(filter.offset, RUNS_PAGE, found.total, |offset| caller.url("/runs", &[("q", &filter.q), ("state", &filter.state), ("flow", &filter.flow), ("offset", offset)])))
        }
    };
    Ok(Page { title: "Runs".to_owned(), body })
}

#[derive(Deserialize)]
pub(super) struct Template {
    language: Option<String>,
}

/// Returns the repository's own flows, as they are in its checkout.
fn own_flows(caller: &Caller) -> Vec<String> {
    let files = std::fs::read_dir(caller.repository.origin.root().join(".atta/flows")).into_iter().flatten().flatten();
    let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    names.filter(|name| !Release::is_builtin_flow(name)).collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) async fn form(caller: Arc<Caller>, template: Template) -> Reply<Page> {
    let language = template.language.map_or_else(|| caller.repository.config().map(|config| config.language), Ok)?;
    let language = Language::named(&language);
    let fields = html! {
        label for="task" { "The task in Markdown, or a ticket's URL alone" }
        textarea #task.code name="task" rows="22" required spellcheck="false" lang=(language.code()) { (atta_flow::task::form(language)) }
        select name="flow" aria-label="Flow" {
            @for (flow, does) in FLOWS { option value=(flow) { (flow) ": " (does) } }
            @for flow in own_flows(&caller) { option { (flow) } }
        }
        button.primary data-then=(caller.url("/runs/ID", &[])) { "Start" }
    };
    let other = if language == Language::English { Language::Japanese } else { Language::English };
    let (other, name) = (other.code(), atta_text::message!(other, "task.form_link"));
    let body = html! {
        div.narrow {
            div.heading { h1 { "Start a run" } a href=(caller.url("/runs/new", &[("language", other)])) lang=(other) { (name) } }
            @if caller.person.operates { (super::controls::form(&caller, "/runs", &fields)) } @else { (empty("You may only read", "An operator can start runs.")) }
        }
    };
    Ok(Page { title: "Start a run".to_owned(), body })
}
