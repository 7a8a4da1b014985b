//! What every worker answers over HTTP: probes and metrics.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn server(worker: &Arc<Worker>, listener: TcpListener, more: Router) -> Result<Child> {
    let (metrics, own) = (crate::telemetry::metrics::install(&worker.settings)?, worker.clone());
    let ready = move || async move {
        match (own.bus.connected(), own.draining.is_cancelled()) {
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "no broker\n"),
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
            _ => (StatusCode::OK, "ok\n"),
        }
    };
    let scraped = metrics.clone();
    let routes = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(move || async move { scraped.render() }))
        .merge(more);
    Ok(Child::job(
        "http",
        &(Arc::new(listener.into_std()?), routes, metrics),
        |(listener, routes, metrics), _| async move {
            tokio::select! {
                served = axum::serve(TcpListener::from_std(listener.try_clone()?)?, routes) => Ok(served?),
                never = crate::telemetry::metrics::tend(metrics) => match never {},
            }
        },
    ))
}
