//! Serves `/webhooks/<source>`, where other services send signals to atta, and the forge says that something has changed.

mod body;
mod deploy;
mod forge;
mod otlp;
mod receivers;
mod refusal;
mod reports;

use std::collections::HashMap;
use std::sync::Arc;

use atta_connectors::signals::otlp::Signal;
use atta_text::{english, headline};
use axum::Router;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::{Value, json};

use self::receivers::{Call, count};
use self::refusal::{Refusal, unavailable};
use crate::edge::context::RepoContext;

pub(crate) fn routes(contexts: &[Arc<RepoContext>]) -> Router {
    Router::new().route("/webhooks/{*source}", post(receive)).with_state(contexts.into())
}

fn reply(status: StatusCode, body: &Value) -> Response {
    (status, [("content-type", "application/json")], format!("{body}\n")).into_response()
}

async fn receive(
    State(contexts): State<Arc<[Arc<RepoContext>]>>,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
) -> Response {
    let known = ["forge", "deploy", "otlp", "sentry", "alertmanager", "sarif", "coverage", "deposit"];
    let source = known.into_iter().find(|source| path.split('/').next() == Some(source)).unwrap_or("other");
    let named = query.get("repo").map(|name| contexts.iter().find(|context| context.repository.name == *name));
    let default = named.unwrap_or(contexts.first().filter(|_| contexts.len() == 1));
    let call = Call { source, contexts: &contexts, default: default.map(|context| &**context) };
    let taken = match query.get("repo").filter(|_| default.is_none()) {
        Some(repo) => Err((StatusCode::NOT_FOUND, english!("edge.webhook_unknown_repo", repo = headline(repo, 60)))),
        None => take(call, &path, request).await,
    };
    taken.unwrap_or_else(|(status, cause)| {
        let repo = default.map_or("", |context| &context.repository.name);
        tracing::warn!(repo, source, status = status.as_u16(), "a webhook was refused: {}", cause.escape_debug());
        count(source, repo, "refused");
        reply(status, &json!({"error": cause}))
    })
}

async fn take(call: Call<'_>, path: &str, request: Request) -> Result<Response, Refusal> {
    // A restore would drop what is stored now, while most senders try again.
    if let Some(context) = call.contexts.first()
        && context.process.has_lost_state().await.map_err(unavailable)?
    {
        return Err((StatusCode::SERVICE_UNAVAILABLE, english!("edge.webhook_not_stored")));
    }
    let answer = match path {
        "otlp/v1/traces" => return otlp::take(call, Signal::Traces, request).await,
        "otlp/v1/logs" => return otlp::take(call, Signal::Logs, request).await,
        "forge" => forge::prompt(call.only()?, request).await.map(|()| json!({}))?,
        "deploy" => deploy::take(call, request).await?,
        "sentry" | "alertmanager" => reports::take_shared(call, request).await?,
        "sarif" | "coverage" | "deposit" => reports::take_own(call, request).await?,
        _ => return Err((StatusCode::NOT_FOUND, english!("edge.webhook_unknown_source"))),
    };
    Ok(reply(StatusCode::OK, &answer))
}
