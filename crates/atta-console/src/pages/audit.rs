//! The audit page: who decided what, when, and by which way.

use std::sync::Arc;

use atta_flow::view::time;
use atta_text::headline;
use atta_wire::{Act, Via};
use maud::{Markup, html};

use super::frame::Page;
use super::parts::{badge, empty, pager, period, run_link, user_text, words};
use super::text::language;
use crate::records::{self, ACTS_PAGE, ActFilter};
use crate::request::{Caller, Reply};

/// Shows a text as it is. A long one is folded under its start.
fn verbatim(text: &str) -> Markup {
    let start = headline(text, 120);
    html! { @if start == text { (user_text(text)) } @else { details { summary { (user_text(&start)) } pre lang=[language(text)] { (text) } } } }
}

fn entry(caller: &Caller, act: &Act) -> Markup {
    let at = time(act.at);
    html! { li {
        div {
            strong { (user_text(&act.by)) } " " (badge("plain", &act.kind)) " "
            @if act.kind == "carried_it_on" { code { (act.detail) } } @else { (words(&act.detail)) }
            @if !act.subject.is_empty() { div.subject { (verbatim(&act.subject)) } }
            @if !act.text.is_empty() { blockquote { (verbatim(&act.text)) } }
            p.facts {
                time datetime=(at) { (format!("{at:.19} UTC").replacen('T', " ", 1)) }
                @if act.via() != Via::Unspecified { span { (words(&format!("via_{}", act.via().word()))) } }
                @if !act.run.is_empty() { (run_link(caller, &act.run, &act.run)) }
                @if !act.commit.is_empty() { span { (say!("page_records.commit")) " " code title=(act.commit) { (format!("{:.10}", act.commit)) } } }
            }
        }
    } }
}

pub(super) async fn page(caller: Arc<Caller>, filter: ActFilter) -> Reply<Page> {
    let (acts, days) = (records::acts(&caller, &filter).await?, filter.days.to_string());
    let link = |path: &str, offset: &str| caller.url(path, &[("q", &filter.q), ("days", &days), ("offset", offset)]);
    let body = html! {
        div.heading data-slow { h1 { (say!("page.audit")) } a.button href=(link("/audit.csv", "")) { (say!("page_records.download_csv")) } }
        form.filter role="search" autocomplete="off" data-at-once {
            input type="hidden" name="repo" value=(caller.repo());
            input type="search" name="q" value=(filter.q) placeholder=(say!("page_records.search_people_runs_and")) aria-label=(say!("page_run.search"));
            (period(filter.days))
        }
        @if acts.is_empty() { (empty(&say!("page_records.no_entry_matches"), &say!("page_records.answers_approvals_pauses_changes"))) }
        @else { ol.list { @for act in acts.iter().skip(filter.offset).take(ACTS_PAGE) { (entry(&caller, act)) } } }
        (pager(filter.offset, ACTS_PAGE, acts.len(), |offset| link("/audit", offset)))
        @if !caller.reads_all() { p.quiet { (say!("page_records.entries_about_whole_colony")) } }
    };
    Ok(Page { title: say!("page.audit"), body })
}
