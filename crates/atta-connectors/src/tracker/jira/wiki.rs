//! Converts between Markdown and Jira's wiki markup. Only Markdown's own structure becomes markup.

use atta_text::patterns;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Captures;

use crate::tracker::is_picture_name;
use crate::tracker::markup::{JOINER, end_lines, push_block};

patterns! {
    flags "m";
    /// An address stays as it is. Of the other signs, some are markup anywhere, and some at the start of a word.
    SIGN = r"(https?://[a-zA-Z0-9./_~%?=&#:+-]+)|([{}\[\]|!\\])|(^|[^a-zA-Z0-9])([*_+^~?-])|^(#|h[1-6]\.|bq\.)";
    CODE_BLOCK = r"(?s)\{code(?::[^}\n]*)?\}\n?(.*?)\n?\{code\}|\{noformat(?::[^}\n]*)?\}\n?(.*?)\n?\{noformat\}";
    QUOTE = r"(?s)\{quote\}\n?(.*?)\n?\{quote\}";
    DECORATION = r"\{(?:color|panel|anchor)(?::[^}\n]*)?\}";
    LINE_START = r"^[ \t]*(?:h([1-6])\.|(bq\.)|([*#]+|-))[ \t]+";
    SPAN = r"\\([^a-zA-Z0-9\s])|\{\{(.+?)\}\}|\[(?:([^\[\]|\n]*)\|)?(https?://[^\[\]|\s]+)(?:\|[a-z-]+)?\]|!([^!|\s][^!|\n]*\.[a-zA-Z0-9]{3,4})(?:\|[^!\n]*)?!|&#92;|(^|\s)-([^\s-](?:[^\n-]|-\S)*?)-($|\s)";
    ESCAPE = r"\\([^a-zA-Z0-9\s])|&#92;";
}

fn prose(text: &str) -> String {
    let escaped = |found: &Captures| match (found.get(2), found.get(4), found.get(5)) {
        (Some(sign), ..) if sign.as_str() == "\\" => "&#92;".to_owned(),
        (Some(sign), ..) => format!("\\{}", sign.as_str()),
        (_, Some(sign), _) => format!("{}\\{}", prose(&found[3]), sign.as_str()),
        (_, _, Some(start)) => format!("{JOINER}{}", start.as_str()),
        (None, None, None) => found[0].to_owned(),
    };
    SIGN.replace_all(text, escaped).into_owned()
}

pub fn from_markdown(markdown: &str) -> String {
    let (mut out, mut text, mut lists, mut links) = (String::new(), String::new(), String::new(), Vec::new());
    let mut bar = "|";
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        if let Event::Text(piece) | Event::Html(piece) | Event::InlineHtml(piece) = &event {
            text += piece;
            continue;
        }
        let text = std::mem::take(&mut text);
        out += &match event {
            Event::End(TagEnd::CodeBlock) => text.replace("{noformat", &format!("{{{JOINER}noformat")),
            _ => prose(&text),
        };
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                end_lines(&mut out, 1);
                out += "{noformat}\n";
            }
            Event::Start(Tag::BlockQuote(_)) | Event::End(TagEnd::BlockQuote(_)) => out += "{quote}\n",
            Event::Start(Tag::TableHead) => bar = "||",
            Event::Start(Tag::TableCell) => out += &format!("{bar} "),
            Event::End(TagEnd::TableCell) => out += " ",
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                out += &format!("{}\n", std::mem::replace(&mut bar, "|"))
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => out += "*",
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => out += "_",
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => links.push((out.len(), dest_url)),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let Some((start, url)) = links.pop() else { continue };
                let label = out.split_off(start.min(out.len()));
                out += &match event {
                    Event::End(TagEnd::Image) if is_picture_name(&url) => format!("!{url}|thumbnail!"),
                    _ => format!("{label} ({})", prose(&url)),
                };
            }
            Event::Code(code) => out += &format!("{{{{{}}}}}", prose(code.trim())),
            Event::SoftBreak | Event::HardBreak => out += "\n",
            Event::Rule => out += "----\n\n",
            block => push_block(&mut out, &mut lists, &block),
        }
    }
    out.trim_end().into()
}

/// Makes each part of a long text stand alone. Without this, code that goes on in the next part would be markup there.
pub fn reopen_code<'a>(parts: impl IntoIterator<Item = &'a mut String>) {
    let mut is_open = false;
    for part in parts {
        part.insert_str(0, if is_open { "{noformat}\n" } else { "" });
        is_open = part.lines().filter(|line| *line == "{noformat}").count() % 2 == 1;
        part.extend(is_open.then_some("\n{noformat}"));
    }
}

/// Converts what decides a task's sections, criteria, references and quotations. Other markup stays as it was typed.
pub fn to_markdown(wiki: &str) -> String {
    let (wiki, mut out, mut done) = (wiki.replace("\r\n", "\n").replace('\u{a0}', " "), String::new(), 0);
    for block in CODE_BLOCK.captures_iter(&wiki) {
        let (whole, code) = (block.get_match(), block.get(1).or(block.get(2)).map_or("", |code| code.as_str()));
        out += &outside_code(&wiki[done..whole.start()]);
        out.extend((!out.is_empty() && !out.ends_with('\n')).then_some('\n'));
        out += &atta_text::fenced(code);
        done = whole.end();
        out.extend(wiki[done..].starts_with(|next| next != '\n').then_some('\n'));
    }
    out + &outside_code(&wiki[done..])
}

fn outside_code(wiki: &str) -> String {
    let line_start = |found: &Captures| match (found.get(1), found.get(3)) {
        (Some(level), _) => "#".repeat(level.as_str().parse().unwrap_or(1)) + " ",
        (_, Some(signs)) => "   ".repeat(signs.len() - 1) + if signs.as_str().ends_with('#') { "1. " } else { "- " },
        (None, None) => "> ".to_owned(),
    };
    let unescaped = |found: &Captures| found.get(1).map_or("\\", |sign| sign.as_str()).to_owned();
    let span = |found: &Captures| match [2, 4, 5, 7].map(|group| found.get(group).map(|part| part.as_str())) {
        [Some(code), ..] => format!("`{}`", ESCAPE.replace_all(code, unescaped)),
        [_, Some(url), ..] => format!("[{}]({url})", found.get(3).map_or(url, |label| label.as_str())),
        [_, _, Some(image), _] => format!("![](<{image}>)"),
        [.., Some(struck)] => format!("{}~~{struck}~~{}", &found[6], &found[8]),
        [None, None, None, None] => unescaped(found),
    };
    let quoted = |found: &Captures| String::from_iter(found[1].lines().map(|line| format!("> {line}\n")));
    let text = DECORATION.replace_all(wiki, "");
    let text = LINE_START.replace_all(&text, line_start);
    SPAN.replace_all(&QUOTE.replace_all(&text, quoted), span).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_comes_back_as_it_was_filed_and_its_text_is_no_markup() {
        let task = "## Criteria\n\n- [ ] `a[0]` is {x} at C:\\tmp, for [~admin] !a.png!\n   1. snake_case -5\n\n\
            See https://a.test/x_y?a=-1\n\n````\n{code} *a*\n````";
        let wiki = from_markdown(task);
        assert!(
            wiki.starts_with(
                "h2. Criteria\n\n* \\[ \\] {{a\\[0\\]}} is \\{x\\} at C:&#92;tmp, for \\[~admin\\] \\!a.png\\!"
            ),
            "{wiki}"
        );
        assert_eq!(to_markdown(&wiki), task);
        assert_eq!(
            from_markdown("| a |\n|-|\n| ![x](atta-after-1.png) |"),
            "|| a ||\n| !atta-after-1.png|thumbnail! |"
        );
    }

    #[test]
    fn what_people_type_keeps_its_meaning() {
        let wiki = "{quote}Where?{quote}\r\nh3. 条件\r\n# -Depends on A-1- {color:red}now{color}\r\n[A-2|https://j.test/A-2|smart-link] !画面 1.png|width=9!";
        let markdown = "> Where?\n\n### 条件\n1. ~~Depends on A-1~~ now\n[A-2](https://j.test/A-2) ![](<画面 1.png>)";
        assert_eq!(to_markdown(wiki), markdown);
    }
}
