//! Converts Markdown to Textile. Only Markdown's own structure becomes markup, and all text stays text.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::escape;
use crate::tracker::common::is_picture_name;
use crate::tracker::markup::{end_lines, push_block};

/// These signs would end a link's address, or start other markup inside it.
const IN_ADDRESS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'{')
    .add(b'}')
    .add(b'[')
    .add(b']')
    .add(b'(')
    .add(b')')
    .add(b'|')
    .add(b'@');

pub fn from_markdown(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut out, mut lists, mut links, mut in_head) = (String::new(), String::new(), Vec::new(), false);
    let (mut quotes, mut text, mut spans, mut link_end) = (Vec::new(), String::new(), 0, None);
    for event in Parser::new_ext(markdown, options) {
        // The parser splits text at any sign, and a sign is judged by its neighbours.
        if let Event::Text(piece) | Event::Html(piece) | Event::InlineHtml(piece) = &event {
            text += piece;
            continue;
        }
        let text = std::mem::take(&mut text);
        if event == Event::End(TagEnd::CodeBlock) {
            out += &escape::code(&text);
        } else {
            // An address goes on until the next space, and Japanese has no spaces.
            let joins = link_end == Some(out.len()) && text.starts_with(|first: char| !" .,:)".contains(first));
            out.extend(joins.then_some(' '));
            escape::push_prose(&mut out, &text, spans > 0);
        }
        match event {
            Event::Start(Tag::Strong | Tag::Emphasis | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. }) => {
                spans += 1
            }
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image) => {
                spans -= 1
            }
            _ => {}
        }
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                end_lines(&mut out, 1);
                out += "<pre>\n";
            }
            Event::End(TagEnd::CodeBlock) => out += if lists.is_empty() { "</pre>\n\n" } else { "</pre>\n" },
            Event::Start(Tag::BlockQuote(_)) => quotes.push(out.len()),
            Event::End(TagEnd::BlockQuote(_)) => {
                let quoted = out.split_off(quotes.pop().unwrap_or_default().min(out.len()));
                out.extend(quoted.trim_end().lines().map(|line| format!("> {line}\n")));
                out += "\n";
            }
            Event::Start(Tag::TableHead) => in_head = true,
            Event::Start(Tag::TableCell) => out += if in_head { "|_. " } else { "| " },
            Event::End(TagEnd::TableCell) => out += " ",
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => (in_head, out) = (false, out + "|\n"),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => out += "*",
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => out += "_",
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => out += "-",
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => links.push((out.len(), dest_url)),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let Some((start, url)) = links.pop() else { continue };
                let label = out.split_off(start.min(out.len()));
                if matches!(event, Event::End(TagEnd::Image)) && is_picture_name(&url) {
                    out += &format!("!{url}!");
                } else {
                    push_link(&mut out, &label, &url);
                }
                link_end = Some(out.len());
            }
            // Textile's `@` would leave images and macros active, and would mention the user of that name.
            Event::Code(code) => out += &format!("<code>{}</code>", escape::code(&code)),
            Event::SoftBreak | Event::HardBreak => out += "\n",
            Event::Rule => out += "---\n\n",
            Event::TaskListMarker(done) => out += if done { "[x] " } else { "[ ] " },
            block => push_block(&mut out, &mut lists, &block),
        }
    }
    out.trim_end().into()
}

/// `label` is Textile already. An address that Redmine would not link is shown as text.
fn push_link(out: &mut String, label: &str, url: &str) {
    let (shown, address) = (escape::undo(label, true), utf8_percent_encode(url, IN_ADDRESS));
    if shown.is_empty() || shown == url {
        escape::push_prose(out, url, false);
    } else if ["http://", "https://", "mailto:", "/"].iter().any(|start| url.starts_with(start)) {
        *out += &format!("\"{}\":{address}", label.replace('\n', " "));
    } else {
        *out += label;
        escape::push_prose(out, &format!(" ({url})"), false);
    }
}

/// Makes each part of a long text stand alone. Without this, code that goes on in the next part would be markup there.
pub fn reopen_code<'a>(parts: impl IntoIterator<Item = &'a mut String>) {
    let mut open = None;
    for part in parts {
        part.insert_str(0, open.unwrap_or_default());
        let unclosed = [("<pre>", "</pre>"), ("<code>", "</code>")]
            .into_iter()
            .find(|(start, end)| part.rfind(start) > part.rfind(end));
        part.extend(unclosed.map(|(_, end)| end));
        open = unclosed.map(|(start, _)| start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_and_spans_become_textile() {
        let markdown = "## Cause\n**Bold** *it* `a` `b@c` [x](http://a.test)\n\n1. one\n   - [ ] two\n2. three\n\n\
            ```rust\nlet a = 1;\n```\n> said\n\n| A | B |\n|-|-|\n| 1 | 2 |";
        let textile = "h2. Cause\n\n*Bold* _it_ <code>a</code> <code>b@c</code> \"x\":http://a.test\n\n\
            # one\n#* [ ] two\n# three\n\n\
            <pre>\nlet a = 1;\n</pre>\n\n> said\n\n|_. A |_. B |\n| 1 | 2 |";
        assert_eq!(from_markdown(markdown), textile);
        assert_eq!(from_markdown("`total`が違う"), "<code>total</code>が違う");
    }

    #[test]
    fn code_that_is_split_over_notes_stays_code() {
        let mut parts = ["a\n<pre>\n1\n", "2\n", "3\n</pre>\n", "b"].map(String::from);
        reopen_code(&mut parts);
        assert_eq!(parts, ["a\n<pre>\n1\n</pre>", "<pre>2\n</pre>", "<pre>3\n</pre>\n", "b"]);
    }
}
