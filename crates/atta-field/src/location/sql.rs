//! The fingerprint of a query: its text without values, comments, quoting or letter case.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

pub fn sql(text: &str) -> String {
    // Monitoring tools truncate long queries, sometimes inside a string.
    let tokens = ["", "'", "\"", "`", "*/"]
        .into_iter()
        .find_map(|end| Tokenizer::new(&GenericDialect, &format!("{}{end}", placeholders(text))).tokenize().ok());
    let Some(tokens) = tokens else { return text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase() };
    let mut words: Vec<String> = Vec::new();
    for token in tokens {
        let word = match token {
            Token::Whitespace(_) | Token::SemiColon | Token::EOF => continue,
            Token::Word(word) if word.value.starts_with('@') => "?".to_owned(),
            Token::Word(word) => match word.value.to_lowercase() {
                word if word == "true" || word == "false" => "?".to_owned(),
                word => word,
            },
            Token::DoubleQuotedString(name) => name.to_lowercase(),
            Token::Number(..) | Token::Placeholder(_) | Token::Question | Token::DollarQuotedString(_) => {
                "?".to_owned()
            }
            Token::Neq => "<>".to_owned(),
            // Every kind of string literal ends in a single quote.
            other if other.to_string().ends_with('\'') => "?".to_owned(),
            other => other.to_string(),
        };
        words.push(word);
        shorten(&mut words);
    }
    let mut text = String::new();
    for word in &words {
        let joined =
            text.is_empty() || text.ends_with(['(', '.', ':']) || [",", ")", ".", "::"].contains(&word.as_str());
        text.extend([if joined { "" } else { " " }, word]);
    }
    if text.is_empty() { "?".to_owned() } else { text }
}

/// Replaces Python's `%s` and `%(name)s`, which are not SQL.
fn placeholders(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let named = piece.strip_prefix('(').and_then(|rest| rest.split_once(")s"));
        let named = named.filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        match named.map(|(_, rest)| rest).or(piece.strip_prefix('s')) {
            Some(rest) if !rest.starts_with(char::is_alphanumeric) => plain.extend([" ? ", rest]),
            _ => plain.extend(["%", piece]),
        }
    }
    plain
}

/// Collapses the last words if they are a named parameter, a signed value, a list of values or a repeated row.
fn shorten(words: &mut Vec<String>) {
    loop {
        let last: Vec<&str> = words[words.len().saturating_sub(7)..].iter().map(String::as_str).collect();
        let (dropped, value) = match last.as_slice() {
            [.., ":" | "@", _] | [.., "=" | "<" | ">" | "<=" | ">=" | "<>" | "(" | ",", "-", "?"] => (2, true),
            [.., "(", "?", ",", "?"] => (2, false),
            [.., "(", "?", ")", ",", "(", "?", ")"] => (4, false),
            _ => return,
        };
        words.truncate(words.len() - dropped);
        words.extend(value.then(|| "?".to_owned()));
    }
}
