//! Splits a block of HTML into lines. The Markdown parser does not look inside such a block.

use super::line::{Block, Line, indent_of};

atta_text::patterns! {
    /// This finds hidden text or code, a tag that people use in tickets, or the end of a line.
    TOKEN = {
        let hidden = r"<!--.*?(?:-->|\z)|<(?:pre|script|style)[ >].*?(?:</(?:pre|script|style)>|\z)";
        let tags =
            "details|summary|h[1-6]|[uo]l|li|p|div|br|b|strong|i|em|u|code|a|span|img|input|table|thead|tbody|t[rdh]";
        format!(r"(?is){hidden}|<(/?(?:{tags}))(?:[ \t\n/][^<>]*)?>|\n")
    };
}

pub(super) fn lines(html: &str) -> Vec<Line> {
    let (mut lines, mut line, mut read, mut lists) = (Vec::new(), Line::default(), 0, 0_usize);
    let mut end_line = |line: &mut Line, next: Line| {
        let Line { block, text, indent, .. } = std::mem::replace(line, next);
        if block == Block::EndOfDetails || !text.trim().is_empty() {
            let (indent, joined) = if block == Block::Text { (indent_of(&text), true) } else { (indent, false) };
            lines.push(Line { block, text: text.trim().to_owned(), indent, joined, ..Line::default() });
        }
    };
    for token in TOKEN.captures_iter(html) {
        let text = &html[read..token.get_match().start()];
        line.text += if line.block != Block::Text && line.text.ends_with(' ') { text.trim_start() } else { text };
        read = token.get_match().end();
        let tag = token.get(1).map_or(&token[0], |tag| tag.as_str()).to_ascii_lowercase();
        let block = match tag.as_str() {
            "\n" | "br" | "p" | "/p" if line.block != Block::Text && line.block != Block::EndOfDetails => {
                line.text.truncate(line.text.trim_end().len());
                line.text.push(' ');
                continue;
            }
            "/td" => {
                line.text += " | ";
                continue;
            }
            "ul" | "ol" | "/ul" | "/ol" => {
                lists = if tag.starts_with('/') { lists.saturating_sub(1) } else { lists + 1 };
                Block::Text
            }
            "li" => Block::Item("-".to_owned()),
            "tr" => Block::Row,
            "/th" => {
                line.text.clear();
                continue;
            }
            "summary" => Block::Summary,
            "/details" => Block::EndOfDetails,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" if line.block != Block::Summary => {
                Block::Heading(usize::from(tag.as_bytes()[1] - b'0'))
            }
            "/h1" | "/h2" | "/h3" | "/h4" | "/h5" | "/h6" | "\n" | "br" | "/p" | "/li" | "/tr" | "/summary" => {
                Block::Text
            }
            _ => continue,
        };
        end_line(&mut line, Line { block, indent: 2 * lists.saturating_sub(1), ..Line::default() });
    }
    line.text += &html[read..];
    end_line(&mut line, Line::default());
    lines
}
