//! One line of a task, as a person sees it.

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Block {
    #[default]
    Text,
    Heading(usize),
    /// The first line of a list item, with its bullet or number as it was typed.
    Item(String),
    /// A table's row, with ` | ` between its cells.
    Row,
    /// A line of code inside a list item. Other code is left out.
    Code,
    /// The `<summary>` of a `<details>`.
    Summary,
    EndOfDetails,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Line {
    pub block: Block,
    /// The text as it was typed, with its code spans and links, but without comments.
    pub text: String,
    /// The indent in columns. A full-width space counts as two.
    pub indent: usize,
    /// True if the line continues the paragraph of the line before it.
    pub joined: bool,
    pub quoted: bool,
    /// True if the line is a heading only because it is underlined.
    pub underlined: bool,
    /// True if an empty line follows.
    pub spaced: bool,
}

pub(super) fn indent_of(line: &str) -> usize {
    let width = |c: char| match c {
        ' ' | '\u{a0}' => Some(1),
        '\u{3000}' => Some(2),
        '\t' => Some(4),
        '>' => Some(0),
        _ => None,
    };
    line.chars().map_while(width).sum()
}
