//! The inbox page, with a card for each kind of item.

use std::sync::Arc;

use atta_client::inbox::{self, InboxItem, InboxPage};
use atta_client::proposals::ProposalView;
use atta_flow::model::HaltReason;
use atta_flow::view::RunView;
use atta_wire::{Limits, State};
use maud::{Markup, html};

use super::controls::{cancel, continue_forms, form, other_button, reason};
use super::frame::Page;
use super::parts::{ago, badge, dollars, empty, external_link, pager, run_link, user_text};
use super::text::is_web;
use super::{diff, markdown, stop_card};
use crate::reads::{self, Paging};
use crate::request::{Caller, Reply};

pub(super) async fn page(caller: Arc<Caller>, paging: Paging) -> Reply<Page> {
    let (bus, index) = (caller.bus(), caller.app.host.index().await?);
    // Only the counts of other repositories need the stored stops.
    let stored_stops =
        async { if caller.app.host.repositories().len() > 1 { bus.stops().await } else { Ok(Default::default()) } };
    let (InboxPage { mut items, offset, total }, stops, limits) = tokio::try_join!(
        inbox::page(bus, caller.repo(), &index, paging.offset),
        stored_stops,
        bus.limits(caller.repo())
    )?;
    for item in &mut items {
        if let InboxItem::Stop(stop) = item {
            caller.veil(stop);
        }
    }
    let elsewhere = reads::other_inboxes(&caller, &index, &stops);
    let body = html! {
        div.narrow {
            h1 { (say!("page.inbox")) }
            @if !elsewhere.is_empty() {
                p.facts { @for (repo, count) in &elsewhere { a href=(format!("/?repo={repo}")) { (say!("page_colony.count_in_repo", count, repo)) } } }
            } @else if items.is_empty() {
                (empty(&say!("page_colony.nothing_waits_for_you"), &say!("page_colony.questions_approvals_proposals_failures")))
            }
            @for item in &items { (card(&caller, item, &limits.unwrap_or_default())) }
            (pager(offset, inbox::PAGE_SIZE, total, |offset| caller.url("/", &[("offset", offset)])))
        }
    };
    Ok(Page { title: say!("page.inbox"), body })
}

fn card(caller: &Caller, item: &InboxItem, limits: &Limits) -> Markup {
    match item {
        InboxItem::Run(item) => run(caller, item),
        InboxItem::Proposal(item) => proposal(caller, item),
        InboxItem::Stop(item) => stop_card::card(caller, item, limits),
    }
}

/// Shows the run's question or the cause of its halt, with all that a person needs to decide.
pub(super) fn question(caller: &Caller, run: &RunView) -> Markup {
    let report = run.report.as_ref().filter(|_| run.state() == State::Waiting);
    html! {
        @if let Some(report) = report {
            p { (say!("page_colony.this_comment_would_go")) }
            blockquote { (markdown::render(&report.comment)) }
            details { summary { (say!("page.report")) } (markdown::render(&report.markdown)) }
        } @else {
            (markdown::render(run.question.as_ref().or(run.message.as_ref()).map_or("", String::as_str)))
        }
        @if matches!(run.halt_reason(), Some(HaltReason::Screen | HaltReason::SetupSecrets)) { p { a href=(caller.url(&format!("/runs/{}", run.id), &[("tab", "diff")])) { (say!("page_colony.read_change")) } } }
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
                @if let Some(url) = &run.ticket_url { (external_link(url, &say!("page_colony.ticket"))) }
                @if let Some(url) = &run.pr_url { (external_link(url, &say!("page.pull_request"))) }
            }
            @if let Some(step) = last.filter(|_| run.report.is_none()) {
                details { summary { (say!("page_colony.what_role_last_said", role = step.role)) } (markdown::render(step.summary.as_deref().unwrap_or_default())) }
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
                    li { (user_text(&one.text)) " " span.quiet { (one.author) ", " @if is_web(&one.origin) { (external_link(&one.origin, &say!("page.pull_request"))) } @else { (run_link(caller, &one.origin, &say!("page_colony.run"))) } } }
                }
            }
            (form(caller, &format!("{path}/accept"), &html! {
                (reason("reason")) button.primary { (say!("page_colony.accept")) } (other_button(caller, &format!("{path}/reject"), &say!("page_colony.reject"), None))
            }))
        }
    }
}
