//! Chooses who answers a request that came to the session's port, or to a host that the gateway answers for.

use std::sync::Arc;

use async_trait::async_trait;
use atta_net::{Body, Handler, discard};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use serde_json::json;

use crate::forward::{forward, read_body};
use crate::provider::is_vertex;
use crate::refusal::{Refusal, answer};
use crate::renewal::{Asked, renew};
use crate::secrets::is_same;
use crate::session::Session;

pub(crate) const RENEWAL_PATH: &str = "/renew";
/// Google's libraries exchange their credentials for a token here.
pub const GOOGLE_TOKEN_HOST: &str = "oauth2.googleapis.com";

type Outcome = Result<Response<Body>, Refusal>;

pub(crate) struct Dispatcher {
    pub session: Arc<Session>,
    /// This is `None` for the session's own port.
    pub host: Option<String>,
}

#[async_trait]
impl Handler for Dispatcher {
    async fn handle(&self, request: Request<Incoming>) -> Response<Body> {
        let (session, (head, mut body)) = (&self.session, request.into_parts());
        let outcome = match &self.host {
            _ if session.ended.is_cancelled() => Err(Refusal::Credential),
            Some(host) => for_host(session, host, &head, &mut body).await,
            None => on_port(session, &head, &mut body).await,
        };
        match outcome {
            Ok(response) => response,
            Err(refusal) => {
                // The CLIs work without what they ask for with GET, so such a refusal is not worth a note.
                if refusal.is_noted() && head.method != Method::GET {
                    session.note(refusal.message());
                }
                discard(body).await;
                refusal.response()
            }
        }
    }
}

async fn read_renewal(body: &mut Incoming) -> Result<Asked, Refusal> {
    Ok(Asked::parse(&read_body(body, 1 << 20).await?))
}

async fn on_port(session: &Arc<Session>, head: &Parts, body: &mut Incoming) -> Outcome {
    let path = head.uri.path();
    if path == RENEWAL_PATH && head.method == Method::POST {
        return renew(session.clone(), head.headers.clone(), read_renewal(body).await?).await;
    }
    let (index, _) = path.strip_prefix('/').and_then(|path| path.split_once('/')).unwrap_or_default();
    let provider = index.parse().ok().and_then(|index: usize| session.providers.get(index));
    let provider = provider.ok_or_else(|| Refusal::for_path(&head.method, path))?;
    forward(session, provider, (&provider.base, &path[1 + index.len()..]), head, body).await
}

async fn for_host(session: &Arc<Session>, host: &str, head: &Parts, body: &mut Incoming) -> Outcome {
    let path = head.uri.path();
    if (host, path) == (GOOGLE_TOKEN_HOST, "/token") {
        let is_own = is_same(read_renewal(body).await?.refresh_token(), &session.placeholder);
        let grant = json!({"access_token": session.placeholder, "token_type": "Bearer", "expires_in": 86_400});
        return is_own.then(|| answer(StatusCode::OK, &grant)).ok_or(Refusal::Credential);
    }
    let mut renewals = session.logins().filter_map(|login| login.renewable.as_ref());
    if head.method == Method::POST && renewals.any(|own| own.url.host_str() == Some(host) && own.url.path() == path) {
        return renew(session.clone(), head.headers.clone(), read_renewal(body).await?).await;
    }
    let named = || session.providers.iter().filter(|provider| provider.hosts.iter().any(|own| own == host));
    let below_base = named().filter(|provider| provider.host() == host).filter_map(|provider| {
        Some((provider, path.strip_prefix(provider.path()).filter(|rest| rest.starts_with('/'))?))
    });
    if let Some((provider, rest)) = below_base.min_by_key(|(_, rest)| rest.len()) {
        return forward(session, provider, (&provider.base, rest), head, body).await;
    }
    // Vertex has a host for each region.
    let origin = format!("https://{host}").parse().ok().filter(|_| is_vertex(host));
    let (provider, origin) = named().next().zip(origin).ok_or_else(|| Refusal::for_path(&head.method, path))?;
    forward(session, provider, (&origin, path), head, body).await
}
