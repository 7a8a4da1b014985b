//! Checks one request to a model, sends it to the provider, and streams the reply back.

use std::sync::Arc;
use std::time::Duration;

use atta_net::{Body, BoxError};
use bytes::Bytes;
use futures_util::stream::poll_fn;
use http::request::Parts;
use http::{Response, header};
use http_body_util::{BodyExt, LengthLimitError, Limited, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use crate::credential::{Outgoing, exchange};
use crate::inspect::{Asked, ask_for_usage, inspect};
use crate::ledger::Entry;
use crate::meter::{BYTES_IN_A_TOKEN, Meter, Tokens, Used};
use crate::provider::{Auth, Provider};
use crate::refusal::Refusal;
use crate::reply::{Reader, passed_headers};
use crate::route::{self, Kind};
use crate::secrets::Secrets;
use crate::session::Session;

pub(crate) const LARGEST_REQUEST: usize = 64 << 20;
/// This much output is reserved for a request that sets no limit.
const USUAL_MOST_OUTPUT: u64 = 64_000;
/// The usage comes last, so the gateway reads on for this long after the agent has hung up.
const AFTER_HANG_UP: Duration = Duration::from_secs(5);
/// This provider always sends the usage, and has rejected requests that ask for it.
const SENDS_USAGE_UNASKED: &str = "api.mistral.ai";

type Chunks = mpsc::Sender<Result<Frame<Bytes>, BoxError>>;

/// A request that has passed every check.
struct Call {
    request: reqwest::Request,
    hidden: Vec<(String, bool)>,
    /// A request that costs nothing has no entry.
    entry: Option<Entry>,
    meter: Meter,
    hides_usage: bool,
}

pub(crate) async fn read_body(body: &mut Incoming, most: usize) -> Result<Bytes, Refusal> {
    let too_large = Refusal::TooLarge { mib: most >> 20 };
    if body.size_hint().lower() > most as u64 {
        return Err(too_large);
    }
    match Limited::new(body, most).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large),
        Err(_) => Err(Refusal::Malformed),
    }
}

/// `path` is the part of the request's path that follows `base`.
pub(crate) async fn forward(
    session: &Arc<Session>,
    provider: &Provider,
    (base, path): (&Url, &str),
    head: &Parts,
    body: &mut Incoming,
) -> Result<Response<Body>, Refusal> {
    if head.headers.get(header::UPGRADE).is_some_and(|kind| kind.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Refusal::Upgrade);
    }
    let route = route::find(provider, base, &head.method, path)?;
    let query = route::parameters(head.uri.query().unwrap_or_default())?;
    let Outgoing { mut headers, query } = exchange(provider, &session.placeholder, &head.headers, query)?;
    if head.headers.get_all(header::CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
        return Err(Refusal::Compressed);
    }

    let size = body.size_hint().upper().unwrap_or(u64::MAX).min(LARGEST_REQUEST as u64);
    let memory = session.memory.acquire_many(size as u32).await.map_err(|_| Refusal::Credential)?;
    let mut body = read_body(body, LARGEST_REQUEST).await?;
    let asked = match route.kind {
        Kind::List if body.is_empty() => Asked::default(),
        Kind::List => return Err(Refusal::Malformed),
        Kind::Generate | Kind::Chat | Kind::Count => inspect(&body, route.model.as_deref())?,
    };
    let hides_usage = route.kind == Kind::Chat && asked.streams_without_usage && provider.host() != SENDS_USAGE_UNASKED;
    if hides_usage {
        body = ask_for_usage(&body)?.into();
    }
    let (input, output) = (body.len() as u64 / BYTES_IN_A_TOKEN, asked.most_output.unwrap_or(USUAL_MOST_OUTPUT));
    let most = Used { asked: asked.model, tokens: Tokens { input, output, ..Tokens::default() }, ..Used::default() };
    let entry = match route.kind {
        Kind::Generate | Kind::Chat => Some(session.ledger.admit(&most).await?),
        Kind::Count | Kind::List => None,
    };

    let (mut url, mut hidden) = (route.url, provider.hidden());
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    if let Auth::Cloud(cloud) = &provider.auth {
        let signed = cloud.sign(&head.method, &url, &body).await.map_err(|error| {
            entry.iter().for_each(Entry::record_nothing);
            Refusal::Unsigned(atta_text::headline(&error.to_string(), 200))
        })?;
        let tokens =
            ["authorization", "x-amz-security-token"].iter().filter_map(|name| signed.get(*name)?.to_str().ok());
        hidden.extend(tokens.map(|token| (token.trim_start_matches("Bearer ").to_owned(), true)));
        headers.extend(signed);
    }
    let meter = Meter::new(most.asked, body.len());
    let mut request = reqwest::Request::new(head.method.clone(), url);
    (*request.headers_mut(), *request.body_mut()) = (headers, (route.kind != Kind::List).then(|| body.into()));

    // The call has a task of its own, because the provider charges for it even if the agent hangs up.
    let (started, start) = oneshot::channel();
    let held = memory.num_permits();
    memory.forget();
    session.spawn(Call { request, hidden, entry, meter, hides_usage }.run(session.clone(), held, started));
    start.await.unwrap_or(Err(Refusal::Credential))
}

impl Call {
    async fn run(
        self,
        session: Arc<Session>,
        held: usize,
        mut started: oneshot::Sender<Result<Response<Body>, Refusal>>,
    ) {
        let Self { request, hidden, entry, meter, hides_usage } = self;
        let host = request.url().host_str().unwrap_or_default().to_owned();
        let sent = tokio::select! {
            sent = async { anyhow::Ok(session.upstream.client()?.execute(request).await?) } => Some(sent),
            () = given_up(started.closed()) => None,
        };
        session.memory.add_permits(held);
        // The provider may charge for a request that the agent no longer waits for.
        let Some(sent) = sent else { return entry.iter().for_each(|entry| entry.record(meter.reading())) };
        let unreachable = |error| Refusal::unreachable(&host, &error);
        let reply = match sent {
            Ok(reply) => reply,
            Err(error) => {
                // The provider may have worked on a request that it never answered.
                let is_unsent = error.downcast_ref::<reqwest::Error>().is_none_or(reqwest::Error::is_connect);
                entry.iter().filter(|_| is_unsent).for_each(Entry::record_nothing);
                return drop(started.send(Err(unreachable(error))));
            }
        };
        let (status, for_errors) = (reply.status(), Secrets::for_errors(&hidden));
        let entry = entry.inspect(|entry| match status.is_success() {
            true => entry.record(meter.reading()),
            false => entry.record_nothing(),
        });
        if status.is_redirection() {
            return drop(started.send(Err(Refusal::Redirected { host: host.clone() })));
        }
        let headers = passed_headers(reply.headers(), &for_errors);
        let secrets = if status.is_success() { Secrets::for_answers(&hidden) } else { for_errors };
        let mut reader = match Reader::new(reply.headers(), meter, secrets) {
            Ok(reader) => reader,
            Err(error) => return drop(started.send(Err(unreachable(error)))),
        };
        reader.hides_usage = hides_usage;
        let (chunks, mut unsent) = mpsc::channel(16);
        let mut response = Response::new(StreamBody::new(poll_fn(move |context| unsent.poll_recv(context))).boxed());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        drop(started.send(Ok(response)));

        tokio::select! {
            relayed = relay(reply, reader, entry.filter(|_| status.is_success()), &chunks) => {
                // The error cuts the agent's connection, so the agent does not take a part for the whole.
                if let Err(error) = relayed {
                    drop(chunks.send(Err(error.root_cause().to_string().into())).await);
                }
            }
            () = given_up(chunks.closed()) => {}
        }
    }
}

async fn given_up(hung_up: impl Future<Output = ()>) {
    hung_up.await;
    tokio::time::sleep(AFTER_HANG_UP).await;
}

/// Each count is recorded before the agent sees its event, so it is known however soon the agent then ends.
async fn relay(
    mut reply: reqwest::Response,
    mut reader: Reader,
    entry: Option<Entry>,
    chunks: &Chunks,
) -> anyhow::Result<()> {
    loop {
        let chunk = reply.chunk().await?;
        let passed = match &chunk {
            Some(bytes) => reader.push(bytes)?,
            None => reader.finish(),
        };
        entry.iter().for_each(|entry| entry.record(reader.meter.reading()));
        if !passed.is_empty() {
            drop(chunks.send(Ok(Frame::data(passed.into()))).await);
        }
        if chunk.is_none() {
            return Ok(());
        }
    }
}
