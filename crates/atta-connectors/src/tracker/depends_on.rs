//! Finds the tickets that a text says it depends on, in English and in Japanese.

use atta_text::patterns;
use regex::Captures;
use unicode_normalization::UnicodeNormalization;

/// An address, `[[a link's target]]`, `#2`, `team/shop#2`, `!2`, or a name such as `02-login` or `TASK-2`.
const REFERENCE: &str = r#"(?:https?://[!-~&&[^<>(),"]]*[a-z0-9/]|\[\[[^\]\n]+\]\]|[a-z0-9_./-]*[#!][a-z0-9](?:[a-z0-9_/-]*[a-z0-9])?|[a-z0-9_]+(?:(?:[/-][a-z0-9_]+)+(?:\.md)?|\.md))"#;
const NOUN: &str =
    "(?:(?:issue|ticket|task|bug|feature|pr|mr|pull request|merge request)s?|チケット|イシュー|課題|タスク|機能|バグ)";
const DEPENDS: &str =
    "(?:depend(?:s|ent|ant|ing)?[ _-]?(?:on|upon)|blocked[ _-]?(?:by|on|until)|wait(?:s|ing)? (?:on|for|until))";
const WEAKER: &str = "(?:requires?|needs|(?:builds|stacked) on|on hold until|(?:do|done|start|begin|merge|implement)(?: this| it)?(?: only)? after\
    |(?:can.?t|cannot|don.?t|do not) (?:start|begin|be [a-z]+)(?: this| it)? (?:until|before))";
const LABEL: &str = "(?:depends|dependenc(?:y|ies)|deps|blockers?|prerequisites?|(?:依存|前提|先行)(?:先|関係|条件|する)? ?(?:チケット|タスク|課題|issue)?|ブロッカー|ブロック元)";
const FINISHED: &str = "(?:merged|closed|done|fixed|finished|resolved|completed?|lands?|landed)";
const FINISHED_JA: &str = "(?:完了|マージ|クローズ|対応|修正|実装|解決|終了|リリース|merge|close)";
const DEPENDS_JA: &str = "(?:に[はも]?依存|に(?:より|よって)?ブロックされ|[がを]前提|が(?:先に)?必要|を先に|を待|の(?:後|あと)[にで]|が(?:終わ|済|入)[っん](?:[てで]から|[ただ](?:ら|後|あと)))";

fn list() -> String {
    let one = format!("(?:{NOUN} ?)?{REFERENCE}");
    format!(r"(?P<list>{one}(?:(?: ?\([^()\n]*\))?(?:[ ,、・&+/]|and |と|および|及び)+{one})*)")
}

patterns! {
    flags "im";
    /// Examples, quotations, hints in a template and what is struck out say nothing about this ticket.
    HIDDEN = r"(?s:<!--.*?-->|```.*?(?:```|\z)|~~~.*?(?:~~~|\z)|<pre>.*?</pre>)|~~.*?~~|^ *>.*|^-[a-z].*-$";
    CODE = "`([^`\n]*)`|<code>(.*?)</code>";
    LINK = r#"\[[^\[\]\n]*\]\(([^)\s]+)\)|"[^"\n]+":(https?://[!-~]*[a-z0-9/])|<(https?://[^>\s]+)>"#;
    BULLET = r"^ *(?:[*+・●□] ?|\d+[.)] )";
    BARE_NUMBER = r"(?:(?-u:\b)(?:issue |ticket |pr |gh-)|チケット ?|課題 ?)(\d+)(?-u:\b)";
    ONE = REFERENCE;
    CERTAIN = r"^[a-z0-9_./-]*[#!]\d+$|^https?://.*/(?:issues|pulls?|merge_requests|work_items)/\d+";
    SAID_BEFORE = format!(
        r"(?P<denial>(?:(?-u:\b)not|no longer|n['’]t) (?:be |[a-z]+ly )?)?(?:(?-u:\b)(?:{DEPENDS}|{WEAKER})|{LABEL}|^(?:- )?after)[ :\]】]*{}",
        list()
    );
    /// Only at the start of a line do other words fit before the number. Elsewhere, the sentence may be about the code.
    SAID_LOOSELY = format!(r"^(?:- )?(?:this (?:{NOUN} )?)?(?:is )?{DEPENDS}:? (?:[a-z'-]+ ){{1,6}}\(?{}", list());
    SAID_AROUND = format!(r"(?-u:\b)(?:after|once|until) {} (?:(?:is|are|has|have|been|gets?) )*{FINISHED}", list());
    SAID_AFTER = format!(
        r"{}(?: ?\([^()\n]*\))? ?(?:blocks this|(?:must|has to|needs to|should) (?:be )?{FINISHED} (?:first|before)|{DEPENDS_JA}|の? ?{FINISHED_JA}?待ち|[のがを]? ?{FINISHED_JA}(?:後|を待|が(?:前提|必要)|(?:し|され)(?:てから|たら|た後|次第|るまで)|するまで))",
        list()
    );
    DENIAL_AFTER = r"\A[はも]?(?:(?:し|され)?(?:てい)?(?:ない|ません|なく)|せず|され|では(?:な|ありません)|た[なず]|不要|なし|解消|解除)";
    SUBJECT = r"#(\d+)(?: (?:is |also )*| ?[はが][ 、]*)\z";
    HEADING = format!(r"^[# ■【\[]*(?:h\d\. )?(?:{DEPENDS}|{LABEL}|requires)[ :】\]]*$");
    ITEM = format!(r"^ *(?:[-#]+ )?(?:\[[ x]\] )?(?:{NOUN} ?)?({REFERENCE})");
}

/// Returns true if the reference can only mean a ticket or a pull request. Any other counts only if it names a ticket.
pub fn is_certain(reference: &str) -> bool {
    CERTAIN.is_match(reference)
}

/// Removes the markup, and makes full-width signs and digits ordinary ones.
fn plain(text: &str) -> String {
    let inner = |found: &Captures| found.iter().skip(1).flatten().map(|part| part.as_str()).collect::<String>();
    let text = text.nfkc().collect::<String>().replace("\r\n", "\n").replace('\t', " ");
    let text = HIDDEN.replace_all(&text, "");
    let text = CODE.replace_all(&text, |found: &Captures| {
        Some(inner(found)).filter(|code| !code.contains(' ')).unwrap_or_default()
    });
    let text = LINK.replace_all(&text, |found: &Captures| format!("[[{}]]", inner(found))).replace("**", "");
    let text = BULLET.replace_all(&text, "- ").replace('*', "").replace("__", "");
    BARE_NUMBER.replace_all(&text, "#$1").into_owned()
}

/// Returns everything in the text that could name a ticket, each once.
pub fn mentions(text: &str) -> Vec<String> {
    let text = plain(text);
    let all = ONE.find_iter(&text).map(|one| one.as_str().trim_matches(['[', ']']).to_owned());
    indexmap::IndexSet::<String>::from_iter(all).into_iter().collect()
}

/// Returns the references in the order of the text. A later denial withdraws one. `own` is the id of the text's ticket.
pub fn references(text: &str, own: &str) -> Vec<String> {
    let (text, mut said) = (plain(text), Vec::new());
    for found in
        [&SAID_BEFORE, &SAID_LOOSELY, &SAID_AROUND, &SAID_AFTER].into_iter().flat_map(|form| form.captures_iter(&text))
    {
        let (whole, Some(list)) = (found.get_match(), found.name("list")) else { continue };
        let line = text[..whole.start()].rsplit('\n').next().unwrap_or_default();
        if SUBJECT.captures(line).is_none_or(|subject| subject[1] == *own) {
            let denied = found.name("denial").is_some() || DENIAL_AFTER.is_match(&text[whole.end()..]);
            said.extend(ONE.find_iter(list.as_str()).map(|one| (list.start(), one.as_str(), denied)));
        }
    }
    for heading in HEADING.find_iter(&text) {
        let lines = text[heading.end()..].lines().filter(|line| !line.trim().is_empty());
        for line in lines.take_while(|line| line.trim_start().starts_with("- ") || ITEM.is_match(line)) {
            let first = ITEM.captures(line).and_then(|item| item.get(1));
            let named = ONE
                .find_iter(line)
                .filter(|one| Some(*one) == first || is_certain(one.as_str().trim_matches(['[', ']'])));
            said.extend(named.map(|one| (heading.end(), one.as_str(), false)));
        }
    }
    said.sort_by_key(|(place, ..)| *place);
    let mut all = Vec::new();
    for (_, reference, denied) in said {
        let reference = reference.trim_matches(['[', ']']).to_owned();
        if denied {
            all.retain(|known| *known != reference);
        } else if !all.contains(&reference) {
            all.push(reference);
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> String {
        references(text, "9").join(" ")
    }

    #[test]
    fn a_dependency_is_found_as_people_type_it() {
        for text in [
            "Depends on #2",
            "This depends on #2.",
            "**Depends on:** #2",
            "*Blocked by* #2",
            "depends-on: #2",
            "DependsOn #2",
            "Blocked by issue #2, sadly",
            "blocked by issue 2",
            "Depends on GH-2",
            "Depends on Bug #2",
            "Depends on the new login form (#2)",
            "This is blocked by the fix in #2",
            "#9 depends on #2",
            "- [ ] Requires #2",
            "Waiting for PR #2",
            "After #2",
            "Do this after #2",
            "We can start once #2 is merged.",
            "Can't start until #2",
            "#2 must be merged first",
            "#2 blocks this",
            "Prerequisite: #2",
            "## Dependencies\r\n\r\n- [ ] Login (#2)\r\n\r\n## Notes\r\n- #7",
            "### Blocked by\n\n#2\n\nSee #7",
            "h2. Depends on\n\n* #2",
            "#2 に依存",
            "この課題は＃２に依存します。",
            "#9 は #2 に依存しています",
            "依存：#2",
            "依存先: #2",
            "【前提】#2",
            "前提チケット: #2",
            "チケット2の完了後に着手",
            "#2 のマージ後に対応する",
            "#2がマージされてから",
            "#2 が終わったら着手",
            "#2 が完了し次第",
            "#2 待ち",
            "#2（ログイン）の対応待ち",
            "#2 にブロックされています",
            "#2 が前提です",
            "■依存関係\n・#2 ログイン\n\n■備考\n・#7",
        ] {
            assert_eq!(found(text), "#2", "{text}");
        }
    }

    #[test]
    fn lists_links_and_names_are_references() {
        for (text, expected) in [
            ("Depends on #2, #3 and #4. See #7", "#2 #3 #4"),
            ("Blocked by #2 (login), a/b#3 & !4", "#2 a/b#3 !4"),
            ("#2、#3と#4に依存", "#2 #3 #4"),
            ("Depends on https://git.test/a/b/issues/2.", "https://git.test/a/b/issues/2"),
            ("https://git.test/a/b/issues/2に依存", "https://git.test/a/b/issues/2"),
            ("Depends on [Login](https://n.test/2) and \"Cart\":https://r.test/3", "https://n.test/2 https://r.test/3"),
            ("Depends on `02-login`, [[ログイン]], cart.md and TASK-4", "02-login ログイン cart.md TASK-4"),
            ("Depends on #2 and #3\n\n## Comment\nIt no longer depends on #2.", "#3"),
        ] {
            assert_eq!(found(text), expected, "{text}");
        }
        assert_eq!(
            ["a/b#3", "https://g.test/a/b/pull/2", "02-login", "https://docs.test/x"].map(is_certain),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_mention_a_denial_or_the_other_direction_is_no_dependency() {
        for text in [
            "See #2. Related to #2. Fixes #2. Blocks #2. Unblocked by #2.",
            "#2 depends on this",
            "#5 depends on #2",
            "#5 is blocked by #2",
            "Does not depend on #2; it isn't blocked by #2",
            "The total depends on the tax rate (#2)",
            "It crashes after #2 tries",
            "~~Depends on #2~~",
            "> Depends on #2",
            "<!-- Depends on #2 -->",
            "Type `Depends on #2`\n```\nDepends on #2\n```",
            "## Dependencies\nNone\n\n- #2",
            "#2 には依存しない",
            "#2 に依存していません",
            "#2 に依存されている",
            "#2 がこれに依存",
            "#5 は #2 に依存",
            "依存元: #2",
            "#2 を待たずに進める",
        ] {
            assert_eq!(found(text), "", "{text}");
        }
    }
}
