//! Why a webhook is not taken.

use atta_text::english;
use axum::http::StatusCode;

pub(super) type Refusal = (StatusCode, String);

/// The cause goes only to the log, because the sender may be anyone.
pub(super) fn unavailable(error: impl std::fmt::Display) -> Refusal {
    tracing::warn!("a webhook could not be stored: {error:#}");
    (StatusCode::SERVICE_UNAVAILABLE, english!("edge.webhook_not_stored"))
}

pub(super) fn bad_request(cause: String) -> Refusal {
    (StatusCode::BAD_REQUEST, cause)
}

pub(super) fn switched_off(key: &str) -> Refusal {
    (StatusCode::NOT_FOUND, english!("edge.webhook_off", key))
}

pub(super) fn bad_signature() -> Refusal {
    (StatusCode::UNAUTHORIZED, english!("edge.webhook_bad_signature"))
}
