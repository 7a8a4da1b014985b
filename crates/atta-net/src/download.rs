//! Carries out a download: it checks the request, sends a new one in its place, and streams the answer back.

use anyhow::Result;
use atta_text::english;
use atta_text::host::Endpoint;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use url::Url;

use crate::address::is_plainly_local;
use crate::body::{Body, discard, explain};
use crate::reading::{self, Kind, text};
use crate::refusal::Reason;
use crate::rules::Trust;
use crate::step::{Source, Step};
use crate::{credentials, fetch_request, forward};

const MOST_REPOSITORIES: usize = 4096;

pub(crate) async fn answer(
    step: &Step,
    target: &Endpoint,
    source: Source,
    url: Url,
    request: Request<Incoming>,
) -> Result<Response<Body>> {
    let ((head, mut body), trust) = (request.into_parts(), step.trust());
    let turn = step.downloads.clone().acquire_owned().await?;
    let is_unknown = source == Source::Redirect && !step.redirects.lock().grants(&url);
    let source = if is_unknown && step.rules.registries.names(&url).await { Source::Named } else { source };
    let mut outgoing = match checked(step, source, &url, &head, &mut body).await {
        Ok(outgoing) => outgoing,
        Err(Reason::NotADownload) if reading::is_optional(&head, &url) => {
            discard(body).await;
            return Ok(explain(StatusCode::FORBIDDEN, &english!("proxy.no_audit")));
        }
        Err(reason) => return Ok(step.refuse_request(target, reason, body).await),
    };
    let (mut sent_to, registries) = (url.clone(), &step.rules.registries);
    let mut lost_credential = false;
    if !trust.keeps_credentials() {
        // A host's own signature in an address that it has issued stays.
        let is_issued = step.redirects.lock().has(&url);
        lost_credential = !is_issued && credentials::drop_from_query(&mut sent_to, source.is_registry());
        lost_credential |= credentials::is_in(&head.headers);
    }
    registries.prepare(&mut sent_to, outgoing.headers_mut()).await;
    *outgoing.url_mut() = sent_to;
    lost_credential &= !credentials::is_in(outgoing.headers());

    let response = forward::send(&client(step, target, source, &url).await?, outgoing).await?;
    let mut response = registries.answer(&url, response).await;
    if lost_credential && [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
        return Ok(step.refuse(target, Reason::Credential));
    }
    reading::drop_connection_headers(response.headers_mut());
    // A command cannot use another protocol or port that the host advertises.
    response.headers_mut().remove(header::ALT_SVC);
    if !trust.keeps_credentials() {
        // A session may stand for the credential that atta added.
        response.headers_mut().remove(header::SET_COOKIE);
    }
    learn(step, source, &url, &response);
    if trust == Trust::Base {
        remember(step, target).await?;
    }
    // The closure owns the turn, so the turn lasts as long as the body does.
    let keep_turn = move |error| {
        let _turn = &turn;
        error
    };
    Ok(response.map(|body| body.map_err(keep_turn).boxed()))
}

/// A registry is remembered too, because another worker may have other settings.
async fn remember(step: &Step, target: &Endpoint) -> Result<()> {
    if !is_plainly_local(&target.host) && !step.remembered.lock().contains(target) {
        step.rules.memory.remember(target).await?;
        step.remembered.lock().insert(target.clone());
    }
    Ok(())
}

/// Builds the request that may leave.
async fn checked(
    step: &Step,
    source: Source,
    url: &Url,
    head: &Parts,
    body: &mut Incoming,
) -> Result<reqwest::Request, Reason> {
    if source == Source::Redirect && !step.redirects.lock().grants(url) {
        return Err(Reason::NotListed);
    }
    // HTTP/2 may end a request without a body in a later, empty frame.
    let has_body = head.method == http::Method::POST
        || !body.is_end_stream() && Limited::new(&mut *body, 0).collect().await.is_err();
    let kind = reading::classify(head, url, has_body, step.redirects.lock().has(url))?;
    let mut outgoing = reqwest::Request::new(head.method.clone(), url.clone());
    *outgoing.headers_mut() = reading::passed_headers(&head.headers, step.trust())?;
    let (content, content_type) = match kind {
        Kind::Plain => return Ok(outgoing),
        // A server that stores any POST would otherwise take a file under this name.
        Kind::GitFetch if !step.repositories.lock().contains(url.as_str()) => return Err(Reason::NotADownload),
        Kind::GitFetch => {
            let content = fetch_request::git(&read(body).await?, text(&head.headers, "content-encoding"))?;
            (content, "application/x-git-upload-pack-request")
        }
        Kind::LfsBatch => (fetch_request::lfs(&read(body).await?)?, "application/vnd.git-lfs+json"),
    };
    outgoing.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    *outgoing.body_mut() = Some(content.into());
    Ok(outgoing)
}

async fn read(body: &mut Incoming) -> Result<bytes::Bytes, Reason> {
    match Limited::new(body, fetch_request::LARGEST).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Reason::TooLarge),
        Err(_) => Err(Reason::NotADownload),
    }
}

async fn client(step: &Step, target: &Endpoint, source: Source, url: &Url) -> Result<reqwest::Client> {
    let upstream = step.rules.registries.upstream(target).unwrap_or_else(|| step.rules.upstream.clone());
    if source == Source::Registry {
        return upstream.client().cloned();
    }
    if let Some(known) = step.clients.lock().get(&url.origin()) {
        return Ok(known.clone());
    }
    let client = upstream.remote_client(url.scheme(), target).await?;
    step.clients.lock().insert(url.origin(), client.clone());
    Ok(client.clone())
}

/// Notes what the answer allows next: the target of a redirect, or a fetch from a git repository.
fn learn(step: &Step, source: Source, url: &Url, response: &Response<Body>) {
    let headers = response.headers();
    if response.status().is_redirection() && headers.contains_key(header::LOCATION) {
        let mut redirects = step.redirects.lock();
        let may_grant = source.is_registry() || redirects.grants(url);
        redirects.add(url, text(headers, "location"), may_grant);
    }
    if text(headers, "content-type").starts_with("application/x-git-upload-pack-advertisement")
        && let Some(repository) = url[..url::Position::AfterPath].strip_suffix("/info/refs")
    {
        let mut repositories = step.repositories.lock();
        if repositories.len() < MOST_REPOSITORIES {
            repositories.insert(format!("{repository}/git-upload-pack"));
        }
    }
}
