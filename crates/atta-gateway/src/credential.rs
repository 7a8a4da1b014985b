//! Checks the credential that a request shows, and chooses the headers that go on to the provider.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::provider::{Auth, Provider};
use crate::refusal::Refusal;
use crate::secrets::is_same;

const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const KEY_PARAMETER: &str = "key";

/// Only these headers pass, because a company's gateway may take another one as a credential or as a host to call.
/// An entry that ends with a dash is a prefix.
const PASSED: &[&str] = &[
    "accept",
    "user-agent",
    "anthropic-beta",
    "anthropic-version",
    "anthropic-dangerous-direct-browser-access",
    "openai-beta",
    "openai-organization",
    "openai-project",
    "openai-intent",
    "chatgpt-account-id",
    "originator",
    "version",
    "session-id",
    "session_id",
    "thread-id",
    "x-app",
    "x-title",
    "http-referer",
    "x-initiator",
    "x-client-request-id",
    "x-goog-api-client",
    "x-github-api-version",
    "x-stainless-",
    "x-claude-code-",
    "x-codex-",
    "x-openai-",
    "x-opencode-",
    "x-session-",
    "x-amzn-bedrock-",
    "x-amzn-mantle-",
    "copilot-",
];

/// What goes to the provider besides the body.
pub(crate) struct Outgoing {
    pub headers: HeaderMap,
    pub query: Vec<(String, String)>,
}

/// Takes the token out of a header. A request with an AWS signature names its key after `Credential=`.
fn token_in(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        Some(("AWS4-HMAC-SHA256", fields)) => {
            fields.strip_prefix("Credential=").and_then(|rest| rest.split('/').next()).unwrap_or(value)
        }
        _ => value,
    }
}

/// Every credential that the request shows must be this session's, and it must show one.
pub(crate) fn exchange(
    provider: &Provider,
    placeholder: &str,
    headers: &HeaderMap,
    mut query: Vec<(String, String)>,
) -> Result<Outgoing, Refusal> {
    let mut shown: Vec<(&'static str, &str)> = Vec::new();
    for name in KEY_HEADERS {
        for value in headers.get_all(name).iter().filter(|value| !value.is_empty()) {
            shown.push((name, token_in(value.to_str().map_err(|_| Refusal::Credential)?)));
        }
    }
    let in_query: Vec<_> = query.extract_if(.., |(name, _)| name == KEY_PARAMETER).collect();
    shown.extend(in_query.iter().map(|(_, token)| ("x-goog-api-key", token.as_str())));
    let is_own = |token: &str| match &provider.auth {
        Auth::Login(login) => login.has_token(token),
        Auth::Nothing | Auth::Key(_) | Auth::Cloud(_) => is_same(token, placeholder),
    };
    if shown.is_empty() || !shown.iter().all(|(_, token)| is_own(token)) {
        return Err(Refusal::Credential);
    }

    let is_passed = |name: &HeaderName| {
        let name = name.as_str();
        PASSED.iter().any(|known| name == *known || (known.ends_with('-') && name.starts_with(known)))
    };
    let mut passed: HeaderMap =
        headers.iter().filter(|(name, _)| is_passed(name)).map(|(name, value)| (name.clone(), value.clone())).collect();
    for (name, token) in shown {
        let token = match &provider.auth {
            Auth::Key(key) => key,
            Auth::Login(_) => token,
            Auth::Nothing | Auth::Cloud(_) => break,
        };
        let scheme = if name == header::AUTHORIZATION { "Bearer " } else { "" };
        let mut value = HeaderValue::try_from(format!("{scheme}{token}")).map_err(|_| Refusal::Credential)?;
        value.set_sensitive(true);
        passed.insert(name, value);
    }
    passed.extend(provider.headers.clone());
    // The provider must read the body in the same way as the gateway, and the gateway must be able to read the reply.
    passed.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    passed.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    query.retain(|(name, _)| provider.query.iter().all(|(own, _)| own != name));
    query.extend(provider.query.iter().cloned());
    Ok(Outgoing { headers: passed, query })
}
