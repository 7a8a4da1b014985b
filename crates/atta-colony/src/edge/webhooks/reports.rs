//! The webhooks that bring a report.

use atta_client::intake::{self, Intake};
use atta_client::observe::strengths;
use atta_connectors::signals::{self, Context, Format, LARGEST_INPUT, Report, Strengths};
use atta_field::Layout;
use axum::extract::Request;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::body::{self, SMALL_BYTES};
use super::receivers::{Call, Sorted};
use super::refusal::{Refusal, bad_request, unavailable};
use crate::runtime::memory;

/// Runs `read`, which may block.
pub(super) fn reading<T>(report: &Report, read: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(|| {
        let read = read();
        // The next report may be read by another thread, which cannot use what this one has freed.
        if intake::is_large(report) {
            memory::trim();
        }
        read
    })
}

/// Takes a report about one repository's code.
pub(super) async fn take_own(call: Call<'_>, request: Request) -> Result<Value, Refusal> {
    let (context, (head, body)) = (call.only()?, request.into_parts());
    let receivers = Call { contexts: &[], ..call }.with_token(&head.headers)?;
    let (receiver, body) = (&receivers.all[0], body::read(body, LARGEST_INPUT).await?);
    let (config, _turn) = (&receiver.connections.config, intake::turn(&body.report).await);
    let (now, strengths, secrets) = (Timestamp::now(), strengths(config), &receiver.secrets());
    let base = if call.source == "deposit" { None } else { context.known_base(config).await.map_err(unavailable)? };
    let layout = &match base {
        Some(base) => Layout::new(context.repository.origin.paths(&base).await.map_err(unavailable)?, ""),
        None => Layout::default(),
    };
    let (mut intake, format) =
        (Intake::new(format!("webhook {}", call.source), secrets), (call.source == "sarif").then_some(Format::Sarif));
    let read = reading(&body.report, || match call.source {
        "deposit" => intake
            .read_deposits(&body.report, now)
            .map_err(|problem| format!("line {}: {}", problem.line, problem.message)),
        _ => intake
            .read_signals(&body.report, format, &Context { layout, ..Context::new(now, &strengths, secrets) })
            .map(drop)
            .map_err(|problem| problem.message),
    });
    read.map_err(bad_request)?;
    Ok(json!({"deposits": receiver.store(call.source, intake).await?}))
}

/// Takes Sentry's or Alertmanager's signals, which name their service and so may be for several repositories.
pub(super) async fn take_shared(call: Call<'_>, request: Request) -> Result<Value, Refusal> {
    let (head, body) = request.into_parts();
    let (receivers, body, format) = if call.source == "sentry" {
        let body = body::read(body, SMALL_BYTES).await?;
        (call.with_signature(&head.headers, &body.whole()?)?, body, Format::Sentry)
    } else {
        (call.with_token(&head.headers)?, body::read(body, LARGEST_INPUT).await?, Format::Alertmanager)
    };
    let (_turn, mut sorter) = (intake::turn(&body.report).await, receivers.sorter());
    let (strengths, secrets) = (Strengths::default(), receivers.all[0].secrets());
    reading(&body.report, || {
        let context = Context::new(Timestamp::now(), &strengths, &secrets);
        let (_, mut deposits) = signals::read(&body.report, Some(format), &context).map_err(bad_request)?;
        deposits.try_for_each(|deposit| sorter.add(deposit.map_err(bad_request)?))
    })?;
    let Sorted { deposits, ignored, unrouted } = sorter.store().await?;
    let mut answer = json!({"deposits": deposits});
    if !ignored.is_empty() {
        answer["ignored"] = json!(ignored);
    }
    match unrouted {
        Some(cause) if deposits == 0 => return Err((StatusCode::NOT_FOUND, cause)),
        Some(cause) => answer["warning"] = json!(cause),
        None => {}
    }
    Ok(answer)
}
