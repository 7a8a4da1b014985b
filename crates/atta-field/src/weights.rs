//! How much a file counts.

use atta_text::PathPattern;

use crate::Settings;
use crate::location::{is_generated, is_test, is_vendored};

/// A fault in such code harms fewer people, or is not this team's to mend.
const SECONDARY: f64 = 0.25;

#[derive(Clone, Copy)]
pub(crate) struct FileWeight {
    /// This comes from the settings, and applies to all figures.
    pub weight: f64,
    /// This is built in, and applies only to the score.
    pub discount: f64,
}

impl FileWeight {
    pub const FULL: Self = Self { weight: 1.0, discount: 1.0 };
}

/// The longest pattern comes first.
#[derive(Default)]
pub(crate) struct PathWeights(Vec<(PathPattern, f64)>);

impl PathWeights {
    pub fn new(settings: &Settings) -> Self {
        let mut paths = Vec::from_iter(&settings.paths);
        paths.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        Self(paths.into_iter().filter_map(|(text, weight)| Some((PathPattern::new(text).ok()?, *weight))).collect())
    }

    /// A configured weight takes the place of the discount.
    pub fn of(&self, file: &str) -> FileWeight {
        match self.0.iter().find(|(pattern, _)| pattern.covers(file)) {
            Some((_, weight)) => FileWeight { weight: *weight, discount: 1.0 },
            None if is_test(file) || is_generated(file) || is_vendored(file) => {
                FileWeight { weight: 1.0, discount: SECONDARY }
            }
            None => FileWeight::FULL,
        }
    }
}
