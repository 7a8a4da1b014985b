//! The texts that follow from events, and so are not stored in the log.

use std::fmt;

use atta_wire::{CheckResult, Comment, Finding};

use super::history::Deed;

pub(super) fn baseline_failure(check: &CheckResult) -> String {
    format!("check `{}` already fails on the base ({})", check.name, check.detail)
}

pub(super) fn waived(finding: &Finding) -> String {
    format!("a person waived {}: {}", finding.id, finding.text)
}

pub(super) fn given_up(by: &str, path: &str, why: &str) -> String {
    format!("{by} accepted that atta did not commit `{path}`: {why}")
}

pub(super) fn wish(comment: &Comment) -> String {
    match (comment.file.as_str(), comment.line) {
        ("", _) => comment.text.clone(),
        (file, None) => format!("On {file}: {}", comment.text),
        (file, Some(line)) => format!("On {file}:{line}: {}", comment.text),
    }
}

/// Scripts read these words in `acts[].what`.
impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered => f.write_str("answered"),
            Self::Chose(choice) => write!(f, "chose {choice}"),
            Self::AskedForRevision => f.write_str("asked for a revision"),
            Self::Resumed { added_usd } if *added_usd > 0.0 => write!(f, "carried it on with ${added_usd:.2} more"),
            Self::Resumed { .. } => f.write_str("carried it on"),
        }
    }
}
