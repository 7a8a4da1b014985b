//! Notifies people that a run needs them or is done.

mod interface;
mod slack;
mod webhook;

use std::sync::Arc;

use atta_config::mistake;
use atta_text::english;
use atta_wire::Problem;

pub use self::interface::{Chat, Notice};
use crate::{Environment, Pace, Result, Throttle};

/// A chat and its name. Deliveries are stored under the name, so it must not change.
pub type Destination = (&'static str, Result<Arc<dyn Chat>, Problem>);

/// This type has no `Debug`, because each variant contains a secret.
#[derive(Clone)]
pub enum Settings {
    SlackWebhook { url: String },
    SlackBot { token: String, channel: String, api_url: Option<String> },
    Webhook { url: String, secret: Option<String> },
}

/// Checks the settings. No request is sent.
pub fn connect(settings: Settings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Chat>> {
    Ok(match settings {
        Settings::SlackWebhook { url } => Arc::new(slack::Incoming::new(&url, throttle)?),
        Settings::SlackBot { token, channel, api_url } => Arc::new(slack::Bot::new(token, channel, api_url, throttle)?),
        Settings::Webhook { url, secret } => Arc::new(webhook::Webhook::new(&url, secret, throttle)?),
    })
}

/// Connects to each chat of `[chat]`. A mistake in one leaves the others usable.
pub fn from_config(table: &atta_config::Chat, environment: Environment) -> Vec<Destination> {
    let secret = environment.secret;
    let slack = table.slack.iter().map(|slack| match (&slack.webhook_env, &slack.token_env) {
        (Some(name), None) => Ok(Settings::SlackWebhook { url: secret(&name.0, "chat.slack")? }),
        (None, Some(name)) if !slack.channel.is_empty() => Ok(Settings::SlackBot {
            token: secret(&name.0, "chat.slack")?,
            channel: slack.channel.clone(),
            api_url: slack.api_url.clone().map(|url| url.0),
        }),
        _ => Err(mistake(english!("connector.slack_incomplete"))),
    });
    let webhook = table.webhook.iter().map(|webhook| {
        let signed_with = webhook.secret_env.as_ref().map(|name| secret(&name.0, "chat.webhook")).transpose()?;
        Ok(Settings::Webhook { url: secret(&webhook.url_env.0, "chat.webhook")?, secret: signed_with })
    });
    let open = |settings: Settings| {
        let (Settings::SlackWebhook { url: credential }
        | Settings::SlackBot { token: credential, .. }
        | Settings::Webhook { url: credential, .. }) = &settings;
        let throttle = (environment.throttle)(credential, Pace::default());
        connect(settings, throttle).map_err(mistake)
    };
    let named = slack.map(|settings| ("slack", settings)).chain(webhook.map(|settings| ("webhook", settings)));
    named.map(|(name, settings)| (name, settings.and_then(open))).collect()
}
