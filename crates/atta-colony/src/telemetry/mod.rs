//! Logs, metrics and traces.

pub(crate) mod gauges;
pub(crate) mod metrics;
pub(crate) mod trace;

use std::time::Duration;

use anyhow::Result;
use atta_flow::run::Run;
use atta_wire::Record;
use atta_wire::event::Kind as Event;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// An unreachable collector delays the exit by at most this time.
const LAST_EXPORT: Duration = Duration::from_secs(1);

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(|provider| drop(provider.shutdown_with_timeout(LAST_EXPORT)));
    }
}

pub fn start() -> Result<Telemetry> {
    let filter = EnvFilter::try_from_env("ATTA_LOG").unwrap_or_else(|_| EnvFilter::new("warn,atta=info"));
    let logs = fmt::layer().with_target(false).with_writer(std::io::stderr);
    let logs = match std::env::var("ATTA_LOG_FORMAT").is_ok_and(|format| format.eq_ignore_ascii_case("json")) {
        true => logs.json().flatten_event(true).with_span_list(false).boxed(),
        false => logs.boxed(),
    };
    let provider = trace::provider()?;
    // Log lines may quote what a program printed, so they stay out of traces.
    let own_spans = filter_fn(|about| about.is_span() && about.target().starts_with("atta"));
    let spans = provider.as_ref().map(|provider| {
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("atta"))
            .with_location(false)
            .with_threads(false)
            .with_filter(own_spans)
    });
    tracing_subscriber::registry().with(logs.with_filter(filter)).with(spans).init();
    Ok(Telemetry(provider))
}

/// Whether a run and its pull request have ended.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ends {
    run: bool,
    pull_request: bool,
}

impl Ends {
    pub fn of(run: Option<&Run>) -> Self {
        run.map(|run| Self { run: run.status.first_end.is_some(), pull_request: run.pull.ended_at.is_some() })
            .unwrap_or_default()
    }
}

/// `was` is from before the record, so that each end is counted once.
pub(crate) fn recorded(run: &Run, record: &Record, was: Ends) {
    for event in record.events.iter().filter_map(|event| event.kind.as_ref()).filter(|_| run.header.is_listed()) {
        if let Event::Halted(halt) = event {
            tracing::info!(state = halt.state().word(), reason = halt.reason, "the run has halted");
        }
        metrics::event(run, event);
    }
    let cancelled = run.state() == atta_wire::State::Cancelled && run.status.halted_at.0 == record.at;
    if !was.run && (run.status.first_end.is_some() || cancelled) {
        trace::run_ended(run);
        metrics::run_ended(run);
    }
    if let (false, Some(outcome)) = (was.pull_request, run.pull_outcome()) {
        ::metrics::counter!("atta_pull_request_outcomes_total", "outcome" => outcome.name(), "track" => run.placement.track.clone())
            .increment(1);
    }
}

/// Names the repository in the log lines of `work`. The span's target keeps it out of traces.
pub(crate) fn for_repo<F: Future>(repo: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    tracing::Instrument::instrument(work, tracing::error_span!(target: "repo", "repo", repo))
}
