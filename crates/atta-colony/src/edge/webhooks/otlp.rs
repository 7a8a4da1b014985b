//! Takes OTLP over HTTP, in protobuf or JSON.

use std::sync::LazyLock;

use atta_connectors::signals::otlp::{self, LARGEST_REQUEST, Signal, Slow, Tallies, Telemetry};
use atta_connectors::signals::{Context, Strengths};
use atta_text::english;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use tokio::sync::Semaphore;

use super::body::{self, header};
use super::receivers::{Call, Route};
use super::refusal::{Refusal, bad_request};
use super::reports::reading;

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";

static TALLIES: LazyLock<Mutex<Tallies>> = LazyLock::new(Mutex::default);
/// A small body can unpack to the largest size, so only this many are in memory at once.
static TURNS: Semaphore = Semaphore::const_new(2);

#[derive(Message)]
struct PartialSuccess {
    #[prost(uint64, tag = "1")]
    rejected: u64,
    #[prost(string, tag = "2")]
    error_message: String,
}

#[derive(Message)]
struct Exported {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

pub(super) async fn take(call: Call<'_>, signal: Signal, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let receivers = call.with_token(&head.headers)?;
    let word = |name| header(&head.headers, name).split(';').next().unwrap_or_default().trim().to_lowercase();
    let (kind, encoding) = (word("content-type"), word("content-encoding"));
    if ![PROTOBUF, JSON].contains(&kind.as_str()) || !["", "identity", "gzip"].contains(&encoding.as_str()) {
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, english!("edge.otlp_unsupported")));
    }
    let (body, is_json) = (body::read(body, LARGEST_REQUEST).await?, kind == JSON);
    let slow = |name: &str| {
        let Route::To(number) = receivers.route(name, "") else { return Slow::default() };
        let (own, usual) = (receivers.all[number].connections.config.service(name), Slow::default());
        own.map_or(usual, |(_, own)| Slow {
            request_ms: own.slow_ms.map_or(usual.request_ms, |ms| ms.0.into()),
            query_ms: own.slow_sql_ms.map_or(usual.query_ms, |ms| ms.0.into()),
        })
    };
    let turn = TURNS.acquire().await;
    let read = reading(&body.report, || {
        let unpacked = otlp::unpack(&body.report, encoding == "gzip").map_err(bad_request)?;
        let body = &unpacked.map_err(|cause| (StatusCode::PAYLOAD_TOO_LARGE, cause))?;
        let (strengths, secrets) = (Strengths::default(), receivers.all[0].secrets());
        let (context, receiver) =
            (Context::new(Timestamp::now(), &strengths, &secrets), &receivers.all[0].context.repository.name);
        otlp::read(otlp::Request { signal, is_json, body }, &context, &slow, (&TALLIES, receiver)).map_err(bad_request)
    });
    drop(turn);
    let (Telemetry { deposits, deployments, rejected, receipt }, mut sorter) = (read?, receivers.sorter());
    deposits.into_iter().try_for_each(|deposit| sorter.add(deposit))?;
    deployments.into_iter().for_each(|deployment| sorter.saw(deployment));
    let unrouted = sorter.store().await?.unrouted;
    // An error that went nowhere must count once its service has been configured.
    if unrouted.is_none() {
        TALLIES.lock().confirm(receipt);
    }
    let over_limit = (rejected > 0).then(|| english!("edge.otlp_rejected", rejected));
    over_limit.iter().for_each(|cause| tracing::warn!(source = call.source, "{cause}"));
    let partial_success = over_limit.or(unrouted).map(|error_message| PartialSuccess { rejected, error_message });
    if !is_json {
        return Ok(([("content-type", PROTOBUF)], Exported { partial_success }.encode_to_vec()).into_response());
    }
    let key = if signal == Signal::Traces { "rejectedSpans" } else { "rejectedLogRecords" };
    let partial =
        |it: PartialSuccess| json!({"partialSuccess": {key: rejected.to_string(), "errorMessage": it.error_message}});
    Ok(([("content-type", JSON)], partial_success.map_or(json!({}), partial).to_string()).into_response())
}
