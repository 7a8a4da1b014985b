//! The parts that a task is divided into.

use super::marks::Style;
use super::words::Part;

/// A heading and the text under it, up to the next heading of any level.
#[derive(Debug, Default)]
pub(super) struct Section {
    pub name: String,
    /// This is `None` for the text before the first heading.
    pub style: Option<Style>,
    /// The part that its own heading names, or else the part that the heading above it names.
    pub part: Option<Part>,
    pub items: Vec<Item>,
    /// The text outside lists, with one entry for each statement.
    pub prose: Vec<String>,
    pub has_subsections: bool,
    /// True if its heading looks like the label of a field in a forge's issue form.
    pub is_like_field: bool,
}

#[derive(Debug)]
pub(super) struct Item {
    pub text: String,
    /// This is `None` for an item without a check box.
    pub ticked: Option<bool>,
    /// The words before its list that negate it, such as "The export must not".
    pub negation: Option<String>,
}

impl Item {
    /// Returns its text with the words that negate it, so that it has the right meaning outside its list.
    pub fn criterion(&self) -> String {
        self.negation.as_ref().map_or_else(|| self.text.clone(), |negation| format!("{negation}: {}", self.text))
    }
}
