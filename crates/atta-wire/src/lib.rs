//! The messages on the broker, generated from `proto/`, and the few helpers that belong to them.

mod backoff;
mod problem;

#[allow(clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/atta.v1.rs"));
}

pub use backoff::Backoff;
pub use generated::*;
pub use problem::Problems;
pub use prost::{DecodeError, Message};
use sha2::{Digest, Sha256};

/// The newest log format that this version reads.
pub const LOG_FORMAT: u32 = 2;

pub const STABLE_TRACK: &str = "stable";
pub const CANARY_TRACK: &str = "canary";

/// The name of a blob with this content.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), retry_millis: 0 }
    }

    /// For a failure that time may mend.
    pub fn retry_after(self, delay: std::time::Duration) -> Self {
        Self { retry_millis: (delay.as_millis() as u64).max(1), ..self }
    }

    pub fn passes(&self) -> bool {
        self.retry_millis > 0
    }
}

impl event::Kind {
    /// The oldest log format that can hold this event. A reader of format 1 would miss what keeps a run from `done`.
    pub fn format(&self) -> u32 {
        let needs_a_person = match self {
            Self::Accepted(_) => true,
            Self::Reported(report) => {
                !report.left_out.is_empty() || report.checks().iter().any(CheckResult::is_unproven)
            }
            _ => false,
        };
        if needs_a_person { 2 } else { 1 }
    }
}

impl CheckResult {
    pub fn is_unproven(&self) -> bool {
        self.unproven() != Unproven::Unspecified
    }
}

impl Report {
    pub fn checks(&self) -> &[CheckResult] {
        match &self.body {
            Some(report::Body::Checks(result)) => &result.checks,
            Some(report::Body::Judged(judged)) => &judged.checks,
            _ => &[],
        }
    }

    pub fn failed(attempt: u32, failure: Failure) -> Self {
        Self { attempt, body: Some(report::Body::Failure(failure)), ..Self::default() }
    }
}

impl Finding {
    pub fn must_fix(&self) -> bool {
        self.severity() != Severity::Low
    }

    /// `file:line`, as far as the finding names them.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) if !self.file.is_empty() => format!("{}:{line}", self.file),
            _ => self.file.clone(),
        }
    }
}

impl Halt {
    pub fn new(state: State, reason: &str, message: impl Into<String>) -> Self {
        let (reason, message) = (reason.to_owned(), message.into());
        Self { state: state.into(), reason, message, ..Self::default() }
    }
}

impl Judged {
    pub fn new(outcome: &str, summary: impl Into<String>) -> Self {
        Self { outcome: outcome.to_owned(), summary: summary.into(), ..Self::default() }
    }
}

impl Write {
    pub fn new(key: impl Into<String>, kind: write::Kind) -> Self {
        Self { key: key.into(), version: String::new(), kind: Some(kind) }
    }

    pub fn comment(key: impl Into<String>, venue: Venue, body: String) -> Self {
        Self::new(key, write::Kind::Comment(Comment { venue: venue.into(), body }))
    }

    pub fn delivered(&self, unable: bool) -> Delivery {
        Delivery { key: self.key.clone(), version: self.version.clone(), unable, ..Delivery::default() }
    }
}

impl Base {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { commit: self.commit.clone(), tree: self.tree.clone(), pack: String::new() }
    }
}

impl Spend {
    /// The dollars that count against limits.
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
    State => "STATE_",
    Severity => "SEVERITY_",
    Verdict => "VERDICT_",
    CheckStatus => "CHECK_STATUS_",
    Unproven => "UNPROVEN_",
    FailureKind => "FAILURE_KIND_", CiState => "CI_STATE_", PullState => "PULL_STATE_", ProofKind => "PROOF_KIND_", Stage => "STAGE_", CanaryState => "CANARY_STATE_"
);
