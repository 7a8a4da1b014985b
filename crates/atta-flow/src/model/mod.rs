//! The small types that all other modules share.

pub mod check_results;
mod halt;
mod ids;
mod job;
mod lane;
mod pull_outcome;
mod ruling;
mod step_outcome;
mod step_path;
mod time;
mod write;
mod write_key;

pub use atta_wire::{CommitId, ReleaseId, RepoName, RunId};

pub use self::halt::{Halt, HaltReason, Question, Sleep, SleepReason};
pub use self::ids::{AttemptNo, ItemKey, StepPath};
pub use self::job::{Job, JobSpec, Sender, Worker};
pub use self::lane::LaneName;
pub use self::pull_outcome::PullOutcome;
pub(crate) use self::ruling::{Change, Progress, Ruling};
pub use self::step_outcome::StepOutcome;
pub use self::time::Micros;
pub use self::write::Write;
pub(crate) use self::write_key::KeyRole;
pub use self::write_key::{ShortCommit, WriteKey};
