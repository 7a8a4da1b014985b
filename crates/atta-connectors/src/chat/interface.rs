//! What atta needs from a chat service.

use async_trait::async_trait;
use atta_wire::{RepoName, RunId};
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// The key is the same each time that this notice is sent, so a receiver can drop duplicates.
    pub key: String,
    /// A word such as "question", "approval", "stopped", "failed" or "ready".
    pub kind: String,
    pub repo: RepoName,
    pub run: RunId,
    pub title: String,
    pub text: String,
    pub url: Option<String>,
    /// The Slack user ids to mention. Nobody else is notified.
    pub mentions: Vec<String>,
}

#[async_trait]
pub trait Chat: Send + Sync {
    async fn post(&self, notice: &Notice) -> Result<()>;
}
