//! The names and outcomes of gates. Each gate's rule is in its feature.

use strum::{EnumIter, IntoStaticStr};

use crate::model::StepOutcome;

/// A fixed rule over a run's results. Flow files use these names in kebab case.
#[derive(Debug, Clone, Copy, PartialEq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    OpenDecisions,
    Approval,
    Changes,
    Disputes,
    TestProblem,
    Capture,
    Class,
    IsBug,
    NewEvidence,
    Report,
    Posting,
    Proposals,
}

impl Gate {
    pub(super) fn outcomes(self) -> &'static [StepOutcome] {
        use StepOutcome as O;
        match self {
            Self::OpenDecisions => &[O::Settled, O::Answered],
            Self::Approval => &[O::Approved, O::Answered],
            Self::Changes => &[O::Changed, O::Unchanged],
            Self::Disputes => &[O::Open, O::Answered, O::Cleared],
            Self::TestProblem => &[O::None, O::Raised],
            Self::Capture => &[O::Needed, O::Unneeded],
            Self::Class => &[O::Fine, O::Issue, O::Declined, O::Answered],
            Self::IsBug => &[O::Bug, O::NotABug],
            Self::NewEvidence => &[O::New, O::Stale],
            Self::Report | Self::Proposals => &[O::Pass, O::Fail],
            Self::Posting => &[O::Post, O::None, O::Local],
        }
    }

    /// Returns true if the gate reads the steps in its `inputs`.
    pub(super) fn needs_inputs(self) -> bool {
        match self {
            Self::OpenDecisions | Self::Approval => true,
            Self::Changes | Self::Disputes | Self::TestProblem | Self::Capture | Self::Class => false,
            Self::IsBug | Self::NewEvidence | Self::Report | Self::Posting | Self::Proposals => false,
        }
    }
}
