//! Splits Markdown into the lines that a person sees, and records the kind of block that each is in.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::html;
use super::line::{Block, Line, indent_of};

pub(super) fn read(markdown: &str) -> Vec<Line> {
    let source = without_front_matter(markdown);
    let mut reader = Reader { source, ..Reader::default() };
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        reader.take(event, range);
    }
    reader.lines
}

/// Only a block at the very start is dropped. Further down, the parser would also match two rules with text between them.
fn without_front_matter(markdown: &str) -> &str {
    let parse = || Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter().next();
    match markdown.starts_with("---").then(parse).flatten() {
        Some((Event::Start(Tag::MetadataBlock(_)), range)) => &markdown[range.end..],
        _ => markdown,
    }
}

#[derive(Default)]
struct Reader<'a> {
    source: &'a str,
    lines: Vec<Line>,
    /// The block and the text of the line that is being read.
    block: Block,
    text: String,
    /// Where that line's text begins, and the part of it that is not yet in `text`.
    start: Option<usize>,
    unread: Range<usize>,
    joined: bool,
    quotes: usize,
    items: usize,
    code: Option<CodeBlockKind<'a>>,
    html: String,
}

impl<'a> Reader<'a> {
    fn take(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Text(_) if self.code.is_some() => self.code_lines(range),
            Event::InlineHtml(tag) if tag.starts_with("<!--") => {
                self.extend(range.start..range.start);
                self.text += &self.source[self.unread.clone()];
                self.unread = range.end..range.end;
            }
            Event::Text(_) | Event::Code(_) | Event::InlineHtml(_) => self.extend(range),
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. }) => {
                self.extend(range.start..range.start)
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image) => {
                self.extend(range.end..range.end)
            }
            Event::SoftBreak | Event::HardBreak => {
                // An underline makes a heading of a whole paragraph, where a person means only its last line.
                let heading = matches!(self.block, Block::Heading(_)).then(|| std::mem::take(&mut self.block));
                self.end_line();
                (self.block, self.joined) = (heading.unwrap_or(std::mem::take(&mut self.block)), true);
            }
            Event::Html(html) => self.html += &html,
            Event::Start(Tag::TableCell) => {}
            Event::End(TagEnd::TableCell) => {
                self.text.extend([&self.source[self.unread.clone()], " | "]);
                self.unread = 0..0;
            }
            Event::End(TagEnd::TableHead) => (self.start, self.text) = (None, String::new()),
            Event::Start(tag) => self.open(tag, range),
            Event::End(tag) => self.close(tag),
            _ => self.end_line(),
        }
    }

    fn open(&mut self, tag: Tag<'a>, range: Range<usize>) {
        self.end_line();
        match tag {
            Tag::Heading { level, .. } if self.block == Block::Text => self.block = Block::Heading(level as usize),
            Tag::Item => {
                let marker = self.source[range].trim_start_matches([' ', '\t', '>', '\n']);
                let marker = marker.split(char::is_whitespace).next().unwrap_or_default();
                (self.block, self.items) = (Block::Item(marker.to_owned()), self.items + 1);
            }
            Tag::TableRow => self.block = Block::Row,
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::CodeBlock(kind) => self.code = Some(kind),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.end_line();
        match tag {
            TagEnd::Item => self.items -= 1,
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::CodeBlock => self.code = None,
            TagEnd::HtmlBlock => {
                let mut lines = html::lines(&std::mem::take(&mut self.html));
                match (lines.first_mut(), &self.block) {
                    (Some(first), Block::Item(_)) => first.block = self.block.clone(),
                    // An item's text may follow a comment on the next line.
                    (None, Block::Item(_)) => return,
                    _ => {}
                }
                let (margin, quoted) = (2 * self.items, self.quotes > 0);
                let margin = |line: &Line| if line.block == Block::Text { margin } else { margin.saturating_sub(2) };
                self.lines.extend(lines.into_iter().map(|line| Line {
                    indent: line.indent + margin(&line),
                    quoted,
                    ..line
                }));
            }
            _ => {}
        }
        self.block = Block::Text;
    }

    /// People indent whole lists, which Markdown then takes for code. So only a fenced block counts as code.
    fn code_lines(&mut self, range: Range<usize>) {
        let fenced = self.code.as_ref().is_some_and(CodeBlockKind::is_fenced);
        let mut start = range.start;
        for line in self.source[range].split_inclusive('\n').filter(|_| !fenced || self.items > 0).collect::<Vec<_>>() {
            if fenced {
                self.block = Block::Code;
            }
            self.extend(start..start + line.len());
            self.end_line();
            (start, self.joined) = (start + line.len(), !line.trim().is_empty());
        }
    }

    fn extend(&mut self, range: Range<usize>) {
        self.start.get_or_insert(range.start);
        // The parser leaves out the backslash of an escaped sign, which is what a reader sees at the start of a line.
        self.unread = if self.unread == (0..0) { range } else { self.unread.start..range.end.max(self.unread.end) };
    }

    fn end_line(&mut self) {
        let (joined, Some(start)) = (std::mem::take(&mut self.joined), self.start.take()) else { return };
        let text = std::mem::take(&mut self.text) + &self.source[std::mem::take(&mut self.unread)];
        let whole = &self.source[self.source[..start].rfind('\n').map_or(0, |end| end + 1)..];
        self.lines.push(Line {
            block: std::mem::take(&mut self.block),
            text: text.replace('\n', " ").trim().to_owned(),
            indent: indent_of(whole),
            joined,
            quoted: self.quotes > 0,
            underlined: !whole.trim_start_matches([' ', '>']).starts_with('#'),
            spaced: whole.split_once('\n').is_some_and(|(_, after)| after.starts_with('\n')),
        });
    }
}
