//! The inbox page, with a card for each kind of item.

use std::sync::Arc;

use atta_client::inbox::{self, InboxItem, InboxPage};
use atta_client::proposals::ProposalView;
use atta_client::stops::StopView;
use atta_flow::model::HaltReason;
use atta_flow::view::RunView;
use atta_warden::stops::Reason;
use atta_wire::State;
use maud::{Markup, html};

use super::controls::{cancel, continue_forms, form, other_button, reason};
use super::frame::Page;
use super::parts::{ago, badge, dollars, empty, external_link, pager, run_link, sentence, user_text, words};
use super::text::is_web;
use super::{diff, markdown};
use crate::reads::{self, Paging};
use crate::request::{Caller, Reply};

pub(super) async fn page(caller: Arc<Caller>, paging: Paging) -> Reply<Page> {
    let (bus, index) = (caller.bus(), caller.app.host.index().await?);
    // Only the counts of other repositories need the stored stops.
    let stored_stops =
        async { if caller.app.host.repositories().len() > 1 { bus.stops().await } else { Ok(Default::default()) } };
    let (InboxPage { items, offset, total }, stops) =
        tokio::try_join!(inbox::page(bus, caller.repo(), &index, paging.offset), stored_stops)?;
    let elsewhere = reads::other_inboxes(&caller, &index, &stops);
    let body = html! {
        div.narrow {
            h1 { "Inbox" }
            @if !elsewhere.is_empty() {
                p.facts { @for (repo, count) in &elsewhere { a href=(format!("/?repo={repo}")) { (count) " in " (repo) } } }
            } @else if items.is_empty() {
                (empty("Nothing waits for you", "Questions, approvals, proposals, failures and stops appear here. Give atta work with `atta run task.md`, or under Runs."))
            }
            @for item in &items { (card(&caller, item)) }
            (pager(offset, inbox::PAGE_SIZE, total, |offset| caller.url("/", &[("offset", offset)])))
        }
    };
    Ok(Page { title: "Inbox".to_owned(), body })
}

fn card(caller: &Caller, item: &InboxItem) -> Markup {
    match item {
        InboxItem::Run(item) => run(caller, item),
        InboxItem::Proposal(item) => proposal(caller, item),
        InboxItem::Stop(item) => stop(caller, item),
    }
}

/// Shows the run's question or the cause of its halt, with all that a person needs to decide.
pub(super) fn question(caller: &Caller, run: &RunView) -> Markup {
    let report = run.report.as_ref().filter(|_| run.state() == State::Waiting);
    html! {
        @if let Some(report) = report {
            p { "This comment would go on the ticket, with the report." }
            blockquote { (markdown::render(&report.comment)) }
            details { summary { "The report" } (markdown::render(&report.markdown)) }
        } @else {
            (markdown::render(run.question.as_ref().or(run.message.as_ref()).map_or("", String::as_str)))
        }
        @if matches!(run.halt_reason(), Some(HaltReason::Screen | HaltReason::SetupSecrets)) { p { a href=(caller.url(&format!("/runs/{}", run.id), &[("tab", "diff")])) { "Read the change" } } }
        (continue_forms(caller, run))
    }
}

fn run(caller: &Caller, run: &RunView) -> Markup {
    let last = run
        .steps
        .iter()
        .rfind(|step| step.role.is_some() && step.summary.as_ref().is_some_and(|summary| !summary.is_empty()));
    html! {
        article.card id=(format!("run-{}-{}", run.id, run.halts)) {
            header {
                (badge(&run.state, run.reason.as_deref().unwrap_or_default()))
                h2 { (run_link(caller, &run.id, &run.title)) }
                (ago(&run.updated_at))
            }
            p.facts {
                span { (run.flow) } span { (run.requester) } @if run.usage.total.usd.is_some() { span { (dollars(run.usage.total.usd)) } }
                @if let Some(url) = &run.ticket_url { (external_link(url, "Ticket")) }
                @if let Some(url) = &run.pr_url { (external_link(url, "Pull request")) }
            }
            @if let Some(step) = last.filter(|_| run.report.is_none()) {
                details { summary { "What the " (step.role.as_deref().unwrap_or_default()) " last said" } (markdown::render(step.summary.as_deref().unwrap_or_default())) }
            }
            (question(caller, run))
            @if run.state() != State::Waiting { (cancel(caller, run)) }
        }
    }
}

fn proposal(caller: &Caller, proposal: &ProposalView) -> Markup {
    let path = format!("/proposals/{}", proposal.id);
    html! {
        article.card id=(format!("proposal-{}", proposal.id)) {
            header { (badge("running", "proposal")) h2 { (user_text(&proposal.title)) } (ago(&proposal.created_at)) }
            (diff::added(&proposal.diff))
            ul.sources {
                @for one in &proposal.sources {
                    li { (user_text(&one.text)) " " span.quiet { (one.author) ", " @if is_web(&one.origin) { (external_link(&one.origin, "pull request")) } @else { (run_link(caller, &one.origin, "a run")) } } }
                }
            }
            (form(caller, &format!("{path}/accept"), &html! {
                (reason("Why? (optional)")) button.primary { "Accept" } (other_button(caller, &format!("{path}/reject"), "Reject", None))
            }))
        }
    }
}

pub(super) fn stop(caller: &Caller, stop: &StopView) -> Markup {
    let subject = stop.subject.as_deref().unwrap_or_default();
    html! {
        article.card id=(format!("stop-{}", &atta_wire::digest(format!("{subject} {} {}", stop.reason, stop.message))[..8])) {
            header { (badge("stopped", "stop")) h2 { (sentence(&format!("{} {subject}", stop.scope)).trim_end_matches(['.', ' '])) ": " (words(&stop.reason)) } (ago(&stop.since)) }
            p { (user_text(&sentence(&stop.message))) @if stop.holds { " atta starts no run by itself." } }
            (markdown::render(&format!("It clears {}.", stop.lifts)))
            @if stop.reason().clears_on_unpause() {
                (form(caller, "/stops/clear", &html! {
                    @for (name, value) in [("reason", &*stop.reason), ("subject", subject), ("message", &stop.message)] { input type="hidden" name=(name) value=(value); }
                    button { @if stop.reason() == Reason::Paused { "Unpause" } @else { "Clear this stop" } }
                }))
            }
        }
    }
}
