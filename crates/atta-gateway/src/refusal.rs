//! The answers that the gateway gives in a provider's place.

use atta_net::{Body, full};
use atta_text::{english, headline};
use http::{HeaderValue, Method, Response, StatusCode, header};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Refusal {
    /// The request has no credential, or one that this session was not given.
    Credential,
    Route(String),
    /// A CLI asks for something that it works without, such as its account's profile.
    Probe,
    /// The gateway could not check or meter a WebSocket. Clients then fall back to HTTP.
    Upgrade,
    /// The request names a tool or a source for which the provider would use the network.
    Hosted(String),
    /// The reply would not say what the request costs.
    Background,
    Malformed,
    Compressed,
    TooLarge {
        mib: usize,
    },
    Budget,
    /// The cloud gave the gateway no credential.
    Unsigned(String),
    Unreachable {
        host: String,
        cause: String,
    },
    Redirected {
        host: String,
    },
}

impl Refusal {
    /// `name` comes from the agent, so only plain characters are kept.
    pub fn hosted(name: &str) -> Self {
        Self::Hosted(plain(name))
    }

    /// Refuses a route that is not a model's.
    pub fn for_path(method: &Method, path: &str) -> Self {
        match *method {
            Method::GET | Method::HEAD => Self::Probe,
            _ => Self::Route(plain(&format!("{method} {path}"))),
        }
    }

    /// Gives only the innermost cause, which contains no address and so no credential.
    pub fn unreachable(host: &str, error: &anyhow::Error) -> Self {
        Self::Unreachable { host: host.to_owned(), cause: error.root_cause().to_string() }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Credential => english!("gateway.other_credential"),
            Self::Route(route) => english!("gateway.other_route", route),
            Self::Probe | Self::Upgrade => english!("gateway.only_models"),
            Self::Hosted(name) => english!("gateway.hosted_tool", name),
            Self::Background => english!("gateway.background"),
            Self::Malformed => english!("gateway.malformed"),
            Self::Compressed => english!("gateway.compressed"),
            Self::TooLarge { mib } => english!("gateway.too_large", mib),
            Self::Budget => english!("gateway.budget_spent"),
            Self::Unsigned(cause) => english!("gateway.unsigned", cause),
            Self::Unreachable { host, cause } => english!("gateway.unreachable", host, cause),
            Self::Redirected { host } => english!("gateway.redirected", host),
        }
    }

    /// Returns true if the run should say that this happened. A spent budget ends the step, which says enough.
    pub fn is_noted(&self) -> bool {
        !matches!(self, Self::Probe | Self::Upgrade | Self::Budget)
    }

    /// Anthropic's, OpenAI's and Google's clients read `error.message`, and Amazon's reads `message`.
    pub fn response(&self) -> Response<Body> {
        let (status, kind) = match self {
            Self::Credential | Self::Unsigned(_) => (StatusCode::UNAUTHORIZED, "authentication_error"),
            Self::Route(_) => (StatusCode::FORBIDDEN, "permission_error"),
            Self::Probe => (StatusCode::NOT_FOUND, "not_found_error"),
            Self::Upgrade => (StatusCode::UPGRADE_REQUIRED, "invalid_request_error"),
            Self::Hosted(_) | Self::Background | Self::Malformed | Self::Redirected { .. } => {
                (StatusCode::BAD_REQUEST, "invalid_request_error")
            }
            Self::Compressed => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "invalid_request_error"),
            Self::TooLarge { .. } => (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
            Self::Budget => (StatusCode::PAYMENT_REQUIRED, "billing_error"),
            Self::Unreachable { .. } => (StatusCode::BAD_GATEWAY, "api_error"),
        };
        let message = self.message();
        answer(status, &json!({"type": "error", "error": {"type": kind, "message": message}, "message": message}))
    }
}

fn plain(text: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || " /_-.:".contains(*letter);
    headline(&text.chars().filter(is_plain).take(200).collect::<String>(), 80)
}

pub(crate) fn answer(status: StatusCode, body: &Value) -> Response<Body> {
    let mut response = Response::new(full(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
