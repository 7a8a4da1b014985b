//! The state of a run, computed from its log.
//!
//! A run is made of parts. Each part is in a file of its own, and only that file changes its fields. `apply.rs` passes
//! each event to the parts that it concerns.

mod apply;
mod budget;
mod contest;
mod dialogue;
mod evidence;
mod grading;
mod header;
mod history;
mod items;
pub(crate) mod legacy;
mod outbox;
mod pull;
mod queries;
mod refusals;
mod results;
mod review;
mod round;
mod state;
mod status;
mod steers;
mod text;
mod usage;
mod work;

pub use self::apply::{UnreadableRecord, apply};
pub use self::contest::Contest;
pub use self::dialogue::{Dialogue, Note};
pub use self::evidence::Evidence;
pub use self::grading::Grading;
pub use self::header::{EarlierSpend, Header, Placement};
pub use self::history::{Attempt, AttemptStatus, Deed, History, HumanAction, PartRef};
pub use self::items::Items;
pub use self::outbox::Outbox;
pub use self::pull::PullRequest;
pub use self::refusals::{Refusals, Refused};
pub use self::results::Results;
pub use self::review::Review;
pub use self::round::{PartResult, Round, RoundPart};
pub use self::state::Run;
pub use self::status::{FirstEnd, Phase, Position, Status};
pub use self::steers::Steers;
pub use self::usage::Totals;
pub use self::work::{SideBranch, Work};
