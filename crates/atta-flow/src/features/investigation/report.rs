//! The report, which has the same shape every time, and its comment.

use atta_screen::personal::Mask;
use atta_text::fenced;
use atta_text::markdown::{inert, line};
use atta_wire::{Draft, Verdict};
use serde_json::Value;

use super::course::{Ending, REPORT_PREFIX, hypothesis_stands, last_rounds, mask, plan, played, strings};
use super::evidence::{Claim, catalogue, claims, list, text};
use super::faults::Facts;
use super::roles::{ANALYST, BUILDER, FALSIFIER, REPORTER};
use crate::features::language::say;
use crate::run::{RoundPart, Run};

pub fn file_name(run: &Run) -> String {
    format!("{}{}.md", REPORT_PREFIX, run.header.id)
}

fn notice(run: &Run) -> &'static str {
    say(
        run,
        "The bug was not reproduced. Only the code was read.",
        "不具合の再現は行っていません。コードを読んだだけの調査です。",
    )
}

pub(super) fn with_notice(run: &Run, comment: &str) -> String {
    let (comment, notice) = (comment.trim(), notice(run));
    if comment.contains(notice) { comment.to_owned() } else { format!("{comment}\n\n{notice}") }
}

pub(super) fn verdict(run: &Run) -> &'static str {
    match Ending::of(run) {
        Ending::Survived => say(run, "A likely cause was found.", "原因の有力な候補が見つかりました。"),
        Ending::NotABug => say(run, "This is not a bug.", "不具合ではないと判断しました。"),
        Ending::Time if hypothesis_stands(run) => say(
            run,
            "A possible cause was found, and has not been put to the test.",
            "原因の候補はありますが、反証は済んでいません。",
        ),
        Ending::Unfinished => say(run, "The investigation is not finished.", "調査は完了していません。"),
        Ending::NeedsPerson => say(run, "More information is needed.", "追加の情報が必要です。"),
        Ending::Rounds | Ending::NoNewEvidence | Ending::Time => {
            say(run, "The cause was not found.", "原因は特定できませんでした。")
        }
    }
}

pub(super) fn why_it_ended(run: &Run) -> &'static str {
    match Ending::of(run) {
        Ending::Survived => say(run, "A hypothesis survived the attempt to disprove it.", "仮説が反証に耐えました。"),
        Ending::Rounds => say(
            run,
            "The rounds are spent, and no hypothesis survived.",
            "規定の回数を終え、反証に耐えた仮説はありませんでした。",
        ),
        Ending::NoNewEvidence => say(run, "A round brought no new evidence.", "新しい根拠が得られませんでした。"),
        Ending::NotABug => say(run, "The ticket describes no bug.", "チケットの内容は不具合ではありません。"),
        Ending::Unfinished => say(run, "Its run has halted, and can be resumed.", "実行が中断しました。再開できます。"),
        Ending::Time => say(run, "The time budget is spent.", "制限時間に達しました。"),
        Ending::NeedsPerson => {
            say(run, "Only a person can supply what is missing.", "不足している情報は人にしか分かりません。")
        }
    }
}

/// Every word of a role's goes through this on its way into the report.
struct Pen(Mask, Facts);

impl Pen {
    fn of(run: &Run) -> Self {
        Self(mask(run), Facts::of(run))
    }

    fn line(&self, text: &str) -> String {
        line(&self.0.apply(&self.1.scrub(text)))
    }

    fn bullets(&self, items: impl IntoIterator<Item = String>) -> String {
        items.into_iter().filter(|item| !item.is_empty()).map(|item| format!("- {}\n", self.line(&item))).collect()
    }

    /// The plus before a number is the diff's own.
    fn diff(&self, diff: &str) -> String {
        let lines = diff.lines().map(|line| {
            line.strip_prefix('+').map_or_else(|| self.0.apply(line), |rest| format!("+{}", self.0.apply(rest)))
        });
        fenced(&lines.collect::<Vec<_>>().join("\n"))
    }
}

fn last_output(run: &Run, role: &str) -> Value {
    played(run, role).next_back().map(RoundPart::output).unwrap_or_default()
}

fn describe(run: &Run, claim: &Claim) -> String {
    let cites = if claim.evidence.is_empty() { String::new() } else { format!(" [{}]", claim.evidence.join(", ")) };
    let [who, place, how] = &claim.check;
    let standing = match claim.kind.as_str() {
        "confirmed" => say(run, "confirmed in the code", "コードで確認").to_owned(),
        "inferred" => format!("{} {}", say(run, "inferred; confidence:", "推定、確度:"), claim.confidence),
        _ => format!(
            "{} {who}; {} {place}; {} {how}",
            say(run, "unverified; who:", "未確認、確認者:"),
            say(run, "where:", "場所:"),
            say(run, "how:", "方法:")
        ),
    };
    format!("{}{cites} ({standing})", claim.text)
}

fn questions(run: &Run) -> impl Iterator<Item = String> {
    let results = last_rounds(run)
        .iter()
        .flat_map(|round| &round.parts)
        .filter(|part| part.role != REPORTER)
        .filter_map(RoundPart::role_result);
    results.filter_map(|result| match result.verdict() {
        Verdict::Ask => Some(result.question.clone()),
        Verdict::Fail => Some(result.summary.clone()),
        _ => None,
    })
}

fn hypotheses(run: &Run, pen: &Pen) -> String {
    let told = |part: &RoundPart| match (part.role.as_str(), part.role_result().map(|result| result.verdict())) {
        (BUILDER, Some(Verdict::Done)) => {
            let one = |one: &Value| format!("{} {}", text(&one["id"]), text(&one["text"]));
            let listed: Vec<String> = list(&part.output()["hypotheses"]).iter().map(one).collect();
            if listed.is_empty() { Vec::from_iter(part.summary()) } else { listed }
        }
        (FALSIFIER, Some(verdict @ (Verdict::Done | Verdict::Reject))) => {
            let result = if verdict == Verdict::Done {
                say(run, "Survived:", "反証に耐えた:")
            } else {
                say(run, "Disproved:", "反証された:")
            };
            vec![format!("{result} {}", part.summary().unwrap_or_default())]
        }
        _ => Vec::new(),
    };
    pen.bullets(run.history.parts().flat_map(told))
}

fn fix_plan(run: &Run, pen: &Pen) -> String {
    let Some(part) = plan(run) else { return String::new() };
    let (output, labelled) =
        (part.output(), |label: &str, text: String| if text.is_empty() { text } else { format!("{label} {text}") });
    let tests =
        strings(&output["tests"]).into_iter().map(|test| labelled(say(run, "Regression test:", "回帰テスト:"), test));
    let points =
        [part.summary().unwrap_or_default(), labelled(say(run, "Impact:", "影響範囲:"), text(&output["impact"]))];
    let sketch = match text(&output["diff"]) {
        diff if diff.is_empty() => diff,
        diff => {
            format!(
                "\n{}\n\n{}",
                say(run, "A sketch, which has not been applied:", "修正案 (未適用):"),
                pen.diff(&diff)
            )
        }
    };
    pen.bullets(points.into_iter().chain(tests)) + &sketch
}

fn next_step(run: &Run) -> String {
    let usual = match Ending::of(run) {
        Ending::NeedsPerson => return questions(run).collect::<Vec<_>>().join(" "),
        Ending::NotABug => say(
            run,
            "Explain the behaviour, or take the ticket as a request.",
            "仕様を説明するか、要望として扱ってください。",
        ),
        _ if plan(run).is_some() => say(
            run,
            "Reproduce it with the regression test, and then apply the fix plan.",
            "回帰テストで再現を確認してから、修正方針を適用してください。",
        ),
        _ => say(
            run,
            "Check the unverified points, and add what they show to the ticket.",
            "未確認の事項を確認し、結果をチケットに追記してください。",
        ),
    };
    usual.to_owned()
}

fn sections(run: &Run, pen: &Pen, claims: &[Claim], left_out: usize) -> [(&'static str, String); 10] {
    let of_kind =
        |kind: &str| pen.bullets(claims.iter().filter(|claim| claim.kind == kind).map(|claim| describe(run, claim)));
    let (analysis, source) = (
        last_output(run, ANALYST),
        run.task().bug_report().map(|reported| reported.source.clone()).unwrap_or_default(),
    );
    let related =
        list(&analysis["related"]).iter().map(|one| format!("{}: {}", text(&one["ticket"]), text(&one["relation"])));
    let evidence = catalogue(run).into_iter().filter(|item| !item.absent).map(|item| {
        format!("{}: {}{}", item.id, item.text, item.place.map(|place| format!(" (`{place}`)")).unwrap_or_default())
    });
    let method = [
        why_it_ended(run).to_owned(),
        format!("{} {}", say(run, "Rounds:", "調査の回数:"), played(run, FALSIFIER).count()),
        format!(
            "{} `{}`, `{:.10}`",
            say(run, "The code that was read:", "調査したコード:"),
            run.work.base.branch,
            run.work.base.commit
        ),
        format!("{} `{}`, {:.16}Z", say(run, "Run:", "実行:"), run.header.id, run.status.updated_at),
        match left_out {
            0 => String::new(),
            count => format!(
                "{} {count}",
                say(run, "Claims left out because they failed atta's check:", "検査に通らず除外した主張:")
            ),
        },
    ];
    let summary = played(run, ANALYST).next().and_then(RoundPart::summary).unwrap_or_default();
    [
        (say(run, "What was reported", "報告の内容"), pen.bullets([source, summary])),
        (say(run, "Conditions", "発生条件"), pen.bullets(strings(&analysis["conditions"]))),
        (say(run, "Related tickets", "関連チケット"), pen.bullets(related)),
        (say(run, "Confirmed", "確認できたこと"), of_kind("confirmed")),
        (say(run, "Inferred", "推定"), of_kind("inferred")),
        (say(run, "Unverified", "未確認の事項"), of_kind("unverified") + &pen.bullets(questions(run))),
        (say(run, "Hypotheses", "仮説と反証"), hypotheses(run, pen)),
        (say(run, "Fix plan", "修正方針"), fix_plan(run, pen)),
        (say(run, "Evidence", "根拠"), pen.bullets(evidence)),
        (
            say(run, "How this was investigated", "調査の方法"),
            pen.bullets(
                method
                    .into_iter()
                    .chain(run.task().bug_report().into_iter().flat_map(|reported| reported.unread.clone())),
            ),
        ),
    ]
}

fn first_about(run: &Run, claims: &[Claim], topics: &[&str]) -> Option<String> {
    claims.iter().find(|claim| topics.contains(&claim.about.as_str())).map(|claim| describe(run, claim))
}

/// Without a sound `comment`, atta writes its own.
pub(super) fn draft(run: &Run, claims: &[Claim], left_out: usize, comment: Option<&str>) -> Draft {
    let (pen, unknown) = (Pen::of(run), || say(run, "Not established.", "特定できていません。").to_owned());
    let details = say(
        run,
        "Sections 1 to 10 below. Ids in brackets are those of section 9.",
        "以下の 1〜10 章。角括弧内の番号は 9 章の根拠です。",
    );
    let head = [
        (say(run, "Verdict", "結論"), format!("{} {}", verdict(run), why_it_ended(run))),
        (
            say(run, "Root cause", "根本原因"),
            first_about(run, claims, if hypothesis_stands(run) { &["cause", ""] } else { &["cause"] })
                .unwrap_or_else(unknown),
        ),
        (
            say(run, "Reading of the conditions", "発生条件の解釈"),
            first_about(run, claims, &["conditions"]).unwrap_or_else(unknown),
        ),
        (say(run, "Next step", "次の対応"), first_about(run, claims, &["next"]).unwrap_or_else(|| next_step(run))),
        (say(run, "Details", "詳細"), details.to_owned()),
    ];
    let mut report = format!(
        "# {} {}\n\n> {}\n\n",
        say(run, "Investigation:", "調査報告:"),
        pen.line(&run.task().title),
        notice(run)
    );
    report.extend(head.map(|(label, text)| format!("- **{label}:** {}\n", pen.line(&text))));
    for ((heading, text), number) in sections(run, &pen, claims, left_out).into_iter().zip(1..) {
        let text = if text.is_empty() { say(run, "None.", "なし。") } else { text.trim_end() };
        report += &format!("\n## {number}. {heading}\n\n{text}\n");
    }
    let own =
        || format!("{} {}", verdict(run), say(run, "The report has the details.", "詳細は報告書を参照してください。"));
    Draft { report, comment: with_notice(run, &inert(&pen.0.apply(&comment.map_or_else(own, str::to_owned)))) }
}

/// For the roles that make the fix.
pub(super) fn for_fix(run: &Run) -> String {
    let cause = first_about(run, &claims(&last_output(run, REPORTER)), &["cause", ""]).unwrap_or_default();
    let heading = say(run, "The fix plan of an investigation", "調査による修正方針");
    let pen = Pen::of(run);
    format!("## {heading}\n\n{}\n\n{}{}\n", notice(run), pen.bullets([cause]), fix_plan(run, &pen))
}

pub(super) fn posting_question(run: &Run, url: &str, comment: &str) -> String {
    let ask = say(
        run,
        "Shall this go on the ticket? post: the comment and the report. edit: your own comment and the report. attach: only the report. none: nothing.",
        "チケットに投稿しますか? post: コメントと報告書。edit: あなたが書くコメントと報告書。attach: 報告書のみ。none: 投稿しない。",
    );
    format!("{ask}\n{url}\n\n{comment}")
}
