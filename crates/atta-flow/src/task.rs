//! Tasks: Markdown in any shape, in which the template's six parts are recognised.

use std::ops::Range;

use atta_wire::{Problem, Task};
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::text::{decode, fold, headline};

pub const MAX_TASK_BYTES: usize = 4 << 20;
pub const TEMPLATE: &str = include_str!("templates/task.md");
pub const JAPANESE_TEMPLATE: &str = include_str!("templates/task.ja.md");
const THIN_CHARS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Background,
    Goal,
    Behaviour,
    Criteria,
    Scope,
    OutOfScope,
}

const HEADINGS: [(Part, &[&str]); 6] = [
    (Part::Background, &["background", "context", "背景目的", "背景と目的", "背景", "目的"]),
    (Part::Goal, &["goal", "goals", "実現したいこと"]),
    (Part::Behaviour, &["expectedbehaviour", "expectedbehavior", "期待する動作", "期待される動作"]),
    (Part::Criteria, &["acceptancecriteria", "受け入れ条件", "受入条件", "受入れ条件", "受け入れ基準", "完了条件"]),
    (Part::Scope, &["scope", "inscope", "対象範囲"]),
    (Part::OutOfScope, &["outofscope", "nongoals", "対象外"]),
];

/// The task, and warnings about it.
pub fn parse(bytes: &[u8]) -> Result<(Task, Vec<String>), Problem> {
    if bytes.len() > MAX_TASK_BYTES {
        let message = format!("the task is larger than {} MiB", MAX_TASK_BYTES >> 20);
        return Err(Problem::new(message, "commit long logs or data to the repository and name them in the task"));
    }
    let body = decode(bytes)
        .ok_or_else(|| Problem::new("the task is not UTF-8 text", "save it as UTF-8 (not Shift_JIS) and try again"))?;
    let outline = Outline::of(&body);
    let Some(title) = outline.title.or(outline.first_text) else {
        return Err(Problem::new("the task is empty", "say what should change; `atta init` writes a template"));
    };
    let criteria = if outline.criteria.is_empty() { outline.checklist } else { outline.criteria };
    let warnings = match (criteria.is_empty(), outline.weight < THIN_CHARS) {
        (true, true) => {
            vec!["the task is thin: it says little and has no acceptance criteria, so the roles must guess".to_owned()]
        }
        (true, false) => vec!["the task has no acceptance criteria, so the review has less to go by".to_owned()],
        (false, _) => Vec::new(),
    };
    Ok((Task { title: headline(&title, 200), body, criteria, ..Task::default() }, warnings))
}

/// Whether atta's own questions about this task should be in Japanese.
pub fn is_japanese(task: &Task) -> bool {
    match task.language.to_lowercase().as_str() {
        "" => {
            // Kana carry Japanese grammar: an English task that quotes a label has few of them.
            let kana = task.body.chars().filter(|c| ('\u{3041}'..='\u{30ff}').contains(c)).count();
            kana * 12 > task.body.chars().filter(char::is_ascii_alphabetic).count()
        }
        language => ["ja", "japanese", "日本語"].contains(&language) || language.starts_with("ja-"),
    }
}

#[derive(Default)]
struct Outline {
    title: Option<String>,
    first_text: Option<String>,
    criteria: Vec<String>,
    checklist: Vec<String>,
    /// Roughly, how many letters of English the prose amounts to.
    weight: usize,
    /// The part being read, and the level of its heading.
    part: Option<(Part, usize)>,
}

impl Outline {
    fn of(body: &str) -> Self {
        let mut outline = Self::default();
        let prose = prose_lines(body);
        for (index, line) in prose.iter().enumerate() {
            outline.read(line.trim(), prose.get(index + 1).is_some_and(|next| next.starts_with("===")));
        }
        outline
    }

    fn read(&mut self, line: &str, underlined: bool) {
        let level = if underlined { 1 } else { line.chars().take_while(|c| matches!(c, '#' | '＃')).count() };
        let item = list_item(line);
        if let (Some(part), true) = (part_named(line), item.is_none() || line.starts_with(char::is_numeric)) {
            self.part = Some((part, if level == 0 { usize::MAX } else { level }));
            return;
        }
        let text = item.map_or(line.trim_start_matches(['#', '＃']).trim(), |(text, _)| text);
        if !text.contains(char::is_alphanumeric) {
            return;
        }
        if level > 0 && self.title.is_none() && self.part.is_none() {
            self.title = Some(text.to_owned());
        }
        if level > 0 && self.part.is_some_and(|(_, own)| level <= own) {
            self.part = None;
        }
        self.first_text.get_or_insert_with(|| text.to_owned());
        self.weight += text.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<usize>();
        match (item, self.part) {
            (Some(_), Some((Part::Criteria, _))) => self.criteria.push(text.to_owned()),
            (Some((_, true)), None) => self.checklist.push(text.to_owned()),
            _ => {}
        }
    }
}

/// The lines outside code, comments and front matter, with a list item's wrapped lines joined.
fn prose_lines(body: &str) -> Vec<String> {
    let mut hidden: Vec<Range<usize>> = Vec::new();
    for (event, range) in Parser::new_ext(body, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced() => hidden.push(range),
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => hidden.push(range),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)
                if body[range.clone()].trim_start().starts_with("<!--") =>
            {
                let end = body[range.clone()].find("-->").map_or(range.end, |at| range.start + at + 3);
                hidden.push(range.start..end);
            }
            _ => {}
        }
    }
    let (mut prose, mut from) = (String::new(), 0);
    for range in hidden {
        prose.push_str(&body[from..range.start.max(from)]);
        from = range.end.max(from);
    }
    prose.push_str(&body[from..]);
    let mut lines: Vec<String> = Vec::new();
    for line in prose.lines() {
        let wrapped = line.starts_with([' ', '\t']) && !line.trim().is_empty() && list_item(line.trim()).is_none();
        match lines.last_mut() {
            Some(last) if wrapped && list_item(last.trim()).is_some() => last.extend([" ", line.trim()]),
            _ => lines.push(line.to_owned()),
        }
    }
    lines
}

/// People decorate headings in many ways (`## 1. Goal:`, `**Goal**`, `【対象外】`), so only the letters count.
fn part_named(line: &str) -> Option<Part> {
    let folded = fold(&headline(line, 60));
    let name = folded.split(['(', '/']).next()?;
    let letters: String = name.chars().filter(|c| c.is_alphabetic()).collect();
    HEADINGS.iter().find(|(_, names)| names.contains(&letters.as_str())).map(|(part, _)| *part)
}

/// The text of a list item, and whether it has a check box.
fn list_item(line: &str) -> Option<(&str, bool)> {
    let unnumbered = line.trim_start_matches(char::is_numeric);
    let rest = match line.strip_prefix(['・', '□', '☐']) {
        Some(rest) => rest,
        None if unnumbered.len() < line.len() => {
            unnumbered.strip_prefix(['.', ')', '．', '）']).filter(|rest| !rest.starts_with(char::is_numeric))?
        }
        None => line.strip_prefix(['-', '*', '+']).filter(|rest| rest.starts_with([' ', '\t', '\u{3000}', '[']))?,
    }
    .trim();
    let unboxed = ["[ ]", "[x]", "[X]", "[]", "[\u{3000}]"].iter().find_map(|mark| rest.strip_prefix(mark));
    Some((unboxed.unwrap_or(rest).trim(), unboxed.is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "# Sort orders\n\n## Goal\nNewest first.\n\n## Acceptance criteria\n- [ ] Newest is first\n- [x] Ties keep\n  their order\n\n## Out of scope\n- Paging\n";

    fn read(text: &str) -> (Task, Vec<String>) {
        parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn a_task_as_people_save_it_reads_like_a_clean_one() {
        for text in [
            CLEAN.to_owned(),
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            format!("---\nlabel: bug\n---\n\n\n{CLEAN}"),
            CLEAN.replace("## Acceptance criteria", "**ACCEPTANCE CRITERIA:**"),
            CLEAN.replace("## Goal\n", "## Goal\n```\n## Acceptance criteria\n- no\n```\n"),
        ] {
            let (task, warnings) = read(&text);
            assert_eq!(task.title, "Sort orders", "{text}");
            assert_eq!(task.criteria, ["Newest is first", "Ties keep their order"], "{text}");
            assert!(warnings.is_empty() && !is_japanese(&task));
        }
    }

    #[test]
    fn japanese_headings_and_bullets_are_recognised() {
        let (task, _) = read(
            "## 背景・目的\n並び順がおかしい\n\n【受け入れ条件】\n・新しい順に並ぶ\n１．同時刻は元の順\n\n##　対象外\n- ページング\n",
        );
        assert_eq!(task.title, "並び順がおかしい");
        assert_eq!(task.criteria, ["新しい順に並ぶ", "同時刻は元の順"]);
        assert!(is_japanese(&task));
    }

    #[test]
    fn a_thin_task_is_warned_about_and_an_empty_one_refused() {
        assert!(read("fix it").1[0].contains("thin"));
        for empty in ["", " \n\n", "# <!-- Title -->\n## Goal\n<!-- say it -->\n## Acceptance criteria\n- [ ] \n"] {
            assert_eq!(parse(empty.as_bytes()).unwrap_err().message, "the task is empty");
        }
        assert!(parse(b"\x95\xc0\x82\xd1").unwrap_err().hint.contains("Shift_JIS"));
    }
}
