//! Begins a browser's session with a link or at an OpenID provider, and ends it.

use std::collections::HashMap;
use std::sync::Arc;

use atta_bus::random_id;
use atta_client::audit::{self, Kind};
use atta_client::links;
use atta_client::sign_in::private_origin;
use atta_config::Oidc;
use atta_connectors::oidc::{Attempt, Provider};
use atta_text::headline;
use atta_wire::{SignIn, Via};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use url::form_urlencoded;

use crate::access::{cookie, cookie_name, header, is_same_origin, public_url, signed_out_page};
use crate::app::App;
use crate::person::memberships;
use crate::request::{Refusal, Reply};

pub(crate) const CALLBACK: &str = "/sign-in/callback";
/// After this time, the provider is asked again, so that a person who has left a group loses its rights.
const PROVIDER_SESSION_MICROS: i64 = 12 * 3600 * 1_000_000;
const ATTEMPT_LASTS: Duration = Duration::minutes(15);

type Fields = Query<HashMap<String, String>>;

fn set_cookie(app: &App, headers: &HeaderMap, name: String, value: &str, lasts: Duration) -> (&'static str, String) {
    let secure =
        public_url(app).is_some_and(|url| url.scheme() == "https" && url.authority() == header(headers, "host"));
    let cookie =
        Cookie::build((name, value)).path("/").max_age(lasts).http_only(true).same_site(SameSite::Lax).secure(secure);
    ("set-cookie", cookie.to_string())
}

/// Records the sign-in, and returns the header that keeps it.
async fn begin(app: &App, headers: &HeaderMap, token: SignIn, how: &str) -> Reply<(&'static str, String)> {
    audit::record(app.host.bus(), &Kind::SignedIn.by(&token.name, Via::Console, how, "")).await?;
    let token = app.signer.sign(&SignIn { session: random_id(16), ..token });
    Ok(set_cookie(app, headers, cookie_name(headers), &token, Duration::days(365)))
}

pub(crate) async fn with_link(State(app): State<Arc<App>>, Query(query): Fields, headers: HeaderMap) -> Response {
    let signed_in = async {
        let refusal = |message: String| Refusal::new(StatusCode::UNAUTHORIZED, message, &say!("console.sign_in_hint"));
        let text = query.get("token").map_or("", String::as_str);
        let token = app.signer.verify(text, i64::MIN).filter(|token| token.session.is_empty());
        let token = token.ok_or_else(|| refusal(say!("console.link_invalid")))?;
        if token.until <= atta_client::now() {
            return Err(refusal(say!("page.this_link_has_expired")));
        } else if links::is_withdrawn(app.host.bus(), &token).await? {
            return Err(refusal(say!("page.this_link_has_been")));
        }
        // A proxy may have replaced its public name with this address.
        let is_proxied = public_url(&app).is_some_and(|url| private_origin(url.as_str(), text).is_none());
        let origin = format!("http://{}", header(&headers, "host"));
        if let Some(own) = private_origin(&origin, text).filter(|own| *own != origin)
            && !(is_proxied || query.contains_key("shared"))
        {
            return Ok(Redirect::to(&format!("{own}/sign-in?token={text}")).into_response());
        }
        Ok(([begin(&app, &headers, token, "link").await?], Redirect::to("/")).into_response())
    };
    signed_in.await.unwrap_or_else(Refusal::page)
}

/// Returns the provider's settings, and the console's own address.
fn provider_settings(app: &App) -> Reply<(&Oidc, &str)> {
    let console = &app.host.config().console;
    let both = console.oidc.as_ref().zip(console.url.as_ref().map(|url| url.0.as_str()));
    both.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, say!("page.signing_in_at_provider"), ""))
}

fn attempt_cookie(headers: &HeaderMap) -> String {
    format!("{}-attempt", cookie_name(headers))
}

/// Sends the browser to the provider. A cookie ties what comes back to this browser, so any replica can take it.
pub(crate) async fn to_provider(State(app): State<Arc<App>>, Query(query): Fields, headers: HeaderMap) -> Response {
    let sent = async {
        let (settings, origin) = provider_settings(&app)?;
        let [state, nonce, verifier] = [26, 26, 52].map(random_id);
        let attempt =
            Attempt { redirect_uri: &format!("{origin}{CALLBACK}"), state: &state, nonce: &nonce, verifier: &verifier };
        let url = Provider::discover(settings).await?.sign_in_url(settings, &attempt)?;
        let next = query.get("next").map_or("", String::as_str);
        let fields = [
            ("state", state.as_str()),
            ("nonce", &nonce),
            ("verifier", &verifier),
            ("next", if next.len() < 1000 { next } else { "" }),
        ];
        let kept = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Reply::Ok(
            ([set_cookie(&app, &headers, attempt_cookie(&headers), &kept, ATTEMPT_LASTS)], Redirect::to(&url))
                .into_response(),
        )
    };
    sent.await.unwrap_or_else(|refusal| signed_out_page(&app, refusal, "/"))
}

pub(crate) async fn from_provider(State(app): State<Arc<App>>, Query(query): Fields, headers: HeaderMap) -> Response {
    let signed_in = async {
        let ((settings, origin), bus) = (provider_settings(&app)?, app.host.bus());
        let kept = cookie(&headers, &attempt_cookie(&headers)).unwrap_or_default();
        let kept: HashMap<String, String> = form_urlencoded::parse(kept.as_bytes()).into_owned().collect();
        let [state, nonce, verifier, next] =
            ["state", "nonce", "verifier", "next"].map(|name| kept.get(name).map_or("", String::as_str));
        if state.is_empty() || query.get("state").is_none_or(|given| given != state) {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, say!("page.this_sign_in_has"), ""));
        }
        let Some(code) = query.get("code") else {
            let cause = headline(query.get("error_description").or(query.get("error")).map_or("", String::as_str), 200);
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, say!("page.provider_did_not_sign", cause), ""));
        };
        let variable = &settings.client_secret_env.0;
        let unset =
            || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, say!("page.worker_lacks_variable_variable", variable), "");
        let secret = std::env::var(variable).ok().filter(|secret| !secret.trim().is_empty()).ok_or_else(unset)?;
        let attempt = Attempt { redirect_uri: &format!("{origin}{CALLBACK}"), state, nonce, verifier };
        let identity = Provider::discover(settings).await?.identify(settings, secret.trim(), &attempt, code).await?;
        let (memberships, name) = (memberships(settings, &identity), identity.name);
        // A person may be able to change their user name, but not this id.
        let account = format!("{} ({})", settings.issuer.0, identity.id);
        if memberships.is_empty() {
            audit::record(bus, &Kind::WasRefusedSignIn.by(&name, Via::Console, &account, "")).await?;
            let message = say!("page.name_is_in_no", name);
            return Err(Refusal::new(StatusCode::FORBIDDEN, message, &say!("console.read_only_hint")));
        }
        let (generation, until) = (bus.member(&name).await?.generation, atta_client::now() + PROVIDER_SESSION_MICROS);
        let token = SignIn { name, until, generation, memberships, ..SignIn::default() };
        let session = begin(&app, &headers, token, &account).await?;
        let cookies =
            AppendHeaders([session, set_cookie(&app, &headers, attempt_cookie(&headers), "", Duration::ZERO)]);
        let is_path = next.starts_with('/') && next.bytes().all(|byte| byte.is_ascii_graphic());
        Ok((cookies, Redirect::to(&format!("{origin}{}", if is_path { next } else { "/" }))).into_response())
    };
    signed_in.await.unwrap_or_else(|refusal| signed_out_page(&app, refusal, "/"))
}

/// A reader may sign out too, so this is no action of the API.
pub(crate) async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    let ended = async {
        if !is_same_origin(&headers) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, say!("console.other_site"), ""));
        }
        let token =
            cookie(&headers, &cookie_name(&headers)).and_then(|text| app.signer.verify(&text, atta_client::now()));
        if let Some(token) = token
            && !links::is_withdrawn(app.host.bus(), &token).await?
        {
            links::end_session(app.host.bus(), &token).await?;
            audit::record(app.host.bus(), &Kind::SignedOut.by(&token.name, Via::Console, "", "")).await?;
        }
        let page = signed_out_page(
            &app,
            Refusal::new(StatusCode::OK, say!("console.signed_out"), &say!("console.sign_in_hint")),
            "/",
        );
        Ok(([set_cookie(&app, &headers, cookie_name(&headers), "", Duration::ZERO)], page).into_response())
    };
    ended.await.unwrap_or_else(Refusal::page)
}
