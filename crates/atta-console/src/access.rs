//! Decides who may see and do what, and keeps other sites from acting in a person's name.

use std::net::IpAddr;
use std::sync::Arc;

use atta_wire::{Via, digest};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::Cookie;
use url::Url;

use crate::app::App;
use crate::language;
use crate::person::Person;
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

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(crate) fn public_url(app: &App) -> Option<Url> {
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
pub(crate) fn cookie_name(headers: &HeaderMap) -> String {
    format!("atta-{}", &digest(header(headers, "host"))[..8])
}

pub(crate) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let mut cookies = Cookie::split_parse(header(headers, "cookie")).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

/// With a provider, the page offers to sign in there, and then to go on to the path `next`.
pub(crate) fn signed_out_page(app: &App, mut refusal: Refusal, next: &str) -> Response {
    let console = &app.host.config().console;
    let start = console.oidc.as_ref().map(|_| {
        refusal.problems.iter_mut().for_each(|problem| problem.hint.clear());
        let (origin, next) = (console.url.as_ref().map_or("", |url| &url.0), atta_connectors::http::encode(next));
        format!("{origin}/sign-in/provider?next={next}")
    });
    refusal.page_with(start.as_deref())
}

fn by_proxy(app: &App, headers: &HeaderMap) -> Option<Person> {
    let proxy = app.host.config().console.proxy.as_ref()?;
    let secret = std::env::var(&proxy.secret_env.0).ok().filter(|secret| !secret.trim().is_empty())?;
    let name = String::from_utf8_lossy(headers.get(&proxy.user_header)?.as_bytes()).into_owned();
    let operates = proxy.operators.0.iter().any(|operator| operator == "*" || operator.eq_ignore_ascii_case(&name));
    // Digests are compared, so that the time taken reveals nothing about the secret.
    (digest(header(headers, PROXY_SECRET)) == digest(secret.trim()) && !name.is_empty())
        .then(|| Person::by_proxy(name, operates))
}

/// A browser sends cookies and passes a proxy for any site's request. So an action is accepted only if the browser says
/// that it comes from the console.
pub(crate) fn is_same_origin(headers: &HeaderMap) -> bool {
    match header(headers, "sec-fetch-site") {
        "" => header(headers, "origin").split_once("://").is_some_and(|(_, host)| host == header(headers, "host")),
        site => site == "same-origin",
    }
}

fn not_signed_in() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, say!("console.not_signed_in"), &say!("console.sign_in_hint"))
}

fn authorize(app: &App, method: &Method, headers: &HeaderMap) -> Result<Person, Refusal> {
    let oidc = app.host.config().console.oidc.as_ref();
    let verify = |token: &str, via| Person::of(app.signer.verify(token.trim(), atta_client::now())?, via, oidc);
    let bearer = header(headers, "authorization")
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, token)| verify(token, Via::Api));
    let session = cookie(headers, &cookie_name(headers)).and_then(|token| verify(&token, Via::Console));
    let own_request = bearer.is_some() || is_same_origin(headers);
    match bearer.or(session).or_else(|| by_proxy(app, headers)) {
        None => Err(not_signed_in()),
        Some(person) if matches!(*method, Method::GET | Method::HEAD) => Ok(person),
        Some(_) if !own_request => {
            Err(Refusal::new(StatusCode::FORBIDDEN, say!("console.other_site"), &say!("console.other_site_hint")))
        }
        Some(person) if !person.operates => Err(Refusal::read_only()),
        Some(person) => Ok(person),
    }
}

fn refuse(app: &App, refusal: Refusal, uri: &Uri) -> Response {
    match refusal.status {
        _ if uri.path().starts_with("/api/") => refusal.into_response(),
        StatusCode::UNAUTHORIZED => {
            signed_out_page(app, refusal, uri.path_and_query().map_or("/", |path| path.as_str()))
        }
        _ => refusal.page(),
    }
}

pub(crate) async fn signed_in(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let person = match authorize(&app, &method, request.headers()) {
        Ok(person) => person,
        Err(refusal) => return refuse(&app, refusal, request.uri()),
    };
    let by = person.name.clone();
    request.extensions_mut().insert(person);
    let response = next.run(request).await;
    if method == Method::POST {
        tracing::info!(by, path, status = response.status().as_u16(), "an action in the console");
    }
    response
}

/// This asks the broker, so it runs where a slow request can say what it waits for.
pub(crate) async fn not_withdrawn(
    State(app): State<Arc<App>>,
    Extension(person): Extension<Person>,
    request: Request,
    next: Next,
) -> Response {
    if let Some(token) = &person.token {
        match atta_client::links::is_withdrawn(app.host.bus(), token).await {
            Ok(false) => {}
            Ok(true) => return refuse(&app, not_signed_in(), request.uri()),
            Err(error) => return refuse(&app, error.into(), request.uri()),
        }
    }
    app.host.visited();
    next.run(request).await
}
