//! The pages, and the frame around each. maud escapes all text; only `markdown` makes markup of any.

mod colony;
mod controls;
mod field;
mod flow;
mod inbox;
mod location;
mod markdown;
mod parts;
mod run;
mod runs;
mod treemap;

use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
pub(crate) use field::Trees;
use maud::{DOCTYPE, Markup, html};
use serde::de::DeserializeOwned;

use crate::App;
use crate::reads;
use crate::visit::{Outcome, Refusal, Visit};

const SECTIONS: [(&str, &str); 4] = [("/", "Inbox"), ("/runs", "Runs"), ("/field", "Field"), ("/colony", "Colony")];

struct Page {
    title: String,
    body: Markup,
}

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", page("/", inbox::page))
        .route("/runs", page("/runs", runs::list))
        .route("/runs/new", page("/runs", runs::form))
        .route("/runs/{id}", page("/runs", run::page))
        .route("/field", page("/field", field::page))
        .route("/field/location", page("/field", location::page))
        .route("/colony", page("/colony", colony::page))
}

fn page<Q, F>(section: &'static str, render: fn(Arc<Visit>, Q) -> F) -> MethodRouter<Arc<App>>
where
    Q: DeserializeOwned + Send + 'static,
    F: Future<Output = Outcome<Page>> + Send + 'static,
{
    get(move |visit: Outcome<Visit>, query: Result<Query<Q>, QueryRejection>, headers: HeaderMap| async move {
        let whole = async {
            let (visit, query) =
                (Arc::new(visit?), query.map_err(|wrong| Refusal::new(wrong.status(), wrong.body_text(), ""))?);
            let page = render(visit.clone(), query.0).await?;
            frame(&visit, section, page).await
        };
        let html = match whole.await {
            Ok(markup) => markup.into_string(),
            Err(refusal) => return refusal.page(),
        };
        // The script asks again every two seconds.
        let tag = format!("\"{}\"", &atta_wire::digest(&html)[..16]);
        match headers.get("if-none-match").is_some_and(|known| *known == tag) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => ([("etag", tag)], Html(html)).into_response(),
        }
    })
}

fn document(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · atta" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                script type="module" src="/assets/console.js" {}
            }
            body { (body) }
        }
    }
}

async fn frame(visit: &Visit, section: &str, page: Page) -> Outcome<Markup> {
    let (host, stops) = (&visit.app.host, visit.bus().stops().await?);
    let waiting: usize = host.index().await?.unordered(visit.repo()).map(reads::matters).sum();
    let waiting = waiting + stops.stops.iter().filter(|stop| stop.repo.is_empty() || stop.repo == visit.repo()).count();
    let waiting = waiting + reads::waiting_elsewhere(visit).await?.iter().map(|(_, count)| count).sum::<usize>();
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.bar {
            a.brand href=(visit.url("/", &[])) { img src="/assets/icon.svg" alt="" width="22" height="22"; "atta" }
            nav aria-label="Sections" {
                @for (path, name) in SECTIONS {
                    a href=(visit.url(path, &[])) aria-current=[(path == section).then_some("page")] {
                        (name) @if path == "/" && waiting > 0 { span.count { (waiting) } }
                    }
                }
            }
            div.who {
                @if host.repositories().len() > 1 {
                    form action=(section) data-at-once {
                        select name="repo" aria-label="Repository" {
                            @for one in host.repositories() { option selected[one.name == visit.repo()] { (one.name) } }
                        }
                    }
                } @else { strong { (visit.repo()) } }
                span.person { (visit.person.name) @if !visit.person.operates { " (read-only)" } }
            }
        }
        p #offline.banner hidden role="status" data-keep { "atta does not answer, so this page may be out of date." }
        @if let Some(pause) = atta_warden::stops::paused(&stops) { p #paused.banner role="status" { (pause.message) "." } }
        main #main data-live { (page.body) }
    };
    Ok(document(&if waiting > 0 { format!("({waiting}) {}", page.title) } else { page.title }, &body))
}

impl Refusal {
    pub fn page(self) -> Response {
        let body = html! {
            main.alone {
                img src="/assets/icon.svg" alt="" width="40" height="40";
                @for problem in &self.problems { h1 { (parts::sentence(&problem.headline())) } (markdown::render(&parts::sentence(&problem.hint))) }
                @if self.status != StatusCode::UNAUTHORIZED { a href="/" { "To the inbox" } }
            }
        };
        (self.status, Html(document(self.status.canonical_reason().unwrap_or_default(), &body).into_string()))
            .into_response()
    }
}

pub(crate) async fn not_found(uri: axum::http::Uri) -> Response {
    let refusal = Refusal::new(StatusCode::NOT_FOUND, "there is no such page", "");
    if uri.path().starts_with("/api/") { refusal.into_response() } else { refusal.page() }
}
