//! Decides who may see and do what, and keeps other sites from acting in a person's name.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use atta_client::sign_in::{Person, private_origin};
use atta_wire::digest;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use url::Url;

use crate::app::App;
use crate::language;
use crate::request::Refusal;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const PROXY_SECRET: &str = "x-atta-proxy-secret";

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn public_url(app: &App) -> Option<Url> {
    Url::parse(&app.host.config().console.url.as_ref()?.0).ok()
}

/// Guards against DNS rebinding. Another site can point its own name at this address, but its name cannot be an IP
/// address, localhost or a name under localhost.
fn is_own_host(app: &App, host: &str) -> bool {
    let Some(name) = Url::parse(&format!("http://{host}")).ok().and_then(|url| Some(url.host_str()?.to_owned())) else {
        return false;
    };
    name == "localhost"
        || name.ends_with(".localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || public_url(app).is_some_and(|url| url.host_str() == Some(&name))
}

pub(crate) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match is_own_host(&app, header(request.headers(), "host")) {
        true => language::speaking(language::wanted(request.headers()), next.run(request)).await,
        false => (StatusCode::MISDIRECTED_REQUEST, "atta is not served under this name; see `url` under [console]\n")
            .into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Browsers share a host's cookies among its ports, so each colony needs a cookie name of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    format!("atta-{}", &digest(header(headers, "host"))[..8])
}

pub(crate) async fn sign_in(
    State(app): State<Arc<App>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let Some(token) = query.get("token").filter(|token| app.signer.verify(token, atta_client::now()).is_some()) else {
        return Refusal::new(StatusCode::UNAUTHORIZED, say!("console.link_invalid"), &say!("console.sign_in_hint"))
            .page();
    };
    // A proxy may have replaced its public name with this address.
    let is_proxied = public_url(&app).is_some_and(|url| private_origin(url.as_str(), token).is_none());
    let origin = format!("http://{}", header(&headers, "host"));
    if let Some(own) = private_origin(&origin, token).filter(|own| *own != origin)
        && !(is_proxied || query.contains_key("shared"))
    {
        return Redirect::to(&format!("{own}/sign-in?token={token}")).into_response();
    }
    let secure =
        public_url(&app).is_some_and(|url| url.scheme() == "https" && url.authority() == header(&headers, "host"));
    let cookie = Cookie::build((cookie_name(&headers), token))
        .path("/")
        .max_age(cookie::time::Duration::days(365))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(secure);
    ([("set-cookie", cookie.to_string())], Redirect::to("/")).into_response()
}

/// A reader may sign out too, so this is no action of the API.
pub(crate) async fn sign_out(headers: HeaderMap) -> Response {
    if !is_same_origin(&headers) {
        return Refusal::new(StatusCode::FORBIDDEN, say!("console.other_site"), "").page();
    }
    let cookie = Cookie::build((cookie_name(&headers), "")).path("/").removal();
    let page = Refusal::new(StatusCode::OK, say!("console.signed_out"), &say!("console.sign_in_hint")).page();
    ([("set-cookie", cookie.to_string())], page).into_response()
}

fn by_proxy(app: &App, headers: &HeaderMap) -> Option<Person> {
    let proxy = app.host.config().console.proxy.as_ref()?;
    let secret = std::env::var(&proxy.secret_env.0).ok().filter(|secret| !secret.trim().is_empty())?;
    let name = String::from_utf8_lossy(headers.get(&proxy.user_header)?.as_bytes()).into_owned();
    let operates = proxy.operators.0.iter().any(|operator| operator == "*" || operator.eq_ignore_ascii_case(&name));
    // Digests are compared, so that the time taken reveals nothing about the secret.
    (digest(header(headers, PROXY_SECRET)) == digest(secret.trim()) && !name.is_empty())
        .then_some(Person { name, operates })
}

/// A browser sends cookies and passes a proxy for any site's request. So an action is accepted only if the browser says
/// that it comes from the console.
fn is_same_origin(headers: &HeaderMap) -> bool {
    match header(headers, "sec-fetch-site") {
        "" => header(headers, "origin").split_once("://").is_some_and(|(_, host)| host == header(headers, "host")),
        site => site == "same-origin",
    }
}

fn authorize(app: &App, method: &Method, headers: &HeaderMap) -> Result<Person, Refusal> {
    let verify = |token: &str| app.signer.verify(token.trim(), atta_client::now());
    let bearer = header(headers, "authorization")
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| verify(token));
    let mut cookies = Cookie::split_parse(header(headers, "cookie")).flatten();
    let cookie = cookies.find(|cookie| cookie.name() == cookie_name(headers)).and_then(|cookie| verify(cookie.value()));
    let own_request = bearer.is_some() || is_same_origin(headers);
    match bearer.or(cookie).or_else(|| by_proxy(app, headers)) {
        None => {
            Err(Refusal::new(StatusCode::UNAUTHORIZED, say!("console.not_signed_in"), &say!("console.sign_in_hint")))
        }
        Some(person) if matches!(*method, Method::GET | Method::HEAD) => Ok(person),
        Some(_) if !own_request => {
            Err(Refusal::new(StatusCode::FORBIDDEN, say!("console.other_site"), &say!("console.other_site_hint")))
        }
        Some(person) if !person.operates => {
            Err(Refusal::new(StatusCode::FORBIDDEN, say!("console.read_only"), &say!("console.read_only_hint")))
        }
        Some(person) => Ok(person),
    }
}

pub(crate) async fn signed_in(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let person = match authorize(&app, &method, request.headers()) {
        Ok(person) => person,
        Err(refusal) if path.starts_with("/api/") => return refusal.into_response(),
        Err(refusal) => return refusal.page(),
    };
    app.host.visited();
    request.extensions_mut().insert(person.clone());
    let response = next.run(request).await;
    if method == Method::POST {
        tracing::info!(by = person.name, path, status = response.status().as_u16(), "an action in the console");
    }
    response
}
