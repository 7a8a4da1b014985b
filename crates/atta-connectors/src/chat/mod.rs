//! Telling people that a run needs them, or is done.

mod slack;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Result, Throttle};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// The same each time this notice is sent, so that a receiver can drop repeats.
    pub key: String,
    /// Such as "question", "approval", "stopped", "failed" or "ready".
    pub kind: String,
    pub repo: String,
    pub run: String,
    pub title: String,
    pub text: String,
    pub url: Option<String>,
    /// Slack user ids. Nobody else is pinged.
    pub mentions: Vec<String>,
}

#[async_trait]
pub trait Chat: Send + Sync {
    async fn post(&self, notice: &Notice) -> Result<()>;
}

/// Not `Debug`: each holds a secret.
#[derive(Clone)]
pub enum Settings {
    SlackWebhook { url: String },
    SlackBot { token: String, channel: String, api_url: Option<String> },
    Webhook { url: String, secret: Option<String> },
}

/// Sends nothing yet.
pub fn connect(settings: Settings, throttle: Arc<dyn Throttle>) -> Result<Arc<dyn Chat>> {
    Ok(match settings {
        Settings::SlackWebhook { url } => Arc::new(slack::Incoming::new(&url, throttle)?),
        Settings::SlackBot { token, channel, api_url } => Arc::new(slack::Bot::new(token, channel, api_url, throttle)?),
        Settings::Webhook { url, secret } => Arc::new(webhook::Webhook::new(&url, secret, throttle)?),
    })
}
