//! Text from agents and tasks, made to stay text in a comment: it pings nobody, closes nothing and loads nothing.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

/// It is invisible, and breaks a word for a forge's parser.
const JOINER: char = '\u{2060}';

const CLOSING: &str = r"(?i-u:\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):?\s+(?:issues? )?([\w./-]*#\d|gh-\d|https?:))";

static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"<|!\[|&#?[0-9A-Za-z]+;|@[0-9A-Za-z_]|{CLOSING}")).expect("the pattern is fixed")
});
static CLOSES: LazyLock<Regex> = LazyLock::new(|| Regex::new(CLOSING).expect("the pattern is fixed"));

/// For a commit message or a title, which a merge would otherwise act on.
pub fn closing_nothing(text: &str) -> String {
    CLOSES.replace_all(text, "Refs $1").into_owned()
}

pub fn title(text: &str) -> String {
    closing_nothing(text).replace('@', &format!("@{JOINER}"))
}

fn defuse(prose: &str) -> String {
    let defused = ACTIVE.replace_all(prose, |found: &Captures| match found[0].split_at(1) {
        ("<", _) => "&lt;".to_owned(),
        ("&", rest) => format!("&amp;{rest}"),
        (first, rest) => format!("{first}{JOINER}{rest}"),
    });
    defused.into_owned()
}

/// Code is left as it is, and a fence that is left open is closed.
pub fn inert(text: &str) -> String {
    let (text, mut safe, mut done) = (text.trim_end(), String::new(), 0);
    let probe = format!("{text}\n\nend");
    for (event, range) in Parser::new(&probe).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) if range.end > text.len() + 2 => {
                let fence: String = text[range.start..].chars().take_while(|c| matches!(c, '`' | '~')).collect();
                return format!("{safe}{}{}\n{fence}", defuse(&text[done..range.start]), &text[range.start..]);
            }
            // Once HTML is escaped, what follows it may parse differently.
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => break,
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) if range.start >= done => {
                let end = range.end.min(text.len());
                safe.extend([&defuse(&text[done..range.start]), &text[range.start..end]]);
                done = end;
            }
            _ => {}
        }
    }
    safe + &defuse(&text[done..])
}

/// For a list item or a table's cell.
pub fn line(text: &str) -> String {
    inert(&text.split_whitespace().collect::<Vec<_>>().join(" ").replace("```", "`").replace("~~~", "~"))
        .replace('|', "\\|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_defused_and_code_is_not() {
        let plain = "It sorts `Vec<T>` by date.\n\n```py\n@cache\n```\n- 日付順";
        assert_eq!(inert(plain), plain);
        assert_eq!(
            inert("@all Fixes #3 ![x](u) &#64;a <img>").replace(JOINER, "·"),
            "@·all F·ixes #3 !·[x](u) &amp;#64;a &lt;img>"
        );
        assert_eq!(inert("````\nopen"), "````\nopen\n````");
    }
}
