//! What the edge's actors for one repository share.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_client::{RepoClient, Repository};
use atta_warden::stops::paused_for;
use atta_wire::{CommitId, Limits};
use parking_lot::Mutex;

use super::connections::Connections;
use super::triage_record::TriageRecord;
use crate::runtime::news::Listener;
use crate::runtime::process::Process;

/// Polls that webhooks prompt are at least this far apart, so that a burst of events costs few requests.
pub(super) const PROMPT_GAP: Duration = Duration::from_secs(1);

pub(crate) struct RepoContext {
    pub process: Arc<Process>,
    pub repository: Repository,
    connections: Mutex<Option<Arc<Connections>>>,
    pub prompts: Mutex<Prompts>,
    /// A request was refused for its credential, and the credentials have not been tried since.
    pub access_doubted: AtomicBool,
    pub remote_base: Arc<Mutex<RemoteBase>>,
    pub applied_config: tokio::sync::Mutex<AppliedConfig>,
    /// Holds the triage runs that have ended and cannot change, by number, so that later passes need not read them.
    pub settled_triage: Mutex<HashMap<usize, TriageRecord>>,
    /// The key that the comment on each joined issue had when it was last read or written, by the URL.
    pub evidence_keys: Mutex<HashMap<String, String>>,
    pub located: Mutex<CheckedAnswers>,
}

/// The polls that the forge's webhooks have asked for, and that have not begun.
#[derive(Default)]
pub(crate) struct Prompts {
    /// The follower polls, and reads these pull requests in full.
    pub pulls: Option<BTreeSet<u64>>,
    pub tickets: bool,
}

/// The aliases that these answers of the role `locator` give at this commit.
#[derive(Default)]
pub(crate) struct CheckedAnswers {
    pub commit: CommitId,
    pub entries: Vec<atta_wire::LocatedCode>,
    pub aliases: Vec<(String, String, atta_field::Alias)>,
}

/// Caches the remote's last answer about the base branch.
#[derive(Default)]
pub(crate) struct RemoteBase {
    pub wanted: String,
    pub asked: Option<Instant>,
    pub tip: Option<(String, CommitId)>,
}

/// Records what the edge last did about atta.toml.
#[derive(Default, PartialEq)]
pub(crate) enum AppliedConfig {
    #[default]
    NotRead,
    Valid(Limits),
    Mistake {
        problem: String,
        since: Instant,
    },
}

impl RepoContext {
    /// Returns the base's commit by the remote's last answer, or `None` if there is no commit yet.
    pub async fn known_base(&self, config: &atta_config::Config) -> anyhow::Result<Option<CommitId>> {
        let theirs = self.remote_base.lock().tip.clone();
        self.repository.origin.base_commit(&config.base, theirs).await
    }

    pub fn new(process: &Arc<Process>, repository: &Repository) -> Arc<Self> {
        let (process, repository) = (process.clone(), repository.clone());
        Arc::new(Self {
            process,
            repository,
            connections: Mutex::default(),
            prompts: Mutex::default(),
            access_doubted: false.into(),
            remote_base: Arc::default(),
            applied_config: Default::default(),
            settled_triage: Mutex::default(),
            evidence_keys: Mutex::default(),
            located: Mutex::default(),
        })
    }

    /// Returns true while a pause or lost state forbids writing to the forge and the tracker.
    pub async fn is_paused(&self) -> Result<bool> {
        let process = &self.process;
        Ok(process.has_lost_state().await? || paused_for(&process.bus.stops().await?, &self.repository.name).is_some())
    }

    pub fn news(&self) -> Listener {
        self.process.news.listen(&self.repository.name)
    }

    /// Acts on this repository in the name of `requester`.
    pub fn client(&self, requester: &str) -> RepoClient {
        self.process.client(&self.repository.name, requester)
    }

    /// Returns the connections that atta.toml describes. While that file has a mistake, the last valid ones are kept,
    /// and `live_config` reports the mistake.
    pub fn connections(&self) -> Result<Arc<Connections>> {
        let repository = &self.repository;
        let (text, mut known) = (repository.config_text(), self.connections.lock());
        match (text, known.clone()) {
            (Ok(text), Some(connections)) if text == connections.text => Ok(connections),
            (text, last) => {
                match text.and_then(|text| Connections::new(text, repository.origin.root(), Some(&self.process.bus))) {
                    Ok(connections) => {
                        for problem in connections.problems() {
                            tracing::warn!(
                                repo = repository.name.as_str(),
                                "a connection cannot be used: {}",
                                problem.headline()
                            );
                        }
                        Ok(known.insert(Arc::new(connections)).clone())
                    }
                    Err(problem) => Ok(last.ok_or(problem)?),
                }
            }
        }
    }
}
