//! A check that proves nothing never leads to `done` without a person's approval.

use std::collections::BTreeMap;

use atta_wire::event::Kind as Event;
use atta_wire::{Approval, Approvals, CheckResult, CheckStatus, Continued, Halt, Job, Reply, State, Unproven};

use super::Decision;
use crate::definition::{Action, Kind};
use crate::features::checks::PlannedCheck;
use crate::features::review::gates::say;
use crate::run::{Attempt, Position, Status};

pub const UNPROVEN: &str = "unproven";
const APPROVE: &str = "approve";

impl<'a> Decision<'a> {
    fn check_attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        let takes_checks = |job| matches!(job, Job::Baseline | Job::Checks | Job::Evidence);
        self.run.attempts.iter().filter(move |attempt| takes_checks(attempt.job) && attempt.status == Status::Succeeded)
    }

    /// The latest result of each check that a step has run, with the tree that it ran on.
    fn latest_results(&self) -> BTreeMap<&str, (&CheckResult, &str)> {
        let turns = self.check_attempts().filter_map(|attempt| attempt.turn).map(|(visit, turn)| {
            let visit = &self.run.visits[visit];
            (visit.turns[turn].checks(), visit.tree.as_str())
        });
        let (mut latest, mut last_tree) = (BTreeMap::new(), "");
        for (results, tree) in turns {
            latest.extend(results.iter().map(|result| (result.name.as_str(), (result, tree))));
            last_tree = tree;
        }
        // A check with `paths` that later work did not call for has nothing to say about that work.
        for check in self.context.playbook.checks.iter().filter(|check| check.selective) {
            latest.retain(|name, (_, tree)| *name != check.name || *tree == last_tree);
        }
        latest
    }

    /// The checks that prove nothing and have no approval. A result on the work counts before one on the base.
    fn unproven(&self) -> Vec<(&'a PlannedCheck, &CheckResult)> {
        let (latest, base) = (self.latest_results(), self.run.baseline.iter().flat_map(|base| &base.checks));
        let result = |check: &PlannedCheck| {
            // The change may well bring the first test that passes.
            let is_hopeless = |result: &&CheckResult| {
                check.in_flow && !check.selective && result.unproven() != Unproven::NothingPassed
            };
            let on_base = base.clone().find(|result| result.name == check.name).filter(is_hopeless);
            latest.get(check.name.as_str()).map(|(result, _)| *result).or(on_base)
        };
        let planned = self.context.playbook.checks.iter();
        planned
            .filter(|check| !self.run.approvals.iter().any(|approval| check.is_covered_by(approval)))
            .filter_map(|check| Some((check, result(check)?)))
            .filter(|(_, result)| result.is_unproven())
            .collect()
    }

    /// Whether the work is about to be offered to people, or the run to end as done.
    pub(super) fn is_delivering(&self) -> bool {
        match &self.run.position {
            Position::End(end) => end.state() == State::Done && !self.run.outside.pull_has_ended(),
            Position::Before(step) => self
                .flow()
                .find(step)
                .is_some_and(|step| matches!(step.kind, Kind::Effect(effect) if effect.offers_work())),
            Position::Inside => false,
        }
    }

    /// Whether checks have just ended without sending the work back, so that a model would be paid next.
    fn has_just_checked(&self) -> bool {
        let latest = self.check_attempts().next_back();
        latest.filter(|attempt| attempt.number as usize > self.run.stretch.first_attempt).is_some_and(|attempt| {
            let is_last = |visit: usize| visit + 1 == self.run.visits.len() && self.run.objections().is_empty();
            attempt.turn.is_none_or(|(visit, _)| is_last(visit))
        })
    }

    /// Between steps, makes the run wait if a check proves nothing. Returns true if it does.
    pub(super) fn wait_for_proof(&mut self) -> bool {
        let delivering = self.is_delivering();
        let is_ending = matches!(self.run.position, Position::End(_));
        if !delivering && (is_ending || !self.has_just_checked()) {
            return false;
        }
        self.take_known_approvals();
        // The whole check is still to come after a focused one.
        if self.unproven().iter().any(|(_, result)| delivering || !result.deferred) {
            self.halt(self.unproven_question());
            return true;
        }
        if delivering && self.run.changed() && self.run.item().is_none() {
            self.note_what_did_not_run();
        }
        false
    }

    fn unproven_question(&self) -> Halt {
        let (run, unproven) = (&*self.run, self.unproven());
        let line = |(check, result): &(&PlannedCheck, &CheckResult)| {
            format!("\n- `{}`: {}\n  {}", check.name, result.detail, self.remedy(result.unproven()))
        };
        let message = format!(
            "{}{}\n\n{}",
            say(
                run,
                "These checks cannot show whether a change breaks anything:",
                "次のチェックでは、変更が何かを壊していないか確認できません:"
            ),
            unproven.iter().map(line).collect::<String>(),
            say(
                run,
                "If you approve, runs of this repository go on without that proof, until the check passes on the base or its command changes.",
                "承認すると、このチェックがベースで成功するかコマンドが変わるまで、このリポジトリの実行はこの確認なしで進みます。",
            ),
        );
        let takes_text = self.flow().reenter.is_some() && run.changed() && run.item().is_none();
        Halt { choices: vec![APPROVE.to_owned()], takes_text, ..Halt::new(State::Waiting, UNPROVEN, message) }
    }

    /// The Japanese text gives the cause too, since a result's detail is in English.
    fn remedy(&self, cause: Unproven) -> &'static str {
        let (english, japanese) = match cause {
            Unproven::NoReport => (
                "Make it pass on the base, or have it write a JUnit report and set `junit`.",
                "ベースでも失敗し、何が失敗したかを示すレポートがありません。ベースで成功するように直すか、JUnit レポートを出力して `junit` を設定してください。",
            ),
            Unproven::StoppedEarly => (
                "Have the runner go on after a failure, or mend the failing test.",
                "既知の失敗のために、実行または報告されないテストがあります。失敗してもテストを続けるようにするか、失敗しているテストを直してください。",
            ),
            Unproven::Denied => (
                "The run's notes name the line under [sandbox] that would allow it.",
                "サンドボックスが拒否した操作のために、テストが失敗している可能性があります。許可に必要な [sandbox] の設定は、この実行の備考にあります。",
            ),
            Unproven::NothingPassed | Unproven::Unspecified => (
                "See that it has tests, and that they can run here.",
                "成功したテストが1件もありません。テストがあり、この環境で実行できるか確認してください。",
            ),
        };
        say(self.run, english, japanese)
    }

    /// Records the approvals that people gave in other runs, so that this run's log explains itself.
    fn take_known_approvals(&mut self) {
        let known = |(check, _): (&PlannedCheck, _)| self.context.approvals.iter().find(|own| check.is_covered_by(own));
        self.accept(self.unproven().into_iter().filter_map(known).cloned().collect());
    }

    fn accept(&mut self, approvals: Vec<Approval>) {
        for Approval { check, by, .. } in &approvals {
            self.note(match crate::task::is_japanese(&self.run.task) {
                true => format!("チェック `{check}` では変更を確認できません ({by} が承認済み)"),
                false => format!("check `{check}` may prove nothing about this change, which {by} has accepted"),
            });
        }
        if !approvals.is_empty() {
            self.emit(Event::Accepted(Approvals { approvals }));
        }
    }

    pub(super) fn reply_to_unproven(&mut self, by: &str, reply: &Reply) {
        match &self.flow().reenter {
            Some(reenter) if reply.choice.is_empty() => self.redirect(reenter),
            _ => {
                let approval = |(check, _): (&PlannedCheck, _)| Approval {
                    check: check.name.clone(),
                    command: check.command.clone(),
                    by: by.to_owned(),
                };
                self.accept(self.unproven().into_iter().map(approval).collect());
            }
        }
    }

    /// Carries a waiting run on if a person has approved the same checks in another run.
    pub(super) fn follow_other_approvals(&mut self) {
        let approver = |(check, _): (&PlannedCheck, _)| {
            self.context.approvals.iter().find(|approval| check.is_covered_by(approval)).map(|approval| &approval.by)
        };
        let waits = self.run.halt.as_ref().is_some_and(|halt| halt.reason == UNPROVEN);
        let approvers: Option<Vec<&String>> = self.unproven().into_iter().map(approver).collect();
        if let Some(by) = approvers.filter(|_| waits).and_then(|approvers| approvers.first().copied().cloned()) {
            let reply = Some(Reply { choice: APPROVE.to_owned(), ..Reply::default() });
            self.emit(Event::Continued(Continued { by, reply, ..Continued::default() }));
            self.take_known_approvals();
        }
    }

    /// The step that took the latest checks, which a run that is resumed has to take again.
    pub(super) fn last_checking_step(&self) -> Option<String> {
        let (visit, _) = self.check_attempts().rev().find_map(|attempt| attempt.turn)?;
        Some(self.run.visits[visit].path.clone())
    }

    fn note_what_did_not_run(&mut self) {
        let (run, planned, latest) = (&*self.run, &self.context.playbook.checks, self.latest_results());
        let note = |check: &PlannedCheck| {
            let what = match latest.get(check.name.as_str()) {
                None if check.selective && check.in_flow => return None,
                None => say(run, "did not run", "は実行されていません"),
                Some((_, tree)) if *tree != run.head.tree => {
                    say(run, "did not run on the final work", "は最終的な変更に対して実行されていません")
                }
                Some((result, _)) if result.status() == CheckStatus::Skipped || !result.focus.is_empty() => {
                    match result.deferred {
                        true => say(run, "ran only for some files", "は一部のファイルでしか実行されていません"),
                        false => say(
                            run,
                            "did not run in full: it is left to CI",
                            "の全体は実行されていません (CI に任せています)",
                        ),
                    }
                }
                Some(_) => return None,
            };
            Some(format!("{} `{}` {what}", say(run, "check", "チェック"), check.name))
        };
        let mut notes: Vec<String> = planned.iter().filter_map(note).collect();
        // A flow with a step for checks has said this at its start.
        let has_step = self.flow().actions().any(|action| matches!(action, Action::Checks(_)));
        notes.extend((planned.is_empty() && !has_step).then(|| {
            say(
                run,
                "no check is configured, so no test ran",
                "チェックが設定されていないため、テストは実行されていません",
            )
            .to_owned()
        }));
        notes.into_iter().for_each(|text| self.note(text));
    }
}
