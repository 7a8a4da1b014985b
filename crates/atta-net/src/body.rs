//! The bodies of the proxy's answers, and of the requests that it turns away.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use tokio::time::timeout;

const MOST_DISCARDED: usize = 16 << 20;
/// A stream in both directions has a body that never ends.
const LONGEST_DISCARD: Duration = Duration::from_secs(2);

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = BoxBody<Bytes, BoxError>;

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed()
}

/// Reads the rest of a request that is turned away. A client that is cut off while it sends does not read the answer.
pub async fn discard(body: Incoming) {
    let mut body = Limited::new(body, MOST_DISCARDED);
    let _ = timeout(LONGEST_DISCARD, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// The text is also in the status line, because most programs print only that line of a proxy's answer.
pub(crate) fn explain(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(full(format!("{text}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    if let Ok(phrase) = ReasonPhrase::try_from(text.to_owned()) {
        response.extensions_mut().insert(phrase);
    }
    response
}
