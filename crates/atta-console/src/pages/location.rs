//! The page of one location: its strength over time, its deposits, and the issues and runs that followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use atta_field::{Deposit, meta};
use jiff::Timestamp;
use maud::{Markup, html};

use super::controls::form;
use super::frame::Page;
use super::parts::{ago, badge, external_link, pull, run_link, user_text, words};
use super::text::is_web;
use crate::reads::{self, DEPOSITS, Location, LocationKey, Triage};
use crate::request::{Caller, Reply};

const POINTS: usize = 180;
const SHOWN: usize = 10;

/// Draws the sums of the positive and of the negative deposits over time, with their decay.
fn curve(deposits: &[Deposit]) -> Markup {
    // The time is rounded up to ten minutes, so that the picture does not change with each reload.
    let now = (Timestamp::now().as_second() / 600 + 1) * 600;
    let age = |deposit: &Deposit| (now - deposit.at.as_second()) as f64 / 86_400.0;
    let days = (deposits.iter().map(age).fold(0.0, f64::max) * 1.1).clamp(7.0, 365.0).ceil();
    let series = [1.0, -1.0].map(|sign: f64| {
        let at = |point: usize| {
            let before = days * (1.0 - point as f64 / POINTS as f64);
            let left = deposits.iter().filter(|one| one.strength * sign > 0.0 && age(one) >= before);
            left.fold(0.0, |sum, one| sum + one.strength.abs() * 0.5_f64.powf((age(one) - before) / one.half_life_days))
        };
        (0..=POINTS).map(at).collect::<Vec<f64>>()
    });
    let top = series.iter().flatten().fold(1.0, |top: f64, value| top.max(*value)).ceil();
    let line = |values: &[f64]| {
        values
            .iter()
            .enumerate()
            .map(|(x, value)| format!("L{x} {:.1}", 100.0 - value / top * 96.0))
            .collect::<String>()
    };
    html! {
        figure.curve {
            span.quiet { (top) }
            svg viewBox=(format!("0 0 {POINTS} 100")) preserveAspectRatio="none" role="img" aria-label="Its strength over time" {
                @for (values, class) in series.iter().zip(["for", "against"]).filter(|(values, _)| values.iter().any(|value| *value > 0.0)) {
                    path.(class) d=(format!("M0 100{}L{POINTS} 100", line(values))) {}
                }
            }
            figcaption.quiet { span { (days) " days ago" } span { span.swatch.heat-3 {} "for " span.swatch.suppressed {} "against, before weights" } span { "now" } }
        }
    }
}

fn triage(caller: &Caller, Triage { judged, runs }: &Triage) -> Markup {
    html! {
        ol.chain {
            li { (run_link(caller, &judged.id, "Judgement")) " " span.quiet { (words(judged.reason.as_ref().unwrap_or(&judged.state))) ", " (ago(&judged.created_at)) } }
            @if let Some(url) = &judged.issue_url { li { (external_link(url, "Issue")) } }
            @for run in runs {
                li { (run_link(caller, &run.id, &format!("{} run", run.flow))) " " (badge(&run.state, &run.state)) }
                @if run.pr_url.is_some() { li { (pull(run)) } }
            }
        }
    }
}

fn deposit(caller: &Caller, deposit: &Deposit) -> Markup {
    let text = |key: &str| deposit.metadata.get(key).and_then(|value| value.as_str()).filter(|text| !text.is_empty());
    let source = text(meta::SOURCE).unwrap_or_default();
    let run = text(meta::RUN).filter(|id| atta_text::is_name(id));
    html! {
        li {
            span.figure.negative[deposit.strength < 0.0] { (format!("{:+.1}", deposit.strength)) }
            div {
                (user_text([meta::REASON, meta::TITLE, meta::CATEGORY].into_iter().find_map(text).unwrap_or("No description")))
                p.facts {
                    @if let Some(line) = deposit.metadata.get(meta::LINE) { span { "line " (line) } }
                    @if let Some(id) = run { (run_link(caller, id, "its run")) } @else if !source.is_empty() { span { (source) } }
                    @if let Some(url) = text(meta::URL).filter(|url| is_web(url)) { (external_link(url, "Source")) }
                }
                @if let Some(detail) = text(meta::DETAIL) { details { summary { "Detail" } pre { (detail) } } }
            }
            (ago(&deposit.at.to_string()))
        }
    }
}

pub(super) async fn page(caller: Arc<Caller>, place: LocationKey) -> Reply<Page> {
    let Location { hotspot, deposits, set_aside_until, triage_runs } = reads::location(&caller, &place).await?;
    let (class, state) = super::field::kind(
        &hotspot,
        caller.repository.last_valid_config().unwrap_or_default().field.settings().threshold,
    );
    let mut by_worker: BTreeMap<&str, Vec<&Deposit>> = BTreeMap::new();
    deposits.iter().for_each(|one| by_worker.entry(&one.worker).or_default().push(one));
    let key = html! {
        input type="hidden" name="scope" value=(hotspot.scope); input type="hidden" name="location" value=(hotspot.location);
    };
    let not_now = html! {
        (key)
        textarea name="reason" rows="2" required aria-label="Why not now" placeholder="Why not now?" {}
        button { "Not now" }
    };
    let body = html! {
        h1 { (user_text(&hotspot.location)) }
        p.facts { span { span.swatch.(class) {} (state) } span { (hotspot.scope) } @if let Some(until) = &set_aside_until { span { "set aside until " (until.split('T').next().unwrap_or_default()) } } }
        div.columns {
            div {
                section.card {
                    dl.figures {
                        @for (name, value) in [("Score", hotspot.score), ("For", hotspot.positive_strength), ("Against", hotspot.negative_mass)] { div { dt { (name) } dd { (format!("{value:.1}")) } } }
                        div { dt { "Conflict" } dd { (format!("{:.0}%", hotspot.conflict_ratio * 100.0)) } }
                    }
                    (curve(&deposits))
                }
                h2 { "Issues and pull requests" }
                @if triage_runs.is_empty() { p.quiet { "The integrator has not judged it. It does so once the score reaches the threshold." } }
                @for one in &triage_runs { (triage(&caller, one)) }
                @for (worker, own) in &by_worker {
                    h2 { (user_text(worker)) " " span.quiet { (own.len()) @if own.len() > SHOWN { ", of which the newest " (SHOWN) } } }
                    ol.list { @for one in own.iter().take(SHOWN) { (deposit(&caller, one)) } }
                }
                @if deposits.len() == DEPOSITS { p.quiet { "The curve and the lists have the newest " (DEPOSITS) " deposits." } }
            }
            @if caller.person.operates {
                aside { section {
                    h2 { "Set it aside" }
                    p.quiet { "Its current findings are suppressed until the refusal decays. New or much stronger findings bring it back." }
                    (form(&caller, "/field/not-now", &not_now))
                    @if set_aside_until.is_some() { (form(&caller, "/field/not-now/undo", &html! { (key) button { "Undo" } })) }
                } }
            }
        }
    };
    Ok(Page { title: hotspot.location, body })
}
