//! The names and outcomes of effects. What each effect does is in its feature.

use strum::{EnumIter, IntoStaticStr};

use crate::model::StepOutcome;

/// A step that changes something without an agent. Flow files use these names in kebab case.
#[derive(Debug, Clone, Copy, PartialEq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    PullRequest,
    Ready,
    MergeBase,
    Commit,
    Ticket,
    FileTasks,
    FileIssue,
    SearchTickets,
    PostReport,
}

impl Effect {
    /// Returns true if the effect presents the work to people.
    pub(crate) fn offers_work(self) -> bool {
        match self {
            Self::PullRequest | Self::Ready | Self::Ticket => true,
            Self::MergeBase | Self::Commit | Self::FileTasks | Self::FileIssue => false,
            Self::SearchTickets | Self::PostReport => false,
        }
    }

    pub(super) fn outcomes(self) -> &'static [StepOutcome] {
        use StepOutcome as O;
        match self {
            Self::PullRequest => &[O::Done, O::Local],
            Self::Ready | Self::Commit | Self::Ticket | Self::FileTasks | Self::FileIssue => &[O::Done],
            Self::MergeBase | Self::PostReport => &[O::Done, O::Refused],
            Self::SearchTickets => &[O::Found, O::None],
        }
    }
}
