//! What the edge's actors for one repository share.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use atta_client::Repository;

use super::connections::Connections;
use crate::runtime::lock::lock;
use crate::runtime::process::Process;

pub(crate) struct RepoContext {
    pub process: Arc<Process>,
    pub repository: Repository,
    connections: Mutex<Option<Arc<Connections>>>,
    pub remote_base: Arc<Mutex<RemoteBase>>,
}

/// What the remote last said about the base branch.
#[derive(Default)]
pub(crate) struct RemoteBase {
    pub wanted: String,
    pub asked: Option<Instant>,
    pub tip: Option<(String, String)>,
}

impl RepoContext {
    pub fn new(process: &Arc<Process>, repository: &Repository) -> Arc<Self> {
        let (process, repository) = (process.clone(), repository.clone());
        Arc::new(Self { process, repository, connections: Mutex::default(), remote_base: Arc::default() })
    }

    /// A file that is being edited keeps the connections that it last had.
    pub fn connections(&self) -> Result<Arc<Connections>> {
        let repository = &self.repository;
        let (text, mut known) = (repository.config_text(), lock(&self.connections));
        match (text, known.clone()) {
            (Ok(text), Some(connections)) if text == connections.text => Ok(connections),
            (text, last) => {
                match text.and_then(|text| Connections::new(text, repository.origin.root(), Some(&self.process.bus))) {
                    Ok(connections) => Ok(known.insert(Arc::new(connections)).clone()),
                    Err(problem) => Ok(last.ok_or(problem)?),
                }
            }
        }
    }
}
