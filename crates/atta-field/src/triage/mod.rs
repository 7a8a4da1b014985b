//! The field's part in triage: which candidates get a run, what the run is told, and which deposits its end leaves.

mod choose;
mod evidence;
mod outcome;
mod refusal;
mod releases;
mod search;
mod task;
mod ties;
pub mod watch;

pub use choose::{Awaited, Caps, Judged, PastTriage, Skip, TriageState, choose, cited_by_issues, held};
pub use evidence::{Links, first_event, likely_commits};
pub use evidence::{RELEASE_COMMIT, RELEASE_SOURCE, code};
pub use outcome::{Ending, Fix, Outcome, Resolution, TriageRun, WORKER as INTEGRATOR, outcome, outcome_deposits};
pub use refusal::{WORKER as PERSON, holds, not_now, set_aside_until, undo_not_now};
pub use releases::{Fixed, Production};
pub use search::search_terms;
pub use task::{Background, cited, new_errors, summaries, task};
pub use ties::{CandidateTies, MOST_RELATED, Ties, add_related, related};
