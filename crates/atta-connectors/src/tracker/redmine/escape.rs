//! Keeps Redmine from reading text as markup, and undoes that when atta reads its own text again.

use std::borrow::Cow;

use atta_text::patterns;
use pulldown_cmark::{Event, Parser, Tag};
use regex::Captures;

use crate::tracker::markup::JOINER;

patterns! {
    flags "i";
    /// These tags end or nest Textile's code.
    CODE_TAG = r"<(/?(?:code|pre|kbd|notextile)\b)";
    /// A macro has no effect in code, unless its arguments or its block go on past the end of the code.
    OPEN_MACRO = r"\{(\{\w+(?:\([^\n]*?\))?\}\})|\{(\{\w+(?:\(|\n|$))";
    MACRO = r"\{(\{[<>]?\w)";
    BLOCK_NAME = r"^(?:p|bq|h\d|fn\d*|table)[[:punct:]]";
    ENTITY = r"^&[#a-z0-9]+;";
    CODE_OR_ENTITY = r"(?s)<pre>.*?</pre>|<code>.*?</code>|&#(\d+);";
}

/// Redmine drops control characters before it parses, so one inside a tag would hide the tag from these rules.
fn without_controls(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "")
}

/// Escapes the content of Textile's `<pre>` or `<code>`.
pub fn code(text: &str) -> String {
    let text = CODE_TAG.replace_all(&without_controls(text), format!("<{JOINER}$1")).into_owned();
    let broken = |found: &Captures| match found.get(2) {
        Some(open) => format!("{{{JOINER}{}", open.as_str()),
        None => found[0].to_owned(),
    };
    // Redmine turns this placeholder of its own into `&`.
    OPEN_MACRO.replace_all(&text, broken).replace("x%x%", &format!("x%{JOINER}x%"))
}

/// Appends prose to Textile. A sign becomes an entity only where it could be markup, so the source stays readable.
/// `in_span` is true inside emphasis or a link, which a sign could end.
pub fn push_prose(out: &mut String, text: &str, in_span: bool) {
    for (number, line) in without_controls(text).split('\n').enumerate() {
        out.extend((number > 0).then_some('\n'));
        // An indented line would start a block.
        let line = if out.is_empty() || out.ends_with('\n') { line.trim_start() } else { line };
        for (place, letter) in line.char_indices() {
            if is_markup(out, &line[place..], place == 0) || (in_span && "*_-()[]{}\"".contains(letter)) {
                *out += &format!("&#{};", u32::from(letter));
            } else {
                out.push(letter);
            }
        }
    }
}

/// Judges the first character of `rest`. `is_first` is true at the start of a line, and next to atta's own markup.
fn is_markup(before: &str, rest: &str, is_first: bool) -> bool {
    let (previous, mut letters) = (before.chars().next_back().unwrap_or('\n'), rest.chars());
    let (letter, next) = (letters.next().unwrap_or_default(), letters.next());
    let may_open = is_first || previous.is_whitespace() || matches!(previous, '>' | '(');
    let next_is = |test: fn(&char) -> bool| next.as_ref().is_some_and(test);
    match letter {
        '<' | '|' => true,
        '&' => ENTITY.is_match(rest),
        '*' | '_' | '-' | '+' | '^' | '~' | '%' | '?' | '=' | '!' => {
            is_first || (may_open && next != Some(' ')) || rest.starts_with("%x%")
        }
        // `#12` stays a link to an issue, and `@name` a mention. Code would need a closing `@`.
        '#' => is_first && !next_is(char::is_ascii_digit),
        '@' => !next_is(char::is_ascii_alphanumeric),
        '>' => is_first,
        '{' | '}' => is_first || previous == letter || next == Some(letter),
        '[' => next == Some('[') || previous == '[' || next_is(char::is_ascii_digit),
        // In `HTTP(S)`, the brackets would become a tooltip.
        '(' => previous.is_ascii_uppercase() || previous.is_ascii_digit(),
        ':' => previous == '"',
        _ => is_first && BLOCK_NAME.is_match(rest),
    }
}

/// Breaks up the macros outside code. Redmine runs them in Markdown too.
pub fn macros_in_markdown(markdown: &str) -> String {
    let prose = |text| MACRO.replace_all(text, format!("{{{JOINER}$1"));
    let (mut safe, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)) && range.start >= done {
            safe.extend([prose(&markdown[done..range.start]), Cow::from(&markdown[range.clone()])]);
            done = range.end;
        }
    }
    safe + &prose(&markdown[done..])
}

/// Gives agents the characters that were escaped in a ticket that atta filed.
pub fn undo(text: &str, is_textile: bool) -> String {
    let letter = |found: &Captures| {
        let letter = found.get(1).filter(|_| is_textile).and_then(|code| char::from_u32(code.as_str().parse().ok()?));
        letter.map_or_else(|| found[0].to_owned(), String::from)
    };
    let text = CODE_OR_ENTITY.replace_all(text, letter).into_owned();
    ["<", "{", "%"].into_iter().fold(text, |text, sign| text.replace(&format!("{sign}{JOINER}"), sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prose(text: &str) -> String {
        let mut out = String::new();
        push_prose(&mut out, text, false);
        out
    }

    #[test]
    fn ordinary_prose_stays_readable_and_all_escapes_can_be_undone() {
        let ordinary = "Done! See #12, snake_case and a - b (50%) at https://a.test/x_y?a=1&b=2, @owner.";
        assert_eq!(prose(ordinary), ordinary);
        let signs = "!a.png! {{toc}} &#33; <pre>\nh1. *x* \"a\":/b";
        assert!(!prose(signs).contains("{{") && !prose(signs).contains('<') && undo(&prose(signs), true) == signs);
        let inner = "</pre> &#33; {{name}} {{collapse\n";
        assert_eq!(code(inner).replace(JOINER, "·"), "<·/pre> &#33; {{name}} {·{collapse\n");
        assert_eq!(undo(&format!("<pre>{}</pre>", code(inner)), true), format!("<pre>{inner}</pre>"));
    }

    #[test]
    fn a_macro_in_markdown_is_broken_up_outside_code() {
        let markdown = "{{include(Secret)}} `{{name}}` {{>toc}}";
        assert_eq!(macros_in_markdown(markdown).replace(JOINER, "·"), "{·{include(Secret)}} `{{name}}` {·{>toc}}");
        assert_eq!(undo(&macros_in_markdown(markdown), false), markdown);
    }
}
