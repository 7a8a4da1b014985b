//! Which log format an event needs.

use crate::event::Kind;
use crate::report::Body;
use crate::{CheckResult, FailureKind, HotLocation, Proof, Report, Task, TestOwners, Via, Write, write};

impl Kind {
    /// Returns the oldest log format that can hold this event. A reader of an older one would miss a part of it.
    pub fn format(&self) -> u32 {
        match self {
            Self::Started(started)
                if started.is_taken_up || started.task.as_ref().is_some_and(Task::needs_format_7) =>
            {
                7
            }
            Self::ForgeUpdated(update)
                if update.ticket.iter().flat_map(|news| &news.edited).any(Task::needs_format_7) =>
            {
                7
            }
            Self::Halting(halt) | Self::Halted(halt) if halt.cancellation.is_some() => 7,
            Self::Continued(continued) if continued.via() != Via::Unspecified => 7,
            Self::Steered(steered) if steered.via() != Via::Unspecified => 7,
            Self::Decided(decided) if decided.via() != Via::Unspecified => 7,
            Self::Queued(write) if write.needs_format_7() => 7,
            Self::Started(started) if started.seal.is_some() || started.only_tries => 6,
            Self::Started(started) if !started.notes.is_empty() => 3,
            Self::Reported(report) => report.format(),
            Self::Accepted(_) => 2,
            Self::Answered(_) | Self::Steered(_) => 6,
            Self::Entered(entered) if entered.parts.iter().any(|part| part.candidate > 0) => 6,
            Self::Started(_)
            | Self::Entered(_)
            | Self::Ordered(_)
            | Self::Settled(_)
            | Self::Judged(_)
            | Self::Left(_)
            | Self::Redirected(_)
            | Self::Halting(_)
            | Self::Halted(_)
            | Self::Continued(_)
            | Self::Moved(_)
            | Self::Assumed(_)
            | Self::Ruled(_)
            | Self::Slept(_)
            | Self::Woke(_)
            | Self::Cleared(_)
            | Self::ForgeUpdated(_)
            | Self::Queued(_)
            | Self::Heard(_)
            | Self::Reopened(_)
            | Self::Cast(_)
            | Self::FellBehind(_)
            | Self::Noted(_)
            | Self::ItemCommitted(_)
            | Self::Drafted(_)
            | Self::Proposed(_)
            | Self::Decided(_)
            | Self::Retracked(_) => 1,
        }
    }
}

impl Task {
    fn needs_format_7(&self) -> bool {
        let is_joined = |hot: &HotLocation| hot.came_back || !hot.related.is_empty() || !hot.shown_issues.is_empty();
        !self.facts.is_empty()
            || self.hot_location().is_some_and(is_joined)
            || self.items.iter().any(Self::needs_format_7)
    }
}

impl Write {
    fn needs_format_7(&self) -> bool {
        !self.pictures.is_empty()
            || matches!(&self.kind, Some(write::Kind::Lookup(_) | write::Kind::Join(_)))
            || matches!(&self.kind, Some(write::Kind::Filing(filing)) if !filing.prerequisites.is_empty())
            || matches!(&self.kind, Some(write::Kind::Issue(issue)) if !issue.other_paths.is_empty())
    }
}

impl Report {
    fn needs_format_7(&self) -> bool {
        let is_new = |proof: &Proof| proof.steps.is_some() || !proof.artifacts.is_empty() || !proof.findings.is_empty();
        self.deliveries.iter().any(|delivery| delivery.joined.is_some() || !delivery.owners.is_empty())
            || self.checks().iter().any(|check| !check.artifacts.is_empty())
            || matches!(&self.body, Some(Body::Judged(judged)) if judged.proofs.iter().any(is_new))
    }

    fn format(&self) -> u32 {
        let new_failures = [FailureKind::SetupSecrets, FailureKind::OverLimit];
        if self.needs_format_7() {
            7
        } else if self.test_owners.as_ref().is_some_and(|owners| *owners != TestOwners::default())
            || self.grade.is_some()
            || self.role_result().is_some_and(|result| result.reproduction.is_some())
            || matches!(&self.body, Some(Body::Failure(failure)) if failure.kind() == FailureKind::Steered)
        {
            6
        } else if self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_increment) {
            5
        } else if matches!(&self.body, Some(Body::Failure(failure)) if new_failures.contains(&failure.kind())) {
            4
        } else if !self.notes.is_empty() || self.deliveries.iter().any(|delivery| !delivery.destination.is_empty()) {
            3
        } else if !self.left_out.is_empty() || self.checks().iter().any(CheckResult::is_unproven) {
            2
        } else {
            1
        }
    }
}
