//! GitHub, GitLab and Gitea (or Forgejo) behind one trait.

mod address;
pub(crate) mod common;
mod gitea;
mod github;
mod gitlab;
mod interface;
mod model;
mod pictures;
mod settings;
pub mod webhook;

use std::sync::Arc;

pub use atta_config::ForgeKind;

use atta_text::english;

pub use self::address::{Remote, issue_number, probe, recognise};
pub(crate) use self::gitlab::wire::body as without_quick_actions;
pub use self::interface::Forge;
pub use self::model::*;
pub use self::settings::{Credential, Settings, no_forge};
use crate::http::Client;
use crate::{Error, Result, Throttle};

/// Checks the settings. No request is sent.
pub fn connect(settings: Settings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Forge>> {
    Ok(connect_with_client(&settings, throttle)?.0)
}

/// Also returns the client, so that the tracker can share it and a GitHub App's token.
pub(crate) fn connect_with_client(
    settings: &Settings,
    throttle: Arc<dyn Throttle>,
) -> Result<(Arc<dyn Forge>, Arc<Client>)> {
    fn both<F: Forge + 'static>(forge: F, http: fn(&F) -> &Arc<Client>) -> (Arc<dyn Forge>, Arc<Client>) {
        let http = http(&forge).clone();
        (Arc::new(forge), http)
    }
    let Settings { kind, repo, .. } = settings;
    let parts: Vec<_> = repo.split('/').collect();
    if parts.len() < 2
        || (parts.len() > 2 && *kind != ForgeKind::Gitlab)
        || parts.iter().any(|part| matches!(*part, "" | "." | ".."))
    {
        return Err(Error::Refused(english!("connector.bad_repository", repo = format!("{repo:?}"))));
    }
    Ok(match (kind, &settings.credential) {
        (ForgeKind::Github, _) => both(github::Github::new(settings, throttle)?, |forge| &forge.http),
        (ForgeKind::Gitlab, Credential::Token(token)) => {
            both(gitlab::Gitlab::new(settings, token, throttle)?, |forge| &forge.http)
        }
        (ForgeKind::Gitea, Credential::Token(token)) => {
            both(gitea::Gitea::new(settings, token, throttle)?, |forge| &forge.http)
        }
        (ForgeKind::Gitlab | ForgeKind::Gitea, Credential::App { .. }) => {
            return Err(Error::Credential(english!("connector.apps_only_on_github")));
        }
    })
}
