//! Which of a task's items are its acceptance criteria.

use std::sync::LazyLock;

use regex::Regex;

use super::marks::{COLONS, Style};
use super::outline::{Item, Outline, Section};
use super::words::{Part, is_about_reporter, is_placeholder};

/// An item of a task list that begins like this is a child issue, as the forges' trackers read it.
static CHILD_ISSUE: LazyLock<Regex> = LazyLock::new(|| {
    let url = r"https?://[^ ]+/(?:issues|work_items)/[0-9]+";
    Regex::new(&format!(r"^[*_]*(?:[A-Za-z0-9_./-]*#[0-9]+|<?{url}|\[[^\]]*\]\({url})")).expect("the pattern is fixed")
});

/// What stands under the headings for criteria: their items, or the statements of a section that has no list.
pub(super) fn listed(outline: &Outline) -> Vec<String> {
    let of_section = |section: &'_ Section| -> Vec<String> {
        match section.items.is_empty() && !section.has_subsections {
            true => section.prose.iter().filter(|text| !text.ends_with(COLONS)).cloned().collect(),
            false => section.items.iter().map(|item| item.text.clone()).collect(),
        }
    };
    let sections = outline.sections.iter().filter(|section| section.part == Some(Part::Criteria));
    sections.flat_map(of_section).filter(|text| says_something(text)).collect()
}

/// The boxes that say what is wanted, for a task that has no heading for criteria.
pub(super) fn checklist(outline: &Outline) -> Vec<String> {
    let is_form = is_form(outline);
    let counts = |section: &&Section| match section.part {
        Some(Part::Aside | Part::Excluded) => false,
        _ => !is_answered_by_reporter(section, is_form),
    };
    let boxes = outline.sections.iter().filter(counts).flat_map(boxes).map(|item| &item.text);
    boxes.filter(|text| says_something(text) && !CHILD_ISSUE.is_match(text)).cloned().collect()
}

fn boxes(section: &Section) -> impl Iterator<Item = &Item> {
    section.items.iter().filter(|item| item.ticked.is_some())
}

/// GitHub and Gitea write an issue form as a `###` heading for each field, with nothing before the first.
fn is_form(outline: &Outline) -> bool {
    let is_field = |section: &Section| section.is_like_field;
    let is_title = |section: &&Section| {
        matches!(section.style, None | Some(Style::Level(1))) && section.items.is_empty() && section.prose.is_empty()
    };
    let mut sections = outline.sections.iter().skip_while(is_title);
    sections.next().is_some_and(is_field) && sections.any(is_field)
}

fn is_answered_by_reporter(section: &Section, is_form: bool) -> bool {
    // A form's field has either boxes or text, so a checklist beside text is one that the reporter typed.
    let is_field = is_form && section.is_like_field && section.prose.is_empty();
    let is_answer = section.name.ends_with(['?', '？']) && boxes(section).any(|item| item.ticked == Some(true));
    let statements = boxes(section).filter(|item| is_about_reporter(&item.text)).count();
    // Under a heading such as "Requirements", only boxes that are all ticked are a form's.
    let is_wish = section.part == Some(Part::Wish) && boxes(section).any(|item| item.ticked == Some(false));
    ((is_field || is_answer) && !is_wish) || statements * 2 >= boxes(section).count()
}

/// An item that is struck out has been withdrawn.
fn says_something(text: &str) -> bool {
    let is_struck_out =
        text.strip_prefix("~~").and_then(|rest| rest.strip_suffix("~~")).is_some_and(|inner| !inner.contains("~~"));
    text.contains(char::is_alphanumeric) && !is_placeholder(text) && !is_struck_out
}
