//! Reads the title and the acceptance criteria from a task, which is Markdown in any form.

mod choose;
mod html;
mod line;
mod lines;
mod marks;
mod outline;
mod section;
#[cfg(test)]
mod tests;
mod textile;
mod words;

use std::collections::BTreeSet;

use atta_text::{Language, NotText, decode, english, headline, message};
use atta_wire::{Problem, Task};

use self::line::{Block, Line};
use self::outline::Outline;

pub const MAX_TASK_BYTES: usize = 4 << 20;
/// A reviewer must give a verdict on each, in one reply.
const MAX_CRITERIA: usize = 1000;
const THIN_CHARS: usize = 60;

/// Returns the form that a person fills in to write a task.
pub fn form(language: Language) -> String {
    message!(language, "task.form") + "\n"
}

/// Returns the task, and warnings about it.
pub fn parse(bytes: &[u8]) -> Result<(Task, Vec<String>), Problem> {
    parse_pieces(&[bytes], false)
}

/// Reads a task that several people wrote: a ticket's title, its text and each comment.
///
/// Each piece is read by itself, so a section or a code fence that one leaves open does not continue into the next.
pub fn parse_pieces(pieces: &[impl AsRef<[u8]>], is_textile: bool) -> Result<(Task, Vec<String>), Problem> {
    if pieces.iter().map(|piece| piece.as_ref().len()).sum::<usize>() > MAX_TASK_BYTES {
        let message = english!("config.task_too_large", mib = MAX_TASK_BYTES >> 20);
        return Err(Problem::new(message, english!("config.task_too_large_hint")));
    }
    let pieces: Result<Vec<String>, _> = pieces.iter().map(|piece| decode(piece.as_ref())).collect();
    let pieces = pieces.map_err(|cause| Problem::new(english!("config.task_not_text", cause), NotText::hint()))?;
    let outlines: Vec<Outline> = pieces.iter().map(|piece| Outline::of(&read_lines(piece, is_textile))).collect();
    let Some(title) = outlines.iter().find_map(|outline| outline.title.as_ref().or(outline.first_text.as_ref())) else {
        return Err(Problem::new(english!("config.task_empty"), english!("config.task_empty_hint")));
    };
    let mut criteria = without_quoted(outlines.iter().map(choose::listed));
    if criteria.is_empty() {
        criteria = without_quoted(outlines.iter().map(choose::checklist));
    }
    if criteria.len() > MAX_CRITERIA {
        let message = english!("config.too_many_criteria", most = MAX_CRITERIA);
        return Err(Problem::new(message, english!("config.too_many_criteria_hint")));
    }
    let warnings = match (criteria.is_empty(), outlines.iter().map(weight).sum::<usize>() < THIN_CHARS) {
        (true, true) => {
            vec![english!("start_run.thin_task")]
        }
        (true, false) => vec![english!("start_run.no_criteria")],
        (false, _) => Vec::new(),
    };
    Ok((Task { title: headline(title, 200), body: pieces.concat(), criteria, ..Task::default() }, warnings))
}

/// A text with Textile headings was copied from Redmine, so it is read as Textile.
fn read_lines(text: &str, is_textile: bool) -> Vec<Line> {
    let lines = lines::read(text);
    let is_heading = |line: &Line| line.block == Block::Text && textile::heading(&line.text).is_some();
    if is_textile || lines.iter().any(is_heading) { lines::read(&textile::to_markdown(text)) } else { lines }
}

/// Joins the lists of the pieces. A comment that repeats a criterion does not add a second one.
fn without_quoted(lists: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let (mut all, mut earlier) = (Vec::new(), BTreeSet::new());
    for mut list in lists {
        list.retain(|text| !earlier.contains(text));
        earlier.extend(list.iter().cloned());
        all.append(&mut list);
    }
    all
}

/// Estimates the text's length in English letters.
fn weight(outline: &Outline) -> usize {
    let texts = outline.sections.iter().flat_map(|section| {
        let name = Some(&section.name).filter(|_| section.part.is_none());
        section.items.iter().map(|item| &item.text).chain(&section.prose).chain(name)
    });
    texts.flat_map(|text| text.chars()).map(|c| if c.is_ascii() { 1 } else { 2 }).sum()
}
