//! The card of a stop, with what a person can do about it.

use atta_client::stops::StopView;
use atta_warden::stops::Reason;
use atta_wire::Limits;
use maud::{Markup, html};

use super::controls::{form, reason};
use super::markdown;
use super::parts::{ago, badge, sentence, user_text, words};
use crate::request::Caller;

/// A stop's own `lifts` is in English, and names commands for the terminal.
fn when_it_clears(stop: &StopView) -> String {
    match stop.reason() {
        Reason::StateLost => say!("page_colony.it_clears_after_restore"),
        Reason::Access => say!("page_colony.it_clears_when_credential"),
        Reason::Paused if stop.subject.is_some() && stop.repo.is_none() => say!("page_colony.it_clears_when_engine"),
        Reason::Paused => say!("page_colony.it_lasts_until_person"),
        Reason::DayUsd | Reason::ColonyDayUsd | Reason::DaySteps => say!("page_colony.it_clears_at_midnight"),
        Reason::Failures => say!("page_colony.it_clears_hour_after"),
        Reason::Rejections => say!("page_colony.it_clears_when_pull"),
        Reason::OpenPullRequests => say!("page_colony.it_clears_when_fewer"),
        Reason::IssuesADay => say!("page_colony.it_clears_when_those"),
        Reason::Config => say!("page_colony.it_clears_when_atta"),
        Reason::LowDisk => say!("page_colony.it_clears_when_there"),
        Reason::Unserved => say!("page_colony.it_clears_when_worker"),
        Reason::Flood => say!("page_colony.it_clears_by_itself"),
        Reason::Failing | Reason::MissedSchedule => say!("page_colony.it_clears_with_observers"),
        Reason::Silent => say!("page_colony.it_clears_when_workers"),
        Reason::BadInput | Reason::SetAside | Reason::Provider(_) => say!("page_colony.it_clears_when_automatic"),
    }
}

fn raise(caller: &Caller, limits: &Limits) -> Markup {
    let most = limits.colony_day_usd.unwrap_or(f64::INFINITY);
    let proposed = (limits.day_usd * 1.5).max(limits.day_usd + 1.0).ceil().min(most);
    html! { @if proposed > limits.day_usd { (form(caller, "/limits/day", &html! {
        input type="hidden" name="seen" value=(limits.day_usd) data-number;
        label { (say!("page_colony.todays_limit_in_dollars")) " " input type="number" name="day_usd" value=(proposed) min="0.01" step="any" required data-number; }
        (reason("reason")) button.primary { (say!("page_colony.raise_it_for_today")) }
    })) } }
}

pub(super) fn card(caller: &Caller, stop: &StopView, limits: &Limits) -> Markup {
    let may_clear = stop.reason().clears_on_unpause() && (stop.repo.is_some() || caller.operates_colony());
    let subject = stop.subject.as_deref().unwrap_or_default();
    let heading = sentence(&format!("{} {subject}", words(&stop.scope)));
    html! {
        article.card id=(format!("stop-{}", &atta_wire::digest(format!("{subject} {} {}", stop.reason, stop.message))[..8])) {
            header { (badge("stopped", "stop")) h2 { (heading.trim_end_matches(['.', ' '])) ": " (words(&stop.reason)) } (ago(&stop.since)) }
            p { (user_text(&sentence(&stop.message))) @if stop.holds { " " (say!("page_colony.atta_starts_no_run")) } }
            (markdown::render(&when_it_clears(stop)))
            @if stop.reason() == Reason::DayUsd { (raise(caller, limits)) }
            @if may_clear {
                (form(caller, "/stops/clear", &html! {
                    @for (name, value) in [("reason", &*stop.reason), ("subject", subject), ("message", &stop.message)] { input type="hidden" name=(name) value=(value); }
                    (reason("why"))
                    button { @if stop.reason() == Reason::Paused { (say!("page_colony.unpause")) } @else { (say!("page_colony.clear_this_stop")) } }
                }))
            }
        }
    }
}
