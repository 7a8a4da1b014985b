//! What every worker answers over HTTP: probes and metrics.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_supervisor::activity::idle;
use atta_supervisor::{Child, Health};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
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
        metrics::gauge!("atta_state_lost").set(u8::from(worker.guard.is_lost()));
        Ok(scraped.render())
    };
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(worker.clone())
        .merge(more)
        .layer(from_fn_with_state(worker.settings.config.colony.stuck(), end_if_stuck));
    let with = (Arc::new(listener.into_std()?), routes, metrics);
    Ok(Child::essential("http", &with, |(listener, routes, metrics), _| async move {
        tokio::select! {
            served = idle(axum::serve(TcpListener::from_std(listener.try_clone()?)?, routes)) => Ok(served?),
            never = telemetry::metrics::keep_small(metrics) => match never {},
        }
    }))
}

/// Ends a request that has no answer within `stuck`. Requests are not actors, so the tree cannot see them hang.
async fn end_if_stuck(State(stuck): State<Duration>, request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    tokio::time::timeout(stuck, next.run(request)).await.unwrap_or_else(|_| {
        tracing::warn!(path = uri.path(), "a request was stuck for {stuck:?}, and has been ended");
        StatusCode::GATEWAY_TIMEOUT.into_response()
    })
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
        (true, false) if worker.guard.is_lost() => (StatusCode::SERVICE_UNAVAILABLE, "the broker's state is lost\n"),
        // An upgrade must not take a version for good whose essential actors keep failing.
        (true, false) if worker.actors.health() == Health::Failing => (StatusCode::SERVICE_UNAVAILABLE, "failing\n"),
        (true, false) => (StatusCode::OK, "ok\n"),
    }
}
