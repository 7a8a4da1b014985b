//! Small pieces that several pages use.

use atta_flow::model::HaltReason;
use atta_flow::view::BriefView;
use atta_wire::State;
use jiff::Timestamp;
use maud::{Markup, html};

use super::text::{is_web, language};
use crate::request::Caller;

pub(super) fn user_text(text: &str) -> Markup {
    html! { span lang=[language(text)] { (text) } }
}

/// Links to a page outside atta. A ticket in a folder has only a path, which is shown as text.
pub(super) fn external_link(url: &str, label: &str) -> Markup {
    let last = url.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let label =
        if last.bytes().all(|byte| byte.is_ascii_digit()) { format!("{label} #{last}") } else { label.to_owned() };
    html! { @if is_web(url) { a.out href=(url) rel="noreferrer" { (label) } } @else { span title=(url) { (label) " " code { (last) } } } }
}

pub(super) fn sentence(text: &str) -> String {
    let mut letters = text.trim().chars();
    let end = if text.is_empty() || text.ends_with(['.', '?', '。']) { "" } else { "." };
    letters.next().map(|first| first.to_uppercase().chain(letters).collect::<String>()).unwrap_or_default() + end
}

pub(super) fn span(seconds: f64) -> String {
    atta_text::age(seconds as i64)
}

/// Shows the age of a time that is written as in JSON.
pub(super) fn ago(time: &str) -> Markup {
    let then: Timestamp = time.parse().unwrap_or_default();
    let seconds = Timestamp::now().as_second() - then.as_second();
    html! { time datetime=(time) title=(then.strftime("%F %T UTC")) { (atta_text::ago(seconds)) } }
}

pub(super) fn dollars(usd: Option<f64>) -> String {
    usd.map_or("–".to_owned(), atta_text::dollars)
}

pub(super) fn words(code: &str) -> String {
    code.replace('_', " ")
}

/// `tone` is the CSS class that colours the badge, such as a run's state.
pub(super) fn badge(tone: &str, text: &str) -> Markup {
    html! { span.badge.(tone) { (words(text)) } }
}

pub(super) fn run_link(caller: &Caller, id: &str, title: &str) -> Markup {
    html! { a href=(caller.url(&format!("/runs/{id}"), &[])) { (user_text(title)) } }
}

pub(super) fn location_url(caller: &Caller, scope: &str, location: &str) -> String {
    caller.url("/field/location", &[("scope", scope), ("location", location)])
}

pub(super) fn pull(run: &BriefView) -> Markup {
    html! { @if let Some(url) = &run.pr_url { (external_link(url, "Pull request")) @if let Some(outcome) = &run.pr_outcome { " " span.quiet { (words(outcome)) } } } }
}

pub(super) fn empty(heading: &str, how: &str) -> Markup {
    html! { section.empty { h2 { (heading) } (super::markdown::render(how)) } }
}

/// `link` returns the address of the page that begins at an offset.
pub(super) fn pager(offset: usize, size: usize, total: usize, link: impl Fn(&str) -> String) -> Markup {
    html! {
        @if total > size || offset > 0 {
            nav.pager aria-label="Pages" {
                @if offset > 0 { a.button href=(link(&offset.saturating_sub(size).to_string())) { "Previous" } }
                span.quiet { (offset.saturating_add(1).min(total)) "–" (offset.saturating_add(size).min(total)) " of " (total) }
                @if offset.saturating_add(size) < total { a.button href=(link(&(offset + size).to_string())) { "Next" } }
            }
        }
    }
}

/// A run that is done without a change must not look like one that has delivered a fix.
pub(super) fn state_badge(state: &str, reason: Option<HaltReason>) -> Markup {
    match reason.filter(|_| state == State::Done.word()) {
        None | Some(HaltReason::Completed | HaltReason::Merged) => badge(state, state),
        Some(reason) => badge("plain", &reason.to_string()),
    }
}
