//! Passes on what needs no check: tunnels and plain requests to listed hosts and to the step's own servers.

use anyhow::{Result, ensure};
use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use crate::body::{Body, BoxError, full};
use crate::reading::drop_connection_headers;
use crate::step::Step;
use crate::upstream::Stream;

const BUFFER: usize = 64 << 10;

/// A place among the step's connections. A tunnel keeps it after the HTTP part of its connection has ended.
pub(crate) type Place = std::sync::Arc<OwnedSemaphorePermit>;

/// Returns the answer as a stream.
pub(crate) async fn send(client: &reqwest::Client, request: reqwest::Request) -> Result<Response<Body>> {
    let response = client.execute(request).await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    ensure!(status != StatusCode::PROXY_AUTHENTICATION_REQUIRED, "the corporate proxy answered {status}");
    let mut response = Response::from(response).map(|body| body.map_err(BoxError::from).boxed());
    *response.version_mut() = Version::HTTP_11;
    Ok(response)
}

/// Joins the command's connection to `far`, once the command has had the answer.
pub(crate) fn tunnel(step: &Step, near: OnUpgrade, mut far: Box<dyn Stream>, place: Place) -> Response<Body> {
    step.spawn(async move {
        let (_place, mut near) = (place, TokioIo::new(near.await.ok()?));
        tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER, BUFFER).await.ok()
    });
    Response::new(full(""))
}

/// Passes on a whole request, with an upgrade if the host agrees to one.
pub(crate) async fn request(
    step: &Step,
    url: Url,
    mut request: Request<Incoming>,
    place: Place,
) -> Result<Response<Body>> {
    let near = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let mut outgoing = reqwest::Request::new(head.method, url);
    let headers = outgoing.headers_mut();
    *headers = head.headers.clone();
    drop_connection_headers(headers);
    headers.extend(head.headers.get(header::HOST).map(|host| (header::HOST, host.clone())));
    if let Some(protocol) = head.headers.get(header::UPGRADE).filter(|protocol| *protocol != "h2c") {
        headers
            .extend([(header::UPGRADE, protocol.clone()), (header::CONNECTION, HeaderValue::from_static("upgrade"))]);
    }
    *outgoing.body_mut() = (!body.is_end_stream()).then(|| reqwest::Body::wrap(body));
    let mut response = send(step.rules.upstream.client()?, outgoing).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let far = hyper::upgrade::on(&mut response).await?;
        tunnel(step, near, Box::new(TokioIo::new(far)), place);
    } else {
        drop_connection_headers(response.headers_mut());
    }
    Ok(response)
}
