//! Splits Rust source into its items. It needs only balanced brackets, so it also reads code that does not compile.

use std::ops::Range;

/// Modules that are nested deeper count as one item.
const MAX_DEPTH: usize = 8;

atta_text::patterns! {
    /// Matches the next token. Raw strings and block comments only begin here.
    TOKEN = r##"(?s)//[^\n]*|/\*|[bc]?r#*"|[bc]?"(?:\\.|[^"\\])*"|b?'(?:\\.[^'\n]*|[^\\'])'|\w+|\S"##;
    COMMENT_MARK = r"/\*|\*/";
    ONLY_FOR_TESTS = r"# \[ cfg \( (all \( ([^()]* , )?)?test [,)]";
    TEST = r"# \[ (\w+ : : )*(rs)?test(_case)? [\](]";
    REST_OF_LINE = r"^[ \t]*(//[^\n]*)?\r?\n";
}

pub(super) struct Item {
    /// It includes the blank lines and comments before the item, and the rest of its last line.
    pub range: Range<usize>,
    /// The tokens, with a space between them. Of a module, these are only the ones before its body.
    pub tokens: String,
    /// A function or a module has a name, which begins with those of the modules around it.
    pub name: Option<String>,
    pub is_test_function: bool,
    /// The compiler leaves it out of the program.
    pub is_for_tests: bool,
    pub members: Option<Vec<Item>>,
}

struct Token<'a> {
    text: &'a str,
    end: usize,
}

fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(found) = TOKEN.find_at(source, at) {
        let (text, rest) = (found.as_str(), &source[found.end()..]);
        let length = match text.trim_start_matches(['b', 'c']).strip_prefix('r').and_then(|own| own.strip_suffix('"')) {
            Some(hashes) => rest.find(&format!("\"{hashes}")).map(|end| end + 1 + hashes.len()),
            None if text == "/*" => comment_length(rest),
            None => Some(0),
        };
        at = found.end() + length.unwrap_or(rest.len());
        // The comment at the top of a file must not move with the first item.
        if text.starts_with("//!") || !(text.starts_with("//") || text == "/*") {
            tokens.push(Token { text: &source[found.start()..at], end: at });
        }
    }
    tokens
}

fn comment_length(rest: &str) -> Option<usize> {
    let mut depth = 1;
    let closes = |mark: &regex::Match| {
        depth += if mark.as_str() == "/*" { 1 } else { -1 };
        depth == 0
    };
    COMMENT_MARK.find_iter(rest).find(closes).map(|mark| mark.end())
}

/// Returns the indexes of the tokens that are outside all brackets. A closing bracket stands for its group.
fn outermost<'a>(tokens: &'a [Token]) -> impl Iterator<Item = usize> + 'a {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |index| {
        match tokens[*index].text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0
    })
}

/// Returns how many of the tokens belong to the first item.
fn length_of_item(tokens: &[Token]) -> usize {
    let is_inner_attribute = tokens.get(1).is_some_and(|second| tokens[0].text == "#" && second.text == "!");
    let (mut is_function, mut needs_semicolon) = (false, false);
    let is_last = |index: &usize| {
        let text = tokens[*index].text;
        is_function |= text == "fn" && !needs_semicolon;
        needs_semicolon |= !is_function && ["=", "use"].contains(&text);
        text == ";"
            || text.starts_with("//!")
            || (text == "]" && is_inner_attribute)
            || (text == "}" && !needs_semicolon && tokens.get(index + 1).is_none_or(|next| next.text != ";"))
    };
    outermost(tokens).find(is_last).map_or(tokens.len(), |last| last + 1)
}

/// A formatter adds and removes the comma at the end of a list, so that one is left out.
fn joined(tokens: &[Token]) -> String {
    let is_trailing = |index: usize| {
        tokens[index].text == "," && tokens.get(index + 1).is_some_and(|next| [")", "]", "}"].contains(&next.text))
    };
    let kept = (0..tokens.len()).filter(|index| !is_trailing(*index)).map(|index| tokens[index].text);
    Vec::from_iter(kept).join(" ").replace('\r', "")
}

fn end_of_line(source: &str, at: usize) -> usize {
    at + REST_OF_LINE.find(&source[at..]).map_or(0, |rest| rest.end())
}

fn read(source: &str, mut tokens: &[Token], mut start: usize, modules: &[&str]) -> Vec<Item> {
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let own;
        (own, tokens) = tokens.split_at(length_of_item(tokens));
        let keyword = outermost(own).find(|index| ["fn", "mod"].contains(&own[*index].text));
        let name = keyword.and_then(|index| own.get(index + 1)).map(|name| [modules, &[name.text]].concat());
        let has_body = |index: &usize| {
            own[*index].text == "mod"
                && own.len() > index + 3
                && own[index + 2].text == "{"
                && modules.len() < MAX_DEPTH
        };
        let body = keyword.filter(has_body).map(|index| index + 2);
        let members = body
            .zip(name.as_ref())
            .map(|(open, name)| read(source, &own[open + 1..own.len() - 1], end_of_line(source, own[open].end), name));
        let (attributes, end) = (joined(attributes_of(own)), end_of_line(source, own[own.len() - 1].end));
        let is_test_function = TEST.is_match(&attributes);
        items.push(Item {
            range: start.min(end)..end,
            tokens: joined(&own[..body.unwrap_or(own.len())]),
            name: name.map(|name| name.join("::")),
            is_test_function,
            is_for_tests: is_test_function || ONLY_FOR_TESTS.is_match(&attributes),
            members,
        });
        start = start.max(end);
    }
    items
}

fn attributes_of<'a, 'b>(item: &'a [Token<'b>]) -> &'a [Token<'b>] {
    &item[..outermost(item).find(|index| !["#", "]"].contains(&item[*index].text)).unwrap_or(0)]
}

/// Returns the top-level items that exist only for tests.
pub(super) fn test_items(source: &str) -> Vec<Item> {
    let mut items = read(source, &tokens(source), 0, &[]);
    items.retain(|item| item.is_for_tests);
    items
}
