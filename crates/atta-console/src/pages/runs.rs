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

pub(super) async fn list(caller: Arc<Caller>, filter: RunFilter) -> Reply<Page> {
    let found = reads::runs(&caller, &filter).await?;
    let flows: Vec<String> =
        BTreeSet::from_iter(caller.app.host.index().await?.unordered(caller.repo()).map(|run| &run.flow))
            .into_iter()
            .cloned()
            .collect();
    let body = html! {
        div.heading {
            h1 { (say!("page.runs")) }
            a.button.aside href=(caller.url("/evaluations", &[])) { (say!("page_run.evaluations")) }
            @if caller.person.operates { a.button.primary href=(caller.url("/runs/new", &[])) { (say!("page_run.start_run")) } }
        }
        @if flows.is_empty() {
            (empty(&say!("page_run.no_runs_yet"), &say!("page_run.start_one_here_or")))
        } @else {
            form.filter role="search" autocomplete="off" data-at-once {
                input type="hidden" name="repo" value=(caller.repo());
                input type="search" name="q" value=(filter.q) placeholder=(say!("page_run.search_titles_ids_and")) aria-label=(say!("page_run.search"));
                select name="state" aria-label=(say!("page_run.state")) { option value="" { (say!("page_run.any_state")) } @for state in STATES { option value=(state) selected[state == filter.state] { (words(state)) } } }
                select name="flow" aria-label=(say!("page_run.flow")) { option value="" { (say!("page_run.any_flow")) } @for flow in &flows { option selected[*flow == filter.flow] { (flow) } } }
            }
            @if found.runs.is_empty() { (empty(&say!("page_run.no_run_matches"), &say!("page_run.try_fewer_words_or"))) }
            ol.list {
                @for run in &found.runs {
                    li id=(format!("run-{}", run.id)) {
                        (state_badge(&run.state, run.halt_reason()))
                        div {
                            strong { (run_link(&caller, &run.id, &run.title)) }
                            p.facts {
                                code { (run.id) } span { (run.flow) }
                                @if let Some(at) = run.reason.as_ref().or(run.step.as_ref()).filter(|at| **at != run.state && run.halt_reason() != Some(HaltReason::Completed)) { span { (words(at)) } }
                                @if run.track == atta_wire::CANARY_TRACK { span { (words(&run.track)) } }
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
    Ok(Page { title: say!("page.runs"), body })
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
    let configured = caller.repository.config()?.language;
    let named = template.language.or(Some(configured).filter(|name| !name.is_empty()));
    let language = named.map_or_else(crate::language::current, |name| Language::named(&name));
    let flows = [
        ("relay", say!("page_run.design_build_and_review")),
        ("quick", say!("page_run.build_it_check_it")),
        ("solo", say!("page_run.build_it_and_check")),
        ("resolve", say!("page_run.fix_it_with_red")),
        ("investigate", say!("page_run.find_cause_of_ticket")),
        ("plan", say!("page_run.split_it_into_tasks")),
    ];
    let fields = html! {
        label for="task" { (say!("page_run.task_in_markdown_or")) }
        textarea #task.code name="task" rows="22" required spellcheck="false" lang=(language.code()) { (atta_flow::task::form(language)) }
        select name="flow" aria-label=(say!("page_run.flow")) {
            @for (flow, does) in flows { option value=(flow) { (flow) ": " (does) } }
            @for flow in own_flows(&caller) { option { (flow) } }
        }
        button.primary data-then=(caller.url("/runs/ID", &[])) { (say!("page_run.start")) }
    };
    let other = if language == Language::English { Language::Japanese } else { Language::English };
    let (other, name) = (other.code(), atta_text::message!(other, "task.form_link"));
    let body = html! {
        div.narrow {
            div.heading { h1 { (say!("page_run.start_run")) } a href=(caller.url("/runs/new", &[("language", other)])) lang=(other) { (name) } }
            @if caller.person.operates { (super::controls::form(&caller, "/runs", &fields)) } @else { (empty(&say!("page_run.you_may_only_read"), &say!("page_run.operator_can_start_runs"))) }
        }
    };
    Ok(Page { title: say!("page_run.start_run"), body })
}
