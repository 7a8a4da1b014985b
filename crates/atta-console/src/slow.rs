//! Answers a slow request with what it waits for. The request goes on, and the caller can come back for its outcome.

use std::sync::Arc;
use std::time::Duration;

use atta_bus::random_id;
use atta_bus::waits::{LONG_WAIT, Waits};
use atta_text::english;
use axum::body::{Bytes, to_bytes};
use axum::extract::{Path, Request, State};
use axum::http::response::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};

use crate::api::PENDING;
use crate::app::App;
use crate::language;
use crate::person::Person;
use crate::request::Refusal;

/// An old reading would mislead, so it is kept only for a caller who asks again at once.
const KEEP_READING: Duration = Duration::from_secs(5);
const KEEP_ACTION: Duration = Duration::from_secs(600);

/// Reads `Prefer: wait=SECONDS`, as RFC 7240 defines it.
fn patience(headers: &HeaderMap) -> Option<Duration> {
    let preferences = headers.get("prefer").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut pairs = preferences.split([',', ';']).filter_map(|preference| preference.split_once('='));
    let wait = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    wait.and_then(|(_, seconds)| seconds.trim().parse().ok()).map(Duration::from_secs)
}

pub(crate) async fn say_what_is_awaited(
    State(app): State<Arc<App>>,
    Extension(person): Extension<Person>,
    request: Request,
    next: Next,
) -> Response {
    let stuck = app.host.config().colony.stuck();
    let (is_api, action) =
        (request.uri().path().starts_with("/api/"), (request.method() == Method::POST).then(|| random_id(16)));
    // A program takes any reply for the outcome, so it gets an early one only if it asks for that.
    let patience = patience(request.headers()).unwrap_or(if is_api { stuck + LONG_WAIT } else { LONG_WAIT });
    let language = language::current();
    let (key, keep) = match &action {
        Some(id) => (action_key(&person, id), KEEP_ACTION),
        None => {
            let known = request.headers().get("if-none-match");
            (format!("{:?}", (&person, request.method(), request.uri(), known, language)), KEEP_READING)
        }
    };
    let work = async move {
        let response = tokio::time::timeout(stuck, language::speaking(language, next.run(request))).await;
        let (head, body) = response.unwrap_or_else(|_| StatusCode::GATEWAY_TIMEOUT.into_response()).into_parts();
        (head, to_bytes(body, usize::MAX).await.unwrap_or_default())
    };
    match (app.pending.answer(&key, patience, keep, work).await, action) {
        (answer, Some(id)) => action_reply(&app, answer, &id).await,
        (Ok(done), None) => done.into_response(),
        (Err(waits), None) => {
            let what = app.host.bus().cause_of(&waits).await;
            let hint = if is_api { english!("waits.read_hint") } else { say!("page.this_page_reloads_by") };
            let refusal = waiting(StatusCode::GATEWAY_TIMEOUT, &what, &hint);
            match is_api {
                true => ([("retry-after", "1")], json(&refusal, what)).into_response(),
                false => ([("refresh", "1")], refusal.page()).into_response(),
            }
        }
    }
}

/// Gives the outcome of a slow action to the person who sent it.
pub(crate) async fn outcome(
    State(app): State<Arc<App>>,
    Extension(person): Extension<Person>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    match app.pending.join(&action_key(&person, &id), patience(&headers).unwrap_or(LONG_WAIT)).await {
        Some(answer) => action_reply(&app, answer, &id).await,
        None => {
            let hint = english!("waits.unknown_action_hint");
            Refusal::new(StatusCode::NOT_FOUND, english!("waits.unknown_action"), &hint).into_response()
        }
    }
}

fn action_key(person: &Person, id: &str) -> String {
    format!("{:?}", (&person.name, id))
}

async fn action_reply(app: &App, answer: Result<(Parts, Bytes), Waits>, id: &str) -> Response {
    let what = match answer {
        Ok(done) => return done.into_response(),
        Err(waits) => app.host.bus().cause_of(&waits).await,
    };
    let refusal = waiting(StatusCode::ACCEPTED, &what, &english!("waits.action_hint"));
    ([("location", format!("{PENDING}/{id}"))], json(&refusal, what)).into_response()
}

fn waiting(status: StatusCode, what: &str, hint: &str) -> Refusal {
    Refusal::new(status, english!("waits.waiting", what), hint)
}

fn json(refusal: &Refusal, what: String) -> Response {
    let mut body = refusal.json();
    body["waiting_for"] = what.into();
    (refusal.status, Json(body)).into_response()
}
