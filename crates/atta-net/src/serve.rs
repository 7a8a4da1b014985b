//! Speaks HTTP with a command: as its proxy, or as a host that the command downloads from.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use atta_text::english;
use atta_text::host::{Endpoint, is_same_host, parse_host};
use futures_util::future::BoxFuture;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use url::Url;

use crate::authority::Authority;
use crate::body::{Body, explain, full};
use crate::forward::{self, Place};
use crate::refusal::{Reason, Refusal};
use crate::step::{Route, Step};
use crate::upstream::{Stream, connect_to_any};
use crate::{download, reading};

const TLS_HANDSHAKE: u8 = 0x16;
/// This is far above the limits for a download, so that a large request is recorded and gets an explanation.
const LARGEST_HEAD: u32 = 256 << 10;
/// This many bytes hold a method, a scheme and the longest host.
const LONGEST_START: usize = 320;

/// One connection of a command.
#[derive(Clone)]
pub(crate) struct Connection {
    pub step: Arc<Step>,
    pub place: Place,
}

impl Connection {
    pub async fn serve_proxy(self, stream: TcpStream) {
        let mut start = [0; LONGEST_START];
        let Ok(length) = stream.peek(&mut start).await else { return };
        let has_served = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_served.store(true, Ordering::Relaxed);
            let connection = self.clone();
            async move { Ok::<_, Infallible>(connection.proxy_request(request).await) }
        });
        let ending = http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await;
        // A request that is too large to parse names its host only in the bytes that were seen first.
        if ending.is_err_and(|error| error.is_parse_too_large())
            && !has_served.load(Ordering::Relaxed)
            && let Some(target) = named_at(&start[..length])
        {
            self.step.refusals.add(Refusal::of(&target, Reason::TooLarge));
        }
    }

    async fn proxy_request(self, request: Request<Incoming>) -> Response<Body> {
        let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
        let (target, scheme) = match uri.scheme_str() {
            _ if is_tunnel => (uri.authority().and_then(|authority| Endpoint::parse(authority.as_str())), ""),
            Some("http") => (named_in(&request, "http"), "http"),
            Some("https") => (named_in(&request, "https"), "https"),
            _ => (None, ""),
        };
        let Some(target) = target else {
            return explain(StatusCode::BAD_REQUEST, &english!("proxy.no_host"));
        };
        let answer = match is_tunnel {
            true => self.connect(&target, request).await,
            false => self.request(&target, scheme, request).await,
        };
        answer.unwrap_or_else(|error| self.step.fail(&target, &error))
    }

    async fn connect(&self, target: &Endpoint, request: Request<Incoming>) -> Result<Response<Body>> {
        let (step, near) = (&self.step, hyper::upgrade::on(request));
        let far: Box<dyn Stream> = match step.route(target).await? {
            Route::Refused(reason) => return Ok(step.refuse(target, reason)),
            Route::Listed => step.rules.upstream.connect(target).await?,
            Route::Own(address) => Box::new(connect_to_any(&[address], target.port).await?),
            Route::Handler(_) | Route::Download(_) => {
                let (connection, target) = (self.clone(), target.clone());
                step.spawn(async move {
                    if let Ok(near) = near.await {
                        connection.serve_host(Box::new(TokioIo::new(near)), target).await;
                    }
                });
                return Ok(Response::new(full("")));
            }
        };
        Ok(forward::tunnel(step, near, far, self.place.clone()))
    }

    /// Answers in the name of `target`, with or without TLS. Whatever the command sends, no other host is asked.
    pub fn serve_host(self, stream: Box<dyn Stream>, target: Endpoint) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Some(reason) = self.answer_as_host(stream, &target).await {
                self.step.refusals.add(Refusal::of(&target, reason));
            }
        })
    }

    /// Returns the reason if the connection as a whole was refused.
    async fn answer_as_host(&self, stream: Box<dyn Stream>, target: &Endpoint) -> Option<Reason> {
        let mut stream = BufReader::new(stream);
        let (stream, scheme, is_http2): (Box<dyn Stream>, _, _) = match *stream.fill_buf().await.ok()?.first()? {
            TLS_HANDSHAKE => {
                let config = Authority::shared().ok()?.server_config(&target.host).ok()?;
                self.step.refusals.greeted(target, false);
                let handshake = async {
                    let mut tls = TlsAcceptor::from(config).accept(stream).await?;
                    let has_spoken = !tls.fill_buf().await?.is_empty();
                    Ok(has_spoken.then_some(tls))
                };
                let tls = match handshake.await {
                    Ok(tls) => tls?,
                    Err(error) => return is_distrust(&error).then_some(Reason::Certificate),
                };
                self.step.refusals.greeted(target, true);
                let (name, protocol) = (tls.get_ref().1.server_name(), tls.get_ref().1.alpn_protocol());
                if name.is_some_and(|name| parse_host(name).is_none_or(|name| !is_same_host(&name, &target.host))) {
                    return Some(Reason::NotADownload);
                }
                let is_http2 = protocol == Some(b"h2");
                (Box::new(tls), "https", is_http2)
            }
            _ => (Box::new(stream), "http", false),
        };
        let (connection, target) = (self.clone(), target.clone());
        let service = service_fn(move |request| {
            let (connection, target) = (connection.clone(), target.clone());
            async move {
                let answer = connection.request(&target, scheme, request).await;
                Ok::<_, Infallible>(answer.unwrap_or_else(|error| connection.step.fail(&target, &error)))
            }
        });
        let ending = match is_http2 {
            true => {
                http2::Builder::new(TokioExecutor::new())
                    .max_header_list_size(LARGEST_HEAD)
                    .serve_connection(TokioIo::new(stream), service)
                    .await
            }
            false => http1::Builder::new().serve_connection(TokioIo::new(stream), service).await,
        };
        let error = ending.err().filter(hyper::Error::is_parse)?;
        Some(if error.is_parse_too_large() { Reason::TooLarge } else { Reason::NotADownload })
    }

    /// The route is chosen for each request, because the step's trust may have changed since the connection was made.
    async fn request(&self, target: &Endpoint, scheme: &str, request: Request<Incoming>) -> Result<Response<Body>> {
        let step = &self.step;
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        // Anything but a slash would continue the host's name.
        let mut url = Url::parse(&format!("{scheme}://{target}/{}", path.strip_prefix('/').unwrap_or(path)))?;
        match step.route(target).await? {
            Route::Refused(reason) => Ok(step.refuse_request(target, reason, request.into_body()).await),
            Route::Handler(handler) => Ok(handler.handle(request).await),
            Route::Listed => forward::request(step, url, request, self.place.clone()).await,
            Route::Own(address) => {
                let _ = url.set_ip_host(address);
                forward::request(step, url, request, self.place.clone()).await
            }
            Route::Download(_) if !names_only(&request, scheme, target) => {
                Ok(step.refuse_request(target, Reason::NotADownload, request.into_body()).await)
            }
            Route::Download(source) => download::answer(step, target, source, url, request).await,
        }
    }
}

fn endpoint(scheme: &str, authority: &str) -> Option<Endpoint> {
    Endpoint::of(&Url::parse(&format!("{scheme}://{authority}")).ok()?)
}

fn named_in(request: &Request<Incoming>, scheme: &str) -> Option<Endpoint> {
    endpoint(scheme, request.uri().authority()?.as_str())
}

/// Reads the host from the start of a request to a proxy.
fn named_at(start: &[u8]) -> Option<Endpoint> {
    let address = str::from_utf8(start.split(|byte| *byte == b' ').nth(1)?).ok()?;
    Endpoint::of(&Url::parse(address).ok()?)
}

/// A CDN would take another name in the `Host` header as the site to ask.
fn names_only(request: &Request<Incoming>, scheme: &str, target: &Endpoint) -> bool {
    let in_address = request.uri().authority().map_or("", |authority| authority.as_str());
    let mut names = [in_address, reading::text(request.headers(), "host")].into_iter().filter(|name| !name.is_empty());
    names.all(|name| endpoint(scheme, name).is_some_and(|named| is_same_host(&named.host, &target.host)))
}

/// Returns true if the client ended the handshake with an alert. A client that only hangs up may have lost interest.
fn is_distrust(error: &std::io::Error) -> bool {
    use rustls::AlertDescription::{CloseNotify, UserCanceled};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::AlertReceived(alert)) => ![CloseNotify, UserCanceled].contains(alert),
        // OpenSSL sends this alert without encryption in TLS 1.3.
        Some(rustls::Error::DecryptError) => true,
        _ => false,
    }
}
