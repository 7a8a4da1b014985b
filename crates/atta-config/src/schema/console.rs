//! `[console]`.

use atta_text::english;
use serde::Deserialize;

use super::values::{Names, Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Console {
    /// The address at which people reach the console, if that is not the address that it listens on.
    pub url: Option<Origin>,
    pub proxy: Option<Proxy>,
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
