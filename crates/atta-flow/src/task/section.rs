//! The parts that a task is divided into.

use super::marks::Style;
use super::words::Part;

/// A heading and what stands under it, up to the next heading of any level.
#[derive(Debug, Default)]
pub(super) struct Section {
    pub name: String,
    /// `None` for the text before the first heading.
    pub style: Option<Style>,
    /// What its own heading names, or else the heading above it.
    pub part: Option<Part>,
    pub items: Vec<Item>,
    /// One entry for each statement.
    pub prose: Vec<String>,
    pub has_subsections: bool,
    /// Whether its heading is typed as a forge writes the label of a form's field.
    pub is_like_field: bool,
}

#[derive(Debug)]
pub(super) struct Item {
    pub text: String,
    /// `None` without a check box.
    pub ticked: Option<bool>,
    /// The words before its list that turn its meaning round, such as "The export must not".
    pub negation: Option<String>,
}

impl Item {
    /// Its text, as it must read away from its list.
    pub fn criterion(&self) -> String {
        self.negation.as_ref().map_or_else(|| self.text.clone(), |negation| format!("{negation}: {}", self.text))
    }
}
