//! The page of one run: its state, its history, its change and its cost.

use std::sync::Arc;

use atta_flow::model::HaltReason;
use atta_flow::run::Run;
use atta_flow::view::{BriefView, RunView};
use atta_wire::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::parts::{
    ago, badge, dollars, empty, external_link, location_url, run_link, sentence, span, state_badge, user_text, words,
};
use super::timeline::{finding, timeline};
use super::{controls, diff, flow_diagram, inbox, markdown};
use crate::reads;
use crate::request::{Caller, Reply};

atta_text::patterns! {
    COMMENT = "(?s)<!--.*?-->";
}

#[derive(Deserialize)]
pub(super) struct Tab {
    #[serde(default)]
    tab: String,
    #[serde(default)]
    file: String,
}

pub(super) async fn page(caller: Arc<Caller>, Tab { tab, file }: Tab) -> Reply<Page> {
    let run = caller.run().await?;
    let (view, own) = (RunView::of(&run), format!("/runs/{}", run.header.id));
    let flow = caller.app.host.release(&run.placement.release).await?.flow(&run.header.flow)?;
    let shown = match tab.as_str() {
        "transcript" => {
            html! { div #transcript data-keep data-source=(caller.url(&format!("/api/v1{own}/transcript"), &[])) { p.quiet { (say!("page_run.there_is_no_output")) } } }
        }
        "diff" => match reads::diff(&caller, &run).await? {
            patch if patch.is_empty() => empty(&say!("page_run.no_change_yet"), &say!("page_run.it_shows_here_once")),
            patch => {
                diff::change(&patch, &view.findings, &file, |file| caller.url(&own, &[("tab", "diff"), ("file", file)]))
            }
        },
        "task" => task(&run.task().body),
        _ => timeline(&flow, &run, &view),
    };
    let tabs = [
        ("", say!("page_run.timeline")),
        ("transcript", say!("page_run.transcript")),
        ("diff", say!("page_run.diff")),
        ("task", say!("page_run.task")),
    ];
    let takes_help = !controls::is_trial(&view);
    let may_revise = takes_help
        && flow.reenter.is_some()
        && view.pr_outcome.is_none()
        && view.commit.is_some()
        && (view.state() != State::Waiting && (view.state() != State::Running || run.awaits_ci()));
    let body = html! {
        div.heading { h1 { (user_text(&view.title)) } (controls::cancel(&caller, &view)) }
        p.facts {
            (state_badge(&view.state, view.halt_reason())) code { (view.id) } span { (view.flow) } span { (words(&view.track)) } span { (view.requester) } (ago(&view.created_at))
            @if let Some(branch) = view.branch.as_ref().filter(|_| view.commit.is_some()) { code { (branch) } }
        }
        @if !takes_help { p.quiet { (say!("page_run.this_is_trial_of")) } }
        (chain(&caller, &run).await?)
        @if view.state() == State::Done { (ending(&view)) }
        @if let Some(sleep) = &view.waiting_for { p.card { (user_text(&sentence(&sleep.message))) } }
        @if ![State::Running, State::Done].contains(&view.state()) {
            section.card.attention id=(format!("halt-{}", view.halts)) { header { (badge(&view.state, view.reason.as_deref().unwrap_or_default())) } (inbox::question(&caller, &view)) }
        }
        (verdicts(&view))
        (super::pairs::section(&caller, &view))
        (flow_diagram::draw(&flow, &run))
        div.columns {
            div {
                nav.tabs aria-label=(say!("page_run.views")) { @for (key, name) in tabs { a href=(caller.url(&own, &[("tab", key)])) aria-current=[(key == tab).then_some("page")] { (name) } } }
                (shown)
            }
            aside {
                @if may_revise { (controls::revise(&caller, &view)) } @else if takes_help && view.state() == State::Running { (controls::steer(&caller, &view)) }
                (facts(&view))
            }
        }
    };
    Ok(Page { title: view.title, body })
}

/// Shows the chain from the deposits through the issue and its runs to the pull request, as far as it exists.
async fn chain(caller: &Caller, run: &Run) -> Reply<Markup> {
    let issue = atta_flow::features::triage::followed(run).or(run.ticket()).map_or("", |ticket| &ticket.url);
    let index = caller.app.host.index().await?;
    let runs = index.of(caller.repo());
    let judged = runs.iter().find(|(id, one)| {
        !one.location.is_empty() && (**id == run.header.id || (!issue.is_empty() && one.issue_url == issue))
    });
    let related =
        runs.iter().filter(|(id, one)| **id == run.header.id || (!issue.is_empty() && one.ticket_url == issue));
    let related: Vec<BriefView> =
        related.filter(|(_, one)| one.location.is_empty()).map(|(id, one)| BriefView::of(id, one)).collect();
    let step = |id: &str, name: &str| html! { @if id == run.header.id.as_str() { strong { (say!("page_run.this_run")) } } @else { (run_link(caller, id, name)) } };
    Ok(html! {
        @if judged.is_some() || !issue.is_empty() || run.pull.latest.is_some() {
            ol.chain aria-label=(say!("page_run.from_signals_to_pull")) {
                @if let Some((id, judged)) = judged {
                    li { a href=(location_url(caller, &judged.scope, &judged.location)) { (say!("page_run.deposits_at_location", location = judged.location)) } }
                    li { (step(id, &say!("page.judgement"))) }
                }
                @if !issue.is_empty() { li { (external_link(issue, &say!("page.issue"))) } }
                @for one in &related {
                    li { (step(&one.id, &say!("page.flow_run", flow = one.flow))) }
                    @if one.pr_url.is_some() { li { (super::parts::pull(one)) } }
                }
            }
        }
    })
}

/// Shows how a run that is done has ended.
fn ending(view: &RunView) -> Markup {
    let heading = match view.halt_reason() {
        Some(HaltReason::Completed) if view.pr_url.is_some() => say!("page_run.pull_request_is_ready"),
        Some(HaltReason::Completed) => say!("page_run.finished"),
        Some(HaltReason::NoChange) => say!("page_run.nothing_was_changed"),
        Some(HaltReason::CannotReproduce) => say!("page_run.fault_could_not_be"),
        other => sentence(&words(&other.map(|reason| reason.to_string()).unwrap_or_default())),
    };
    html! { section.card #ending { h2 { (heading) } (markdown::render(view.message.as_deref().unwrap_or_default())) } }
}

fn verdicts(view: &RunView) -> Markup {
    html! { div.halves {
        @if !view.criteria.is_empty() && (view.state() == State::Running || view.is_held_to_criteria()) {
            section { h2 { (say!("page_run.acceptance_criteria")) } ul.findings { @for one in &view.criteria {
                li {
                    (badge(one.met.map_or("waiting", |met| if met { "done" } else { "failed" }), one.status())) " " (user_text(&one.label()))
                    @if let Some(note) = &one.note { " " span.quiet { (user_text(note)) } }
                }
            } } }
        }
        @if !view.evidence.is_empty() {
            section { h2 { (say!("page.evidence")) } ul.findings { @for one in &view.evidence {
                li { (badge(if one.holds && !one.weak { "done" } else { "waiting" }, if one.holds { &one.kind } else { "not proven" })) (markdown::render(&one.summary)) }
            } } }
        }
    } }
}

/// Leaves out the comments of the task's template, and says so.
fn task(body: &str) -> Markup {
    let shown = COMMENT.replace_all(body, "");
    html! { div.card { (markdown::render(&shown)) @if shown != body { details { summary { (say!("page_run.with_its_hidden_comments")) } pre { (body) } } } } }
}

fn facts(view: &RunView) -> Markup {
    let texts = |heading: &str, texts: &[String]| html! { @if !texts.is_empty() { section { h2 { (heading) } ul { @for text in texts { li { (markdown::render(text)) } } } } } };
    html! {
        @if !view.findings.is_empty() { section { h2 { (say!("page_run.open_findings")) } ul.findings { @for one in &view.findings { (finding(one)) } } } }
        section {
            h2 { (say!("page.cost")) }
            table { tbody {
                @for (role, used) in view.usage.by_role.iter().map(|(role, used)| (role.as_str(), used)).chain([(say!("page_run.total").as_str(), &view.usage.total)]) {
                    tr { th scope="row" { (role) } td.figure { (span(used.seconds)) } td.figure { (dollars(used.usd)) @if used.usd.is_some() && !used.complete { "+" } } }
                }
            } }
            @if let (Some(tokens), Some(rate)) = (view.usage.total.tokens, view.usage.total.cache_hit_rate) { p.quiet { (say!("page_run.tokens_tokens_percent_from", tokens, percent = format!("{:.0}", rate * 100.0))) } }
        }
        (texts(&say!("page_run.assumptions"), &view.assumptions))
        (texts(&say!("page_run.refused_by_network"), &view.refusal_texts()))
        (texts(&say!("page_run.notes"), &view.notes))
    }
}
