//! The page of one run: its state, its history, its change and its cost.

use std::sync::Arc;

use atta_flow::run::Run;
use atta_flow::view::{BriefView, FindingView, RunView, StepView, time};
use atta_wire::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Page;
use super::parts::{ago, badge, diff, dollars, empty, external_link, location_url, run_link, span, user_text, words};
use super::{controls, flow_diagram, inbox, markdown};
use crate::reads;
use crate::request::{Caller, Reply};

const TABS: [(&str, &str); 4] = [("", "Timeline"), ("transcript", "Transcript"), ("diff", "Diff"), ("task", "Task")];
const DIFF_BYTES: usize = 400 << 10;

#[derive(Deserialize)]
pub(super) struct Tab {
    #[serde(default)]
    tab: String,
}

pub(super) async fn page(caller: Arc<Caller>, Tab { tab }: Tab) -> Reply<Page> {
    let run = caller.run().await?;
    let (view, own) = (RunView::of(&run), format!("/runs/{}", run.header.id));
    let flow = caller.app.host.release(&run.placement.release).await?.flow(&run.header.flow)?;
    let shown = match tab.as_str() {
        "transcript" => {
            html! { div #transcript data-keep data-source=(caller.url(&format!("/api/v1{own}/transcript"), &[])) { p.quiet { "There is no output yet." } } }
        }
        "diff" => match reads::diff(&caller, &run).await? {
            text if text.is_empty() => empty("No change yet", "It shows here once a role has written something."),
            text => {
                html! { (diff(&text[..text.floor_char_boundary(DIFF_BYTES)])) @if text.len() > DIFF_BYTES { (markdown::render("`atta diff` has the rest.")) } }
            }
        },
        "task" => html! { div.card { (markdown::render(&run.task().body)) } },
        _ => timeline(&run, &view),
    };
    let may_revise = flow.reenter.is_some()
        && view.pr_outcome.is_none()
        && view.commit.is_some()
        && (view.state() != State::Waiting && (view.state() != State::Running || run.awaits_ci()));
    let body = html! {
        div.heading { h1 { (user_text(&view.title)) } (controls::cancel(&caller, &view)) }
        p.facts {
            (badge(&view.state, &view.state)) code { (view.id) } span { (view.flow) } span { (view.track) } span { (view.requester) } (ago(&view.created_at))
            @if let Some(branch) = view.branch.as_ref().filter(|_| view.commit.is_some()) { code { (branch) } }
        }
        (chain(&caller, &run).await?)
        (flow_diagram::draw(&flow, &run))
        @if let Some(sleep) = &view.waiting_for { p.card { (user_text(&super::parts::sentence(&sleep.message))) } }
        @if ![State::Running, State::Done].contains(&view.state()) {
            section.card.attention id=(format!("halt-{}", view.halts)) { header { (badge(&view.state, view.reason.as_deref().unwrap_or_default())) } (inbox::question(&caller, &view)) }
        }
        div.columns {
            div {
                nav.tabs aria-label="Views" { @for (key, name) in TABS { a href=(caller.url(&own, &[("tab", key)])) aria-current=[(key == tab).then_some("page")] { (name) } } }
                (shown)
            }
            aside {
                @if may_revise { (controls::revise(&caller, &view)) } @else if view.state() == State::Running { (controls::steer(&caller, &view)) }
                (facts(&view))
            }
        }
    };
    Ok(Page { title: view.title, body })
}

/// Shows the chain from the deposits through the issue and its runs to the pull request, as far as it exists.
async fn chain(caller: &Caller, run: &Run) -> Reply<Markup> {
    let issue = atta_flow::features::triage::filed(run).or(run.ticket()).map_or("", |ticket| &ticket.url);
    let index = caller.app.host.index().await?;
    let runs = index.of(caller.repo());
    let judged = runs.iter().find(|(id, one)| {
        !one.location.is_empty() && (**id == run.header.id || (!issue.is_empty() && one.issue_url == issue))
    });
    let related =
        runs.iter().filter(|(id, one)| **id == run.header.id || (!issue.is_empty() && one.ticket_url == issue));
    let related: Vec<BriefView> =
        related.filter(|(_, one)| one.location.is_empty()).map(|(id, one)| BriefView::of(id, one)).collect();
    let step = |id: &str, name: &str| html! { @if id == run.header.id.as_str() { strong { "This run" } } @else { (run_link(caller, id, name)) } };
    Ok(html! {
        @if judged.is_some() || !issue.is_empty() || run.pull.latest.is_some() {
            ol.chain aria-label="From the signals to the pull request" {
                @if let Some((id, judged)) = judged {
                    li { a href=(location_url(caller, &judged.scope, &judged.location)) { "Deposits at " (user_text(&judged.location)) } }
                    li { (step(id, "Judgement")) }
                }
                @if !issue.is_empty() { li { (external_link(issue, "Issue")) } }
                @for one in &related {
                    li { (step(&one.id, &format!("{} run", one.flow))) }
                    @if one.pr_url.is_some() { li { (super::parts::pull(one)) } }
                }
            }
        }
    })
}

fn finding(finding: &FindingView) -> Markup {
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
            span.quiet { @if let Some(role) = &step.role { (role) @if step.round > 1 { " · " } } @if step.round > 1 { "round " (step.round) } }
            (badge(tone, verdict)) (ago(&time(since)))
        }
        @if let Some(summary) = step.summary.as_ref().filter(|text| !text.is_empty()) { (markdown::render(summary)) }
        @if !step.findings.is_empty() { ul.findings { @for one in &step.findings { (finding(one)) } } }
        @for check in step.checks.iter().filter(|check| !check.failed_tests.is_empty()) { p { (check.name) ": " code { (check.failed_tests.join(", ")) } } }
        @for failure in &step.failures { p.quiet { "An attempt failed (" (words(&failure.kind)) "): " (user_text(&failure.message)) } }
        @for note in &step.notes { p.quiet { (user_text(note)) } }
    }
}

fn timeline(run: &Run, view: &RunView) -> Markup {
    let times = run.history.rounds.iter().flat_map(|round| round.parts.iter().map(|_| round.at.0));
    let last = run.history.rounds.last().map_or(0, |round| round.at.0);
    // A gate that only let the run pass is not shown.
    let shown = view
        .steps
        .iter()
        .zip(times)
        .filter(|(one, _)| one.role.is_some() || one.summary.as_ref().is_none_or(|text| !text.is_empty()));
    let mut entries: Vec<(i64, Markup)> =
        shown.map(|(one, at)| (at, step(one, at, view.state() == State::Running && at == last))).collect();
    entries.extend(run.history.human_actions.iter().map(|action| {
        let (at, by, what) = (&action.at.0, &action.by, &action.what.to_string());
        (at - 1, html! { header { strong { (by) } span.quiet { (what) } (ago(&time(*at))) } })
    }));
    entries.sort_by_key(|(at, _)| *at);
    html! {
        @if let Some(report) = view.report.as_ref().filter(|_| view.state() != State::Waiting) { details.card open { summary { "The report" } (markdown::render(&report.markdown)) } }
        @if entries.is_empty() { (empty("It has not started yet", "Its first step waits for a worker.")) }
        ol.timeline { @for (_, entry) in &entries { li { (entry) } } }
    }
}

fn facts(view: &RunView) -> Markup {
    let texts = |heading: &str, texts: &[String]| html! { @if !texts.is_empty() { section { h2 { (heading) } ul { @for text in texts { li { (user_text(text)) } } } } } };
    html! {
        @if !view.criteria.is_empty() && (view.state() == State::Running || view.is_held_to_criteria()) {
            section { h2 { "Acceptance criteria" } ul.findings { @for one in &view.criteria {
                li {
                    (badge(one.met.map_or("waiting", |met| if met { "done" } else { "failed" }), one.status())) " " (user_text(&one.label()))
                    @if let Some(note) = &one.note { " " span.quiet { (user_text(note)) } }
                }
            } } }
        }
        @if !view.evidence.is_empty() {
            section { h2 { "Evidence" } ul.findings { @for one in &view.evidence {
                li { (badge(if one.holds && !one.weak { "done" } else { "waiting" }, &one.kind)) " " (user_text(&one.summary)) }
            } } }
        }
        @if !view.findings.is_empty() { section { h2 { "Open findings" } ul.findings { @for one in &view.findings { (finding(one)) } } } }
        section {
            h2 { "Cost" }
            table { tbody {
                @for (role, used) in view.usage.by_role.iter().map(|(role, used)| (role.as_str(), used)).chain([("Total", &view.usage.total)]) {
                    tr { th scope="row" { (role) } td.figure { (span(used.seconds)) } td.figure { (dollars(used.usd)) @if used.usd.is_some() && !used.complete { "+" } } }
                }
            } }
            @if let (Some(tokens), Some(rate)) = (view.usage.total.tokens, view.usage.total.cache_hit_rate) { p.quiet { (tokens) " tokens, " (format!("{:.0}%", rate * 100.0)) " from the cache" } }
        }
        (texts("Assumptions", &view.assumptions))
        (texts("Refused by the network", &view.refusal_texts()))
        (texts("Notes", &view.notes))
    }
}
