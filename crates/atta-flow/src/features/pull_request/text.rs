//! atta's comments on a pull request, and its question about CI.

use std::time::Duration;

use atta_text::markdown::{inert, line};
use atta_text::{english, headline, message};
use atta_wire::{Comment, Problem};

use super::slash_commands::{self, PLAIN_REPLY};
use crate::run::{RoundPart, Run};

/// Why atta cannot get a verdict from CI. Each variant holds the names of the checks.
pub(super) enum CiProblem {
    Slow(String, Duration),
    Broken(String),
    Blocked(String),
    Silent(String),
    FailsOnBase(String),
}

pub(super) fn ci_question(run: &Run, problem: CiProblem) -> String {
    let language = run.language();
    let cause = match problem {
        CiProblem::Slow(names, timeout) => message!(language, "ci.slow", names, timeout = format!("{timeout:?}")),
        CiProblem::Broken(names) => message!(language, "ci.broken", names),
        CiProblem::Blocked(names) => message!(language, "ci.blocked", names),
        CiProblem::Silent(names) => message!(language, "ci.silent", names),
        CiProblem::FailsOnBase(names) => message!(language, "ci.fails_on_base", names),
    };
    message!(language, "ci.question", cause)
}

/// Tells the writing role why the work comes back. `failed` holds the names of the CI checks that failed.
pub(super) fn what_to_fix(failed: Option<String>, has_findings: bool) -> String {
    let ci = failed.map(|names| english!("ci.failed", names));
    let bots = has_findings.then(|| english!("ci.bots_have_findings"));
    ci.into_iter().chain(bots).collect::<Vec<_>>().join(" ")
}

pub(super) fn why_undrafted(run: &Run) -> String {
    message!(run.language(), "pull_request.undrafted")
}

pub(super) fn ready(run: &Run, mentions: &str) -> String {
    let later = run.outbox.last_announced_round().map_or(&[][..], |round| &run.history.rounds[round..]);
    let subject = |part: &RoundPart| Some(line(&headline(part.output()["commit_message"].as_str()?, 200)));
    let changing = later.windows(2).filter(|pair| pair[0].tree != pair[1].tree);
    let mut changes = Vec::from_iter(changing.flat_map(|pair| &pair[0].parts).filter_map(subject));
    changes.dedup();
    let commit = format!("{:.10}", run.work.head.commit);
    message!(run.language(), "pull_request.ready", mentions, commit, changes).trim_end().to_owned()
}

pub(super) fn left_as_it_is(run: &Run, reason: &str) -> String {
    message!(run.language(), "pull_request.finding_disputed", reason = inert(reason))
}

pub(super) fn taken_up(run: &Run, explanation: &str) -> String {
    let commit = format!("{:.10}", run.work.head.commit);
    message!(run.language(), "pull_request.finding_fixed", commit, explanation = inert(explanation))
}

pub(super) fn not_changed(run: &Run) -> String {
    message!(run.language(), "pull_request.file_not_changed")
}

/// Returns the commands that the run waits for.
fn awaited(run: &Run) -> Vec<String> {
    run.status.halt().map(slash_commands::fitting).unwrap_or_default()
}

pub(super) fn receipt(run: &Run, comment: &Comment) -> String {
    let command = slash_commands::name_in(&comment.text);
    message!(run.language(), "pull_request.receipt", command, fitting = awaited(run)).trim_end().to_owned()
}

pub(super) fn receipt_for_later(run: &Run) -> String {
    message!(run.language(), "pull_request.receipt_for_later")
}

pub(super) fn refusal(run: &Run, comment: &Comment, refusal: &Problem) -> String {
    let (language, author, fitting) = (run.language(), &comment.author, awaited(run));
    let text = if comment.text == PLAIN_REPLY && !fitting.is_empty() {
        message!(language, "pull_request.still_waiting", author, fitting)
    } else if slash_commands::asks_for_help(&comment.text) {
        message!(language, "pull_request.help", author, fitting)
    } else {
        // A reply's hint would name a command for the terminal.
        let fitting = if slash_commands::is_reply(&comment.text) { fitting } else { Vec::new() };
        let (cause, hint) = (inert(&refusal.message), inert(&refusal.hint));
        message!(language, "pull_request.refused", author, cause, hint, fitting)
    };
    text.trim_end().to_owned()
}
