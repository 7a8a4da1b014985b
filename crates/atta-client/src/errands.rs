//! Work that needs an observer's key. A field server has the keys, and does it for those who do not.

use anyhow::Result;
use atta_bus::Sender;
use atta_flow::model::RunId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::observe::{Pass, Sources, observe, sentry_issue};
use crate::{RepoClient, Repository};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// The answer is a [`Passed`].
    Observe { name: String, requester: String },
    /// The answer is the issue as a bug report, if the URL is one of an observer's Sentry.
    SentryIssue { url: String },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passed {
    Done { deposits: usize, notes: Vec<String> },
    Started(RunId),
}

impl From<Pass> for Passed {
    fn from(pass: Pass) -> Self {
        match pass {
            Pass::Done { deposits, notes } => Self::Done { deposits, notes },
            Pass::Started(run) => Self::Started(run.header.id.clone()),
        }
    }
}

impl Errand {
    pub async fn send<T: DeserializeOwned>(&self, client: &RepoClient) -> Result<T> {
        Ok(serde_json::from_slice(&client.bus.errand(&client.repo, serde_json::to_vec(self)?).await?)?)
    }

    /// Returns the answer, as JSON.
    pub async fn run(self, client: RepoClient, repository: &Repository) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Observe { name, requester } => {
                let client = RepoClient { requester, ..client };
                let pass = observe(&client, Sender::Field, repository, &name, &Sources::default()).await?;
                serde_json::to_vec(&Passed::from(pass))?
            }
            Self::SentryIssue { url } => {
                serde_json::to_vec(&sentry_issue(Some(repository), &repository.config()?, &url).await?)?
            }
        })
    }
}
