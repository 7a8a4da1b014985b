//! Decides whether a path is one of a model's own routes, and builds the address that the request goes to.

use http::Method;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::provider::{Provider, VERTEX_HOST, vertex_host};
use crate::refusal::Refusal;

/// Providers put these between their host and a route.
const PREFIXES: &[&str] = &[
    "v1",
    "v1alpha",
    "v1beta",
    "v1beta1",
    "v4",
    "api",
    "openai",
    "anthropic",
    "backend-api",
    "codex",
    "inference",
    "zen",
    "go",
    "google",
    "paas",
    "coding",
    "compatible-mode",
];
const PARAMETERS: &[&str] = &[
    "beta",
    "alt",
    "api-version",
    "client_version",
    "type",
    "limit",
    "after_id",
    "maxResults",
    "nextToken",
    "pageSize",
    "pageToken",
    "key",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Generate,
    /// Chat Completions, whose stream has its usage only if the request asks for it.
    Chat,
    /// Counting tokens is free.
    Count,
    /// A list of models has no body.
    List,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    pub kind: Kind,
    /// Some providers have the model in the path, and then ignore the one in the body.
    pub model: Option<String>,
    /// The address has no query.
    pub url: Url,
}

/// `path` is the part after `base`, as the agent sent it.
pub(crate) fn find(provider: &Provider, base: &Url, method: &Method, path: &str) -> Result<Route, Refusal> {
    let refusal = || Refusal::for_path(method, path);
    let segments: Vec<&str> = path.strip_prefix('/').ok_or_else(refusal)?.split('/').collect();
    let mut rest = &segments[segments.iter().take_while(|segment| PREFIXES.contains(segment)).count()..];
    let mut url = base.clone();
    if let ["projects", project, "locations", location, inner @ ..] = rest {
        // Another project's owner could read the requests in its logs.
        let is_own = provider.project.as_ref().is_none_or(|own| own == project);
        let is_location = location.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !(is_own && is_name(project) && is_name(location) && is_location) {
            return Err(refusal());
        }
        if base.host_str() == Some(VERTEX_HOST) {
            url.set_host(Some(&vertex_host(location))).map_err(|_| refusal())?;
        }
        rest = inner.strip_prefix(&["endpoints", "openapi"]).unwrap_or(inner);
    }
    let (kind, model) = kind_of(rest).ok_or_else(refusal)?;
    if *method != if kind == Kind::List { Method::GET } else { Method::POST } {
        return Err(refusal());
    }
    // Bedrock lists its models on another host.
    if let Some(region) = base.host_str().and_then(|host| host.strip_prefix("bedrock-runtime."))
        && rest == ["inference-profiles"]
    {
        url.set_host(Some(&format!("bedrock.{region}"))).map_err(|_| refusal())?;
    }
    // Anthropic's own libraries add the version to a base URL, but others expect it to be there.
    let lacks_version = base.as_str() == "https://api.anthropic.com/" && segments[0] != "v1";
    url.set_path(&format!("{}{path}", if lacks_version { "/v1" } else { base.path().trim_end_matches('/') }));
    Ok(Route { kind, model: model.map(|model| percent_decode_str(model).decode_utf8_lossy().into_owned()), url })
}

fn kind_of<'a>(segments: &[&'a str]) -> Option<(Kind, Option<&'a str>)> {
    Some(match *segments {
        ["messages"] | ["responses"] | ["responses", "compact"] | ["embeddings"] => (Kind::Generate, None),
        ["chat", "completions"] => (Kind::Chat, None),
        ["messages", "count_tokens"] | ["responses", "input_tokens"] => (Kind::Count, None),
        ["models" | "inference-profiles"] => (Kind::List, None),
        ["inference-profiles", model] if is_amazon_name(model) => (Kind::List, None),
        ["deployments", model, ref inner @ ..] if is_name(model) && inner.first() != Some(&"deployments") => {
            (kind_of(inner)?.0, Some(model))
        }
        ["model", model, action] if is_amazon_name(model) => match action {
            "invoke" | "invoke-with-response-stream" | "converse" | "converse-stream" => (Kind::Generate, Some(model)),
            "count-tokens" => (Kind::Count, None),
            _ => return None,
        },
        ["models", call] => google_call(call)?,
        ["publishers", publisher, "models", call] if is_name(publisher) => google_call(call)?,
        _ => return None,
    })
}

fn google_call(call: &str) -> Option<(Kind, Option<&str>)> {
    let (model, action) = call.split_once(':').unwrap_or((call, ""));
    let kind = match action {
        _ if !is_name(&model.replace("%40", "@")) => return None,
        "" => Kind::List,
        "countTokens" => Kind::Count,
        "rawPredict" if model == "count-tokens" => Kind::Count,
        "generateContent" | "streamGenerateContent" | "rawPredict" | "streamRawPredict" => Kind::Generate,
        _ => return None,
    };
    Some((kind, Some(model)))
}

/// A name has nothing that a server could take for another path, such as `..`, `;`, `\` or an escape.
fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 200
        && !text.contains("..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte))
}

/// Amazon's names have colons, and an ARN also has one escaped slash.
fn is_amazon_name(text: &str) -> bool {
    let decoded = percent_decode_str(text).decode_utf8_lossy().replace(':', "-");
    match decoded.split_once('/') {
        Some((kind, id)) => kind.starts_with("arn-") && is_name(kind) && is_name(id),
        None => is_name(&decoded),
    }
}

/// Returns the request's parameters. An unknown one could be a credential, or could name another method or host.
pub(crate) fn parameters(query: &str) -> Result<Vec<(String, String)>, Refusal> {
    let check = |(name, value): (String, String)| match PARAMETERS.contains(&name.as_str()) {
        true => Ok((name, value)),
        false => Err(Refusal::hosted(&name)),
    };
    url::form_urlencoded::parse(query.as_bytes()).into_owned().map(check).collect()
}
