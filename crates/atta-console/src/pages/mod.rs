//! The pages. maud escapes all text, and only `markdown` turns text into markup.

mod audit;
mod colony;
mod controls;
mod cost;
mod curve;
mod diff;
mod drift;
mod evaluations;
mod field;
mod flow_diagram;
pub(crate) mod frame;
mod heat_map;
mod highlight;
mod inbox;
mod location;
mod markdown;
mod pairs;
pub(crate) mod parts;
mod run;
mod runs;
mod stop_card;
mod text;
mod timeline;
mod treemap;

use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse};
use axum::routing::{MethodRouter, get};
use serde::de::DeserializeOwned;

use self::frame::{Page, frame};
use crate::app::App;
use crate::records;
use crate::request::{Caller, Refusal, Reply};

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", page("/", inbox::page))
        .route("/runs", page("/runs", runs::list))
        .route("/runs/new", page("/runs", runs::form))
        .route("/runs/{id}", page("/runs", run::page))
        .route("/runs/{id}/file", get(pairs::file))
        .route("/evaluations", page("/runs", evaluations::list))
        .route("/evaluations/{id}", page("/runs", evaluations::page))
        .route("/field", page("/field", field::page))
        .route("/field/location", page("/field", location::page))
        .route("/colony", page("/colony", colony::page))
        .route("/cost", page("/cost", cost::page))
        .route("/cost.csv", get(records::cost_csv))
        .route("/audit", page("/audit", audit::page))
        .route("/audit.csv", get(records::audit_csv))
}

fn page<Q, F>(section: &'static str, render: fn(Arc<Caller>, Q) -> F) -> MethodRouter<Arc<App>>
where
    Q: DeserializeOwned + Send + 'static,
    F: Future<Output = Reply<Page>> + Send + 'static,
{
    get(move |caller: Reply<Caller>, query: Result<Query<Q>, QueryRejection>, headers: HeaderMap| async move {
        let whole = async {
            let (caller, query) = (
                Arc::new(caller?),
                query.map_err(|rejection| {
                    Refusal::new(rejection.status(), say!("console.bad_address"), &say!("console.bad_address_hint"))
                })?,
            );
            let page = render(caller.clone(), query.0).await?;
            frame(&caller, section, page).await
        };
        let html = match whole.await {
            Ok(markup) => markup.into_string(),
            Err(refusal) => return refusal.page(),
        };
        // The script reloads the page every two seconds, so an unchanged page is not sent again.
        let tag = format!("\"{}\"", &atta_wire::digest(&html)[..16]);
        match headers.get("if-none-match").is_some_and(|known| *known == tag) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => ([("etag", tag)], Html(html)).into_response(),
        }
    })
}
