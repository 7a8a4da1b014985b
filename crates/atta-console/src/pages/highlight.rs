//! Colours the comments, strings, numbers and keywords of a diff's lines.
//!
//! A hunk begins anywhere in its file, so each line is read by itself.

use maud::{Markup, html};

pub(super) struct Syntax {
    endings: &'static str,
    comments: &'static [&'static str],
    quotes: &'static str,
    /// Has a space before and after each word.
    keywords: &'static str,
}

const SYNTAXES: &[Syntax] = &[
    Syntax {
        endings: "rs",
        comments: &["//", "/*"],
        quotes: "\"",
        keywords: " as async await break const continue else enum false fn for if impl in let loop match mod move mut pub return self Self static struct trait true type unsafe use where while ",
    },
    Syntax {
        endings: "c h cc cpp hpp cs go java kt kts scala swift dart php js jsx mjs cjs ts tsx vue proto",
        comments: &["//", "/*"],
        quotes: "\"'`",
        keywords: " async await break case catch class const continue default defer else enum export extends false final finally for from fun func function if implements import interface let namespace new nil null package private protected public range return static struct switch this throw true try type val var void while ",
    },
    Syntax {
        endings: "py pyi",
        comments: &["#"],
        quotes: "\"'",
        keywords: " and as assert async await break class continue def elif else except False finally for from if import in is lambda None not or pass raise return True try while with yield ",
    },
    Syntax {
        endings: "rb rake sh bash bats",
        comments: &["#"],
        quotes: "\"'",
        keywords: " begin case class def do done elif else elsif end ensure esac export false fi for function if in local module nil rescue return then true unless when while yield ",
    },
    Syntax {
        endings: "sql",
        comments: &["--", "/*"],
        quotes: "'",
        keywords: " ALTER AND AS BY CREATE DELETE DROP FROM GROUP INDEX INSERT INTO JOIN NOT NULL ON OR ORDER SELECT SET TABLE UPDATE VALUES WHERE ",
    },
    Syntax { endings: "toml yaml yml json tf", comments: &["#"], quotes: "\"", keywords: " false null true " },
];

impl Syntax {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, ending) = path.rsplit_once('.')?;
        SYNTAXES.iter().find(|syntax| syntax.endings.split(' ').any(|known| known.eq_ignore_ascii_case(ending)))
    }

    /// Returns the class and the length of the token that `rest` begins with. `rest` is not empty.
    fn token(&self, rest: &str) -> (Option<&'static str>, usize) {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let first = rest.chars().next().unwrap_or_default();
        if is_word(first) {
            let word = &rest[..rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())];
            let class = match first.is_ascii_digit() {
                true => Some("number"),
                false => self.keywords.contains(&format!(" {word} ")).then_some("keyword"),
            };
            (class, word.len())
        } else if self.comments.iter().any(|start| rest.starts_with(start)) {
            let end = rest.starts_with("/*").then(|| rest.find("*/")).flatten();
            (Some("comment"), end.map_or(rest.len(), |end| end + 2))
        } else if self.quotes.contains(first) {
            let mut is_escaped = false;
            let end = rest[1..].find(|letter| {
                let ends = letter == first && !is_escaped;
                is_escaped = letter == '\\' && !is_escaped;
                ends
            });
            (Some("string"), end.map_or(rest.len(), |end| end + 2))
        } else {
            (None, first.len_utf8())
        }
    }
}

/// `text` begins with the line's sign.
pub(super) fn line(syntax: Option<&Syntax>, text: &str) -> Markup {
    let Some(syntax) = syntax else { return html! { (text) } };
    let (mut pieces, mut plain_from, mut at) = (Vec::new(), 0, text.ceil_char_boundary(1));
    while at < text.len() {
        let (class, length) = syntax.token(&text[at..]);
        if let Some(class) = class {
            pieces.push((&text[plain_from..at], class, &text[at..at + length]));
            plain_from = at + length;
        }
        at += length;
    }
    html! { @for (before, class, token) in pieces { (before) span.(class) { (token) } } (text[plain_from..]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_coloured_and_the_text_stays_text() {
        let coloured =
            |path, text| line(Syntax::of(path), text).into_string().replace("span class=", "").replace("span", "");
        assert_eq!(
            coloured("a.PY", r"+if 合計 < 10: iffy('#\'<b>') # why"),
            r#"+<"keyword">if</> 合計 &lt; <"number">10</>: iffy(<"string">'#\'&lt;b&gt;'</>) <"comment"># why</>"#
        );
        assert_eq!(coloured("a.sql", "-- 1"), r#"-- <"number">1</>"#);
        assert_eq!([coloured("a.txt", "+if 1"), coloured("a.rs", "")], ["+if 1", ""]);
    }
}
