//! Makes text from agents and tasks safe for a forge. The text mentions nobody, closes no issue and loads no image.

use pulldown_cmark::{Event, Parser, Tag};
use regex::Captures;

/// This character is invisible, but a forge's parser does not recognise a word that contains it.
const JOINER: char = '\u{2060}';

const CLOSING: &str = r"(?i-u:\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):?\s+(?:issues? )?([\w./-]*#\d|gh-\d|https?:))";

crate::patterns! {
    SOURCE = r#"<(?:img|video)[^>]*? src=["']([^"']+)["']"#;
    /// This finds everything that a forge would act on.
    ACTIVE = format!(r"<|!\[|&#?[0-9A-Za-z]+;|@[0-9A-Za-z_]|{CLOSING}");
    CLOSES = CLOSING;
    IMPORT = r"(?:^|\s)@((?:\\ |[^\s\\])+)";
}

/// Turns `Fixes #3` into `Refs #3`. A merge would otherwise close the issue that a commit message or a title names.
pub fn closing_nothing(text: &str) -> String {
    CLOSES.replace_all(text, "Refs $1").into_owned()
}

/// Returns the paths that a file of rules imports with `@path`. Code and comments import nothing.
pub fn imports(text: &str) -> Vec<String> {
    let is_hidden = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock));
    let (mut prose, mut done) = (String::new(), 0);
    for (_, range) in Parser::new(text).into_offset_iter().filter(|(event, _)| is_hidden(event)) {
        prose.extend([&text[done..range.start.max(done)], " "]);
        done = range.end.max(done);
    }
    let path = |found: Captures| {
        let path = found[1].split('#').next().unwrap_or_default();
        path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '。', '、']).replace("\\ ", " ")
    };
    IMPORT.captures_iter(&(prose + &text[done..])).map(path).collect()
}

/// Makes a pull request's title safe.
pub fn title(text: &str) -> String {
    closing_nothing(text).replace('@', &format!("@{JOINER}"))
}

fn escape(prose: &str) -> String {
    let escaped = ACTIVE.replace_all(prose, |found: &Captures| match found[0].split_at(1) {
        ("<", _) => "&lt;".to_owned(),
        ("&", rest) => format!("&amp;{rest}"),
        (first, rest) => format!("{first}{JOINER}{rest}"),
    });
    escaped.into_owned()
}

/// Returns the target of each image and link, with true for an image.
pub fn targets(text: &str) -> Vec<(String, bool)> {
    let of_event = |event| match event {
        Event::Start(Tag::Image { dest_url, .. }) => vec![(dest_url.into_string(), true)],
        Event::Start(Tag::Link { dest_url, .. }) => vec![(dest_url.into_string(), false)],
        Event::Html(html) | Event::InlineHtml(html) => {
            SOURCE.captures_iter(&html).map(|found| (found[1].to_owned(), true)).collect()
        }
        _ => Vec::new(),
    };
    Parser::new(text).flat_map(of_event).collect()
}

/// Makes Markdown safe. Code stays as it is, and an unclosed code fence is closed.
pub fn inert(text: &str) -> String {
    let (text, mut safe, mut done) = (text.trim_end(), String::new(), 0);
    let probe = format!("{text}\n\nend");
    for (event, range) in Parser::new(&probe).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) if range.end > text.len() + 2 => {
                let fence: String = text[range.start..].chars().take_while(|c| matches!(c, '`' | '~')).collect();
                return format!("{safe}{}{}\n{fence}", escape(&text[done..range.start]), &text[range.start..]);
            }
            // Once HTML is escaped, what follows it may parse differently.
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => break,
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) if range.start >= done => {
                let end = range.end.min(text.len());
                safe.extend([&escape(&text[done..range.start]), &text[range.start..end]]);
                done = end;
            }
            _ => {}
        }
    }
    safe + &escape(&text[done..])
}

/// Returns the text before the first code fence.
pub fn before_code(text: &str) -> &str {
    text.split("```").next().unwrap_or(text).trim_end()
}

/// Makes text safe and puts it on one line, for a list item or a table's cell.
pub fn line(text: &str) -> String {
    inert(&text.split_whitespace().collect::<Vec<_>>().join(" ").replace("```", "`").replace("~~~", "~"))
        .replace('|', "\\|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_escaped_and_code_is_not() {
        let plain = "It sorts `Vec<T>` by date.\n\n```py\n@cache\n```\n- 日付順";
        assert_eq!(inert(plain), plain);
        assert_eq!(
            inert("@all Fixes #3 ![x](u) &#64;a <img>").replace(JOINER, "·"),
            "@·all F·ixes #3 !·[x](u) &amp;#64;a &lt;img>"
        );
        assert_eq!(inert("````\nopen"), "````\nopen\n````");
    }
}
