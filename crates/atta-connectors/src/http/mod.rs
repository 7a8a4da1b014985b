//! The HTTP client of all connectors. It sends a credential only to the origin that the client was made for. It never
//! repeats a request, except once with a renewed token after a 401.

mod cache;
mod limits;
mod paging;
mod reply;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use atta_text::english;
use jiff::Timestamp;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, IF_NONE_MATCH};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use self::cache::Cache;
pub(crate) use self::limits::mentioned_in_errors as limited_in_errors;
pub(crate) use self::paging::ALL;
pub use self::reply::Reply;
use crate::json::typed;
use crate::{Error, Result, Throttle};

const MOST_REDIRECTS: usize = 5;
const LARGEST_REPLY: usize = 32 << 20;
/// GitHub takes recordings of this size.
pub(crate) const LARGEST_FILE: usize = 100 << 20;

/// Percent-encodes a text as one segment of a path, or as one value of a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[async_trait]
pub trait Secret: Send + Sync {
    async fn reveal(&self) -> Result<String>;
    /// Reports that the service rejected `used`. Returns true if the next `reveal` returns another value.
    async fn discard(&self, _used: &str) -> bool {
        false
    }
}

#[async_trait]
impl Secret for String {
    async fn reveal(&self) -> Result<String> {
        Ok(self.trim().to_owned())
    }
}

pub struct Request {
    pub method: Method,
    /// The path follows the base URL. Text from outside must go through [`encode`].
    pub path: String,
    pub body: Option<Vec<u8>>,
    pub headers: HeaderMap,
    pub write: bool,
    /// Set this if the service answers in plain text. Only the end of a long reply is kept, and errors need not be
    /// JSON.
    pub plain: bool,
    /// A longer reply is an error.
    pub most_bytes: usize,
}

impl Request {
    pub fn new(method: Method, path: &str) -> Self {
        let write = method != Method::GET;
        let (path, headers) = (path.to_owned(), HeaderMap::new());
        Self { method, path, body: None, headers, write, plain: false, most_bytes: LARGEST_REPLY }
    }

    /// Makes a POST of a form with one file.
    pub fn upload(path: &str, field: &str, name: &str, bytes: &[u8]) -> Self {
        let (boundary, name) = (atta_wire::digest(bytes), name.replace(['"', '\\', '\r', '\n'], "_"));
        let head =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"; filename=\"{name}\"\r\n\r\n");
        let mut request = Self::new(Method::POST, path);
        request.body = Some([head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat());
        let kind = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
        request.headers.extend(kind.map(|kind| (CONTENT_TYPE, kind)));
        request
    }

    pub fn json(method: Method, path: &str, body: &Value) -> Self {
        Self { body: Some(crate::json::ascii(body).into_bytes()), ..Self::new(method, path) }
    }
}

pub struct Client {
    service: &'static str,
    base: Url,
    secret_url: bool,
    headers: HeaderMap,
    credential: Option<(&'static str, &'static str, Arc<dyn Secret>)>,
    throttle: Arc<dyn Throttle>,
    /// The number of consecutive rate-limit errors. Each doubles the wait if the service states none.
    strikes: AtomicU32,
    cache: Mutex<Cache>,
    transport: reqwest::Client,
}

impl Client {
    /// `service` is the name that messages use for the service.
    pub fn new(service: &'static str, base: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let base = Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| Error::Refused(english!("connector.bad_address", service)))?;
        Ok(Self {
            transport: transport::build(&base)?,
            service,
            base,
            secret_url: false,
            headers: HeaderMap::new(),
            credential: None,
            throttle,
            strikes: AtomicU32::new(0),
            cache: Mutex::default(),
        })
    }

    pub fn credential(self, header: &'static str, prefix: &'static str, secret: Arc<dyn Secret>) -> Self {
        Self { credential: Some((header, prefix, secret)), ..self }
    }

    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    /// Keeps the URL out of messages, because the URL is the credential.
    pub fn secret_url(self) -> Self {
        Self { secret_url: true, ..self }
    }

    /// Makes a conditional request if the service gave an ETag before.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(&Request::new(Method::GET, path)).await?.json()
    }

    pub async fn get_as<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        typed(self.get(path).await?)
    }

    pub async fn write_as<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        typed(self.write(method, path, body).await?)
    }

    /// Returns the end of a plain-text reply of any length.
    pub async fn tail(&self, path: &str) -> Result<String> {
        Ok(self.send(&Request { plain: true, ..Request::new(Method::GET, path) }).await?.text())
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.send(&Request::json(method, path, body)).await?.json()
    }

    /// Tries a permission with a write that is invalid, so that nothing changes. Returns the cause if it is missing.
    pub async fn forbids(&self, method: Method, path: &str, invalid: &Value) -> Result<Option<String>> {
        match self.write(method, path, invalid).await {
            Err(Error::Forbidden(cause)) => Ok(Some(cause)),
            Err(error) if !error.is_declined() => Err(error),
            Ok(_) | Err(_) => Ok(None),
        }
    }

    pub async fn send(&self, request: &Request) -> Result<Reply> {
        self.send_to(self.url(&request.path)?, request).await
    }

    pub fn owns(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| url.origin() == self.base.origin())
    }

    /// Downloads a file by its full URL, which must be on the client's origin.
    pub async fn download(&self, url: &str) -> Result<Vec<u8>> {
        let url = Url::parse(url).ok().filter(|url| url.origin() == self.base.origin());
        let url = url.ok_or_else(|| Error::Refused(english!("connector.file_elsewhere", service = self.service)))?;
        Ok(self.send_to(url, &Request { most_bytes: LARGEST_FILE, ..Request::new(Method::GET, "") }).await?.body.into())
    }

    /// Sends a GET without the credential, and returns the reply whatever its status is.
    pub async fn peek(&self, path: &str) -> Result<Reply> {
        self.follow(self.url(path)?, &Request::new(Method::GET, path), None, None).await
    }

    /// Reports a rate-limit error to the throttle. Call this also for one that came with status 200.
    pub async fn limited(&self, reply: &Reply) -> Error {
        let until = limits::wait(&reply.headers, Timestamp::now(), self.strikes.fetch_add(1, Ordering::Relaxed));
        self.throttle.hold(until, limits::exhausted(&reply.headers)).await;
        Error::Limited { until }
    }

    fn url(&self, path: &str) -> Result<Url> {
        if path.is_empty() {
            return Ok(self.base.clone());
        }
        // A segment `.` or `..` would lead to another resource, even if it were percent-encoded.
        let climbs = path.split('?').next().unwrap_or_default().split('/').any(|part| matches!(part, "." | ".."));
        let url = Url::parse(&format!("{}{path}", self.base.as_str().trim_end_matches('/'))).ok();
        url.filter(|_| !climbs)
            .ok_or_else(|| Error::NotFound(english!("connector.bad_path", service = self.service, path)))
    }

    async fn send_to(&self, url: Url, request: &Request) -> Result<Reply> {
        let cacheable = request.method == Method::GET && !request.plain && request.most_bytes <= LARGEST_REPLY;
        let cached = cacheable.then(|| self.cache.lock().get(url.as_str())).flatten();
        let etag = cached.as_ref().and_then(|cached| cached.headers.get("etag"));
        let mut renewed = false;
        let (reply, token) = loop {
            let secret = self.credential.as_ref().map(|(_, _, secret)| secret);
            let token = match secret {
                Some(secret) => Some(secret.reveal().await?),
                None => None,
            };
            let reply = self.follow(url.clone(), request, token.as_deref(), etag).await;
            let status = reply.as_ref().map_or("unreachable".to_owned(), |reply| {
                if limits::refused(reply) { "limited".to_owned() } else { format!("{}xx", reply.status / 100) }
            });
            metrics::counter!("atta_connector_requests_total", "service" => self.service.to_lowercase(), "status" => status).increment(1);
            let reply = reply?;
            match (secret, &token) {
                (Some(secret), Some(used)) if reply.status == 401 && !renewed && secret.discard(used).await => {
                    renewed = true;
                }
                _ => break (reply, token),
            }
        };
        if limits::refused(&reply) {
            return Err(self.limited(&reply).await);
        }
        if let Some(until) = limits::used_up(&reply.headers, Timestamp::now()) {
            self.throttle.hold(until, limits::exhausted(&reply.headers)).await;
        }
        let reply = match (reply.status, cached) {
            (304, Some(cached)) => Reply { status: 304, ..cached },
            (200..300, _) => reply,
            _ => {
                let said = if self.secret_url { reply.code(url.as_str()) } else { reply.complaint(token.as_deref()) };
                let what = english!(
                    "connector.failed_request",
                    request = self.describe(&url, request),
                    status = reply.status,
                    said
                );
                return Err(reply.refusal(what, request.plain));
            }
        };
        if cacheable && reply.status == 200 && reply.headers.contains_key("etag") {
            self.cache.lock().put(url.as_str(), &reply);
        }
        // Reads still work while writes are limited, so only a successful write resets the count.
        if request.write && !limits::mentioned_in_errors(&reply) {
            self.strikes.store(0, Ordering::Relaxed);
        }
        Ok(reply)
    }

    async fn follow(
        &self,
        mut url: Url,
        request: &Request,
        token: Option<&str>,
        etag: Option<&HeaderValue>,
    ) -> Result<Reply> {
        let what = self.describe(&url, request);
        for _ in 0..=MOST_REDIRECTS {
            let home = url.origin() == self.base.origin();
            let mut sending = self.transport.request(request.method.clone(), url.clone());
            if home {
                self.throttle.admit(request.write, limits::allowance_for(url.path())).await?;
                sending = sending.headers(self.headers_for(request, token, etag)?);
            }
            if let Some(body) = &request.body {
                sending = sending.body(body.clone());
            }
            let reply = transport::exchange(sending, request.plain, request.most_bytes).await;
            let reply = reply.map_err(|cause| Error::Down(format!("{what} failed: {cause}")))?;
            let next = reply.header("location").and_then(|location| url.join(location).ok());
            let Some(next) = next.filter(|_| matches!(reply.status, 301..=303 | 307 | 308)) else {
                // Another host's refusal says nothing about atta's credential or rate limit.
                if !home && matches!(reply.status, 401 | 403 | 429) {
                    return Err(Error::Down(english!("connector.other_host", what, status = reply.status)));
                }
                return Ok(reply);
            };
            // Only 307 and 308 promise that a write did not take effect.
            let repeatable =
                request.method == Method::GET || (reply.status >= 307 && next.origin() == self.base.origin());
            if !repeatable || (url.scheme() == "https" && next.scheme() != "https") {
                return Err(Error::Refused(english!("connector.redirected", what)));
            }
            url = next;
        }
        Err(Error::Down(english!("connector.redirected_too_often", what)))
    }

    fn headers_for(&self, request: &Request, token: Option<&str>, etag: Option<&HeaderValue>) -> Result<HeaderMap> {
        let mut headers = self.headers.clone();
        if request.body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        headers.extend(request.headers.clone());
        headers.extend(etag.map(|etag| (IF_NONE_MATCH, etag.clone())));
        if let (Some((name, prefix, _)), Some(token)) = (&self.credential, token) {
            let mut value = HeaderValue::try_from(format!("{prefix}{token}"))
                .map_err(|_| Error::Credential(english!("connector.bad_token", service = self.service)))?;
            value.set_sensitive(true);
            headers.insert(*name, value);
        }
        Ok(headers)
    }

    fn describe(&self, url: &Url, request: &Request) -> String {
        let Self { service, secret_url, .. } = self;
        if *secret_url {
            return english!("connector.some_request", service);
        }
        english!(
            "connector.request",
            method = request.method,
            path = url.path(),
            service,
            host = url.host_str().unwrap_or_default()
        )
    }
}
