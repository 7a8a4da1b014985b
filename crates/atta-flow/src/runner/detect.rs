//! Detects which test runner wrote a report.

use super::xml::Element;

/// The runners whose reports need more than the common rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Pytest,
    Vitest,
    Jest,
    Node,
    Surefire,
    Other,
}

impl Runner {
    /// Users can change the names in a report, so the order of a suite's attributes also identifies the runner.
    /// `suite` is the first suite in the root, or else the root.
    pub fn of(root: &Element, suite: &Element) -> Self {
        let begins = |keys: &str| suite.keys().take(keys.split(' ').count()).eq(keys.split(' '));
        match root.attribute("name") {
            "vitest tests" => Self::Vitest,
            _ if begins("name timestamp hostname tests failures errors skipped time") => Self::Vitest,
            "jest tests" => Self::Jest,
            _ if begins("name errors failures skipped timestamp time tests") => Self::Jest,
            _ if begins("name time disabled errors tests") => Self::Node,
            _ if begins("name errors failures skipped tests time timestamp hostname") => Self::Pytest,
            _ if root.attribute("xsi:noNamespaceSchemaLocation").contains("surefire") => Self::Surefire,
            _ => Self::Other,
        }
    }

    /// Returns true if the runner can report a failed hook as a failed test.
    pub fn hides_hook_failures(self) -> bool {
        match self {
            Self::Jest | Self::Vitest => true,
            Self::Pytest | Self::Node | Self::Surefire | Self::Other => false,
        }
    }
}
