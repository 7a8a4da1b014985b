//! What a run is, and where it runs.

use atta_wire::{Continued, Draw, Moved, Retracked, STABLE_TRACK, Seal, Started};

use crate::model::{Micros, ReleaseId, RepoName, RunId};

/// These fields are fixed when the run starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    pub id: RunId,
    pub repo: RepoName,
    pub flow: String,
    pub requester: String,
    pub approve_design: bool,
    /// A trial ends after the baseline, and is not listed.
    pub trial: bool,
    /// An observer's trial stores no signals.
    pub only_tries: bool,
    /// A run of an evaluation has this.
    pub seal: Option<Seal>,
    pub created_at: Micros,
    /// How the run got its track, if it started during a canary.
    pub draw: Option<Draw>,
    pub earlier: EarlierSpend,
}

/// What earlier runs of the same ticket have used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EarlierSpend {
    pub usd: f64,
    pub sessions: u32,
}

impl Header {
    /// Returns false for a run that no list, statistic, stop or notice may count.
    pub fn is_listed(&self) -> bool {
        !self.trial && self.seal.is_none()
    }

    pub(super) fn new(started: &Started, at: Micros) -> Self {
        Self {
            id: RunId::from(&started.id),
            repo: RepoName::from(&started.repo),
            flow: started.flow.clone(),
            requester: started.requester.clone(),
            approve_design: started.approve_design,
            trial: started.trial,
            only_tries: started.only_tries,
            seal: started.seal.clone(),
            created_at: at,
            draw: started.draw.clone(),
            earlier: EarlierSpend { usd: started.earlier_usd, sessions: started.earlier_sessions },
        }
    }
}

/// The workers and the release that serve the run now.
#[derive(Debug, Clone, PartialEq)]
pub struct Placement {
    pub track: String,
    pub pool: String,
    pub release: ReleaseId,
    /// The run's agents and checks run on workers of the canary track.
    pub canary_workers: bool,
}

impl Placement {
    pub(super) fn new(started: &Started) -> Self {
        Self {
            track: started.track.clone(),
            pool: started.pool.clone(),
            release: ReleaseId::from(&started.release),
            canary_workers: started.canary_workers,
        }
    }

    pub(super) fn apply_moved(&mut self, moved: &Moved) {
        self.pool.clone_from(&moved.pool);
    }

    pub(super) fn apply_retracked(&mut self, retracked: &Retracked) {
        self.canary_workers = false;
        if retracked.wholly {
            STABLE_TRACK.clone_into(&mut self.track);
        }
    }

    pub(super) fn apply_continued(&mut self, continued: &Continued) {
        if !continued.release.is_empty() {
            self.release = ReleaseId::from(&continued.release);
        }
    }
}
