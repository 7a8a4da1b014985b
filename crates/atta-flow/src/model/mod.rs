//! The small types that all other modules share.

pub mod check_results;
mod halt;
mod ids;
mod job;
mod lane;
mod pull_outcome;
mod ruling;
mod step_path;
mod time;
mod write;
mod write_key;

pub use self::halt::{Halt, HaltReason, Question, Sleep, SleepReason};
pub use self::ids::{AttemptNo, CommitId, ItemKey, ReleaseId, RepoName, RunId, StepPath};
pub use self::job::{Job, JobSpec, Sender, Worker};
pub use self::lane::LaneName;
pub use self::pull_outcome::PullOutcome;
pub(crate) use self::ruling::{Change, Progress, Ruling};
pub use self::time::Micros;
pub use self::write::Write;
pub(crate) use self::write_key::KeyRole;
pub use self::write_key::WriteKey;
