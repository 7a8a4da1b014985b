//! Decides what a run that follows its pull request does next. A missing CI result never counts as a pass.

use std::collections::BTreeSet;
use std::time::Duration;

use atta_text::{english, some_of};
use atta_wire::write::Kind;
use atta_wire::{
    CheckResult, CheckStatus, CiResult, CiState, Comment, CommentPlace, Finding, Judged, Pull, PullState, Severity,
};

use super::text::{self, CiProblem};
use crate::definition::{Ci, ForgeRules, RunPlan};
use crate::model::{
    Change, Halt, HaltReason, Micros, Progress, Ruling, ShortCommit, Sleep, SleepReason, StepOutcome, Write, WriteKey,
};
use crate::run::Run;

pub(crate) enum NextAction {
    /// The `wait` step ends with this result, and the run gets these notes.
    Finish(Judged, Vec<String>),
    Write(Vec<Write>),
    Sleep(Sleep),
    Ask(Halt),
    /// People have pushed to the branch, and the run takes their commits in.
    Adopt,
}

impl NextAction {
    pub fn ruling(self) -> Ruling {
        match self {
            Self::Finish(judged, notes) => {
                Ruling { changes: notes.into_iter().map(Change::Note).collect(), progress: Progress::Outcome(judged) }
            }
            Self::Write(writes) => Progress::Queue(writes).into(),
            Self::Sleep(sleep) => Progress::Sleep(sleep).into(),
            Self::Ask(halt) => Progress::Ask(halt).into(),
            Self::Adopt => Progress::Adopt.into(),
        }
    }

    fn is_waiting(&self) -> bool {
        match self {
            Self::Write(_) | Self::Sleep(_) => true,
            Self::Finish(..) | Self::Ask(_) | Self::Adopt => false,
        }
    }
}

pub(crate) fn next_action(run: &Run, plan: &RunPlan, now: Micros) -> NextAction {
    decide(run, plan, now, run.pull.ci_accepted_at == Some(run.work.head_commit()))
}

/// Decides as if no person had accepted CI as it is.
pub(super) fn next_action_without_approval(run: &Run, plan: &RunPlan, now: Micros) -> NextAction {
    decide(run, plan, now, false)
}

fn decide(run: &Run, plan: &RunPlan, now: Micros, ci_accepted: bool) -> NextAction {
    let (Some(rules), Some(pull)) = (&plan.publishing.forge, &run.pull.latest) else {
        return finish(StepOutcome::Clean, english!("step.no_pull_request"));
    };
    let entered = run.history.rounds.last().map(|round| round.at).unwrap_or_default();
    let watch =
        Watch { run, pull, rules, now, since: entered.max(run.pull.ci_triggered_at).max(run.history.recent.began) };
    if let Some(action) = watch.before_ci(ci_accepted) {
        return action;
    }
    let ci = if ci_accepted { None } else { watch.ci() };
    let (failed, findings) = (if ci.is_some() { watch.own_failures() } else { Vec::new() }, watch.new_findings());
    match ci {
        // One round fixes everything, so a bot's finding waits while CI is running.
        Some(action) if action.is_waiting() => action,
        Some(_) | None if !(failed.is_empty() && findings.is_empty()) => fix(&failed, findings),
        Some(question) => question,
        None => watch.bots_and_merge().unwrap_or_else(|| watch.clean(ci_accepted)),
    }
}

fn finish(outcome: StepOutcome, summary: impl Into<String>) -> NextAction {
    NextAction::Finish(outcome.with(summary), Vec::new())
}

fn is_called(check: &CiResult, name: &String) -> bool {
    check.name == *name || check.aliases.contains(name)
}

fn names(checks: &[&CiResult]) -> String {
    some_of(&checks.iter().map(|check| check.name.clone()).collect::<Vec<_>>())
}

fn fix(failed: &[&CiResult], findings: Vec<Finding>) -> NextAction {
    let summary = text::what_to_fix((!failed.is_empty()).then(|| names(failed)), !findings.is_empty());
    let checks = failed.iter().map(|check| CheckResult {
        name: check.name.clone(),
        command: format!("CI: {}", check.url),
        status: CheckStatus::Failed.into(),
        log: check.log.clone(),
        ..CheckResult::default()
    });
    NextAction::Finish(
        Judged { objects: true, findings, checks: checks.collect(), ..StepOutcome::Fix.with(summary) },
        Vec::new(),
    )
}

struct Watch<'a> {
    run: &'a Run,
    pull: &'a Pull,
    rules: &'a ForgeRules,
    now: Micros,
    /// When the wait began, or when something last made it begin again.
    since: Micros,
}

impl<'a> Watch<'a> {
    /// Handles the states in which CI does not matter: the pull request has ended, is at another commit, or conflicts.
    fn before_ci(&self, ci_accepted: bool) -> Option<NextAction> {
        let (pull, run, head) = (self.pull, self.run, &self.run.work.head.commit);
        let is_foreign = !run.work.pushed.contains(pull.head.as_str()) && run.pull.adopted_head != pull.head;
        Some(if pull.state() == PullState::Merged {
            finish(StepOutcome::Merged, english!("step.merged"))
        } else if pull.state() == PullState::Closed {
            finish(StepOutcome::Closed, english!("step.closed"))
        } else if pull.head != *head && is_foreign {
            NextAction::Adopt
        } else if pull.head != *head || pull.stamp.is_empty() {
            // The forge may lag behind, or a person may have removed commits.
            let what = english!("ci.wait_for_forge", head = format!("{head:.10}"));
            self.sleep(self.since, self.rules.start_timeout, SleepReason::Ci, &what).unwrap_or(NextAction::Adopt)
        } else if pull.ci.iter().any(|check| check.fixed_on_base) && !ci_accepted {
            finish(StepOutcome::Conflict, english!("ci.base_fixed"))
        } else if pull.mergeable == Some(false) {
            finish(StepOutcome::Conflict, english!("step.conflict"))
        } else {
            return None;
        })
    }

    /// Returns the checks in this state that count under the `ci` setting.
    fn checks(&self, state: CiState) -> Vec<&'a CiResult> {
        let counts = |check: &CiResult| match &self.rules.ci {
            Ci::Auto => true,
            Ci::None => false,
            Ci::Named(names) => names.iter().any(|name| is_called(check, name)),
        };
        self.pull.ci.iter().filter(|check| check.state() == state && counts(check)).collect()
    }

    /// Returns the checks that fail on the change, but not on the base.
    fn own_failures(&self) -> Vec<&'a CiResult> {
        self.checks(CiState::Failed).into_iter().filter(|check| !check.inherited).collect()
    }

    /// Returns `None` once `timeout` has passed since `from`.
    fn sleep(&self, from: Micros, timeout: Duration, reason: SleepReason, what: &str) -> Option<NextAction> {
        let until = from.after(timeout);
        (self.now < until).then(|| {
            NextAction::Sleep(Sleep { until, reason, message: english!("ci.sleeping", what, url = self.pull.url) })
        })
    }

    fn ask(&self, problem: CiProblem) -> NextAction {
        NextAction::Ask(Halt::asking(HaltReason::Ci, text::ci_question(self.run, problem), &["retry", "accept"]))
    }

    fn short_head(&self) -> ShortCommit {
        format!("{:.12}", self.pull.head).into()
    }

    fn was_undrafted(&self) -> bool {
        self.run.outbox.has_queued(&WriteKey::Undraft { commit: self.short_head() })
    }

    /// Waits for CI or a bot to start. Many repositories run neither on a draft, so atta soon leaves the draft state.
    fn await_start(&self, reason: SleepReason, what: &str) -> Option<NextAction> {
        if !self.pull.draft || self.was_undrafted() {
            return self.sleep(self.since, self.rules.start_timeout, reason, what);
        }
        let why = text::why_undrafted(self.run);
        let writes = vec![
            Write::comment(WriteKey::UndraftComment { commit: self.short_head() }, CommentPlace::Pull, why),
            Write::new(WriteKey::Undraft { commit: self.short_head() }, Kind::Undraft(self.pull.head.clone())),
        ];
        self.sleep(self.since, self.rules.draft_wait, reason, what).or(Some(NextAction::Write(writes)))
    }

    /// Returns the names of the checks that are expected and have not reported. A skip on a draft is not a report.
    fn missing_checks(&self) -> Vec<String> {
        let has_reported = |name: &String| {
            let mut results = self.pull.ci.iter().filter(|check| is_called(check, name));
            results.any(|check| !(self.pull.draft && check.state() == CiState::Skipped))
        };
        let expected: Vec<&String> = match &self.rules.ci {
            Ci::None => Vec::new(),
            Ci::Named(names) => names.iter().collect(),
            Ci::Auto => {
                let seen = self.run.pull.ci_known.iter().chain(self.pull.ci.iter().map(|check| &check.name));
                BTreeSet::from_iter(seen).into_iter().collect()
            }
        };
        expected.into_iter().filter(|name| !has_reported(name)).cloned().collect()
    }

    /// Returns `None` when CI has passed.
    fn ci(&self) -> Option<NextAction> {
        if self.rules.ci == Ci::None {
            return None;
        }
        let [pending, blocked, broken, failed, passed] =
            [CiState::Pending, CiState::Blocked, CiState::Broken, CiState::Failed, CiState::Passed]
                .map(|state| self.checks(state));
        let (own, missing) = (self.own_failures(), self.missing_checks());
        let (reruns, awaits_rerun) = self.reruns(own.iter().chain(&broken).copied());
        let has_no_result = [&blocked, &broken, &failed, &passed].iter().all(|checks| checks.is_empty());
        Some(if !pending.is_empty() || awaits_rerun {
            let timeout = self.rules.ci_timeout;
            self.sleep(self.since, timeout, SleepReason::Ci, "CI")
                .unwrap_or_else(|| self.ask(CiProblem::Slow(names(&pending), timeout)))
        } else if !reruns.is_empty() {
            NextAction::Write(reruns)
        } else if !broken.is_empty() {
            self.ask(CiProblem::Broken(names(&broken)))
        } else if !own.is_empty() {
            finish(StepOutcome::Fix, "")
        } else if !blocked.is_empty() {
            self.ask(CiProblem::Blocked(names(&blocked)))
        } else if has_no_result || !missing.is_empty() {
            let what = if missing.is_empty() { "CI".to_owned() } else { some_of(&missing) };
            self.await_start(SleepReason::Ci, &what).unwrap_or_else(|| self.ask(CiProblem::Silent(what)))
        } else if !failed.is_empty() {
            self.ask(CiProblem::FailsOnBase(names(&failed)))
        } else {
            return self.await_late_checks();
        })
    }

    /// All known checks have passed, but one that was skipped on the draft may still run, and a new one may appear.
    fn await_late_checks(&self) -> Option<NextAction> {
        let may_still_run = self.was_undrafted() && !self.checks(CiState::Skipped).is_empty();
        let skipped = self.sleep(self.since, self.rules.draft_wait, SleepReason::Ci, &english!("ci.wait_for_skipped"));
        let settling = || {
            self.sleep(
                self.run.pull.ci_changed_at,
                self.rules.settle,
                SleepReason::Ci,
                &english!("ci.wait_for_further"),
            )
        };
        skipped.filter(|_| may_still_run).or_else(settling)
    }

    /// Returns the reruns of this check on this commit that the run has asked for. Each comes with its write's key, the
    /// time since which it counts, and the result that it repeats.
    fn earlier_reruns(&self, check: &CiResult) -> Vec<(&'a WriteKey, Micros, &'a CiResult)> {
        let wanted = WriteKey::rerun_check(&self.pull.head, &check.name);
        let rerun = |write: &'a Write| {
            let (WriteKey::Rerun { check, since, .. }, Kind::Rerun(result)) = (&write.key, &write.kind) else {
                return None;
            };
            (*check == wanted).then_some((&write.key, *since, result))
        };
        self.run.outbox.queued.iter().filter_map(rerun).collect()
    }

    /// Returns the reruns to ask for, and whether an earlier one has yet to show in the results.
    fn reruns(&self, checks: impl Iterator<Item = &'a CiResult>) -> (Vec<Write>, bool) {
        let (mut writes, mut awaited, since) = (Vec::new(), false, self.run.history.recent.began);
        for check in checks {
            // The count starts again whenever a person continues the run.
            let mut tried = self.earlier_reruns(check);
            tried.retain(|(_, own, _)| *own == since);
            if tried.iter().any(|(key, ..)| self.run.outbox.delivered.get(*key).is_some_and(|delivery| delivery.unable))
            {
                continue;
            }
            if tried.iter().any(|(.., result)| result.id == check.id) {
                awaited = true;
            } else if tried.len() < self.rules.ci_reruns as usize {
                let key = WriteKey::Rerun {
                    check: WriteKey::rerun_check(&self.pull.head, &check.name),
                    since,
                    count: tried.len(),
                };
                writes.push(Write::new(key, Kind::Rerun(check.clone())));
            }
        }
        (writes, awaited)
    }

    /// Returns the bots' comments that no role has been given yet, as findings.
    fn new_findings(&self) -> Vec<Finding> {
        let assigned = &self.run.pull.assigned;
        let new = self.pull.findings.iter().filter(|comment| !assigned.iter().any(|known| known.id == comment.id));
        let finding = |(comment, number): (&Comment, usize)| Finding {
            id: format!("F{number}"),
            severity: Severity::Medium.into(),
            text: comment.text.clone(),
            file: comment.file.clone(),
            line: comment.line,
            role: comment.author.clone(),
            comment: Some(Comment { text: String::new(), ..comment.clone() }),
            criterion: String::new(),
        };
        new.zip(self.run.review.findings.len() + 1..).map(finding).collect()
    }

    fn silent_bots(&self) -> Vec<String> {
        self.rules.bots.iter().filter(|bot| !self.pull.reviewed_by.contains(bot)).cloned().collect()
    }

    /// Waits for the bots' reviews, and for the forge to say whether the pull request can be merged.
    fn bots_and_merge(&self) -> Option<NextAction> {
        let silent = self.silent_bots();
        let bots = if silent.is_empty() { None } else { self.await_start(SleepReason::Bots, &some_of(&silent)) };
        let merge = self.sleep(self.since, self.rules.draft_wait, SleepReason::Ci, &english!("ci.wait_for_merge"));
        bots.or(merge.filter(|_| self.pull.mergeable.is_none()))
    }

    fn clean(&self, ci_accepted: bool) -> NextAction {
        let (commit, passed) = (format!("{:.10}", self.pull.head), self.checks(CiState::Passed));
        let had_failed =
            |check: &CiResult| self.earlier_reruns(check).iter().any(|(.., result)| result.state() == CiState::Failed);
        let flaky = passed.iter().filter(|check| had_failed(check));
        let mut notes: Vec<String> = flaky.map(|check| english!("ci.flaky", name = check.name, commit)).collect();
        notes.extend(self.silent_bots().iter().map(|bot| english!("ci.bot_silent", bot, commit)));
        notes.extend(ci_accepted.then(|| english!("ci.accepted_commit", commit)));
        let summary = if ci_accepted {
            english!("ci.accepted")
        } else if self.rules.ci == Ci::None {
            english!("ci.none")
        } else {
            english!("ci.passed", passed = names(&passed))
        };
        NextAction::Finish(StepOutcome::Clean.with(summary), notes)
    }
}
