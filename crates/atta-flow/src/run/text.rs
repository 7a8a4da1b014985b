//! The texts that follow from events, and so are not stored in the log.

use std::fmt;

use atta_text::{dollars, english};
use atta_wire::{CheckResult, Comment, Finding};

use super::history::Deed;

pub(super) fn baseline_failure(check: &CheckResult) -> String {
    english!("note.fails_on_base", name = check.name, detail = check.detail)
}

pub(super) fn waived(finding: &Finding) -> String {
    english!("note.waived", id = finding.id, text = finding.text)
}

pub(super) fn given_up(by: &str, path: &str, why: &str) -> String {
    english!("note.uncommitted_accepted", by, path, why)
}

pub(super) fn label(index: usize) -> String {
    format!("C{}", index + 1)
}

/// `index` is the comment's place in the run's feedback.
pub(super) fn wish((comment, index): (&Comment, usize)) -> String {
    english!(
        "note.revision_request",
        label = (!comment.id.is_empty()).then(|| label(index)),
        file = comment.file,
        line = comment.line.map(|line| line.to_string()),
        text = comment.text
    )
}

/// Scripts read these words in `acts[].what`.
impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered => f.write_str("answered"),
            Self::Chose(choice) => write!(f, "chose {choice}"),
            Self::AskedForRevision(_) => f.write_str("asked for a revision"),
            Self::Steered => f.write_str("steered"),
            Self::Cancelled(_) => f.write_str("cancelled"),
            Self::AcceptedProposal(_) => f.write_str("accepted a proposal"),
            Self::RejectedProposal(_) => f.write_str("rejected a proposal"),
            Self::Resumed { added_steps, .. } if *added_steps > 0 => {
                write!(f, "carried it on with {added_steps} more sessions")
            }
            Self::Resumed { added_usd, .. } if *added_usd > 0.0 => {
                write!(f, "carried it on with {} more", dollars(*added_usd))
            }
            Self::Resumed { .. } => f.write_str("carried it on"),
        }
    }
}
