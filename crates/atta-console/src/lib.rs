//! The web console, and the same data and actions as JSON. Pages are rendered here, and one small script keeps them up
//! to date.

#[macro_use]
mod language;

mod access;
mod api;
mod app;
mod host;
mod pages;
mod person;
mod reads;
mod records;
mod request;
mod session;
mod slow;

use std::sync::{Arc, LazyLock};

use atta_client::sign_in::Signer;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use self::app::App;
pub use self::host::Host;

static STYLE: LazyLock<String> =
    LazyLock::new(|| [include_str!("../assets/console.css"), atta_eval::page::STYLE].concat());

pub fn routes(host: impl Host + 'static, signer: Signer) -> Router {
    let app = Arc::new(App {
        host: Box::new(host),
        signer,
        file_list: Default::default(),
        pending: Default::default(),
        acts: Default::default(),
        last_diff: Default::default(),
    });
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([("content-type", kind)], text) });
    let routes = pages::routes()
        .merge(api::routes())
        .route_layer(from_fn_with_state(app.clone(), access::not_withdrawn))
        .route_layer(from_fn_with_state(app.clone(), slow::say_what_is_awaited))
        .route(&format!("{}/{{id}}", api::PENDING), get(slow::outcome))
        .route_layer(from_fn_with_state(app.clone(), access::signed_in))
        .route("/sign-in", get(session::with_link))
        .route("/sign-in/provider", get(session::to_provider))
        .route(session::CALLBACK, get(session::from_provider))
        .route("/sign-out", post(session::sign_out))
        .route("/assets/console.css", asset("text/css; charset=utf-8", &STYLE))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .fallback(pages::frame::not_found)
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(DefaultBodyLimit::max(request::MAX_BODY_BYTES));
    routes.with_state(app)
}
