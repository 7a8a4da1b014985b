//! Where a repository is, and how atta signs in to its forge.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use atta_config::{ForgeKind, mistake};
use atta_text::english;
use atta_wire::Problem;

use crate::{Environment, Pace, Throttle};

/// github.com allows 80 requests that create content in a minute.
const GITHUB_PACE: Pace = Pace { every: Duration::from_secs(1), burst: 15, reads_too: false };

#[derive(Debug, Clone)]
pub struct Settings {
    pub kind: ForgeKind,
    /// The web root, with its sub-path if it has one.
    pub url: String,
    /// The root of the REST API, if it is not in the usual place.
    pub api_url: Option<String>,
    /// A path such as `team/shop`. On GitLab it may have more than two parts.
    pub repo: String,
    pub credential: Credential,
}

#[derive(Clone)]
pub enum Credential {
    Token(String),
    /// A GitHub App's id or client id, and its key as PKCS#1 or PKCS#8.
    App {
        id: String,
        private_key_pem: String,
    },
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Token(_) => f.write_str("Token(..)"),
            Self::App { id, .. } => f.debug_struct("App").field("id", id).finish_non_exhaustive(),
        }
    }
}

pub fn no_forge() -> Problem {
    Problem::new(english!("connector.no_forge"), english!("connector.no_forge_hint"))
}

impl Settings {
    pub fn from_config(table: &atta_config::Forge, environment: Environment) -> Result<Self, Problem> {
        let secret = |name| (environment.secret)(name, "forge");
        let credential = match (&table.app_id, &table.app_key_env) {
            (Some(id), Some(key)) => Credential::App {
                id: id.as_str().map_or_else(|| id.to_string(), str::to_owned),
                private_key_pem: secret(&key.0)?,
            },
            (None, None) => Credential::Token(secret(table.token_env())?),
            _ => return Err(mistake(english!("connector.app_incomplete"))),
        };
        Ok(Self {
            kind: table.kind,
            url: table.url().ok_or_else(|| mistake(english!("connector.forge_needs_url")))?.to_owned(),
            api_url: table.api_url.clone().map(|url| url.0),
            repo: table.repo().to_owned(),
            credential,
        })
    }

    pub fn throttle(&self, environment: Environment) -> Arc<dyn Throttle> {
        let (Credential::Token(credential) | Credential::App { id: credential, .. }) = &self.credential;
        let pace = if Some(&*self.url) == ForgeKind::Github.public_url() { GITHUB_PACE } else { Pace::default() };
        (environment.throttle)(&format!("{} {credential}", self.url), pace)
    }

    pub(crate) fn root(&self) -> &str {
        self.url.trim().trim_end_matches('/')
    }

    pub(crate) fn api(&self) -> String {
        if let Some(api) = &self.api_url {
            return api.trim().trim_end_matches('/').to_owned();
        }
        let root = self.root().to_lowercase();
        match self.kind {
            ForgeKind::Github if root == "https://github.com" || root.ends_with(".ghe.com") => {
                root.replacen("://", "://api.", 1)
            }
            ForgeKind::Github => format!("{}/api/v3", self.root()),
            ForgeKind::Gitlab => format!("{}/api/v4", self.root()),
            ForgeKind::Gitea => format!("{}/api/v1", self.root()),
        }
    }

    pub(super) fn clone_url(&self) -> String {
        format!("{}/{}.git", self.root(), super::common::encode_path(&self.repo))
    }
}
