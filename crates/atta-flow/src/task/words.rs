//! The words and signs that people use in tasks, beyond Markdown. docs/tasks.md describes this table.
//!
//! Only the letters of a name count. A `*` stands for any further letters.

use std::sync::LazyLock;

use atta_text::fold;

/// What a heading says about the text under it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Part {
    Criteria,
    /// The section says what is wanted. It may be a sub-heading of the criteria, and its check boxes do not belong to a form.
    Wish,
    /// The section is not part of the criteria, but its checklist counts in a task that has no criteria.
    Context,
    /// Nothing in the section is a criterion.
    Aside,
    /// The section says what must not be done, so its items would mean the opposite as criteria.
    Excluded,
}

const PARTS: [(Part, &str); 5] = [
    (
        Part::Excluded,
        "*out of scope*, *not in scope*, *non-goal*, not in this*, not part of*, not included, not needed, not required, \
         *not to do, *not do, *won't do, *won't fix, won't have, not doing, \
         do not, don't, don'ts, must not, excluded, exclusions, *to avoid, avoid, should not, shouldn't, mustn't, \
         will not, won't, we will not, we won't, do not change, don't change, do not touch, don't touch, do not modify, \
         *ほしくないこと, *欲しくないこと, NG, NG例, NGパターン, *対応しません, *実装しません, *変更しません, *やりません, \
         *対象外, *対象外とする, *対象外とします, *対象外です, *範囲外, *スコープ外, *やらないこと*, しないこと, \
         *対応しないこと, *実装しないこと, *変更しないこと, *いけないこと, *含まないもの, *含めないもの, 禁止事項, 非目標",
    ),
    (
        Part::Criteria,
        "acceptance criteria*, *acceptance criteria, *acceptance criteria are, acceptance criterion, acceptance, \
         acceptance tests, acceptance conditions, criteria, AC, ACs, success criteria, completion criteria, \
         definition of done, DoD, done when, *受け入れ条件, *受け入れ基準, *受入条件, *受入基準, *受入れ条件, *受入れ基準, \
         *受けいれ条件, *完了条件, 完了の条件, 完了基準, 完了の定義, 達成条件, 合格条件, 合格基準, 検収条件",
    ),
    (
        Part::Wish,
        "goal, goals, expected behaviour, expected behavior, expected result, expected results, what should*, \
         what did you expect*, requirements, tasks, to do, 実現したいこと, 期待する動作, 期待される動作, 期待する結果, \
         要件, やること, タスク",
    ),
    (Part::Context, "background, context, scope, in scope, 背景, 目的, 背景・目的, 背景と目的, 対象範囲, スコープ"),
    (
        Part::Aside,
        "note, notes, additional notes, technical notes, implementation notes, remarks, additional context, \
         additional information, references, links, related, related issues, see also, see, for reference, for reference see, \
         questions, open questions, \
         future work, future ideas, later, \
         follow-up, follow-ups, nice to have, steps to reproduce, environment, screenshots, sub-issues, \
         before you*, before submitting*, preflight*, prerequisites, code of conduct, 備考, 補足, 補足事項, メモ, 参考, \
         参考資料, 参考情報, 参考リンク, 関連, 関連チケット, 関連Issue, 注意事項, 質問, 未決事項, 今後の課題, 再現手順, 環境, 子チケット, 事前確認, \
         *前の確認, *報告する前に, *起票する前に, 行動規範",
    ),
];

/// Inside the criteria, a sub-heading with one of these names is about a part of the product.
const TOPICS: &str = "links, environment, screenshots, questions, 環境, 質問";
/// These may be a part of the product too, but more often they are remarks on the criteria before them.
const NOTES: &str = "note, notes, メモ";

atta_text::patterns! {
    /// These words may surround a name without changing its meaning.
    PADDING = concat!(
        "^(s|for|of|in|the|this|that|ticket|issue|task|pr|change|release|now|here|thing|item|what|we|are|is|following|",
        "explicitly|今回|以下|本|この|チケット|対応|事項|項目|もの|こと|やって|して|で|は|の)*$",
    );
    NEGATION = concat!(
        r"(?-u:\b)(not|no|none|never|cannot|avoid[a-z]*|forbid[a-z]*|prohibit[a-z]*|disallow[a-z]*|exclud[a-z]*|",
        r"unwanted|refrain|ng)(?-u:\b)|n['’]t|ない|ません|禁止|不可|不要|避け|除外|見送|ダメ",
    );
    /// A condition, or a state that must last, does not negate the items under it.
    CONDITION = r"^[^a-z]*(when|if|given|while|unless) |(場合|とき|時)は?[:*]*$|れないこと$";
    POINTS_AHEAD = r":[*_]*$|(not|never|n['’]t)[*_]*$|following|these|below|以下|下記|次の";
    /// The forges show `:tada:` as a picture.
    SHORTCODE = ":[a-z0-9_+-]+:";
}

/// Reporters tick boxes with these words to say something about themselves.
const REPORTER: &str = "I have*, I've*, I am willing*, I am using*, I'm willing*, I'm using*, I would like to*, \
    I'd like to*, I agree*, I accept*, I confirm*, I understand*, I searched*, I checked*, I looked*, I read*, \
    *code of conduct*, *ました, *同意します";
/// Forms and people put these words into a part that they leave empty.
const PLACEHOLDERS: &str = "no response, none, N/A, TBD, TODO, なし, 無し, 特になし, 未定";

pub(super) const BULLETS: &str = "・･•·∙◦‣▪▫●○◯〇◎★☆✓✔✅-–—−－ー*＊+＋";
/// These begin a heading when a list with other bullets follows, and otherwise an item.
pub(super) const HEADING_MARKS: &str = "■◆◇▼▽▶▷►";
pub(super) const BOXES: [(&str, bool); 11] = [
    ("[\u{a0}]", false),
    ("[ ]", false),
    ("[]", false),
    ("[\u{3000}]", false),
    ("［\u{3000}］", false),
    ("□", false),
    ("☐", false),
    ("[x]", true),
    ("[X]", true),
    ("☑", true),
    ("☒", true),
];
pub(super) const EMPHASIS: [(&str, &str); 6] =
    [("**", "**"), ("__", "__"), ("*", "*"), ("_", "_"), ("<b>", "</b>"), ("<strong>", "</strong>")];
pub(super) const BRACKETS: [(&str, &str); 9] = [
    ("【", "】"),
    ("[", "]"),
    ("［", "］"),
    ("〔", "〕"),
    ("〈", "〉"),
    ("《", "》"),
    ("＜", "＞"),
    ("<", ">"),
    ("=", "="),
];
/// A line that begins with one of these continues the scenario of the line before it.
pub(super) const SCENARIO_STEPS: [&str; 4] = ["When ", "Then ", "And ", "But "];

/// Every name in the table is much shorter than this, so a longer line is not compared with them.
const LONGEST_NAME: usize = 200;

struct Names(Vec<(bool, String, bool)>);

impl Names {
    fn of(list: &str) -> Self {
        Self(list.split(", ").map(|name| (name.starts_with('*'), letters(name), name.ends_with('*'))).collect())
    }

    fn has(&self, letters: &str, fit: Fit) -> bool {
        self.0.iter().any(|(before, name, after)| match (fit, before, after) {
            (Fit::Loose, true, true) => letters.contains(name),
            (Fit::Loose, true, false) => letters.ends_with(name),
            (Fit::Loose, false, true) => letters.starts_with(name),
            (Fit::Padded, ..) => letters
                .split_once(name)
                .is_some_and(|(before, after)| PADDING.is_match(before) && PADDING.is_match(after)),
            _ => letters == name,
        })
    }
}

/// Says whether a `*` in the table may match letters. A line that does not look like a heading must fit exactly.
#[derive(Clone, Copy)]
pub(super) enum Fit {
    Exact,
    Loose,
    /// Only words such as "for this ticket" may surround the name.
    Padded,
}

fn letters(text: &str) -> String {
    fold(text).chars().filter(|c| c.is_alphabetic()).collect()
}

/// Returns the part that a heading names. A translation or a remark may follow: `完了条件（必須）`, `Goal / 目的`.
pub(super) fn part_named(heading: &str, fit: Fit) -> Option<Part> {
    static TABLE: LazyLock<[(Part, Names); 5]> = LazyLock::new(|| PARTS.map(|(part, names)| (part, Names::of(names))));
    let folded = fold(Some(heading).filter(|heading| heading.len() <= LONGEST_NAME)?);
    let folded = SHORTCODE.replace_all(&folded, "");
    let name = match folded.rsplit_once('(') {
        Some((name, remark)) if remark.split_once(')').is_some_and(|(_, after)| letters(after).is_empty()) => name,
        _ => &*folded,
    };
    let part = |name: &str| {
        let letters = letters(name);
        TABLE.iter().find(|(_, names)| names.has(&letters, fit)).map(|(part, _)| *part)
    };
    part(name)
        .or_else(|| part(name.split_once('/')?.0))
        .or_else(|| (name.len() < folded.len()).then(|| part(&folded))?)
}

pub(super) fn without_leading_shortcode(line: &str) -> &str {
    let code = line.starts_with(':').then(|| SHORTCODE.find(line)).flatten().filter(|code| code.start() == 0);
    code.map_or(line, |code| line[code.end()..].trim_start())
}

pub(super) fn is_topic(heading: &str) -> bool {
    static NAMES: LazyLock<Names> = LazyLock::new(|| Names::of(TOPICS));
    NAMES.has(&letters(heading), Fit::Exact)
}

pub(super) fn is_notes(heading: &str) -> bool {
    static NAMES: LazyLock<Names> = LazyLock::new(|| Names::of(NOTES));
    NAMES.has(&letters(heading), Fit::Exact)
}

/// Returns true if the items under this heading would mean the opposite without it.
pub(super) fn negates(heading: &str) -> bool {
    let folded = fold(heading);
    (NEGATION.is_match(&folded) || part_named(heading, Fit::Loose) == Some(Part::Excluded))
        && !CONDITION.is_match(&folded)
}

/// This is `negates` for a sentence or an item, which must also refer to the list after it.
pub(super) fn negates_list(text: &str) -> bool {
    let folded = fold(text);
    POINTS_AHEAD.is_match(&folded)
        && NEGATION.is_match(&folded)
        && (!CONDITION.is_match(&folded) || folded.contains(','))
}

pub(super) fn is_about_reporter(item: &str) -> bool {
    static NAMES: LazyLock<Names> = LazyLock::new(|| Names::of(REPORTER));
    NAMES.has(&letters(item), Fit::Loose)
}

pub(super) fn is_placeholder(text: &str) -> bool {
    static NAMES: LazyLock<Names> = LazyLock::new(|| Names::of(PLACEHOLDERS));
    text.len() <= LONGEST_NAME && NAMES.has(&letters(text), Fit::Exact)
}
