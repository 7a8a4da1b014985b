//! What the state of a pull request calls for. No result from CI is never a green one.

use std::collections::BTreeSet;
use std::time::Duration;

use atta_text::some_of;
use atta_wire::write::Kind;
use atta_wire::{
    CheckResult, CheckStatus, CiResult, CiState, Finding, Halt, Judged, Pull, PullState, Severity, Sleep, State, Venue,
    Write, digest,
};

use super::{Ci, ForgeRules};
use crate::features::review::gates::say;
use crate::run::{RERUN, Run, UNDRAFT};

pub(crate) const CI: &str = "ci";

pub(crate) enum Stance {
    /// With what people should know about it.
    Outcome(Judged, Vec<String>),
    Act(Vec<Write>),
    Rest(Sleep),
    Ask(Halt),
    /// People have pushed to it.
    Adopt,
}

struct Watch<'a> {
    run: &'a Run,
    pull: &'a Pull,
    rules: &'a ForgeRules,
    now: i64,
    /// When the wait began, or was last given cause to begin again.
    since: i64,
}

/// With `excused`, a person has accepted CI as it is.
pub(crate) fn stance(run: &Run, rules: &ForgeRules, now: i64, excused: bool) -> Stance {
    let unseen = Pull::default();
    let since = run.visits.last().map_or(0, |visit| visit.at).max(run.outside.nudged_at).max(run.stretch.began);
    let watch = Watch { run, pull: run.outside.pull.as_ref().unwrap_or(&unseen), rules, now, since };
    let pull = watch.pull;
    match pull.state() {
        PullState::Merged => return outcome("merged", "the pull request was merged"),
        PullState::Closed => return outcome("closed", "the pull request was closed"),
        _ if pull.head != run.head.commit
            && !run.outside.pushed.contains(&pull.head)
            && run.outside.adopted_at != pull.head =>
        {
            return Stance::Adopt;
        }
        // The forge may lag, or a person may have taken commits back.
        _ if pull.head != run.head.commit || pull.stamp.is_empty() => {
            return watch
                .rest(since, rules.start_timeout, CI, &format!("the forge to show {:.10}", run.head.commit))
                .unwrap_or(Stance::Adopt);
        }
        _ if pull.ci.iter().any(|check| check.mended) && !excused => {
            return outcome("conflict", "the base has mended what CI fails on");
        }
        _ if pull.mergeable == Some(false) => return outcome("conflict", "it conflicts with the base"),
        _ => {}
    }
    let ci = if excused { None } else { watch.ci() };
    let (failed, findings) = (watch.ours(ci.is_some()), watch.findings());
    match ci {
        // One round for all that there is, so a finding waits while CI is at work.
        Some(stance @ (Stance::Act(_) | Stance::Rest(_))) => stance,
        _ if !(failed.is_empty() && findings.is_empty()) => fix(failed, findings),
        Some(question) => question,
        None => watch.bots().unwrap_or_else(|| watch.clean(excused)),
    }
}

fn outcome(name: &str, summary: &str) -> Stance {
    Stance::Outcome(Judged::new(name, summary), Vec::new())
}

fn names<'a>(checks: impl IntoIterator<Item = &'a CiResult>) -> String {
    some_of(&checks.into_iter().map(|check| check.name.clone()).collect::<Vec<_>>())
}

fn fix(failed: Vec<&CiResult>, findings: Vec<Finding>) -> Stance {
    let mut causes =
        Vec::from_iter((!failed.is_empty()).then(|| format!("CI failed on this change: {}.", names(failed.clone()))));
    causes.extend(
        (!findings.is_empty())
            .then(|| "Review bots have findings. They can be wrong: fix each, or dispute it.".to_owned()),
    );
    let check = |check: &CiResult| CheckResult {
        name: check.name.clone(),
        command: format!("CI: {}", check.url),
        status: CheckStatus::Failed.into(),
        log: check.log.clone(),
        ..CheckResult::default()
    };
    let judged = Judged {
        objects: true,
        findings,
        checks: failed.into_iter().map(check).collect(),
        ..Judged::new("fix", causes.join(" "))
    };
    Stance::Outcome(judged, Vec::new())
}

impl<'a> Watch<'a> {
    fn checks(&self, state: CiState) -> Vec<&'a CiResult> {
        let counts = |check: &CiResult| match &self.rules.ci {
            Ci::Auto => true,
            Ci::None => false,
            Ci::Named(names) => names.contains(&check.name),
        };
        self.pull.ci.iter().filter(|check| check.state() == state && counts(check)).collect()
    }

    fn ours(&self, judged: bool) -> Vec<&'a CiResult> {
        self.checks(CiState::Failed).into_iter().filter(|check| judged && !check.inherited).collect()
    }

    /// `None` once the time is up.
    fn rest(&self, from: i64, patience: Duration, reason: &str, what: &str) -> Option<Stance> {
        let until = from.saturating_add(patience.as_micros() as i64);
        (self.now < until).then(|| {
            Stance::Rest(Sleep {
                until,
                reason: reason.to_owned(),
                message: format!("for {what} at {}", self.pull.url),
            })
        })
    }

    fn ask(&self, cause: String) -> Stance {
        let ask = say(
            self.run,
            "Shall atta try again (retry), or call the pull request ready as it is (accept)?",
            "再試行しますか (retry)、このままレビュー可能としますか (accept)?",
        );
        Stance::Ask(Halt {
            choices: vec!["retry".to_owned(), "accept".to_owned()],
            ..Halt::new(State::Waiting, CI, format!("{cause}\n\n{ask}"))
        })
    }

    /// For what has not begun. Many repositories run neither CI nor bots on a draft.
    fn await_start(&self, reason: &str, what: &str) -> Option<Stance> {
        let key = format!("{UNDRAFT}-{:.12}", self.pull.head);
        if !self.pull.draft || self.run.outside.has_queued(&key) {
            return self.rest(self.since, self.rules.start_timeout, reason, what);
        }
        let why = say(
            self.run,
            "CI or a review bot has not started on the draft, so this leaves its draft state. It is **not ready** until atta says so.",
            "ドラフトでは CI またはレビューボットが動かないため、ドラフトを解除します。atta が知らせるまでは**まだレビュー可能ではありません**。",
        );
        let writes = vec![
            Write::comment(format!("why-{key}"), Venue::Pull, why.to_owned()),
            Write::new(key, Kind::Undraft(self.pull.head.clone())),
        ];
        self.rest(self.since, self.rules.draft_wait, reason, what).or(Some(Stance::Act(writes)))
    }

    /// `None` when it is green.
    fn ci(&self) -> Option<Stance> {
        let reported = |name: &&String| {
            self.pull
                .ci
                .iter()
                .any(|check| check.name == **name && !(self.pull.draft && check.state() == CiState::Skipped))
        };
        let missing: Vec<String> = match &self.rules.ci {
            Ci::None => return None,
            Ci::Auto => {
                let expected: BTreeSet<&String> =
                    self.run.outside.ci_known.iter().chain(self.pull.ci.iter().map(|check| &check.name)).collect();
                expected.into_iter().filter(|name| !reported(name)).cloned().collect()
            }
            Ci::Named(names) => names.iter().filter(|name| !reported(name)).cloned().collect(),
        };
        let [pending, blocked, broken, failed] =
            [CiState::Pending, CiState::Blocked, CiState::Broken, CiState::Failed].map(|state| self.checks(state));
        let (inherited, ours): (Vec<&CiResult>, Vec<&CiResult>) = failed.iter().partition(|check| check.inherited);
        let (reruns, rerunning) = self.reruns(ours.iter().chain(&broken).copied());
        let unjudged =
            [&blocked, &broken, &failed, &self.checks(CiState::Passed)].iter().all(|checks| checks.is_empty());
        Some(if !pending.is_empty() || rerunning {
            let late =
                || self.ask(format!("CI has not finished after {:?}: {}", self.rules.ci_timeout, names(pending)));
            self.rest(self.since, self.rules.ci_timeout, CI, "CI").unwrap_or_else(late)
        } else if !reruns.is_empty() {
            Stance::Act(reruns)
        } else if !broken.is_empty() {
            self.ask(format!("CI gave no verdict, for a cause outside the change: {}", names(broken)))
        } else if !ours.is_empty() {
            outcome("fix", "")
        } else if !blocked.is_empty() {
            self.ask(format!("CI waits for a person to start it: {}", names(blocked)))
        } else if unjudged || !missing.is_empty() {
            let what = if missing.is_empty() { "CI".to_owned() } else { some_of(&missing) };
            let hint = r#"`ci` under [forge] names the checks to wait for, or is "none""#;
            self.await_start(CI, &what)
                .unwrap_or_else(|| self.ask(format!("No result has come from {what}. ({hint}.)")))
        } else if !inherited.is_empty() {
            self.ask(format!("CI fails on the base too, so this is not held against the change: {}", names(inherited)))
        } else {
            // What was skipped on the draft may yet run.
            let undrafted = self.run.outside.has_queued(&format!("{UNDRAFT}-{:.12}", self.pull.head))
                && !self.checks(CiState::Skipped).is_empty();
            let skipped = undrafted
                .then(|| self.rest(self.since, self.rules.draft_wait, CI, "the checks that were skipped"))
                .flatten();
            return skipped
                .or_else(|| self.rest(self.run.outside.ci_changed_at, self.rules.settle, CI, "any further checks"));
        })
    }

    /// Begins the keys of this check's reruns on this commit.
    fn rerun_key(&self, check: &CiResult) -> String {
        format!("{RERUN}-{}-", &digest(format!("{} {}", self.pull.head, check.name))[..12])
    }

    fn queued(&self, start: &str) -> Vec<&'a Write> {
        self.run.outside.queued.iter().filter(|write| write.key.starts_with(start)).collect()
    }

    /// Those to ask for, and whether one that was asked for has yet to show.
    fn reruns(&self, checks: impl Iterator<Item = &'a CiResult>) -> (Vec<Write>, bool) {
        let (mut writes, mut awaited) = (Vec::new(), false);
        for check in checks {
            // They are counted afresh once a person has acted.
            let start = format!("{}{}-", self.rerun_key(check), self.run.stretch.began);
            let tried = self.queued(&start);
            let unable = tried
                .iter()
                .any(|write| self.run.outside.delivered.get(&write.key).is_some_and(|delivery| delivery.unable));
            let this_one =
                tried.iter().any(|write| matches!(&write.kind, Some(Kind::Rerun(asked)) if asked.id == check.id));
            awaited |= this_one && !unable;
            if !this_one && !unable && tried.len() < self.rules.ci_reruns as usize {
                writes.push(Write::new(format!("{start}{}", tried.len()), Kind::Rerun(check.clone())));
            }
        }
        (writes, awaited)
    }

    fn findings(&self) -> Vec<Finding> {
        let taken = &self.run.outside.taken;
        let new = self.pull.findings.iter().filter(|remark| !taken.iter().any(|known| known.id == remark.id));
        let finding = |(remark, number): (&atta_wire::Remark, usize)| Finding {
            id: format!("F{number}"),
            severity: Severity::Medium.into(),
            text: remark.text.clone(),
            file: remark.file.clone(),
            line: remark.line,
            role: remark.author.clone(),
            remark: Some(atta_wire::Remark { text: String::new(), ..remark.clone() }),
            criterion: String::new(),
        };
        new.zip(self.run.findings.len() + 1..).map(finding).collect()
    }

    fn silent_bots(&self) -> Vec<String> {
        self.rules.bots.iter().filter(|bot| !self.pull.reviewed_by.contains(bot)).cloned().collect()
    }

    fn bots(&self) -> Option<Stance> {
        let silent = self.silent_bots();
        let bots = (!silent.is_empty()).then(|| self.await_start("bots", &some_of(&silent))).flatten();
        bots.or_else(|| {
            self.pull
                .mergeable
                .is_none()
                .then(|| self.rest(self.since, self.rules.draft_wait, CI, "the forge to try the merge"))?
        })
    }

    fn clean(&self, excused: bool) -> Stance {
        let (commit, passed) = (&self.pull.head[..self.pull.head.len().min(10)], self.checks(CiState::Passed));
        let had_failed =
            |write: &&Write| matches!(&write.kind, Some(Kind::Rerun(earlier)) if earlier.state() == CiState::Failed);
        let flaky = passed.iter().filter(|check| self.queued(&self.rerun_key(check)).iter().any(had_failed));
        let mut notes: Vec<String> = flaky
            .map(|check| format!("CI check `{}` is flaky: it passed on {commit} only when run again", check.name))
            .collect();
        notes.extend(self.silent_bots().iter().map(|bot| format!("{bot} did not review {commit}")));
        notes.extend(excused.then(|| format!("a person accepted {commit} without green CI")));
        let summary = match () {
            () if excused => "a person accepted CI as it is".to_owned(),
            () if self.rules.ci == Ci::None => "this repository has no CI".to_owned(),
            () => format!("CI passed: {}", names(passed)),
        };
        Stance::Outcome(Judged::new("clean", summary), notes)
    }
}
