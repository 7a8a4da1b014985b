//! What every worker answers: pings on the broker, and probes and metrics over HTTP.

use std::sync::Arc;

use anyhow::Result;
use atta_wire::Presence;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;

use crate::supervise::Child;
use crate::worker::Worker;

pub(crate) fn children(worker: &Arc<Worker>, listener: TcpListener) -> Result<Vec<Child>> {
    let settings = &worker.settings;
    let presence = Presence {
        worker: worker.id.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        pool: settings.pool.clone(),
        groups: settings.groups.iter().map(|group| group.name().to_owned()).collect(),
        repos: settings.repository.iter().map(|repository| repository.name.clone()).collect(),
        listen: listener.local_addr()?.to_string(),
        started_at: crate::now(),
    };
    let metrics = PrometheusBuilder::new().install_recorder()?;
    metrics::gauge!("atta_build_info", "version" => presence.version.clone()).set(1);
    let bus = worker.bus.clone();
    let ready = move || async move {
        if bus.connected() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "no broker\n") }
    };
    let routes = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(move || async move { metrics.render() }))
        .merge(if settings.repository.is_some() { crate::edge::routes(worker) } else { Router::new() });
    Ok(vec![
        Child::job("http", &(Arc::new(listener.into_std()?), routes), |(listener, routes), _| async move {
            Ok(axum::serve(TcpListener::from_std(listener.try_clone()?)?, routes).await?)
        }),
        Child::job("presence", &(worker.clone(), presence), |(worker, presence), _| async move {
            let mut pings = worker.bus.pings(&presence.pool).await?;
            loop {
                let ping = pings.next().await?;
                worker.touch();
                ping.answer(&presence).await?;
            }
        }),
    ])
}
