//! `[chat]`.

use serde::Deserialize;

use super::values::{Url, Variable};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Chat {
    pub slack: Option<Slack>,
    pub webhook: Option<Webhook>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Slack {
    pub webhook_env: Option<Variable>,
    pub token_env: Option<Variable>,
    pub channel: String,
    pub api_url: Option<Url>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url_env: Variable,
    pub secret_env: Option<Variable>,
}

impl Chat {
    pub(crate) fn is_configured(&self) -> bool {
        self.slack.is_some() || self.webhook.is_some()
    }

    /// The variables that hold its secrets.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = &str> {
        let slack = self.slack.iter().flat_map(|slack| [slack.webhook_env.as_ref(), slack.token_env.as_ref()]);
        let webhook = self.webhook.iter().flat_map(|webhook| [Some(&webhook.url_env), webhook.secret_env.as_ref()]);
        slack.chain(webhook).flatten().map(|name| name.0.as_str())
    }
}
