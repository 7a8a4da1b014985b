//! Collects the values for an investigation's report and its comment.

use atta_screen::personal::Mask;
use atta_text::markdown::{inert, line};
use atta_text::{fenced, message};
use atta_wire::{Draft, Verdict};
use serde_json::Value;

use super::course::{Ending, REPORT_PREFIX, hypothesis_stands, last_rounds, mask, plan, played, strings};
use super::evidence::{Claim, catalogue, claims, list, text};
use super::faults::Facts;
use super::reproduction::{self, is_reproduced};
use super::roles::{ANALYST, BUILDER, FALSIFIER, REPORTER};
use crate::run::{RoundPart, Run};

pub fn file_name(run: &Run) -> String {
    // The ticket may have an earlier report of this run.
    match super::go_on::facts_taken(run) {
        0 => format!("{REPORT_PREFIX}{}.md", run.header.id),
        taken => format!("{REPORT_PREFIX}{}-{}.md", run.header.id, taken + 1),
    }
}

fn notice(run: &Run) -> String {
    match is_reproduced(run) {
        None => message!(run.language(), "report.notice"),
        Some(true) => message!(run.language(), "report.notice_reproduced"),
        Some(false) => message!(run.language(), "report.notice_not_reproduced"),
    }
}

/// Shows the command that atta ran, and its result. It is empty if no role gave one.
pub(super) fn reproduction(run: &Run, mask: &Mask) -> String {
    let Some(tried) = reproduction::best(run) else { return String::new() };
    message!(
        run.language(),
        "report.reproduction",
        is_reproduced = reproduction::succeeded(tried),
        commit = format!("{:.10}", run.work.base.commit),
        command = mask.apply(&tried.command),
        status = tried.exit_status.map(|status| status.to_string()),
        shows = line(&mask.apply(&tried.shows)),
        is_shown = tried.is_shown,
        output = mask.apply(&tried.output),
    )
}

pub(super) fn with_notice(run: &Run, comment: &str) -> String {
    let (comment, notice) = (comment.trim(), notice(run));
    if comment.contains(&notice) { comment.to_owned() } else { format!("{comment}\n\n{notice}") }
}

pub(super) fn verdict(run: &Run) -> String {
    let language = run.language();
    match Ending::of(run) {
        Ending::Survived => message!(language, "report.verdict_likely_cause"),
        Ending::NotABug => message!(language, "report.verdict_not_a_bug"),
        Ending::Time if hypothesis_stands(run) => message!(language, "report.verdict_untested_cause"),
        Ending::Unfinished => message!(language, "report.verdict_unfinished"),
        Ending::NeedsPerson => message!(language, "report.verdict_needs_person"),
        Ending::Rounds | Ending::NoNewEvidence | Ending::Time => message!(language, "report.verdict_not_found"),
    }
}

pub(super) fn why_it_ended(run: &Run) -> String {
    let language = run.language();
    match Ending::of(run) {
        Ending::Survived => message!(language, "report.ended_survived"),
        Ending::Rounds => message!(language, "report.ended_rounds"),
        Ending::NoNewEvidence => message!(language, "report.ended_no_new_evidence"),
        Ending::NotABug => message!(language, "report.ended_not_a_bug"),
        Ending::Unfinished => message!(language, "report.ended_unfinished"),
        Ending::Time => message!(language, "report.ended_time"),
        Ending::NeedsPerson => message!(language, "report.ended_needs_person"),
    }
}

/// Masks personal data, removes placeholders and escapes Markdown. All text from roles goes through it.
struct Cleaner {
    mask: Mask,
    facts: Facts,
}

impl Cleaner {
    fn of(run: &Run) -> Self {
        Self { mask: mask(run), facts: Facts::of(run) }
    }

    fn line(&self, text: &str) -> String {
        line(&self.mask.apply(&self.facts.scrub(text)))
    }

    fn bullets(&self, items: impl IntoIterator<Item = String>) -> String {
        let items = items.into_iter().filter(|item| !item.is_empty());
        items.map(|item| format!("- {}", self.line(&item))).collect::<Vec<_>>().join("\n")
    }

    /// A `+` at the start of a line is kept out of the mask, which would read it as the start of a phone number.
    fn diff(&self, diff: &str) -> String {
        let lines = diff.lines().map(|line| {
            line.strip_prefix('+').map_or_else(|| self.mask.apply(line), |rest| format!("+{}", self.mask.apply(rest)))
        });
        fenced(&lines.collect::<Vec<_>>().join("\n"))
    }
}

fn last_output(run: &Run, role: &str) -> Value {
    played(run, role).next_back().map(RoundPart::output).unwrap_or_default()
}

fn describe(run: &Run, claim: &Claim) -> String {
    let (language, [who, place, how]) = (run.language(), &claim.check);
    let standing = match claim.kind.as_str() {
        "confirmed" => message!(language, "report.confirmed"),
        "inferred" => message!(language, "report.inferred", confidence = claim.confidence),
        _ => message!(language, "report.unverified", who, place, how),
    };
    message!(language, "report.claim", text = claim.text, evidence = claim.evidence, standing)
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
        Verdict::Done | Verdict::Reject | Verdict::Unspecified => None,
    })
}

fn hypotheses(run: &Run, clean: &Cleaner) -> String {
    let told = |part: &RoundPart| match (part.role.as_str(), part.role_result().map(|result| result.verdict())) {
        (BUILDER, Some(Verdict::Done)) => {
            let one = |one: &Value| format!("{} {}", text(&one["id"]), text(&one["text"]));
            let listed: Vec<String> = list(&part.output()["hypotheses"]).iter().map(one).collect();
            if listed.is_empty() { Vec::from_iter(part.summary()) } else { listed }
        }
        (FALSIFIER, Some(verdict @ (Verdict::Done | Verdict::Reject))) => {
            let summary = part.summary().unwrap_or_default();
            vec![message!(run.language(), "report.falsification", survived = verdict == Verdict::Done, summary)]
        }
        _ => Vec::new(),
    };
    clean.bullets(run.history.parts().flat_map(told))
}

fn fix_plan(run: &Run, clean: &Cleaner) -> String {
    let Some(part) = plan(run) else { return String::new() };
    let (language, output) = (run.language(), part.output());
    let (impact, diff) = (text(&output["impact"]), text(&output["diff"]));
    let impact = (!impact.is_empty()).then(|| message!(language, "report.impact", impact));
    let tests = strings(&output["tests"]).into_iter().filter(|test| !test.is_empty());
    let tests = tests.map(|test| message!(language, "report.regression_test", test));
    let points = clean.bullets(part.summary().into_iter().chain(impact).chain(tests));
    message!(language, "report.fix_plan", points, sketch = (!diff.is_empty()).then(|| clean.diff(&diff)))
}

fn next_step(run: &Run) -> String {
    match Ending::of(run) {
        Ending::NeedsPerson => questions(run).collect::<Vec<_>>().join(" "),
        Ending::NotABug => message!(run.language(), "report.next_explain"),
        Ending::Survived | Ending::Rounds | Ending::NoNewEvidence | Ending::Unfinished | Ending::Time => {
            match plan(run) {
                Some(_) => message!(run.language(), "report.next_fix"),
                None => message!(run.language(), "report.next_verify"),
            }
        }
    }
}

/// Lists how the investigation was made, and what it could not read.
fn method(run: &Run, left_out: usize) -> impl Iterator<Item = String> {
    let (language, base) = (run.language(), &run.work.base);
    let facts = [
        why_it_ended(run),
        message!(language, "report.rounds", rounds = played(run, FALSIFIER).count()),
        message!(language, "report.code", branch = base.branch, commit = format!("{:.10}", base.commit)),
        message!(
            language,
            "report.run",
            run = run.header.id.to_string(),
            time = format!("{:.16}Z", run.status.updated_at)
        ),
    ];
    let left_out = (left_out > 0).then(|| message!(language, "report.left_out", left_out));
    facts
        .into_iter()
        .chain(left_out)
        .chain(run.task().bug_report().into_iter().flat_map(|report| report.unread.clone()))
}

fn report(run: &Run, clean: &Cleaner, claims: &[Claim], left_out: usize) -> String {
    let of_kind =
        |kind: &str| Vec::from_iter(claims.iter().filter(|claim| claim.kind == kind).map(|claim| describe(run, claim)));
    let about = |topics: &[&str]| first_about(run, claims, topics).map(|claim| clean.line(&claim));
    let analysis = last_output(run, ANALYST);
    let source = run.task().bug_report().map(|report| report.source.clone());
    let summary = played(run, ANALYST).next().and_then(RoundPart::summary);
    let related =
        list(&analysis["related"]).iter().map(|one| format!("{}: {}", text(&one["ticket"]), text(&one["relation"])));
    let evidence = catalogue(run).into_iter().filter(|item| !item.absent).map(|item| {
        format!("{}: {}{}", item.id, item.text, item.place.map(|place| format!(" (`{place}`)")).unwrap_or_default())
    });
    message!(
        run.language(),
        "report.report",
        title = clean.line(&run.task().title),
        notice = notice(run),
        verdict = clean.line(&format!("{} {}", verdict(run), why_it_ended(run))),
        cause = about(if hypothesis_stands(run) { &["cause", ""] } else { &["cause"] }),
        interpretation = about(&["conditions"]),
        next_step = about(&["next"]).unwrap_or_else(|| clean.line(&next_step(run))),
        reported = clean.bullets(source.into_iter().chain(summary)),
        conditions = clean.bullets(strings(&analysis["conditions"])),
        reproduction = reproduction(run, &clean.mask),
        related = clean.bullets(related),
        confirmed = clean.bullets(of_kind("confirmed")),
        inferred = clean.bullets(of_kind("inferred")),
        unverified = clean.bullets(of_kind("unverified").into_iter().chain(questions(run))),
        hypotheses = hypotheses(run, clean),
        fix_plan = fix_plan(run, clean),
        evidence = clean.bullets(evidence),
        method = clean.bullets(method(run, left_out))
    )
}

fn first_about(run: &Run, claims: &[Claim], topics: &[&str]) -> Option<String> {
    claims.iter().find(|claim| topics.contains(&claim.about.as_str())).map(|claim| describe(run, claim))
}

/// `comment` is the reporter's, if it passed atta's check. Without it, atta writes its own.
pub(super) fn draft(run: &Run, claims: &[Claim], left_out: usize, comment: Option<&str>) -> Draft {
    let clean = Cleaner::of(run);
    let own = || message!(run.language(), "report.comment", verdict = verdict(run));
    let comment = with_notice(run, &inert(&clean.mask.apply(&comment.map_or_else(own, str::to_owned))));
    let is_asking = Ending::of(run) == Ending::NeedsPerson && run.ticket().is_some();
    let comment = if is_asking { message!(run.language(), "report.how_to_answer", comment) } else { comment };
    Draft { report: report(run, &clean, claims, left_out) + "\n", comment }
}

/// Returns the cause and the fix plan, for the task of the run that makes the fix.
pub(super) fn for_fix(run: &Run) -> String {
    let (clean, cause) = (Cleaner::of(run), first_about(run, &claims(&last_output(run, REPORTER)), &["cause", ""]));
    message!(
        run.language(),
        "report.for_fix",
        notice = notice(run),
        cause = clean.bullets(cause),
        fix_plan = fix_plan(run, &clean),
        reproduction = if is_reproduced(run) == Some(true) { reproduction(run, &clean.mask) } else { String::new() },
    ) + "\n"
}

pub(super) fn posting_question(run: &Run, url: &str, comment: &str) -> String {
    message!(run.language(), "report.posting_question", url, comment)
}
