//! The names and outcomes of gates. Each gate's rule is in its feature.

use strum::{EnumIter, IntoStaticStr};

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
    pub(super) fn outcomes(self) -> &'static [&'static str] {
        match self {
            Self::OpenDecisions => &["settled", "answered"],
            Self::Approval => &["approved", "answered"],
            Self::Changes => &["changed", "unchanged"],
            Self::Disputes => &["open", "answered", "cleared"],
            Self::TestProblem => &["none", "raised"],
            Self::Capture => &["needed", "unneeded"],
            Self::Class => &["fine", "issue", "declined", "answered"],
            Self::IsBug => &["bug", "not_a_bug"],
            Self::NewEvidence => &["new", "stale"],
            Self::Report | Self::Proposals => &["pass", "fail"],
            Self::Posting => &["post", "none", "local"],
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
