//! Small pieces that several pages use.

use std::collections::HashMap;
use std::sync::LazyLock;

use atta_flow::model::HaltReason;
use atta_flow::view::BriefView;
use atta_text::{Language, message};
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
    let end = if text.ends_with(|last: char| last.is_ascii() && !".?".contains(last)) { "." } else { "" };
    letters.next().map(|first| first.to_uppercase().chain(letters).collect::<String>()).unwrap_or_default() + end
}

pub(super) fn span(seconds: f64) -> String {
    let age = atta_text::age(seconds as i64);
    let (count, unit) = age.split_at(age.len() - 1);
    say!("page.count_unit", count, unit)
}

/// Shows the age of a time that is written as in JSON.
pub(super) fn ago(time: &str) -> Markup {
    let then: Timestamp = time.parse().unwrap_or_default();
    let seconds = Timestamp::now().as_second() - then.as_second();
    html! { time datetime=(time) title=(then.strftime("%F %T UTC")) { @if seconds < 5 { (say!("page.just_now")) } @else { (say!("page.age_ago", age = span(seconds as f64))) } } }
}

pub(super) fn dollars(usd: Option<f64>) -> String {
    usd.map_or("–".to_owned(), atta_text::dollars)
}

/// Returns the words for a code, such as a state or a reason.
pub(crate) fn words(code: &str) -> String {
    static ALL: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let of = |language: Language| {
            let text = message!(language, "page_words.all");
            let pairs = text.lines().filter_map(|line| line.split_once(": "));
            Vec::from_iter(pairs.map(|(code, words)| (format!("{} {code}", language.code()), words.to_owned())))
        };
        Language::ALL.into_iter().flat_map(of).collect()
    });
    let key = format!("{} {}", crate::language::current().code(), code.replace(' ', "_"));
    ALL.get(&key).cloned().unwrap_or_else(|| code.replace('_', " "))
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
    html! { @if let Some(url) = &run.pr_url { (external_link(url, &say!("page.pull_request"))) @if let Some(outcome) = &run.pr_outcome { " " span.quiet { (words(outcome)) } } } }
}

pub(super) fn empty(heading: &str, how: &str) -> Markup {
    html! { section.empty { h2 { (heading) } (super::markdown::render(how)) } }
}

/// Renders the choice of a period. Zero days stand for all time.
pub(super) fn period(chosen: u16) -> Markup {
    html! { select name="days" aria-label=(say!("page.period")) {
        @for days in std::collections::BTreeSet::from([0, 1, 7, 30, 90, chosen]) {
            option value=(days) selected[days == chosen] { (say!("page.last_days_days_today", days)) }
        }
    } }
}

/// `link` returns the address of the page that begins at an offset.
pub(super) fn pager(offset: usize, size: usize, total: usize, link: impl Fn(&str) -> String) -> Markup {
    html! {
        @if total > size || offset > 0 {
            nav.pager aria-label=(say!("page.pages")) {
                @if offset > 0 { a.button href=(link(&offset.saturating_sub(size).to_string())) { (say!("page.previous")) } }
                span.quiet { (say!("page.first_last_of_total", first = offset.saturating_add(1).min(total), last = offset.saturating_add(size).min(total), total)) }
                @if offset.saturating_add(size) < total { a.button href=(link(&(offset + size).to_string())) { (say!("page.next")) } }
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
