//! Serves `/webhooks/<source>`, where other services send signals to atta, and the forge says that something has changed.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use atta_client::credentials::secret;
use atta_client::intake::{self, Intake};
use atta_client::observe::strengths;
use atta_connectors::forge::webhook::{Subject, is_authentic};
use atta_connectors::signals::{Context, Format, LARGEST_INPUT, Report};
use atta_connectors::signature::is_signed;
use atta_text::english;
use atta_wire::digest;
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use futures_util::StreamExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::edge::context::RepoContext;
use crate::runtime::memory;

/// A signed body is read before its sender is known, so it has a lower limit.
const MAX_SIGNED_BYTES: usize = 2 << 20;
const SILENCE: Duration = Duration::from_secs(30);

/// Large bodies take turns, so that their temporary files together are never larger than one body may be.
static ROOM: Semaphore = Semaphore::const_new(LARGEST_INPUT);

type Refusal = (StatusCode, String);

/// If the worker serves several repositories, `?repo=` names one.
pub(crate) fn routes(contexts: &[Arc<RepoContext>]) -> Router {
    let receive = async |State(contexts): State<Arc<[Arc<RepoContext>]>>,
                         Path(source): Path<String>,
                         Query(query): Query<HashMap<String, String>>,
                         request: Request| {
        let is_named = |context: &&Arc<RepoContext>| {
            query.get("repo").map_or(contexts.len() == 1, |name| context.repository.name == *name)
        };
        let taken = match contexts.iter().find(is_named) {
            Some(context) if source == "forge" => prompt(context, request).await.map(|()| json!({})),
            Some(context) => store(context, &source, request).await.map(|count| json!({"deposits": count})),
            None => Err((StatusCode::NOT_FOUND, english!("edge.webhook_needs_repo"))),
        };
        let (status, body) = match taken {
            Ok(body) => (StatusCode::OK, body),
            Err((status, cause)) => (status, json!({"error": cause})),
        };
        (status, [("content-type", "application/json")], format!("{body}\n"))
    };
    Router::new().route("/webhooks/{source}", post(receive)).with_state(contexts.into())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The cause goes only to the log, because the sender may be anyone.
fn unavailable(error: impl std::fmt::Display) -> Refusal {
    tracing::warn!("a webhook could not be stored: {error:#}");
    (StatusCode::SERVICE_UNAVAILABLE, english!("edge.webhook_not_stored"))
}

/// Returns `None` for a body of more than `largest` bytes.
async fn read_body(body: Body, largest: usize) -> Result<Option<Report>, Refusal> {
    let (mut pieces, mut spool, mut bytes) = (body.into_data_stream(), Report::spool(), 0);
    let broken = |cause: String| (StatusCode::BAD_REQUEST, english!("edge.webhook_cut_short", cause));
    while let Some(piece) = timeout(SILENCE, pieces.next()).await.map_err(|error| broken(error.to_string()))? {
        let piece = piece.map_err(|error| broken(error.to_string()))?;
        bytes += piece.len();
        if bytes > largest {
            return Ok(None);
        }
        spool.write_all(&piece).map_err(unavailable)?;
    }
    Report::new(spool).map(Some).map_err(unavailable)
}

/// Only a signed body is small enough for this.
fn whole(body: &Report) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    body.reader().read_to_end(&mut bytes).map(|_| bytes).map_err(unavailable)
}

/// Makes the follower, and for an issue also the ticket loop, look at the forge now.
async fn prompt(context: &RepoContext, request: Request) -> Result<(), Refusal> {
    let (connections, (head, body)) = (context.connections().map_err(unavailable)?, request.into_parts());
    let config = &connections.config;
    let (Some(forge), Some(name)) = (&config.forge, &config.webhooks.forge_secret_env) else {
        return Err((StatusCode::NOT_FOUND, english!("edge.webhook_off", key = "forge_secret_env")));
    };
    let secret = secret(&name.0, "webhooks").map_err(unavailable)?;
    let body = whole(&read_body(body, MAX_SIGNED_BYTES).await?.ok_or_else(|| too_large(MAX_SIGNED_BYTES))?)?;
    if !is_authentic(forge.kind, &head.headers, &body, &secret) {
        return Err((StatusCode::UNAUTHORIZED, english!("edge.webhook_bad_signature")));
    }
    let (subject, mut prompts) = (Subject::of(&body), context.prompts.lock());
    prompts.pulls.get_or_insert_default().extend(subject.pull);
    prompts.tickets |= subject.is_issue;
    context.process.news.tell(&context.repository.name);
    Ok(())
}

fn too_large(largest: usize) -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, english!("edge.webhook_too_large", mib = largest >> 20))
}

async fn store(context: &RepoContext, source: &str, request: Request) -> Result<usize, Refusal> {
    let format = match source {
        "sentry" => Some(Format::Sentry),
        "alertmanager" => Some(Format::Alertmanager),
        "sarif" => Some(Format::Sarif),
        "coverage" | "deposit" => None,
        _ => {
            return Err((StatusCode::NOT_FOUND, english!("edge.webhook_unknown_source")));
        }
    };
    let (connections, (head, body)) = (context.connections().map_err(unavailable)?, request.into_parts());
    let (signed, hooks) = (source == "sentry", &connections.config.webhooks);
    let (name, key) =
        if signed { (&hooks.sentry_secret_env, "sentry_secret_env") } else { (&hooks.token_env, "token_env") };
    let name = name.as_ref().ok_or_else(|| (StatusCode::NOT_FOUND, english!("edge.webhook_off", key)))?;
    let secret = secret(&name.0, "webhooks").map_err(unavailable)?;
    let (scheme, token) = header(&head.headers, "authorization").split_once(' ').unwrap_or_default();
    // Digests are compared, so that the time taken reveals nothing about the token.
    if !(signed || (scheme.eq_ignore_ascii_case("bearer") && digest(token.trim()) == digest(&secret))) {
        return Err((StatusCode::UNAUTHORIZED, english!("edge.webhook_needs_token")));
    }
    let largest = if signed { MAX_SIGNED_BYTES } else { LARGEST_INPUT };
    let too_large = || too_large(largest);
    let stated = body.size_hint().exact().and_then(|bytes| usize::try_from(bytes).ok());
    let bytes = Some(stated.unwrap_or(largest)).filter(|bytes| *bytes <= largest).ok_or_else(too_large)?;
    // A stranger must not be able to hold up the senders who have the token, so signed bodies take no turn.
    let _room = ROOM.acquire_many(if signed || bytes <= MAX_SIGNED_BYTES { 0 } else { bytes as u32 }).await;
    let body = read_body(body, largest).await?.ok_or_else(too_large)?;
    if signed && !is_signed(&whole(&body)?, header(&head.headers, "sentry-hook-signature"), &secret) {
        return Err((StatusCode::UNAUTHORIZED, english!("edge.webhook_bad_signature")));
    }
    let _turn = intake::turn(&body).await;
    let (now, strengths) = (Timestamp::now(), strengths(&connections.config));
    let secrets = &atta_client::known_secrets(&connections.config, Some(context.repository.origin.root()));
    let base = match source {
        "sarif" | "coverage" => context.known_base(&connections.config).await.map_err(unavailable)?,
        _ => None,
    };
    let layout = &match base {
        Some(base) => atta_field::Layout::new(context.repository.origin.paths(&base).await.map_err(unavailable)?, ""),
        None => atta_field::Layout::default(),
    };
    let mut intake = Intake::new(format!("webhook {source}"), secrets);
    let read = tokio::task::block_in_place(|| {
        let read = match source {
            "deposit" => intake
                .read_deposits(&body, now)
                .map_err(|problem| format!("line {}: {}", problem.line, problem.message)),
            _ => intake
                .read_signals(&body, format, &Context { layout, ..Context::new(now, &strengths, secrets) })
                .map(drop)
                .map_err(|problem| problem.message),
        };
        // The next report may be read by another thread, which cannot use what this one has freed.
        if intake::is_large(&body) {
            memory::trim();
        }
        read
    });
    read.map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
    let process = &context.process;
    process.touch();
    intake.store(&process.bus, &context.repository.name, &process.settings.track).await.map_err(unavailable)
}
