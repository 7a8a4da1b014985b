//! Where a session's requests go, and what the gateway adds to them.

use std::sync::Arc;

use anyhow::{Context, Result};
use atta_text::english;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::cloud::Cloud;
use crate::login::Login;

pub const VERTEX_HOST: &str = "aiplatform.googleapis.com";

#[derive(Clone, Default)]
pub enum Auth {
    /// The provider needs no key, or has it in a header or the query.
    #[default]
    Nothing,
    /// This key goes where the agent put the placeholder.
    Key(String),
    Cloud(Cloud),
    /// The CLI sends its own token, which the gateway checks and passes on.
    Login(Arc<Login>),
}

#[derive(Clone)]
pub struct Provider {
    pub(crate) base: Url,
    pub auth: Auth,
    pub(crate) headers: HeaderMap,
    pub(crate) query: Vec<(String, String)>,
    /// The gateway also answers in the name of these hosts, for programs that have no setting for their address.
    pub hosts: Vec<String>,
    /// On Vertex, requests may name only this project.
    pub project: Option<String>,
}

impl Provider {
    /// A login and a query in `url` become a header and parameters that only the gateway knows.
    pub fn new(url: &str, auth: Auth) -> Result<Self> {
        let url = url.trim();
        let whole = match url.contains("://") {
            true => url.to_owned(),
            false if url.starts_with("localhost") || url.starts_with("127.") => format!("http://{url}"),
            false => format!("https://{url}"),
        };
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
        let mut base = Url::parse(&whole).ok().filter(is_web).with_context(|| english!("gateway.bad_url"))?;
        let (query, mut headers) = (base.query_pairs().into_owned().collect(), HeaderMap::new());
        if !base.username().is_empty() || base.password().is_some() {
            let login = format!("{}:{}", base.username(), base.password().unwrap_or_default());
            let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
            headers.insert(header::AUTHORIZATION, format!("Basic {login}").parse()?);
        }
        let _ = (base.set_username(""), base.set_password(None));
        base.set_query(None);
        base.set_fragment(None);
        Ok(Self { base, auth, headers, query, hosts: Vec::new(), project: None })
    }

    /// Adds a header to each request, in place of the agent's own.
    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let parsed = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) = parsed.with_context(|| english!("gateway.bad_header"))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub fn add_parameter(&mut self, name: &str, value: &str) {
        self.query.push((name.to_owned(), value.to_owned()));
    }

    /// Lets the gateway answer in the name of the provider's own host, if that has the usual port and TLS.
    pub fn at_own_host(mut self) -> Self {
        let is_usual = self.base.scheme() == "https" && self.base.port().is_none();
        self.hosts.extend(self.base.domain().filter(|_| is_usual).map(str::to_owned));
        self
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.base.path().trim_end_matches('/')
    }

    /// Returns the values that the agent must never see, each with true if it is known to be a credential.
    pub(crate) fn hidden(&self) -> Vec<(String, bool)> {
        let is_credential = |name: &str| {
            let name = name.to_lowercase();
            ["key", "token", "auth", "secret", "password", "cookie", "sig"].iter().any(|word| name.contains(word))
        };
        let headers = self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let query = self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        // A scheme such as `Bearer` may come before the secret.
        let last_word = |value: &str| value.rsplit(' ').next().unwrap_or_default().to_owned();
        let named = headers.chain(query).filter(|(name, _)| *name != "api-version");
        let mut hidden: Vec<_> = named.map(|(name, value)| (last_word(value), is_credential(name))).collect();
        if let Auth::Key(key) = &self.auth {
            hidden.push((key.clone(), true));
        }
        hidden
    }

    /// Returns the credentials that the gateway adds.
    pub fn credentials(&self) -> impl Iterator<Item = String> {
        self.hidden().into_iter().filter_map(|(value, is_credential)| is_credential.then_some(value))
    }
}

pub fn is_vertex(host: &str) -> bool {
    host.ends_with(VERTEX_HOST) || (host.starts_with("aiplatform.") && host.ends_with(".rep.googleapis.com"))
}

pub fn vertex_host(location: &str) -> String {
    match location {
        "global" => VERTEX_HOST.to_owned(),
        "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
        _ => format!("{location}-{VERTEX_HOST}"),
    }
}
