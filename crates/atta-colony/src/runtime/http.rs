//! What every worker answers over HTTP: probes and metrics.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use tokio::net::TcpListener;

use crate::runtime::process::Process;
use crate::runtime::supervisor::Child;

pub(crate) fn server(worker: &Arc<Process>, listener: TcpListener, more: Router) -> Result<Child> {
    let (metrics, own) = (crate::telemetry::metrics::install(&worker.settings)?, worker.clone());
    let ready = move || async move {
        match (own.bus.connected(), own.draining.is_cancelled()) {
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "no broker\n"),
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
            _ => (StatusCode::OK, "ok\n"),
        }
    };
    let (scraped, own) = (metrics.clone(), worker.clone());
    let scrape = move |headers: HeaderMap| async move {
        // An ingress for the console passes every path on, and metrics need no sign-in.
        let host = headers.get("host").and_then(|host| host.to_str().ok()).unwrap_or_default();
        if own.settings.config.console.url.as_ref().is_some_and(|url| url.is_host(host)) {
            return Err(StatusCode::NOT_FOUND);
        }
        metrics::gauge!("atta_broker_connected").set(u8::from(own.bus.connected()));
        Ok(scraped.render())
    };
    let routes = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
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
