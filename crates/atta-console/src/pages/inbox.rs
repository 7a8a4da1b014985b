//! Every question, approval, proposal and stop, oldest first.

use std::sync::Arc;

use atta_client::proposals::ProposalView;
use atta_client::status::StopView;
use atta_flow::view::RunView;
use maud::{Markup, html};

use super::controls::{button, carry_on, form};
use super::parts::{ago, badge, diff, dollars, empty, is_web, outside, pager, run_link, said, sentence, words};
use super::{Page, markdown};
use crate::reads::{self, Paging};
use crate::visit::{Outcome, Visit};

pub(super) async fn page(visit: Arc<Visit>, paging: Paging) -> Outcome<Page> {
    let (mut offset, mut inbox) = (paging.offset, reads::inbox(&visit, paging).await?);
    // Its last entry has just been settled.
    if offset > 0 && inbox.runs.is_empty() {
        (offset, inbox) = (0, reads::inbox(&visit, Paging { offset: 0 }).await?);
    }
    let elsewhere = reads::waiting_elsewhere(&visit).await?;
    let mut cards: Vec<(&str, Markup)> =
        inbox.runs.iter().map(|one| (one.updated_at.as_str(), run(&visit, one))).collect();
    if offset == 0 {
        cards.extend(inbox.proposals.iter().map(|one| (one.created_at.as_str(), proposal(&visit, one))));
        cards.extend(inbox.stops.iter().map(|one| (one.since.as_str(), stop(&visit, one))));
    }
    cards.sort_by_key(|(since, _)| since.parse::<jiff::Timestamp>().ok());
    let body = html! {
        div.narrow {
            h1 { "Inbox" }
            @if !elsewhere.is_empty() {
                p.facts { @for (repo, count) in &elsewhere { a href=(format!("/?repo={repo}")) { (count) " in " (repo) } } }
            } @else if cards.is_empty() {
                (empty("Nothing waits for you", "Questions, approvals, proposals and stops appear here. Give atta work with `atta run task.md`, or under Runs."))
            }
            @for (_, card) in &cards { (card) }
            (pager(offset, reads::INBOX_PAGE, inbox.total_runs, |offset| visit.url("/", &[("offset", offset)])))
        }
    };
    Ok(Page { title: "Inbox".to_owned(), body })
}

/// What it asks or why it halted, with what is needed to decide.
pub(super) fn question(visit: &Visit, run: &RunView) -> Markup {
    let report = run.report.as_ref().filter(|_| run.state == "waiting");
    html! {
        @if let Some(report) = report {
            p { "This comment would go on the ticket, with the report." }
            blockquote { (markdown::render(&report.comment)) }
            details { summary { "The report" } (markdown::render(&report.markdown)) }
        } @else {
            (markdown::render(run.question.as_ref().or(run.message.as_ref()).map_or("", String::as_str)))
        }
        @if run.reason.as_deref() == Some("screen") { p { a href=(visit.url(&format!("/runs/{}", run.id), &[("tab", "diff")])) { "Read the change" } } }
        (carry_on(visit, run))
    }
}

fn run(visit: &Visit, run: &RunView) -> Markup {
    let last = run
        .steps
        .iter()
        .rfind(|step| step.role.is_some() && step.summary.as_ref().is_some_and(|summary| !summary.is_empty()));
    html! {
        article.card id=(format!("run-{}-{}", run.id, run.halts)) {
            header {
                (badge(&run.state, run.reason.as_deref().unwrap_or_default()))
                h2 { (run_link(visit, &run.id, &run.title)) }
                (ago(&run.updated_at))
            }
            p.facts {
                span { (run.flow) } span { (run.requester) } @if run.usage.total.usd.is_some() { span { (dollars(run.usage.total.usd)) } }
                @if let Some(url) = &run.ticket_url { (outside(url, "Ticket")) }
                @if let Some(url) = &run.pr_url { (outside(url, "Pull request")) }
            }
            @if let Some(step) = last.filter(|_| run.report.is_none()) {
                details { summary { "What the " (step.role.as_deref().unwrap_or_default()) " last said" } (markdown::render(step.summary.as_deref().unwrap_or_default())) }
            }
            (question(visit, run))
        }
    }
}

fn proposal(visit: &Visit, proposal: &ProposalView) -> Markup {
    let path = format!("/proposals/{}", proposal.id);
    html! {
        article.card id=(format!("proposal-{}", proposal.id)) {
            header { (badge("running", "proposal")) h2 { (said(&proposal.title)) } (ago(&proposal.created_at)) }
            (diff(&proposal.diff))
            ul.sources {
                @for one in &proposal.sources {
                    li { (said(&one.text)) " " span.quiet { (one.author) ", " @if is_web(&one.origin) { (outside(&one.origin, "pull request")) } @else { (run_link(visit, &one.origin, "a run")) } } }
                }
            }
            div.row {
                (form(visit, &format!("{path}/accept"), &html! { button.primary { "Accept" } }))
                (form(visit, &format!("{path}/reject"), &html! { input name="reason" aria-label="Why not" placeholder="Why not?"; button { "Reject" } }))
            }
        }
    }
}

pub(super) fn stop(visit: &Visit, stop: &StopView) -> Markup {
    let subject = stop.subject.as_deref().unwrap_or_default();
    html! {
        article.card id=(format!("stop-{}", &atta_wire::digest(format!("{subject} {}", stop.reason))[..8])) {
            header { (badge("stopped", "stop")) h2 { (sentence(&format!("{} {subject}", stop.scope)).trim_end_matches(['.', ' '])) ": " (words(&stop.reason)) } (ago(&stop.since)) }
            p { (said(&sentence(&stop.message))) @if stop.holds { " atta starts no run by itself." } }
            (markdown::render(&format!("It lifts {}.", stop.lifts)))
            @if stop.lifts.contains("unpause") { (button(visit, "/unpause", "Let it go on", None)) }
        }
    }
}
