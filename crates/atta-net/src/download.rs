//! Carries out a download: it checks the request, sends a new one in its place, and streams the answer back.

use anyhow::Result;
use atta_text::host::Endpoint;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use url::Url;

use crate::body::{Body, explain};
use crate::lock::lock;
use crate::reading::{self, Kind, text};
use crate::refusal::Reason;
use crate::step::{Source, Step};
use crate::{fetch_request, forward};

const MOST_REPOSITORIES: usize = 4096;

pub(crate) async fn answer(
    step: &Step,
    target: &Endpoint,
    source: Source,
    url: Url,
    request: Request<Incoming>,
) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let mut outgoing = match checked(step, source, &url, &head, body).await {
        Ok(outgoing) => outgoing,
        Err(Reason::NotADownload) if reading::is_optional(&head, &url) => {
            return Ok(explain(StatusCode::FORBIDDEN, "atta does not pass on an audit during an install"));
        }
        Err(reason) => return Ok(step.refuse(target, reason)),
    };
    let (mut sent_to, registries) = (url.clone(), &step.rules.registries);
    registries.prepare(&mut sent_to, outgoing.headers_mut());
    *outgoing.url_mut() = sent_to;

    let _turn = step.downloads.acquire().await?;
    let mut response = forward::send(&client(step, target, source, &url).await?, outgoing).await?;
    reading::drop_connection_headers(response.headers_mut());
    // A command cannot use another protocol or port that the host advertises.
    response.headers_mut().remove(header::ALT_SVC);
    if !step.trust().keeps_credentials() {
        // A session may stand for the credential that atta added.
        response.headers_mut().remove(header::SET_COOKIE);
    }
    let response = registries.answer(&url, response).await;
    learn(step, source, &url, &response);
    if source == Source::Base {
        step.rules.memory.remember(target).await?;
        lock(&step.remembered).insert(target.clone());
    }
    Ok(response)
}

/// Builds the request that may leave.
async fn checked(
    step: &Step,
    source: Source,
    url: &Url,
    head: &Parts,
    mut body: Incoming,
) -> Result<reqwest::Request, Reason> {
    if source == Source::Redirect && !lock(&step.redirects).grants(url) {
        return Err(Reason::NotListed);
    }
    // HTTP/2 may end a request without a body in a later, empty frame.
    let has_body = head.method == http::Method::POST
        || !body.is_end_stream() && Limited::new(&mut body, 0).collect().await.is_err();
    let kind = reading::classify(head, url, has_body, lock(&step.redirects).has(url))?;
    let mut outgoing = reqwest::Request::new(head.method.clone(), url.clone());
    *outgoing.headers_mut() = reading::passed_headers(&head.headers, step.trust())?;
    let (content, content_type) = match kind {
        Kind::Plain => return Ok(outgoing),
        // A server that stores any POST would otherwise take a file under this name.
        Kind::GitFetch if !lock(&step.repositories).contains(url.as_str()) => return Err(Reason::NotADownload),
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

async fn read(body: Incoming) -> Result<bytes::Bytes, Reason> {
    match Limited::new(body, fetch_request::LARGEST).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Reason::TooLarge),
        Err(_) => Err(Reason::NotADownload),
    }
}

async fn client(step: &Step, target: &Endpoint, source: Source, url: &Url) -> Result<reqwest::Client> {
    let upstream = &step.rules.upstream;
    if source == Source::Registry {
        return upstream.client().cloned();
    }
    if let Some(known) = lock(&step.clients).get(&url.origin()) {
        return Ok(known.clone());
    }
    let client = upstream.remote_client(url.scheme(), target).await?;
    lock(&step.clients).insert(url.origin(), client.clone());
    Ok(client.clone())
}

/// Notes what the answer allows next: the target of a redirect, or a fetch from a git repository.
fn learn(step: &Step, source: Source, url: &Url, response: &Response<Body>) {
    let headers = response.headers();
    if response.status().is_redirection() && headers.contains_key(header::LOCATION) {
        let mut redirects = lock(&step.redirects);
        let may_grant = source == Source::Registry || redirects.grants(url);
        redirects.add(url, text(headers, "location"), may_grant);
    }
    if text(headers, "content-type").starts_with("application/x-git-upload-pack-advertisement")
        && let Some(repository) = url[..url::Position::AfterPath].strip_suffix("/info/refs")
    {
        let mut repositories = lock(&step.repositories);
        if repositories.len() < MOST_REPOSITORIES {
            repositories.insert(format!("{repository}/git-upload-pack"));
        }
    }
}
