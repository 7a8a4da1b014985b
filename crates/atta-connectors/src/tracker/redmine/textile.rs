//! Converts Markdown to Textile.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub fn from_markdown(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut out, mut lists, mut links, mut in_head) = (String::new(), String::new(), Vec::new(), false);
    let mut quotes = Vec::new();
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(Tag::Heading { level, .. }) => out += &format!("{level}. "),
            Event::Start(Tag::List(first)) => lists.push(if first.is_some() { '#' } else { '*' }),
            Event::Start(Tag::Item) => {
                end_lines(&mut out, 1);
                out += &format!("{lists} ");
            }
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
            Event::End(
                TagEnd::List(_) | TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table | TagEnd::HtmlBlock,
            ) => {
                if matches!(event, Event::End(TagEnd::List(_))) {
                    lists.pop();
                }
                // An empty line would end a list.
                end_lines(&mut out, if lists.is_empty() { 2 } else { 1 });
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
                let text = out.split_off(start).replace('"', "'");
                out += &if text.is_empty() || text == *url { url.to_string() } else { format!("\"{text}\":{url}") };
            }
            // Textile's `@` works only between spaces, and Japanese has no spaces.
            Event::Code(code)
                if code.contains(['@', '|']) || out.ends_with(char::is_alphanumeric) || !markdown.is_ascii() =>
            {
                out += &format!("<code>{code}</code>");
            }
            Event::Code(code) => out += &format!("@{code}@"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => out += &text,
            Event::SoftBreak | Event::HardBreak => out += "\n",
            Event::Rule => out += "---\n\n",
            Event::TaskListMarker(done) => out += if done { "[x] " } else { "[ ] " },
            _ => {}
        }
    }
    out.trim_end().into()
}

fn end_lines(out: &mut String, count: usize) {
    while !out.is_empty() && !out.ends_with(&"\n".repeat(count)) {
        out.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_and_spans_become_textile() {
        let markdown = "## Cause\n**Bold** *it* `a` `b@c` [x](http://a.test)\n\n1. one\n   - [ ] two\n2. three\n\n\
            ```rust\nlet a = 1;\n```\n> said\n\n| A | B |\n|-|-|\n| 1 | 2 |";
        let textile = "h2. Cause\n\n*Bold* _it_ @a@ <code>b@c</code> \"x\":http://a.test\n\n\
            # one\n#* [ ] two\n# three\n\n\
            <pre>\nlet a = 1;\n</pre>\n\n> said\n\n|_. A |_. B |\n| 1 | 2 |";
        assert_eq!(from_markdown(markdown), textile);
        assert_eq!(from_markdown("`total`が違う"), "<code>total</code>が違う");
    }
}
