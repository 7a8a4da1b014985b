//! All metrics. No label holds a run's id or other unbounded text.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use atta_flow::model::Job;
use atta_flow::run::Run;
use atta_flow::view::summarise;
use atta_wire::event::Kind as Event;
use atta_wire::order::Work;
use atta_wire::report::Body;
use atta_wire::{Order, Report, Spend};
use metrics::{counter, gauge, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use parking_lot::Mutex;

/// Agents report their own model names, so the number of names is limited.
const MOST_MODELS: usize = 32;
const SECONDS: [f64; 13] =
    [0.1, 1.0, 5.0, 15.0, 60.0, 180.0, 600.0, 1200.0, 1800.0, 3600.0, 14_400.0, 86_400.0, 604_800.0];

const HELP: &[(&str, &str)] = &[
    ("atta_state_lost", "1 while this worker holds its writes because the broker has lost its state."),
    ("atta_last_backup_timestamp_seconds", "The time of the last complete backup, or 0."),
    ("atta_webhooks_total", "Webhooks that were taken, refused, ignored, or had signals for no repository."),
    ("atta_build_info", "Always 1, with the version and the track of this worker."),
    ("atta_broker_connected", "1 while this worker is connected to the broker, otherwise 0."),
    ("atta_broker_bytes", "The bytes that a stream holds on each server of the broker."),
    ("atta_runs_started_total", "Runs that have started."),
    ("atta_run_halts_total", "Halts of runs: each time that a run waits, stops, fails, is cancelled or is done."),
    ("atta_run_duration_seconds", "The time from a run's start to its first end."),
    ("atta_review_rounds", "The number of rounds in which a run's work was written or revised."),
    ("atta_runs", "Runs in the colony."),
    ("atta_attempts_total", "Attempts that this worker has finished."),
    ("atta_step_duration_seconds", "The duration of an attempt."),
    ("atta_network_refusals_total", "Connections, requests and look-ups that the closed network has refused."),
    ("atta_queue_depth", "Orders or inputs that wait in a queue."),
    ("atta_pool_steps", "Steps that wait for a pool's workers, or run on them."),
    ("atta_queues_unserved", "Queues that no worker takes from."),
    ("atta_tokens_total", "Tokens that agents have used."),
    ("atta_cost_microdollars_total", "What agents have cost, in millionths of a dollar."),
    ("atta_day_spent_usd", "Dollars that count against day_usd today."),
    ("atta_day_limit_usd", "The limit day_usd."),
    ("atta_pull_requests", "The pull requests that runs have opened."),
    ("atta_pull_request_outcomes_total", "Pull requests that have been merged or closed."),
    ("atta_field_deposits", "Deposits in the field."),
    ("atta_field_snapshot_deposits", "Deposits in the last snapshot that this field server saved."),
    ("atta_field_top_score", "The score of the hottest location."),
    ("atta_field_candidates", "Locations at or over the threshold, up to 100."),
    ("atta_deposits_total", "New deposits that this field server has read."),
    ("atta_deposit_messages_skipped_total", "Messages that held a bad deposit."),
    ("atta_observer_passes_total", "Finished passes of observers."),
    ("atta_forge_polls_total", "Polls of the forge and the tracker."),
    ("atta_connector_requests_total", "Requests to forges, trackers, chat and signal sources."),
    ("atta_actor_restarts_total", "Restarts of actors that failed or were stuck."),
    ("atta_workers", "Live workers, counted by their heartbeats."),
    ("atta_stops", "Active stops."),
    ("atta_canary_share", "The share of new runs that go to the canary."),
    ("atta_canary_decisions_total", "Ramps, promotions and rollbacks that this worker has decided."),
    ("atta_steps_lost_total", "Attempts whose worker stopped answering."),
];

pub(crate) fn install(track: &str) -> Result<PrometheusHandle> {
    let rounds = Matcher::Full("atta_review_rounds".to_owned());
    let handle = PrometheusBuilder::new()
        .set_buckets(&SECONDS)?
        .set_buckets_for_metric(rounds, &[1.0, 2.0, 3.0, 4.0, 5.0, 10.0])?
        .install_recorder()?;
    // The exporter keeps descriptions by name, whatever their kind.
    HELP.iter().for_each(|&(name, help)| metrics::describe_gauge!(name, help));
    gauge!("atta_build_info", "version" => env!("CARGO_PKG_VERSION"), "track" => track.to_owned()).set(1);
    // A rate needs a series that was there before its first event.
    counter!("atta_actor_restarts_total", "actor" => "http").increment(0);
    counter!("atta_steps_lost_total", "repo" => "").increment(0);
    for reason in ["not_listed", "local", "not_a_download", "too_large", "certificate", "credential", "other"] {
        network_refusals(reason.to_owned()).increment(0);
    }
    for action in ["ramp", "promote", "rollback"] {
        counter!("atta_canary_decisions_total", "action" => action).increment(0);
    }
    Ok(handle)
}

/// Trims the histograms regularly. Without a scraper, they would keep every sample.
pub(crate) async fn keep_small(handle: PrometheusHandle) -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        handle.run_upkeep();
    }
}

pub(super) fn kind(order: &Order) -> &'static str {
    order.work.as_ref().map_or("effect", |work| Job::of_work(work).metric_label())
}

pub(crate) fn step_ended(order: &Order, report: &Report, took: Duration) {
    let ending =
        if let Some(Body::Failure(failure)) = &report.body { failure.kind().word() } else { "result".to_owned() };
    let role = if let Some(Work::Role(brief)) = &order.work { brief.role.clone() } else { String::new() };
    tracing::info!(ending, seconds = took.as_secs_f32(), "the attempt has ended");
    counter!("atta_attempts_total", "kind" => kind(order), "ending" => ending, "track" => order.track.clone())
        .increment(1);
    histogram!("atta_step_duration_seconds", "kind" => kind(order), "role" => role).record(took);
    if let Some(refusals) = &report.refusals {
        refusals.listed.iter().for_each(|one| network_refusals(one.reason().word()).increment(one.count.into()));
        network_refusals("other".to_owned()).increment(refusals.unlisted.into());
    }
}

fn network_refusals(reason: String) -> metrics::Counter {
    counter!("atta_network_refusals_total", "reason" => reason)
}

fn model(name: &str) -> String {
    static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let (mut known, name) = (KNOWN.lock(), atta_text::headline(name, 60));
    if known.contains(&name) || (known.len() < MOST_MODELS && known.insert(name.clone())) {
        name
    } else {
        "other".to_owned()
    }
}

fn spent(run: &Run, attempt: u32, spend: &Spend) {
    let role = run
        .history
        .attempt(attempt.into())
        .and_then(|attempt| run.history.part_of(attempt))
        .map(|part| part.role.clone())
        .unwrap_or_default();
    for usage in &spend.models {
        let labels = [("role", role.clone()), ("model", model(&usage.model)), ("track", run.placement.track.clone())];
        let with = |key: &'static str, value: &str| [&labels[..], &[(key, value.to_owned())]].concat();
        for (kind, count) in [
            ("input", usage.input),
            ("output", usage.output),
            ("cache_read", usage.cache_read),
            ("cache_write", usage.cache_write),
        ] {
            counter!("atta_tokens_total", &with("kind", kind)).increment(count.unwrap_or(0));
        }
        let billing = with("billing", if spend.notional { "subscription" } else { "api" });
        counter!("atta_cost_microdollars_total", &billing).increment((usage.usd.unwrap_or(0.0) * 1e6).round() as u64);
    }
}

/// Only the conductor that has stored an event counts it, so it counts once in the colony.
pub(super) fn event(run: &Run, event: &Event) {
    match event {
        Event::Started(_) => {
            let labels = [("flow", run.header.flow.clone()), ("track", run.placement.track.clone())];
            counter!("atta_runs_started_total", &labels).increment(1)
        }
        // This creates the series for the run's end in advance, because a rate needs an earlier sample.
        Event::Entered(_) => {
            counter!("atta_steps_lost_total", "repo" => run.header.repo.to_string()).increment(0);
            let labels = [("flow", run.header.flow.clone()), ("track", run.placement.track.clone())];
            let _ = (histogram!("atta_run_duration_seconds", &labels), histogram!("atta_review_rounds", &labels));
            counter!("atta_run_halts_total", "state" => "done", "reason" => "completed", "track" => run.placement.track.clone()).increment(0);
        }
        Event::Halted(halt) => {
            counter!("atta_run_halts_total", "state" => halt.state().word(), "reason" => halt.reason.clone(), "track" => run.placement.track.clone()).increment(1)
        }
        Event::Reported(report) => {
            let lost = matches!(&report.body, Some(Body::Failure(failure)) if failure.kind() == atta_wire::FailureKind::Lost);
            counter!("atta_steps_lost_total", "repo" => run.header.repo.to_string()).increment(lost.into());
            if lost {
                tracing::warn!(attempt = report.attempt, "a step has lost its worker");
            }
            report.spend.iter().for_each(|spend| spent(run, report.attempt, spend));
        }
        Event::Ordered(_)
        | Event::Settled(_)
        | Event::Judged(_)
        | Event::Left(_)
        | Event::Redirected(_)
        | Event::Halting(_)
        | Event::Continued(_)
        | Event::Steered(_)
        | Event::Moved(_)
        | Event::Assumed(_)
        | Event::Ruled(_)
        | Event::Slept(_)
        | Event::Woke(_)
        | Event::Cleared(_)
        | Event::ForgeUpdated(_)
        | Event::Queued(_)
        | Event::Heard(_)
        | Event::Reopened(_)
        | Event::Answered(_) | Event::Cast(_)
        | Event::FellBehind(_)
        | Event::Noted(_)
        | Event::ItemCommitted(_)
        | Event::Drafted(_)
        | Event::Proposed(_)
        | Event::Decided(_)
        | Event::Retracked(_)
        | Event::Accepted(_) => {}
    }
}

pub(super) fn run_ended(run: &Run) {
    let (summary, labels) =
        (summarise(run), [("flow", run.header.flow.clone()), ("track", run.placement.track.clone())]);
    if run.header.is_listed() && run.status.first_end.is_some() {
        histogram!("atta_run_duration_seconds", &labels)
            .record((summary.ended_at - run.header.created_at.0) as f64 / 1e6);
        (summary.rounds > 0).then(|| histogram!("atta_review_rounds", &labels).record(summary.rounds));
    }
}
