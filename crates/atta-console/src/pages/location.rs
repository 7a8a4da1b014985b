//! The page of one location: its strength over time, its deposits, and the issues and runs that followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use atta_config::Config;
use atta_field::{Deposit, Hotspot, meta};
use jiff::Timestamp;
use maud::{Markup, html};

use super::controls::{form, reason};
use super::curve;
use super::frame::Page;
use super::heat_map::Heat;
use super::parts::{ago, external_link, pull, run_link, state_badge, user_text, words};
use super::text::is_web;
use crate::reads::{self, DEPOSITS, Location, LocationKey, Triage};
use crate::request::{Caller, Reply};

const SHOWN: usize = 10;

fn triage(caller: &Caller, Triage { judged, runs }: &Triage) -> Markup {
    html! {
        ol.chain {
            li { (run_link(caller, &judged.id, &say!("page.judgement"))) " " span.quiet { (words(judged.reason.as_ref().unwrap_or(&judged.state))) ", " (ago(&judged.created_at)) } }
            @if let Some(url) = &judged.issue_url { li { (external_link(url, &say!("page.issue"))) } }
            @for run in runs {
                li { (run_link(caller, &run.id, &say!("page.flow_run", flow = run.flow))) " " (state_badge(&run.state, run.halt_reason())) }
                @if run.pr_url.is_some() { li { (pull(run)) } }
            }
        }
    }
}

/// Shows deposits that say the same, such as those of one "not now", as one row.
fn deposit(caller: &Caller, same: &[&Deposit]) -> Markup {
    let deposit = same[0];
    let text = |key: &str| deposit.metadata.get(key).and_then(|value| value.as_str()).filter(|text| !text.is_empty());
    let source = text(meta::SOURCE).unwrap_or_default();
    let run = text(meta::RUN).filter(|id| atta_text::is_name(id));
    html! {
        li {
            span.figure.negative[deposit.strength < 0.0] { (format!("{:+.1}", deposit.strength)) }
            div {
                (user_text([meta::REASON, meta::TITLE, meta::CATEGORY].into_iter().find_map(text).unwrap_or(&say!("page_field.no_description"))))
                p.facts {
                    @if same.len() > 1 { span { "× " (same.len()) } }
                    @if let Some(line) = deposit.metadata.get(meta::LINE) { span { (say!("page_field.line_line", line = line.to_string())) } }
                    @if let Some(id) = run { (run_link(caller, id, &say!("page_field.its_run"))) } @else if !source.is_empty() { span { (source) } }
                    @if let Some(url) = text(meta::URL).filter(|url| is_web(url)) { (external_link(url, &say!("page_field.source"))) }
                }
                @if let Some(detail) = text(meta::DETAIL) { details { summary { (say!("page_field.detail")) } pre { (detail) } } }
            }
            (ago(&deposit.at.to_string()))
        }
    }
}

/// Lists the deposits of each worker. The strongest, after decay, come first.
fn by_worker(caller: &Caller, deposits: &[Deposit]) -> Markup {
    let now = Timestamp::now();
    let left = |one: &Deposit| {
        one.strength.abs() * 0.5_f64.powf(now.duration_since(one.at).as_secs_f64() / 86_400.0 / one.half_life_days)
    };
    let mut groups: BTreeMap<&str, Vec<&Deposit>> = BTreeMap::new();
    deposits.iter().for_each(|one| groups.entry(&one.worker).or_default().push(one));
    let mut groups = Vec::from_iter(groups);
    groups.iter_mut().for_each(|(_, own)| own.sort_by(|one, other| left(other).total_cmp(&left(one))));
    groups.sort_by(|(_, one), (_, other)| left(other[0]).total_cmp(&left(one[0])));
    let is_same = |one: &&Deposit, other: &&Deposit| {
        let reason = |deposit: &Deposit| deposit.metadata.get(meta::REASON).cloned();
        one.at == other.at && one.strength == other.strength && reason(one).is_some() && reason(one) == reason(other)
    };
    html! { @for (worker, own) in &groups {
        @let rows = Vec::from_iter(own.chunk_by(is_same));
        h2 { (user_text(worker)) " " span.quiet { (rows.len()) } }
        ol.list { @for same in rows.iter().take(SHOWN) { (deposit(caller, same)) } }
        @if rows.len() > SHOWN {
            details { summary { (say!("page_field.count_weaker_ones", count = rows.len() - SHOWN)) } ol.list { @for same in &rows[SHOWN..] { (deposit(caller, same)) } } }
        }
    } }
}

/// Says why the integrator has not judged the location.
fn why_not_judged(config: &Config, hotspot: &Hotspot, is_set_aside: bool) -> String {
    let threshold = config.field.settings().threshold;
    if !config.has_tracker() {
        say!("page_field.no_issue_can_be")
    } else if is_set_aside && hotspot.score < threshold {
        say!("page_field.integrator_leaves_it_alone")
    } else if hotspot.score < threshold {
        say!("page_field.integrator_has_not_judged")
    } else if !config.integrator.enabled {
        say!("page_field.it_has_reached_threshold")
    } else {
        say!("page_field.it_has_reached_threshold_and")
    }
}

fn set_aside(caller: &Caller, hotspot: &Hotspot, until: Option<&str>, findings_id: &str) -> Markup {
    let key = html! {
        input type="hidden" name="scope" value=(hotspot.scope); input type="hidden" name="location" value=(hotspot.location);
    };
    let not_now = html! {
        (key) input type="hidden" name="findings_id" value=(findings_id);
        textarea name="reason" rows="2" required aria-label=(say!("page_field.why_not_now")) placeholder=(say!("page_field.why_not_now")) {}
        button data-confirm=(say!("page_field.set_current_findings_of", location = atta_text::headline(&hotspot.location, 160))) { (say!("page_field.not_now")) }
    };
    html! {
        h2 { (say!("page_field.set_it_aside")) }
        @if let Some(until) = until {
            p { (say!("page_field.it_is_set_aside", until = until.split('T').next())) }
            (form(caller, "/field/not-now/undo", &html! { (key) input type="hidden" name="until" value=(until); (reason("reason")) button { (say!("page_field.undo")) } }))
        }
        p.quiet { (say!("page_field.its_current_findings_are")) }
        (form(caller, "/field/not-now", &not_now))
    }
}

pub(super) async fn page(caller: Arc<Caller>, place: LocationKey) -> Reply<Page> {
    let Location { hotspot, deposits, set_aside_until, findings_id, triage_runs } =
        reads::location(&caller, &place).await?;
    let curve = caller.bus().curve(caller.repo(), &hotspot.scope, &hotspot.location).await?;
    let config = caller.repository.last_valid_config().unwrap_or_default();
    let threshold = config.field.settings().threshold;
    let heat = Heat::of(&hotspot, threshold);
    let figures = [
        (say!("page_field.score"), hotspot.score),
        (say!("page_field.threshold"), threshold),
        (say!("page_field.for"), hotspot.positive_strength),
        (say!("page_field.against"), hotspot.negative_mass),
    ];
    let body = html! {
        h1 data-slow { (user_text(&hotspot.location)) }
        p.facts { span { (heat.swatch()) (heat.name()) } span { (words(&hotspot.scope)) } (super::drift::code(&caller, &hotspot)) }
        div.columns {
            section.card {
                dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (format!("{value:.1}")) } } } }
                (curve::draw(&curve, threshold))
            }
            @if caller.person.operates { aside { (set_aside(&caller, &hotspot, set_aside_until.as_deref(), &findings_id)) } }
        }
        h2 { (say!("page_field.issues_and_pull_requests")) }
        @if triage_runs.is_empty() { p.quiet { (why_not_judged(&config, &hotspot, set_aside_until.is_some())) } }
        @for one in &triage_runs { (triage(&caller, one)) }
        (by_worker(&caller, &deposits))
        @if deposits.len() == DEPOSITS { p.quiet { (say!("page_field.these_lists_have_count", count = DEPOSITS)) } }
    };
    Ok(Page { title: hotspot.location, body })
}
