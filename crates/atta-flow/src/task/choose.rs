//! Chooses which of a task's items are its acceptance criteria.

use super::marks::{COLONS, Style};
use super::outline::Outline;
use super::section::{Item, Section};
use super::words::{Fit, Part, is_about_reporter, is_placeholder, is_topic, part_named};

atta_text::patterns! {
    /// An item of a task list that begins like this is a child issue, as the forges' trackers read it.
    CHILD_ISSUE = {
        let url = r"https?://[^ ]+/(?:issues|work_items)/[0-9]+";
        format!(r"^[*_]*(?:[A-Za-z0-9_./-]*#[0-9]+|<?{url}|\[[^\]]*\]\({url})")
    };
}

/// Returns the items under the headings for criteria. A section without a list gives its statements.
pub(super) fn listed(outline: &Outline) -> Vec<String> {
    let sections = || outline.sections.iter().filter(|section| section.part == Some(Part::Criteria));
    let has_list = sections().any(|section| !items(section).is_empty());
    let of_section = |section: &Section| -> Vec<String> {
        let items = items(section);
        // `AC2: …` is a criterion itself, whatever follows it.
        let is_numbered = section.name.ends_with(char::is_numeric) && part_named(&section.name, Fit::Exact).is_some();
        let is_prose = items.is_empty() && (!section.has_subsections || (!has_list && section.style.is_some()));
        let counts = |text: &&String| (is_numbered || (is_prose && !text.ends_with(COLONS))) && says_something(text);
        section.prose.iter().filter(counts).cloned().chain(items).collect()
    };
    sections().flat_map(of_section).collect()
}

fn items(section: &Section) -> Vec<String> {
    let is_topic = is_topic(&section.name);
    let is_reference = |item: &Item| is_topic && item.ticked.is_none() && item.text.contains("://");
    // An item such as "It must not:" is repeated in each item under it.
    let is_lead_in = |item: &Item, next: &Item| {
        item.text.ends_with(COLONS) && next.negation.is_some() && next.negation != item.negation
    };
    let nexts = section.items.iter().skip(1).map(Some).chain([None]);
    (section.items.iter().zip(nexts))
        .filter(|(item, next)| {
            says_something(&item.text) && !is_reference(item) && !next.is_some_and(|next| is_lead_in(item, next))
        })
        .map(|(item, _)| item.criterion())
        .collect()
}

/// Returns the check boxes that say what is wanted, for a task that has no heading for criteria.
pub(super) fn checklist(outline: &Outline) -> Vec<String> {
    let is_form = is_form(outline);
    let counts = |section: &&Section| match section.part {
        Some(Part::Aside | Part::Excluded) => false,
        _ => !is_answered_by_reporter(section, is_form),
    };
    let boxes = outline.sections.iter().filter(counts).flat_map(boxes);
    boxes.filter(|item| says_something(&item.text) && !CHILD_ISSUE.is_match(&item.text)).map(Item::criterion).collect()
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
    let is_ticked = |section: &Section| boxes(section).any(|item| item.ticked == Some(true));
    sections.next().is_some_and(|first| is_field(first) && (is_ticked(first) || sections.any(is_field)))
}

fn is_answered_by_reporter(section: &Section, is_form: bool) -> bool {
    // A form's field has either boxes or text, so a checklist beside text is one that the reporter typed.
    let is_field = is_form && section.is_like_field && section.prose.is_empty();
    let is_answer = section.name.ends_with(['?', '？']) && boxes(section).any(|item| item.ticked == Some(true));
    let statements = boxes(section).filter(|item| is_about_reporter(&item.text)).count();
    let all_ticked = boxes(section).all(|item| item.ticked == Some(true));
    all_ticked
        || ((is_field || is_answer) && section.part != Some(Part::Wish))
        || statements * 2 >= boxes(section).count()
}

/// An item that is struck out has been withdrawn, and a bare URL asks for nothing.
fn says_something(text: &str) -> bool {
    let is_struck_out =
        text.strip_prefix("~~").and_then(|rest| rest.strip_suffix("~~")).is_some_and(|inner| !inner.contains("~~"));
    let is_address = text.trim_start_matches('<').starts_with("http")
        && text.contains("://")
        && text.is_ascii()
        && !text.contains(' ');
    text.contains(char::is_alphanumeric) && !is_address && !is_placeholder(text) && !is_struck_out
}
