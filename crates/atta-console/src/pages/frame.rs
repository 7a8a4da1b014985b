//! The frame around each page, and the pages for errors.

use atta_client::inbox;
use atta_text::{Language, message};
use atta_warden::stops::Reason;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::{markdown, parts};
use crate::request::{Caller, Refusal, Reply};
use crate::{language, reads};

pub(super) struct Page {
    pub title: String,
    pub body: Markup,
}

fn document(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang=(language::current().code()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · atta" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                script type="module" src="/assets/console.js" {}
            }
            // The script takes its words from here.
            body data-dismiss=(say!("page.dismiss")) data-closed=(say!("page.this_is_no_longer")) data-unsent=(say!("page.this_is_no_longer_open"))
                data-no-reply=(say!("page.no_reply_came_press")) data-cut=(say!("page.start_is_left_out")) { (body) }
        }
    }
}

fn other_languages() -> Markup {
    html! { @for other in Language::ALL.into_iter().filter(|other| *other != language::current()) {
        button.link type="button" lang=(other.code()) data-language=(other.code()) { (message!(other, "page.language")) }
    } }
}

pub(super) async fn frame(caller: &Caller, section: &str, page: Page) -> Reply<Markup> {
    let (host, stops) = (&caller.app.host, caller.bus().stops().await?);
    let waiting = {
        let index = host.index().await?;
        let own_stops = stops.stops.iter().filter(|stop| stop.repo.is_empty() || stop.repo == caller.repo());
        let elsewhere = reads::other_inboxes(caller, &index, &stops).into_iter().map(|(_, count)| count);
        inbox::count(&index, caller.repo(), own_stops) + elsewhere.sum::<usize>()
    };
    let sections = [
        ("/", say!("page.inbox")),
        ("/runs", say!("page.runs")),
        ("/field", say!("page.field")),
        ("/colony", say!("page.colony")),
        ("/cost", say!("page.cost")),
        ("/audit", say!("page.audit")),
    ];
    let body = html! {
        a.skip href="#main" { (say!("page.skip_to_content")) }
        header.bar {
            a.brand href=(caller.url("/", &[])) { img src="/assets/icon.svg" alt="" width="22" height="22"; "atta" }
            nav aria-label=(say!("page.sections")) {
                @for (path, name) in sections {
                    a href=(caller.url(path, &[])) aria-current=[(path == section).then_some("page")] {
                        (name) @if path == "/" && waiting > 0 { span.count { (waiting) } }
                    }
                }
            }
            div.who {
                @if caller.repositories().nth(1).is_some() {
                    form action=(section) data-at-once {
                        select name="repo" aria-label=(say!("page.repository")) {
                            @for one in caller.repositories() { option selected[one.name == *caller.repo()] { (one.name) } }
                        }
                    }
                } @else { strong { (caller.repo()) } }
                span.person { (caller.person.name) @if !caller.person.operates { " " (say!("page.read_only")) } }
                (other_languages())
                // A proxy that has signed the person in would do so again at once.
                @if caller.person.token.is_some() { form method="post" action="/sign-out" { button.link { (say!("page.sign_out")) } } }
            }
        }
        p #offline.banner hidden role="status" data-keep { (say!("page.atta_does_not_answer")) " " span {} }
        @if let Some(pause) = atta_warden::stops::paused_for(&stops, caller.repo()) { p #paused.banner role="status" { (parts::sentence(&pause.message)) } }
        @for stop in stops.stops.iter().filter(|stop| Reason::of(stop) == Reason::Config && stop.repo == caller.repo()) {
            p #broken.banner role="status" { (parts::sentence(&stop.message)) }
        }
        main #main data-live { (page.body) }
    };
    Ok(document(&if waiting > 0 { format!("({waiting}) {}", page.title) } else { page.title }, &body))
}

impl Refusal {
    pub fn page(self) -> Response {
        self.page_with(None)
    }

    /// `sign_in` is the address at which a sign-in at the provider begins.
    pub fn page_with(self, sign_in: Option<&str>) -> Response {
        let body = html! {
            main.alone {
                img src="/assets/icon.svg" alt="" width="40" height="40";
                @for problem in &self.problems { h1 { (parts::sentence(&problem.headline())) } (markdown::render(&parts::sentence(&problem.hint))) }
                @if let Some(url) = sign_in { p { a.button.primary href=(url) { (say!("page.sign_in")) } } }
                @else if ![StatusCode::UNAUTHORIZED, StatusCode::OK].contains(&self.status) { a href="/" { (say!("page.to_inbox")) } }
                p.quiet { (other_languages()) }
            }
        };
        let title = self.problems.first().map(|problem| problem.headline()).unwrap_or_default();
        (self.status, Html(document(&title, &body).into_string())).into_response()
    }
}

pub(crate) async fn not_found(uri: axum::http::Uri) -> Response {
    let refusal = Refusal::new(StatusCode::NOT_FOUND, say!("console.no_such_page"), "");
    if uri.path().starts_with("/api/") { refusal.into_response() } else { refusal.page() }
}
