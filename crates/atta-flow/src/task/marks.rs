//! Reads the bullets, numbers and heading decorations that people type but Markdown does not know.

use atta_text::fold;

use super::words::{BOXES, BRACKETS, BULLETS, EMPHASIS, HEADING_MARKS, without_leading_shortcode};

/// The bullet or number at the start of a list item.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Marker {
    /// The bullet, or the sign that goes with the number. Items with different signs are in different lists.
    pub sign: char,
    pub number: Option<u32>,
}

impl Marker {
    pub fn may_begin_heading(self) -> bool {
        HEADING_MARKS.contains(self.sign)
    }
}

/// Returns the marker that a line begins with, and the text after it. `last` is the marker of the item before it.
pub(super) fn marker(line: &str, last: Option<Marker>) -> Option<(Marker, &str)> {
    if check_box(line).is_some() {
        return Some((Marker { sign: '□', number: None }, line));
    }
    bullet(line).or_else(|| number(line, last)).map(|(marker, text)| (marker, text.trim_start()))
}

fn bullet(line: &str) -> Option<(Marker, &str)> {
    let sign = line.chars().next().filter(|sign| BULLETS.contains(*sign) || HEADING_MARKS.contains(*sign))?;
    let text = line[sign.len_utf8()..].trim_start_matches('\u{fe0f}');
    let is_bullet = match sign {
        _ if text.is_empty() || text.starts_with(char::is_whitespace) => true,
        // These also begin emphasis, negative numbers and a command's options.
        '*' => !text.contains('*'),
        '-' | '+' | '−' | '－' | '–' => {
            let mut rest = text.chars();
            let (first, second) = (rest.next().unwrap_or(' '), rest.next().unwrap_or(' '));
            !(first.is_numeric() || first == sign || (first.is_ascii_lowercase() && second == ' '))
        }
        '○' | '◯' | '〇' => !text.starts_with(sign),
        _ => true,
    };
    is_bullet
        .then(|| (Marker { sign, number: None }, text.trim_start_matches(|c| c == sign && HEADING_MARKS.contains(c))))
}

fn number(line: &str, last: Option<Marker>) -> Option<(Marker, &str)> {
    let first = line.chars().next()?;
    if matches!(first, '①'..='⒛' | '❶'..='➓' | '㉑'..='㉟') {
        let number = fold(&first.to_string()).trim_matches(['(', ')', '.']).parse().ok();
        return Some((Marker { sign: '①', number }, line[first.len_utf8()..].trim_start_matches(['.', '．'])));
    }
    let inner = line.strip_prefix(['(', '（']).unwrap_or(line);
    let after_digits = inner.trim_start_matches(|c| matches!(c, '0'..='9' | '０'..='９'));
    let is_lettered = after_digits.len() == inner.len();
    let after = if is_lettered { inner.strip_prefix(|c: char| c.is_ascii_alphabetic())? } else { after_digits };
    let number: Option<u32> = fold(&inner[..inner.len() - after.len()]).parse().ok();
    let (sign, text) = match (inner.len() < line.len(), after.strip_prefix([')', '）'])) {
        (true, text) => ('(', text?),
        (false, Some(text)) => (')', text),
        (false, None) => ('.', after.strip_prefix(['.', '．', '、'])?),
    };
    let marker = Marker { sign, number };
    let last_number = last.filter(|last| last.sign == sign).and_then(|last| last.number);
    match text.chars().next() {
        Some(next) if is_lettered && sign == '.' && next.is_ascii_graphic() => None,
        // `2.100件` is an item after `1.`, while `2.5 seconds` is a wrapped line.
        Some(next) if sign == '.' && next.is_numeric() => {
            let is_section = text.trim_start_matches(|c: char| c.is_numeric() || c == '.').starts_with(' ');
            match (is_section, last) {
                (false, None) if number == Some(1) => Some((marker, text)),
                (false, _) if number.is_some() && last_number.and_then(|last| last.checked_add(1)) == number => {
                    Some((marker, text))
                }
                (true, None | Some(Marker { sign: '§', .. })) => Some((Marker { sign: '§', number: None }, line)),
                (true, _) if number == last_number => Some((Marker { sign: '§', number: None }, line)),
                _ => None,
            }
        }
        _ => Some((marker, text)),
    }
}

/// Reads a check box at the start of the text. Returns whether it is ticked, and the text after it.
pub(super) fn check_box(text: &str) -> Option<(bool, &str)> {
    let (ticked, rest) = BOXES.iter().find_map(|(sign, ticked)| Some((*ticked, text.strip_prefix(sign)?)))?;
    let is_link = text.starts_with('[') && rest.starts_with('(');
    (!is_link).then(|| (ticked, rest.trim_start_matches('\u{fe0f}').trim_start()))
}

pub(super) fn unboxed(text: &str) -> (Option<bool>, &str) {
    check_box(text).map_or((None, text), |(ticked, text)| (Some(ticked), text))
}

/// How a heading is typed. Headings of one style are siblings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// A Markdown heading of this level.
    Level(usize),
    /// A heading with a bracket or a mark such as `■`.
    Marked(char),
    Bold,
    /// The `<summary>` of a `<details>`.
    Summary,
    /// A short line of plain text.
    Label,
    /// An item at this indent, with a list of its own.
    Item(usize),
}

impl Style {
    /// A heading ends every section of a higher rank than its own.
    pub fn rank(self) -> usize {
        match self {
            Self::Level(level) => level,
            Self::Marked(_) | Self::Bold | Self::Summary => 7,
            Self::Label => 8,
            Self::Item(indent) => 9 + indent,
        }
    }
}

/// A line taken as a heading: `**Goal:** newest first` has the name `Goal` and the rest `newest first`.
pub(super) struct Label<'a> {
    pub style: Style,
    pub name: &'a str,
    pub rest: &'a str,
}

pub(super) const COLONS: [char; 2] = [':', '：'];

pub(super) fn label(line: &str) -> Label<'_> {
    let line = without_leading_shortcode(line);
    let unhashed = line.trim_start_matches(['#', '＃']);
    let level = line[..line.len() - unhashed.len()].chars().count();
    // `#123` is an issue, and `#general` is a channel.
    if level > 1 || (level == 1 && !unhashed.starts_with(|c: char| c.is_ascii_graphic() || c.is_numeric())) {
        return Label { style: Style::Level(level.min(6)), name: unhashed.trim(), rest: "" };
    }
    let wrapped = |(open, close): &(&str, &str)| {
        let (name, rest) = line.strip_prefix(open)?.trim_start_matches(open).split_once(close)?;
        let is_link = *close == "]" && rest.starts_with(['(', '[']);
        let rest = rest.trim_start_matches(close).trim_start_matches(COLONS).trim();
        (!is_link).then_some((name.trim(), rest))
    };
    let (style, (name, rest)) = if let Some(found) = EMPHASIS.iter().find_map(wrapped) {
        (Style::Bold, found)
    } else if let Some((found, sign)) = BRACKETS.iter().find_map(wrapped).zip(line.chars().next()) {
        (Style::Marked(sign), found)
    } else {
        (Style::Label, line.split_once(COLONS).unwrap_or((line, "")))
    };
    let rest = rest.trim();
    let is_remark = rest.starts_with(['(', '（']) && rest.trim_end_matches(COLONS).ends_with([')', '）']);
    Label { style, name, rest: if is_remark || !rest.contains(char::is_alphanumeric) { "" } else { rest } }
}

/// Returns true if the text is short enough for a heading, and is not a sentence.
pub(super) fn is_short(text: &str) -> bool {
    text.len() <= 45
        && text.split_whitespace().count() <= 4
        && !text.contains(['、', '。', ','])
        && !text.ends_with('.')
}
