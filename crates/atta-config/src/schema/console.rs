//! `[console]`.

use std::collections::BTreeMap;

use atta_text::english;
use serde::Deserialize;

use super::values::{Names, Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Console {
    /// The address at which people reach the console, if that is not the address that it listens on.
    pub url: Option<Origin>,
    pub proxy: Option<Proxy>,
    pub oidc: Option<Oidc>,
}

impl Console {
    /// Returns the variables that hold the console's secrets.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let proxy = self.proxy.iter().map(|proxy| &proxy.secret_env);
        proxy.chain(self.oidc.iter().map(|oidc| &oidc.client_secret_env)).map(|name| name.0.as_str())
    }
}

/// An OpenID Connect provider that signs people in. A person whom no list names gets no access.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: Issuer,
    #[serde(default = "Oidc::usual_client_id")]
    pub client_id: String,
    #[serde(default = "Oidc::usual_secret_env")]
    pub client_secret_env: Variable,
    #[serde(default = "Oidc::usual_groups_claim")]
    pub groups_claim: String,
    #[serde(default)]
    pub operators: Names,
    #[serde(default)]
    pub readers: Names,
    #[serde(default)]
    pub repos: BTreeMap<String, Members>,
}

impl Oidc {
    fn usual_client_id() -> String {
        "atta".to_owned()
    }

    fn usual_secret_env() -> Variable {
        Variable("ATTA_OIDC_SECRET".to_owned())
    }

    fn usual_groups_claim() -> String {
        "groups".to_owned()
    }
}

/// Each entry is a group, `user:` with a verified e-mail address, or `*` for everyone.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Members {
    pub operators: Names,
    pub readers: Names,
}

/// atta trusts what this address says about people, so nobody must be able to change that on its way.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Url")]
pub struct Issuer(pub String);

impl Issuer {
    pub fn is_safe(url: &str) -> bool {
        let url = url.to_lowercase();
        let is_local = |host: &&str| {
            let rest = url.strip_prefix("http://").and_then(|rest| rest.strip_prefix(host));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
        };
        url.starts_with("https://") || (!url.contains('@') && ["localhost", "127.0.0.1", "[::1]"].iter().any(is_local))
    }
}

impl TryFrom<Url> for Issuer {
    type Error = String;

    fn try_from(Url(url): Url) -> Result<Self, Self::Error> {
        Self::is_safe(&url).then_some(Self(url)).ok_or_else(|| english!("audit.oidc_plain"))
    }
}

/// A reverse proxy that signs people in.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub user_header: String,
    pub secret_env: Variable,
    /// The people who may act. `*` means everyone. All others may only read.
    #[serde(default)]
    pub operators: Names,
}

/// A scheme, a host and perhaps a port, in lower case.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Url")]
pub struct Origin(pub String);

impl TryFrom<Url> for Origin {
    type Error = String;

    fn try_from(Url(url): Url) -> Result<Self, Self::Error> {
        (url.matches('/').count() == 2).then(|| Self(url.to_lowercase())).ok_or_else(|| english!("config.console_path"))
    }
}

impl Origin {
    /// Returns true if a `Host` header names this origin. The port is ignored.
    pub fn is_host(&self, header: &str) -> bool {
        let name = |host: &str| host.split(':').next().unwrap_or_default().to_lowercase();
        self.0.rsplit('/').next().map(name) == Some(name(header))
    }
}
