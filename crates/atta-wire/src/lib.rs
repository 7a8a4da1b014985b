//! The messages on the broker, generated from `proto/`, and the few helpers that belong to them.

mod backoff;
mod format;
mod ids;
mod origin;
mod problem;

#[allow(clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/atta.v1.rs"));
}

pub use backoff::Backoff;
pub use generated::*;
pub use ids::{CommitId, ReleaseId, RepoName, RunId};
pub use problem::Problems;
pub use prost::{DecodeError, Message};
use sha2::{Digest, Sha256};

/// The newest log format that this version reads.
pub const LOG_FORMAT: u32 = 7;

/// The id of each sealed run starts with this, so that a queue can tell its orders from real work by their subjects.
pub const SEALED_PREFIX: &str = "eval-";

pub const STABLE_TRACK: &str = "stable";
pub const CANARY_TRACK: &str = "canary";

/// Returns the name of a blob with this content.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), retry_millis: 0 }
    }

    /// Marks the failure as temporary. It then costs no attempt, and the next one waits for `delay`.
    pub fn retry_after(self, delay: std::time::Duration) -> Self {
        Self { retry_millis: (delay.as_millis() as u64).max(1), ..self }
    }

    pub fn is_temporary(&self) -> bool {
        self.retry_millis > 0
    }

    /// Returns true if the step was only put off, so that the attempt counts towards no limit.
    pub fn is_postponement(&self) -> bool {
        self.is_temporary() || self.kind() == FailureKind::NoMoney
    }
}

impl Note {
    pub fn new(kind: NoteKind, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), text: text.into() }
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::new(NoteKind::General, text)
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        Self::new(NoteKind::General, text)
    }
}

impl RoleResult {
    /// Returns false if the role asked a question or gave up, and so has not judged the work.
    pub fn is_judgement(&self) -> bool {
        match self.verdict() {
            Verdict::Done | Verdict::Reject => true,
            Verdict::Ask | Verdict::Fail | Verdict::Unspecified => false,
        }
    }
}

impl Reply {
    pub fn is_steer(&self) -> bool {
        self.steer > 0
    }
}

impl Revision {
    /// Returns the comments that are not blank.
    pub fn with_text(&self) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(|comment| !comment.text.trim().is_empty())
    }
}

impl CommentPlace {
    /// Returns the id by which logs know the comment `id` in this place. Logs hold these, so they must not change.
    pub fn stored_id(self, id: &str) -> String {
        match self {
            Self::Ticket => format!("VENUE_TICKET-{id}"),
            Self::Pull | Self::Unspecified => format!("VENUE_PULL-{id}"),
        }
    }
}

impl CheckResult {
    /// Returns false if the check ran only for some files, or was put off.
    pub fn is_whole(&self) -> bool {
        self.focus.is_empty() && !self.deferred
    }

    pub fn is_unproven(&self) -> bool {
        self.unproven() != Unproven::Unspecified
    }
}

impl Report {
    pub fn checks(&self) -> &[CheckResult] {
        use report::Body;
        match &self.body {
            Some(Body::Checks(result)) => &result.checks,
            Some(Body::Judged(judged)) => &judged.checks,
            Some(Body::Failure(_) | Body::Role(_) | Body::Published(_)) | None => &[],
            Some(Body::Adopted(_) | Body::Withheld(_) | Body::Behind(_)) => &[],
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Some(report::Body::Failure(failure)) = &self.body { Some(failure) } else { None }
    }

    pub fn role_result(&self) -> Option<&RoleResult> {
        if let Some(report::Body::Role(result)) = &self.body { Some(result) } else { None }
    }

    pub fn failed(attempt: u32, failure: Failure) -> Self {
        Self { attempt, body: Some(report::Body::Failure(failure)), ..Self::default() }
    }
}

impl Finding {
    pub fn must_fix(&self) -> bool {
        self.severity() != Severity::Low
    }

    /// Returns `file:line`, or as much of that as the finding names.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) if !self.file.is_empty() => format!("{}:{line}", self.file),
            _ => self.file.clone(),
        }
    }
}

impl Write {
    pub fn delivered(&self, unable: bool) -> Delivery {
        Delivery { key: self.key.clone(), version: self.version.clone(), unable, ..Delivery::default() }
    }
}

impl Base {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { commit: self.commit.clone(), tree: self.tree.clone(), ..Checkpoint::default() }
    }
}

impl Spend {
    /// Returns the dollars that count against limits.
    pub fn billed_usd(&self) -> f64 {
        let known = self.models.iter().filter_map(|usage| usage.usd);
        if self.notional { 0.0 } else { known.fold(0.0, |sum, usd| sum + usd) }
    }
}

/// Gives each variant the word that users see, such as `waiting` for `STATE_WAITING`.
macro_rules! words {
    ($($kind:ty => $prefix:literal),*) => {$(
        impl $kind {
            pub fn word(self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_ascii_lowercase()
            }
        }
    )*};
}

words!(
    RefusalReason => "REFUSAL_REASON_",
    Flaw => "FLAW_",
    State => "STATE_",
    Via => "VIA_",
    Severity => "SEVERITY_",
    Verdict => "VERDICT_",
    CheckStatus => "CHECK_STATUS_",
    Unproven => "UNPROVEN_",
    FailureKind => "FAILURE_KIND_", CiState => "CI_STATE_", PullState => "PULL_STATE_", ProofKind => "PROOF_KIND_", Stage => "STAGE_", CanaryState => "CANARY_STATE_"
);
