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
use super::parts::{ago, badge, dollars, run_link, sentence, span, user_text, words};
use super::{markdown, stop_card};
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
                dt { (say!("page_colony.spent_today_utc")) }
                dd { (dollars(status.spent_today_usd)) @if status.day_usd.is_some() { small { " " (say!("page_colony.of_limit", limit = dollars(status.day_usd))) } } }
                @if let Some(limit) = status.day_usd { dd { progress max=(limit) value=(status.spent_today_usd.unwrap_or(0.0)) aria-label=(say!("page_colony.of_todays_budget")) {} } }
            }
            div { dt { (say!("page_colony.merged_untouched")) } dd { (share(&stats.total)) small { " " (say!("page_colony.of_count_ended", count = stats.total.pull_requests - stats.total.open)) } } }
            div { dt { (say!("page_colony.running")) } dd { (runs("running")) } }
            div { dt { (say!("page_colony.waiting_for_people")) } dd { (runs("waiting")) } }
        }
    }
}

fn canary(caller: &Caller, canary: &CanaryView) -> Markup {
    let cell = |figures: &Figures| html! { td.figure { (figures.bad) " / " (figures.runs) } };
    let id = canary.id.as_deref().unwrap_or_default();
    let name = |kind: Kind| match kind {
        Kind::Failures => say!("page_colony.failed_or_stopped"),
        Kind::Rounds => say!("page_colony.many_rounds"),
        Kind::Usd => say!("page_colony.costly"),
        Kind::Seconds => say!("page_colony.slow"),
        Kind::Touched => say!("page_colony.not_merged_untouched"),
    };
    html! {
        section.card id=(format!("canary-{id}")) {
            header { h2 { (say!("page_colony.canary")) " " code { (id) } } @if canary.id.is_some() { (badge(&canary.state, &canary.state)) } @if canary.phase == CanaryState::Running { span.quiet { (say!("page_colony.percent_of_new_runs", percent = canary.percent)) } } }
            @if canary.id.is_none() { (markdown::render(&say!("page_colony.try_other_prompts_or"))) } @else {
                p { (sentence(canary.reason.as_deref().unwrap_or_default())) }
                table {
                    thead { tr { th { (say!("page_colony.runs_that_were")) } th.figure { (say!("page_colony.canary")) } th.figure { (say!("page_colony.stable")) } th.figure { (say!("page.evidence")) } } }
                    tbody { @for one in &canary.figures { tr { th scope="row" { (name(one.kind)) } (cell(&one.canary)) (cell(&one.stable)) td.figure { (format!("{:.1} / {:.0}", one.evidence, one.threshold)) } } } }
                }
                details { summary { (say!("page_colony.decisions")) } ul { @for one in canary.decisions.iter().rev().take(20) { li { strong { (words(&one.action)) } " " (one.percent) "%, " (one.by) ", " (ago(&one.at)) ": " (one.reason) } } } }
            }
            @if canary.phase == CanaryState::Running {
                (form(caller, "/canary/promote", &html! {
                    input type="hidden" name="id" value=(id);
                    (reason("reason"))
                    button data-confirm=(say!("page_colony.make_canary_id_stable", id)) { (say!("page_colony.promote")) }
                    (other_button(caller, "/canary/rollback", &say!("page_colony.roll_back"), Some(&say!("page_colony.end_canary_id_now", id))))
                }))
            }
        }
    }
}

fn pulls(stats: &Stats) -> Markup {
    html! {
        section.card {
            h2 { (say!("page_colony.pull_requests")) }
            @if stats.by_week.is_empty() { (markdown::render(&say!("page_colony.none_yet_with_forge"))) } @else {
                table {
                    thead { tr { th { (say!("page_colony.week_of")) } th.figure { (say!("page_colony.opened")) } th.figure { (say!("page_colony.untouched")) } th.figure.wide { (say!("page_colony.rounds")) } th.figure.wide { (say!("page_colony.time")) } th.figure { (say!("page.cost")) } } }
                    tbody { @for week in stats.by_week.iter().rev().take(WEEKS) {
                        tr {
                            th scope="row" { (week.name) } td.figure { (week.pull_requests) } td.figure { (share(week)) }
                            td.figure.wide { (week.median_rounds.unwrap_or_default()) } td.figure.wide { (week.median_seconds.map(span).unwrap_or_default()) } td.figure { (dollars(week.median_usd)) }
                        }
                    } }
                }
                @if stats.by_week.len() > WEEKS { p.quiet { (say!("page_colony.these_are_last_weeks", weeks = WEEKS)) } }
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
            header { (badge(if worker.draining { "waiting" } else { "done" }, if worker.draining { "draining" } else { "alive" })) h3 { (say!("page_colony.host_process_pid", host = worker.host, pid = worker.pid)) } span.quiet { (say!("page_colony.heartbeat")) " " (ago(&worker.heartbeat_at)) } }
            p.facts { span { "atta " (worker.version) } span { (words(&worker.track)) } span { (say!("page_colony.pool")) " " (worker.pool) } span { (say!("page_colony.started")) " " (ago(&worker.started_at)) } }
            ul.tree { @for group in &worker.groups { li {
                strong { (group) }
                ul { @for (name, actor) in actors(format!("{group}/")).filter(|(name, actor)| !is_others(name) && (actor.work.is_some() || !name.contains('#'))) {
                    li.busy[actor.work.is_some()].broken[!actor.running] {
                        (name.split('#').next().unwrap_or_default())
                        @if let Some(work) = &actor.work {
                            " " span.quiet {
                                @match &actor.run { Some(id) => (run_link(caller, id, work)), None => (work) }
                                ", " (say!("page_colony.progress")) " " (ago(&actor.progress_at))
                            }
                        }
                        @if let Some(cause) = &actor.last_failure { p.quiet { (say!("page_colony.restarts_count", count = actor.restarts)) " " (user_text(cause)) } }
                    }
                } }
            } } }
        }
    }
}

fn pause(caller: &Caller, status: &Status) -> Markup {
    let is_paused =
        |only: bool| status.stops.iter().any(|stop| stop.reason() == Reason::Paused && stop.repo.is_some() == only);
    let offers_all = caller.operates_colony() && !is_paused(false);
    let offers_one = (caller.repositories().nth(1).is_some() || !caller.operates_colony()) && !is_paused(true);
    let fields = html! {
        (reason("reason"))
        @if offers_one {
            @let confirm = say!("page_colony.stop_all_new_steps_and", repo = caller.repo());
            (other_button(caller, "/repo/pause", &say!("page_colony.pause_repo_only", repo = caller.repo()), Some(&confirm)))
        }
        @if offers_all { button data-confirm=(say!("page_colony.stop_all_new_steps")) { (say!("page_colony.pause")) } }
    };
    html! { @if offers_all || offers_one { (form(caller, "/pause", &fields)) } }
}

pub(super) async fn page(caller: Arc<Caller>, _: NoInput) -> Reply<Page> {
    let (status, stats, canary_view) =
        (reads::status(&caller).await?, reads::stats(&caller).await?, reads::canary(&caller).await?);
    let limits = caller.bus().limits(caller.repo()).await?.unwrap_or_default();
    let body = html! {
        div.heading { h1 { (say!("page.colony")) } (pause(&caller, &status)) }
        (overview(&status, &stats))
        @for stop in &status.stops { (stop_card::card(&caller, stop, &limits)) }
        @if let Some(trouble) = &status.loop_trouble { p.card.attention { (say!("page_colony.ticket_loop_has_problem")) " " (user_text(trouble)) } }
        div.halves {
            (canary(&caller, &canary_view))
            div {
                (pulls(&stats))
                @if caller.reads_all() { section.card {
                    h2 { (say!("page_colony.queues")) }
                    table { tbody { @for queue in &status.queues {
                        tr { th scope="row" { (queue.name) " " @if !queue.served { (badge("failed", &say!("page_colony.no_worker_serves_it"))) } } td.figure { (say!("page_colony.count_waiting", count = queue.depth)) } }
                    } } }
                } }
                @if !status.observers.is_empty() {
                    section.card { h2 { (say!("page_colony.observers")) } table { tbody { @for one in &status.observers {
                        tr { th scope="row" { (one.name) " " @if one.error.is_some() { (badge("failed", "failing")) } } td.figure { (ago(&one.passed_at)) } }
                    } } } }
                }
            }
        }
        @if caller.reads_all() { h2 { (say!("page_colony.workers")) } } @else { p.quiet { (say!("page_colony.workers_and_queues_serve")) } }
        @for one in &status.workers { (worker(&caller, one)) }
    };
    Ok(Page { title: say!("page.colony"), body })
}
