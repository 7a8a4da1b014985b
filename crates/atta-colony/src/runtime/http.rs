//! What every worker answers over HTTP: probes and metrics.

use std::sync::Arc;

use anyhow::Result;
use atta_supervisor::activity::idle;
use atta_supervisor::{Child, Health};
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use tokio::net::TcpListener;

use super::process::Process;
use crate::telemetry;

pub(crate) fn server(worker: &Arc<Process>, listener: TcpListener, more: Router) -> Result<Child> {
    let metrics = telemetry::metrics::install(&worker.settings.track)?;
    let scraped = metrics.clone();
    let scrape = move |State(worker): State<Arc<Process>>, headers: HeaderMap| async move {
        if is_public(&worker, &headers) {
            return Err(StatusCode::NOT_FOUND);
        }
        metrics::gauge!("atta_broker_connected").set(u8::from(worker.bus.connected()));
        Ok(scraped.render())
    };
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(worker.clone())
        .merge(more);
    let with = (Arc::new(listener.into_std()?), routes, metrics);
    Ok(Child::essential("http", &with, |(listener, routes, metrics), _| async move {
        tokio::select! {
            served = idle(axum::serve(TcpListener::from_std(listener.try_clone()?)?, routes)) => Ok(served?),
            never = telemetry::metrics::keep_small(metrics) => match never {},
        }
    }))
}

/// An ingress for the console forwards every path, and these routes need no sign-in.
fn is_public(worker: &Process, headers: &HeaderMap) -> bool {
    let host = headers.get("host").and_then(|host| host.to_str().ok()).unwrap_or_default();
    worker.settings.config.console.url.as_ref().is_some_and(|url| url.is_host(host))
}

/// Answers the liveness probe. A failed probe kills the process and its steps, so only `Failing` fails it.
async fn health(State(worker): State<Arc<Process>>, headers: HeaderMap) -> (StatusCode, String) {
    let health = worker.actors.health();
    let status = match health {
        Health::Ok | Health::Degraded => StatusCode::OK,
        Health::Failing => StatusCode::SERVICE_UNAVAILABLE,
    };
    let actors = if is_public(&worker, &headers) { String::new() } else { worker.actors.lines() };
    (status, format!("{health}\n{actors}"))
}

async fn readiness(State(worker): State<Arc<Process>>) -> (StatusCode, &'static str) {
    match (worker.bus.connected(), worker.draining.is_cancelled()) {
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "no broker\n"),
        (true, true) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        (true, false) => (StatusCode::OK, "ok\n"),
    }
}
