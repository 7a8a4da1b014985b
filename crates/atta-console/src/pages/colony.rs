//! The colony page: spending, stops, the canary, queues and the supervisor tree.

use std::sync::Arc;

use atta_client::canary::CanaryView;
use atta_client::status::{Status, WorkerView};
use atta_flow::view::{Stats, Tally};
use atta_warden::compare::{Figures, Kind};
use atta_warden::stops::Reason;
use atta_wire::CanaryState;
use maud::{Markup, html};

use super::controls::{form, other_button, reason};
use super::frame::Page;
use super::parts::{ago, badge, dollars, run_link, sentence, span, user_text};
use super::{inbox, markdown};
use crate::reads::{self, NoInput};
use crate::request::{Caller, Reply};

const WEEKS: usize = 8;

fn share(tally: &Tally) -> String {
    tally.untouched_share.map_or("–".to_owned(), |share| format!("{:.0}%", share * 100.0))
}

fn overview(status: &Status, stats: &Stats) -> Markup {
    let runs = |state: &str| status.runs.as_ref().and_then(|runs| runs.get(state)).copied().unwrap_or(0);
    html! {
        dl.figures.card {
            div {
                dt { "Spent today (UTC)" }
                dd { (dollars(status.spent_today_usd)) @if status.day_usd.is_some() { small { " of " (dollars(status.day_usd)) } } }
                @if let Some(limit) = status.day_usd { dd { progress max=(limit) value=(status.spent_today_usd.unwrap_or(0.0)) aria-label="Of today's budget" {} } }
            }
            div { dt { "Merged untouched" } dd { (share(&stats.total)) small { " of " (stats.total.pull_requests - stats.total.open) " ended" } } }
            div { dt { "Running" } dd { (runs("running")) } }
            div { dt { "Waiting for people" } dd { (runs("waiting")) } }
        }
    }
}

fn canary(caller: &Caller, canary: &CanaryView) -> Markup {
    let cell = |figures: &Figures| html! { td.figure { (figures.bad) " of " (figures.runs) } };
    let id = canary.id.as_deref().unwrap_or_default();
    let name = |kind: Kind| match kind {
        Kind::Failures => "Failed or stopped",
        Kind::Rounds => "Many rounds",
        Kind::Usd => "Costly",
        Kind::Seconds => "Slow",
        Kind::Touched => "Not merged untouched",
    };
    html! {
        section.card id=(format!("canary-{id}")) {
            header { h2 { "Canary " code { (id) } } @if canary.id.is_some() { (badge(&canary.state, &canary.state)) } @if canary.phase == CanaryState::Running { span.quiet { (canary.percent) "% of new runs" } } }
            @if canary.id.is_none() { (markdown::render("Try other prompts or models on a share of the runs with `atta canary start --config FILE`.")) } @else {
                p { (sentence(canary.reason.as_deref().unwrap_or_default())) }
                table {
                    thead { tr { th { "Runs that were" } th.figure { "Canary" } th.figure { "Stable" } th.figure { "Evidence" } } }
                    tbody { @for one in &canary.figures { tr { th scope="row" { (name(one.kind)) } (cell(&one.canary)) (cell(&one.stable)) td.figure { (format!("{:.1} of {:.0}", one.evidence, one.threshold)) } } } }
                }
                details { summary { "Decisions" } ul { @for one in canary.decisions.iter().rev().take(20) { li { strong { (one.action) } " at " (one.percent) "%, by " (one.by) ", " (ago(&one.at)) ": " (one.reason) } } } }
            }
            @if canary.phase == CanaryState::Running {
                (form(caller, "/canary/promote", &html! {
                    input type="hidden" name="id" value=(id);
                    (reason("Why? (optional)"))
                    button data-confirm=(format!("Make the canary {id} stable now?")) { "Promote" }
                    (other_button(caller, "/canary/rollback", "Roll back", Some(&format!("End the canary {id} now?"))))
                }))
            }
        }
    }
}

fn pulls(stats: &Stats) -> Markup {
    html! {
        section.card {
            h2 { "Pull requests" }
            @if stats.by_week.is_empty() { (markdown::render("None yet. With a `[forge]` in atta.toml, each run ends in one.")) } @else {
                table {
                    thead { tr { th { "Week of" } th.figure { "Opened" } th.figure { "Untouched" } th.figure.wide { "Rounds" } th.figure.wide { "Time" } th.figure { "Cost" } } }
                    tbody { @for week in stats.by_week.iter().rev().take(WEEKS) {
                        tr {
                            th scope="row" { (week.name) } td.figure { (week.pull_requests) } td.figure { (share(week)) }
                            td.figure.wide { (week.median_rounds.unwrap_or_default()) } td.figure.wide { (week.median_seconds.map(span).unwrap_or_default()) } td.figure { (dollars(week.median_usd)) }
                        }
                    } }
                }
            }
        }
    }
}

fn worker(caller: &Caller, worker: &WorkerView) -> Markup {
    let actors =
        |group: String| worker.actors.iter().filter_map(move |actor| Some((actor.path.strip_prefix(&group)?, actor)));
    // If an edge serves several repositories, the actors of the others are shown on their own pages.
    let is_others = |name: &str| {
        worker.repos.len() > 1
            && worker.repos.iter().any(|repo| *repo != caller.repo() && name.split('/').next() == Some(repo))
    };
    html! {
        article.card id=(format!("worker-{}", worker.id)) {
            header { (badge(if worker.draining { "waiting" } else { "done" }, if worker.draining { "draining" } else { "alive" })) h3 { (worker.host) ", process " (worker.pid) } span.quiet { "heartbeat " (ago(&worker.heartbeat_at)) } }
            p.facts { span { "atta " (worker.version) } span { (worker.track) } span { "pool " (worker.pool) } span { "started " (ago(&worker.started_at)) } }
            ul.tree { @for group in &worker.groups { li {
                strong { (group) }
                ul { @for (name, actor) in actors(format!("{group}/")).filter(|(name, actor)| !is_others(name) && (actor.work.is_some() || !name.contains('#'))) {
                    li.busy[actor.work.is_some()].broken[!actor.running] {
                        (name.split('#').next().unwrap_or_default())
                        @if let Some(work) = &actor.work {
                            " " span.quiet {
                                @match &actor.run { Some(id) => (run_link(caller, id, work)), None => (work) }
                                ", progress " (ago(&actor.progress_at))
                            }
                        }
                        @if let Some(cause) = &actor.last_failure { p.quiet { "Restarts: " (actor.restarts) ". " (user_text(cause)) } }
                    }
                } }
            } } }
        }
    }
}

pub(super) async fn page(caller: Arc<Caller>, _: NoInput) -> Reply<Page> {
    let (status, stats, canary_view) =
        (reads::status(&caller).await?, reads::stats(&caller).await?, reads::canary(&caller).await?);
    let paused = status.stops.iter().any(|stop| stop.reason() == Reason::Paused);
    let body = html! {
        div.heading { h1 { "Colony" } @if !paused { (form(&caller, "/pause", &html! { (reason("Why? (optional)")) button data-confirm="Stop all new steps and outside writes in the colony?" { "Pause" } })) } }
        (overview(&status, &stats))
        @for stop in &status.stops { (inbox::stop(&caller, stop)) }
        @if let Some(trouble) = &status.loop_trouble { p.card.attention { "The ticket loop has a problem: " (user_text(trouble)) } }
        div.halves {
            (canary(&caller, &canary_view))
            div {
                (pulls(&stats))
                section.card {
                    h2 { "Queues" }
                    table { tbody { @for queue in &status.queues {
                        tr { th scope="row" { (queue.name) " " @if !queue.served { (badge("failed", "no worker serves it")) } } td.figure { (queue.depth) " waiting" } }
                    } } }
                }
                @if !status.observers.is_empty() {
                    section.card { h2 { "Observers" } table { tbody { @for one in &status.observers {
                        tr { th scope="row" { (one.name) " " @if one.error.is_some() { (badge("failed", "failing")) } } td.figure { (ago(&one.passed_at)) } }
                    } } } }
                }
            }
        }
        h2 { "Workers" }
        @for one in &status.workers { (worker(&caller, one)) }
    };
    Ok(Page { title: "Colony".to_owned(), body })
}
