//! What the edge's actors of one repository share.

use std::sync::{Arc, Mutex};

use super::outlets::Outlets;
use super::repository::Repository;
use super::survey::RemoteBase;
use crate::runtime::process::Process;

pub(crate) struct RepoContext {
    pub process: Arc<Process>,
    pub repository: Repository,
    pub outlets: Mutex<Option<Arc<Outlets>>>,
    pub remote_base: Arc<Mutex<RemoteBase>>,
}

impl RepoContext {
    pub fn new(process: &Arc<Process>, repository: &Repository) -> Arc<Self> {
        let (process, repository) = (process.clone(), repository.clone());
        Arc::new(Self { process, repository, outlets: Mutex::default(), remote_base: Arc::default() })
    }
}

// TEMP
impl std::ops::Deref for RepoContext {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
