//! Divides a task's lines into sections, and each section into its items and its prose.

use atta_text::{fold, headline};

use super::line::{Block, Line};
use super::marks::{self, COLONS, Label, Marker, Style, is_short};
use super::section::{Item, Section};
use super::words::{Fit, Part, SCENARIO_STEPS, is_notes, is_topic, negates, negates_list, part_named};

#[derive(Default)]
pub(super) struct Outline {
    pub sections: Vec<Section>,
    pub title: Option<String>,
    pub first_text: Option<String>,
    /// The sections that the next line is in, outermost first.
    open: Vec<Open>,
    /// The marker of the section's last item, and the indents of that item and of those around it.
    last: Option<Marker>,
    indents: Vec<usize>,
    /// The words that negate the next items: a sentence before their list, and an outer item with its indent.
    negating_text: Option<String>,
    negating_item: Option<(usize, String)>,
}

struct Open {
    section: usize,
    style: Style,
    /// The number of a heading such as `2. Goal`. Its section ends at `3.`.
    marker: Option<Marker>,
    names_part: bool,
    quoted: bool,
    /// True if the section is divided by labels that name no known part.
    has_labels: bool,
    negation: Option<String>,
}

/// A line's marker and the text after it.
fn item_of(line: &Line, last: Option<Marker>) -> Option<(Marker, &str)> {
    match &line.block {
        Block::Item(typed) => Some((marks::marker(typed, None)?.0, &line.text)),
        // Markdown reads a list that ends with a rule as an underlined heading.
        Block::Text | Block::Heading(_) => marks::marker(&line.text, last),
        Block::Row | Block::Code | Block::Summary | Block::EndOfDetails => None,
    }
}

impl Outline {
    pub fn of(lines: &[Line]) -> Self {
        let mut outline = Self { sections: vec![Section::default()], ..Self::default() };
        let is_seen = |line: &&Line| line.block != Block::Text || line.text.contains(char::is_alphanumeric);
        let mut lines = lines.iter().filter(is_seen).peekable();
        while let Some(line) = lines.next() {
            outline.read(line, lines.peek().copied());
        }
        outline
    }

    fn section(&mut self) -> &mut Section {
        self.sections.last_mut().expect("an outline starts with a section")
    }

    fn part(&self) -> Option<Part> {
        self.sections[self.open.last()?.section].part
    }

    fn read(&mut self, line: &Line, next: Option<&Line>) {
        self.close_before(line);
        let item = item_of(line, self.last);
        let next = next.and_then(|next| Some((item_of(next, item.map(|(marker, _)| marker))?.0, next.indent)));
        let is_inside = self.indents.first().is_some_and(|indent| line.indent > *indent);
        match (&line.block, item) {
            (Block::EndOfDetails, _) => {}
            (Block::Summary, _) => self.begin(Style::Summary, &line.text, part_named(&line.text, Fit::Loose), line),
            (Block::Heading(level), item)
                if !line.underlined
                    || item.is_none_or(|(marker, _)| marker.may_begin_heading())
                    || part_named(&line.text, Fit::Exact).is_some() =>
            {
                self.markdown_heading(*level, &line.text, line)
            }
            (Block::Code, _) => self.continue_item(&line.text),
            (Block::Row, _) if is_inside => self.continue_item(&line.text),
            (Block::Row, _) => self.row(&line.text),
            (_, Some((marker, text))) => self.item(marker, text, line, next),
            (_, None) => self.text(line, is_inside, next),
        }
    }

    /// Ends the sections that last only as long as their item, their `<details>` or their quote.
    fn close_before(&mut self, line: &Line) {
        let ends = |open: &Open| match open.style {
            Style::Item(indent) => line.indent <= indent && !(line.joined && item_of(line, None).is_none()),
            Style::Summary => line.block == Block::EndOfDetails,
            Style::Level(_) | Style::Marked(_) | Style::Bold | Style::Label => {
                open.quoted && !line.quoted && self.sections[open.section].part != Some(Part::Criteria)
            }
        };
        let ended = match line.block {
            Block::EndOfDetails => self.open.iter().rposition(ends),
            _ => self.open.iter().position(ends),
        };
        if let Some(ended) = ended {
            self.open.truncate(ended);
            self.sections.push(Section { part: self.part(), has_subsections: true, ..Section::default() });
            self.last = None;
        }
    }

    fn markdown_heading(&mut self, level: usize, name: &str, line: &Line) {
        let label = marks::label(name);
        // The words of a title do not name a part.
        let is_first = level == 1 && self.sections.len() == 1;
        let part = match part_named(name, if is_first { Fit::Exact } else { Fit::Loose }) {
            Some(Part::Aside | Part::Excluded) if is_first => None,
            None if !is_first && part_named(label.name, Fit::Exact).is_some() => {
                return self.label(Style::Level(level), &label, line);
            }
            part => part,
        };
        if part.is_none() && self.part().is_none() && name.contains(char::is_alphanumeric) {
            self.title.get_or_insert_with(|| name.to_owned());
        }
        self.begin(Style::Level(level), name, part, line);
    }

    fn item(&mut self, marker: Marker, text: &str, line: &Line, next: Option<(Marker, usize)>) {
        let (ticked, text) = marks::unboxed(text);
        match self.item_as_heading(marker, text, line, next).filter(|_| ticked.is_none()) {
            Some((style, part)) => {
                let label = marks::label(text);
                self.begin(style, label.name, part, line);
                self.open.last_mut().into_iter().for_each(|open| open.marker = Some(marker));
                self.rest_of_heading(label.rest);
            }
            None => {
                self.indents.truncate(self.indents.partition_point(|indent| *indent < line.indent));
                self.indents.push(line.indent);
                self.last = Some(marker);
                self.negating_item.take_if(|(indent, _)| line.indent <= *indent);
                self.add_item(text, ticked);
                if next.is_some_and(|(_, indent)| indent > line.indent) && negates_list(text) {
                    self.negating_item = Some((line.indent, lead_in(text)));
                }
            }
        }
    }

    /// `2. Goal`, `■備考` and an item with a list of its own can be headings.
    fn item_as_heading(
        &self,
        marker: Marker,
        text: &str,
        line: &Line,
        next: Option<(Marker, usize)>,
    ) -> Option<(Style, Option<Part>)> {
        let (label, style) = (marks::label(text), Style::Marked(marker.sign));
        let is_parent = next.is_some_and(|(_, indent)| indent >= line.indent + 2);
        let leads_list = is_parent || next.is_some_and(|(next, _)| next.sign != marker.sign);
        let counts_on = |before: Option<Marker>| {
            before.is_some_and(|before| {
                before.sign == marker.sign && before.number.map(|number| number.saturating_add(1)) == marker.number
            })
        };
        let is_sibling = self.open.iter().any(|open| open.style == style && counts_on(open.marker))
            && self.indents.first().is_none_or(|indent| line.indent <= *indent)
            && !(marker.number.is_some() && counts_on(self.last));
        let is_heading = is_sibling || (marker.may_begin_heading() && leads_list);
        let part = part_named(label.name, if is_heading { Fit::Loose } else { Fit::Exact });
        let in_criteria = self.part() == Some(Part::Criteria);
        let is_bare = label.rest.is_empty();
        match part {
            _ if is_heading => Some((style, part)),
            Some(Part::Criteria) if !is_bare && !in_criteria => Some((Style::Item(line.indent), part)),
            Some(_) if !is_bare => None,
            Some(part) if is_parent && marker.number.is_none() && "-*+・".contains(marker.sign) => {
                (!in_criteria || part == Part::Excluded).then_some((Style::Item(line.indent), Some(part)))
            }
            Some(_) if marker.number.is_some() || !"-*+・".contains(marker.sign) => {
                let ends_criteria = leads_list && matches!(part, Some(Part::Aside | Part::Excluded));
                (!in_criteria || ends_criteria || marker.may_begin_heading()).then_some((style, part))
            }
            Some(Part::Criteria | Part::Excluded) if text.ends_with(COLONS) || leads_list => Some((Style::Label, part)),
            _ => None,
        }
    }

    fn text(&mut self, line: &Line, is_inside: bool, next: Option<(Marker, usize)>) {
        let label = marks::label(&line.text);
        let follows_item = !self.indents.is_empty() && (line.joined || is_inside);
        let leads_list = next.is_some_and(|(_, indent)| !follows_item || indent <= line.indent);
        let is_negation = leads_list && negates_list(&line.text);
        let is_decorated = label.style != Style::Label || line.text.ends_with(COLONS) || is_negation;
        let stands_alone = !follows_item || (!is_inside && is_decorated && (leads_list || label.style != Style::Label));
        let is_bare = label.rest.is_empty();
        let fit = if is_bare && ((is_decorated && stands_alone) || (leads_list && !follows_item)) {
            Fit::Loose
        } else {
            Fit::Exact
        };
        let part = part_named(label.name, fit)
            .or_else(|| (leads_list && !follows_item).then(|| part_named(&line.text, Fit::Loose))?);
        let is_sibling = self.open.iter().any(|open| open.style == label.style);
        let is_like_part = self.open.iter().any(|open| open.style == label.style && open.names_part);
        let is_wrapped = follows_item && line.joined && !is_decorated && line.text.starts_with(char::is_lowercase);
        match (label.style, part) {
            _ if is_wrapped => self.continue_item(&line.text),
            (Style::Level(level), _) if !is_inside => self.markdown_heading(level, label.name, line),
            (_, Some(Part::Criteria)) if !is_inside || self.part() != Some(Part::Criteria) => {
                self.begin(label.style, label.name, part, line);
                self.rest_of_heading(label.rest);
            }
            (_, Some(Part::Excluded | Part::Aside)) if is_inside && is_bare && leads_list => {
                let around = self.indents.iter().rfind(|indent| **indent < line.indent);
                self.begin(Style::Item(around.copied().unwrap_or_default()), label.name, part, line)
            }
            // `Note: …` between two items is a remark, unless the headings look like that too.
            (style, Some(_)) if !is_inside && (is_bare || is_like_part || matches!(style, Style::Marked(_))) => {
                self.begin(style, label.name, part, line);
                self.rest_of_heading(label.rest);
            }
            (style, None) if is_bare && stands_alone && is_short(label.name) && (is_decorated || leads_list) => {
                // A label directly under the heading introduces its list.
                let leads_in =
                    style == Style::Label && self.part() == Some(Part::Criteria) && self.section().items.is_empty();
                if !(leads_in && is_sibling) {
                    self.begin(style, label.name, None, line);
                } else {
                    self.negating_text = negates(label.name).then(|| lead_in(label.name));
                }
            }
            (style @ Style::Marked(_), None) if stands_alone && is_sibling => self.label(style, &label, line),
            (style @ Style::Bold, None)
                if is_bare && stands_alone && is_sibling && !self.section().items.is_empty() =>
            {
                self.label(style, &label, line)
            }
            _ if follows_item && !(stands_alone && leads_list) => self.continue_item(&line.text),
            (_, part) => {
                self.indents.clear();
                let is_negation = is_negation || (label.style != Style::Label && is_bare && negates(label.name));
                (self.negating_text, self.negating_item) = (is_negation.then(|| lead_in(&line.text)), None);
                if part.is_none() || self.part() != Some(Part::Criteria) {
                    self.prose(&line.text, line.joined);
                }
            }
        }
    }

    fn label(&mut self, style: Style, label: &Label, line: &Line) {
        self.begin(style, label.name, part_named(label.name, Fit::Exact), line);
        self.rest_of_heading(label.rest);
    }

    fn begin(&mut self, style: Style, name: &str, named: Option<Part>, line: &Line) {
        let before = self.part();
        let ends = |open: &Open| open.style == style || open.style.rank() > style.rank();
        self.open.truncate(self.open.iter().position(ends).unwrap_or(self.open.len()));
        let (around, is_markdown) = (self.part(), matches!(style, Style::Level(_) | Style::Summary));
        let has_labels = self.open.last().is_some_and(|open| open.has_labels);
        let divides_criteria = around == Some(Part::Criteria)
            && (matches!(style, Style::Level(_)) || (style == Style::Bold && has_labels));
        let named = named.filter(|named| !divides_criteria || self.holds_among_criteria(*named, name));
        let negation = match named {
            None if around == Some(Part::Criteria) && negates(name) => Some(lead_in(name)),
            None => self.open.last().and_then(|open| open.negation.clone()),
            Some(_) => None,
        };
        let part = match (named, around) {
            (Some(Part::Wish), Some(Part::Criteria)) if is_markdown || style == Style::Bold => around,
            (Some(Part::Wish | Part::Context), Some(Part::Excluded)) if is_markdown => around,
            (Some(_), _) => named,
            // After `【備考】` the criteria are over, though no Markdown heading has ended them.
            (None, Some(Part::Criteria)) if !is_markdown && !has_labels => before,
            (None, _) => around,
        };
        if let Some(open) = self.open.last_mut() {
            open.has_labels |= named.is_none() && part == around;
            self.sections[open.section].has_subsections |= part == around;
        }
        if named.is_none() {
            self.see(name);
        }
        self.open.push(Open {
            section: self.sections.len(),
            style,
            marker: None,
            names_part: named.is_some(),
            quoted: line.quoted,
            has_labels: false,
            negation,
        });
        let is_like_field = style == Style::Level(3) && line.spaced;
        self.sections.push(Section {
            name: name.to_owned(),
            style: Some(style),
            part,
            is_like_field,
            ..Section::default()
        });
        (self.last, self.indents) = (None, Vec::new());
        (self.negating_text, self.negating_item) = (None, None);
    }

    /// Returns true if a sub-heading of the criteria starts the part that it names, and is not just a topic of the product.
    fn holds_among_criteria(&self, part: Part, name: &str) -> bool {
        match part {
            Part::Excluded => part_named(name, Fit::Padded) == Some(part),
            Part::Aside if is_notes(name) => {
                let is_first = self.open.last().is_some_and(|open| open.section + 1 == self.sections.len())
                    && self.sections.last().is_some_and(|last| last.items.is_empty() && last.prose.is_empty());
                let title = self.title.as_deref().map(|title| fold(&headline(title, 200)));
                !is_first && !title.is_some_and(|title| title.contains(&fold(name)))
            }
            Part::Aside => !is_topic(name),
            Part::Criteria | Part::Wish | Part::Context => true,
        }
    }

    /// The first item may be on the heading's own line.
    fn rest_of_heading(&mut self, rest: &str) {
        match marks::marker(rest, None) {
            Some((marker, text)) => {
                let (ticked, text) = marks::unboxed(text);
                self.last = Some(marker);
                self.add_item(text, ticked);
            }
            None => self.prose(rest, false),
        }
    }

    fn see(&mut self, text: &str) {
        if self.first_text.is_none() && text.contains(char::is_alphanumeric) {
            self.first_text = Some(text.to_owned());
        }
    }

    fn add_item(&mut self, text: &str, ticked: Option<bool>) {
        self.see(text);
        let negation = (self.negating_item.as_ref().map(|(_, text)| text))
            .or(self.negating_text.as_ref())
            .or_else(|| self.open.last()?.negation.as_ref())
            .cloned();
        self.section().items.push(Item { text: text.to_owned(), ticked, negation });
    }

    /// A row's number, its box and its empty cells are left out.
    fn row(&mut self, row: &str) {
        let cells = row.split(" |").map(str::trim).enumerate().filter(|(column, cell)| {
            let is_number = *column == 0 && cell.chars().all(|c| c.is_numeric() || c == '.');
            !cell.is_empty() && !is_number && marks::check_box(cell).is_none_or(|(_, rest)| !rest.is_empty())
        });
        self.indents.clear();
        self.add_item(&cells.map(|(_, cell)| cell).collect::<Vec<_>>().join(" | "), None);
    }

    fn continue_item(&mut self, text: &str) {
        self.see(text);
        self.section().items.last_mut().into_iter().for_each(|item| join(&mut item.text, text));
    }

    fn prose(&mut self, text: &str, joined: bool) {
        self.see(text);
        let prose = &mut self.section().prose;
        let goes_on = |last: &str| {
            let is_step = last.starts_with("Given ") && SCENARIO_STEPS.iter().any(|step| text.starts_with(step));
            is_step || last.ends_with([',', '、']) || text.starts_with(char::is_lowercase)
        };
        match prose.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if joined && goes_on(last) => join(last, text),
            _ => prose.push(text.to_owned()),
        }
    }
}

/// Each item repeats its lead-in, so a long one is cut.
fn lead_in(text: &str) -> String {
    headline(text.trim_matches(['*', '_', ':', '：', '.', '。', ' ']), 200)
}

/// Japanese has no space where a line is wrapped.
fn join(text: &mut String, more: &str) {
    let is_ascii = |c: char| c.is_ascii();
    if !text.is_empty() && !more.is_empty() && (text.ends_with(is_ascii) || more.starts_with(is_ascii)) {
        text.push(' ');
    }
    text.push_str(more);
}
