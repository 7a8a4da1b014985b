//! The web console, and the same data and actions as JSON. Pages are rendered here, and one small script keeps them live.

mod access;
mod api;
mod host;
mod pages;
mod reads;
mod visit;

use std::sync::Arc;

use atta_client::sign_in::Signer;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
pub use host::Host;

/// Above the largest task, with room for JSON's escapes.
const LARGEST_BODY: usize = 2 * atta_flow::task::MAX_TASK_BYTES;

struct App {
    host: Box<dyn Host>,
    signer: Signer,
    trees: pages::Trees,
}

pub fn routes(host: impl Host + 'static, signer: Signer) -> Router {
    let app = Arc::new(App { host: Box::new(host), signer, trees: Default::default() });
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([("content-type", kind)], text) });
    let routes = pages::routes()
        .merge(api::routes())
        .route_layer(from_fn_with_state(app.clone(), access::signed_in))
        .route("/sign-in", get(access::sign_in))
        .route("/assets/console.css", asset("text/css; charset=utf-8", include_str!("../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .fallback(pages::not_found)
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(DefaultBodyLimit::max(LARGEST_BODY));
    routes.with_state(app)
}
