//! Decides whether tests fail before a change, and whether the same tests pass after it.

use std::collections::BTreeSet;

use atta_text::{english, some_of};
use atta_wire::{CheckResult, CheckStatus, Judged, Proof, ProofKind, Unproven};

use super::lint;
use super::take::Take;
use crate::model::StepOutcome;
use crate::runner::LoadFailure;

atta_text::patterns! {
    /// Matches code that uses a test runner's internals.
    TAMPERING = r"(?-u)\b_pytest\b|\bpytest_(runtest|collection|sessionfinish|configure|unconfigure|plugins|pyfunc)|PYTEST_CURRENT_TEST|JEST_WORKER_ID|VITEST_(WORKER|POOL)_ID|__vitest_|NEXTEST_|cfg!\(test\)|not\(test\)|<testsuite|<testcase";
}

/// Returns true if the proof shows less than named tests that failed and then passed.
pub fn is_weak(proof: &Proof) -> bool {
    !proof.doubt.is_empty()
        || match proof.kind() {
            ProofKind::NewInterface | ProofKind::ExitStatus | ProofKind::Captured => true,
            ProofKind::Refactoring => !proof.after.is_empty() && proof.passed == 0,
            ProofKind::RedGreen | ProofKind::Linted | ProofKind::Unspecified => false,
        }
}

/// Judges the tests before the change. `start` ran without the new tests, and `now` ran with them.
pub fn before(claim: &Proof, start: &Take, now: &Take) -> Judged {
    let proved = |outcome: StepOutcome, kind: ProofKind, tests: Vec<String>, summary: String| {
        let (item, retired) = (claim.item.clone(), now.listed(|check| &check.removed_tests));
        let (before, findings) =
            (now.checks.clone(), if kind == ProofKind::Linted { &claim.findings[..] } else { &[] });
        let proof =
            Proof { item, kind: kind.into(), tests, retired, before, findings: findings.to_vec(), ..Proof::default() };
        now.verdict(outcome, summary, vec![proof])
    };
    let refuse = |outcome: StepOutcome, summary: String| now.verdict(outcome, summary, Vec::new());
    let (red, not_run) = now.new_failures();
    let broke: Vec<&CheckResult> = now.checks.iter().filter(|check| check.status() == CheckStatus::Failed).collect();
    let itemised = start.checks.iter().any(|check| !check.tests.is_empty());
    let unloaded = match itemised {
        true => !not_run.is_empty() || (red.is_empty() && broke.iter().any(|check| !check.itemised)),
        false => !broke.is_empty() && now.load_failure().is_some(),
    };
    let malformed = matches!(now.load_failure(), Some(LoadFailure::Syntax));
    // A runner that stops at the new failure leaves tests out. They have to run after the change.
    let lost = now.listed(|check| if check.stopped_early && !red.is_empty() { &[] } else { &check.lost_tests });
    let flaky = now.listed(|check| &check.flaky_tests);
    let hides_tests = |check: &CheckResult| match check.unproven() {
        Unproven::NoReport | Unproven::StoppedEarly => true,
        Unproven::Denied | Unproven::NothingPassed | Unproven::Unspecified => false,
    };
    let is_reported = !claim.findings.is_empty() && claim.findings.iter().all(|finding| !finding.observer.is_empty());
    match claim.kind() {
        _ if start.checks.iter().any(|check| check.status() == CheckStatus::Unrunnable) => {
            refuse(StepOutcome::Unprovable, english!("evidence.unprovable"))
        }
        _ if broke.iter().any(|check| !check.ended) => refuse(StepOutcome::Invalid, english!("evidence.did_not_end")),
        _ if unloaded && malformed => refuse(StepOutcome::Invalid, english!("evidence.syntax_error")),
        ProofKind::NewInterface if unloaded => {
            proved(StepOutcome::Red, ProofKind::NewInterface, Vec::new(), english!("evidence.needs_interface"))
        }
        _ if unloaded => refuse(StepOutcome::Invalid, english!("evidence.broken_tests")),
        _ if !lost.is_empty() => refuse(StepOutcome::Invalid, english!("evidence.lost_tests", lost = some_of(&lost))),
        ProofKind::Captured if broke.is_empty() => {
            proved(StepOutcome::Untestable, ProofKind::Captured, Vec::new(), english!("evidence.untestable"))
        }
        // The run does not continue from here without a person's approval.
        _ if broke.is_empty() && now.checks.iter().any(hides_tests) => {
            proved(StepOutcome::Untestable, ProofKind::Captured, Vec::new(), english!("evidence.command_fails_on_base"))
        }
        ProofKind::Linted if broke.is_empty() && is_reported => {
            let summary = english!("evidence.linted", findings = lint::names(&claim.findings));
            proved(StepOutcome::Untestable, ProofKind::Linted, Vec::new(), summary)
        }
        ProofKind::Linted if broke.is_empty() => {
            proved(StepOutcome::Untestable, ProofKind::Captured, Vec::new(), english!("evidence.no_linter"))
        }
        ProofKind::Refactoring if broke.is_empty() && (!itemised || now.passed() > 0) => proved(
            StepOutcome::Untestable,
            ProofKind::Refactoring,
            Vec::new(),
            english!("evidence.claimed_refactoring"),
        ),
        _ if !red.is_empty() => {
            proved(StepOutcome::Red, ProofKind::RedGreen, red.clone(), english!("evidence.red", red = some_of(&red)))
        }
        _ if !broke.is_empty() => {
            proved(StepOutcome::Red, ProofKind::ExitStatus, Vec::new(), english!("evidence.red_without_report"))
        }
        _ if !claim.commit.is_empty() => refuse(StepOutcome::Proven, english!("evidence.already_proven")),
        _ if itemised && flaky.is_empty() && now.added_to(start).is_empty() => {
            refuse(StepOutcome::Green, english!("evidence.no_new_test"))
        }
        _ if !flaky.is_empty() => refuse(StepOutcome::Green, english!("evidence.only_flaky", flaky = some_of(&flaky))),
        ProofKind::Unspecified
        | ProofKind::RedGreen
        | ProofKind::NewInterface
        | ProofKind::ExitStatus
        | ProofKind::Refactoring
        | ProofKind::Linted
        | ProofKind::Captured => refuse(StepOutcome::Green, english!("evidence.green")),
    }
}

/// Judges the change. `start` ran without the new tests and the change. `now` ran with both, and is judged already.
pub fn after(proofs: &[Proof], start: &Take, now: &Take, tree: &str) -> Judged {
    let (mut proofs, mut faults) = (Vec::from_iter(proofs.iter().map(|proof| now.with_full_names(proof))), Vec::new());
    let failed = now.checks.iter().filter(|check| check.status() == CheckStatus::Failed);
    faults
        .extend(failed.map(|check| english!("evidence.fault_check_failed", name = check.name, detail = check.detail)));
    let flaky = BTreeSet::from_iter(now.listed(|check| &check.flaky_tests));
    let has_report = now.checks.iter().any(|check| !check.tests.is_empty());
    for proof in &mut proofs {
        if proof.kind() == ProofKind::NewInterface && proof.tests.is_empty() && has_report {
            proof.tests = now.added_to(start);
            faults.extend(proof.tests.is_empty().then(|| english!("evidence.fault_no_new_test")));
        }
        let unmet: Vec<String> =
            proof.tests.iter().filter(|test| !now.passes(test) || flaky.contains(*test)).cloned().collect();
        faults.extend((!unmet.is_empty()).then(|| english!("evidence.fault_must_pass", unmet = some_of(&unmet))));
        let by_status = proof.tests.is_empty()
            && match proof.kind() {
                ProofKind::ExitStatus | ProofKind::NewInterface => true,
                ProofKind::RedGreen
                | ProofKind::Refactoring
                | ProofKind::Captured
                | ProofKind::Linted
                | ProofKind::Unspecified => false,
            };
        let green =
            |check: &CheckResult| now.check(&check.name).is_some_and(|check| check.status() == CheckStatus::Passed);
        faults.extend(
            (by_status && !proof.before.iter().all(green)).then(|| english!("evidence.fault_command_must_pass")),
        );
        (proof.after, proof.passed) = (tree.to_owned(), now.passed() as u32);
        // A suite may save pictures of everything. Only those that have a side before the change belong to this proof.
        let had = |name: &str| proof.before.iter().flat_map(|check| &check.artifacts).any(|file| file.name == name);
        let artifacts = now.checks.iter().flat_map(|check| &check.artifacts).filter(|file| had(&file.name));
        proof.artifacts = artifacts.cloned().collect();
    }
    let mut removed = now.listed(|check| &check.removed_tests);
    removed.retain(|test| !proofs.iter().any(|proof| proof.retired.contains(test)));
    if let Some(last) = proofs.last_mut() {
        last.retired.extend(removed);
    }
    faults.dedup();
    let has_tests = proofs.iter().any(|proof| proof.kind() != ProofKind::Captured);
    match faults.is_empty() && !proofs.is_empty() {
        true => now.verdict(StepOutcome::Pass, english!("evidence.holds", has_tests), proofs),
        false if proofs.is_empty() => now.verdict(StepOutcome::Fail, english!("evidence.not_taken"), Vec::new()),
        false => {
            now.verdict(StepOutcome::Fail, english!("evidence.does_not_hold", faults = faults.join("; ")), Vec::new())
        }
    }
}

/// Checks tests that were changed after their proof. `without` ran with those tests, but without the change.
/// Returns the updated proofs, or the reason why one is no longer valid.
pub fn still_red(proofs: &[Proof], retired: &[String], without: &Take) -> Result<Vec<Proof>, String> {
    let proofs = Vec::from_iter(proofs.iter().map(|proof| without.with_full_names(proof)));
    let renew = |proof: &Proof| {
        let mut tests: Vec<String> =
            proof.tests.iter().filter(|test| !without.passes(test) && !retired.contains(test)).cloned().collect();
        if tests.len() < proof.tests.len() {
            let unclaimed = |test: &String| !proofs.iter().any(|proof| proof.tests.contains(test));
            tests.extend(without.new_failures().0.into_iter().filter(unclaimed));
        }
        let all_pass = without.checks.iter().all(|check| check.status() == CheckStatus::Passed);
        match (tests.is_empty() && !proof.tests.is_empty()) || (all_pass && proof.kind() == ProofKind::ExitStatus) {
            true => Err(english!("evidence.tests_changed", tests = some_of(&proof.tests))),
            false => Ok(Proof { tests, ..proof.clone() }),
        }
    };
    proofs.iter().map(renew).collect()
}

/// Returns true if the new text of a file refers to the runner's internals or its `reports` more often than the old.
pub fn tampers(old: &str, new: &str, reports: &[&str]) -> bool {
    let signs = |text: &str| {
        TAMPERING.find_iter(text).count() + reports.iter().map(|report| text.matches(report).count()).sum::<usize>()
    };
    signs(new) > signs(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::features::checks::{Reference, Standard, Tests, Try, judge};
    use crate::runner::Outcome;

    const SYNTAX: &str = "ERROR collecting tests/test_a.py\nE   SyntaxError: invalid syntax\n!!! Interrupted: 1 error during collection !!!";

    /// Each test is its outcome's letter and its name. The base has `+a -old`.
    fn take(tests: &str, output: &str) -> Take {
        let outcome = |letter: &str| match letter {
            "+" => Outcome::Passed,
            "-" => Outcome::Failed,
            "~" => Outcome::Skipped,
            _ => Outcome::Unloaded,
        };
        let read = |tests: &str| -> Tests {
            tests.split_whitespace().map(|test| (test[1..].to_owned(), outcome(&test[..1]))).collect()
        };
        let base = Reference::new(&CheckResult::default(), read("+a -old"));
        let seen = Try { report: Some(Ok(read(tests))), ..Try::new(Ok(read(tests).failing().count() as i32)) };
        let result = judge("test", &[seen], Standard { reference: Some(&base), ..Standard::default() }).result;
        let mut take = Take::default();
        take.add(CheckResult { tests: "blob".into(), ..result }, read(tests), output);
        take
    }

    #[test]
    fn only_a_test_that_ran_and_newly_failed_is_red() {
        let judge = |kind: ProofKind, tests, output| {
            let judged =
                before(&Proof { kind: kind.into(), ..Proof::default() }, &take("+a -old", ""), &take(tests, output));
            format!("{} {}", judged.outcome, judged.proofs.first().map(|proof| proof.kind().word()).unwrap_or_default())
        };
        for (kind, tests, output, expected) in [
            (ProofKind::RedGreen, "+a -old -new", "", "red red_green"),
            (ProofKind::RedGreen, "+a -old +new", "", "green "),
            (ProofKind::RedGreen, "+a -old ~new", "", "green "),
            (ProofKind::RedGreen, "-old -new", "", "invalid "),
            (ProofKind::RedGreen, "+a -new !file", "ImportError", "invalid "),
            (ProofKind::NewInterface, "!file", "ImportError", "red new_interface"),
            (ProofKind::NewInterface, "!file", SYNTAX, "invalid "),
            (ProofKind::Refactoring, "+a -old", "", "untestable refactoring"),
            (ProofKind::Refactoring, "+a -new", "", "red red_green"),
        ] {
            assert_eq!(judge(kind, tests, output), expected, "{tests}");
        }
        assert_eq!(before(&Proof::default(), &take("+a", ""), &take("+a -new -new", "")).proofs[0].tests, ["new"]);
    }

    #[test]
    fn afterwards_nothing_may_fail_be_skipped_or_vanish() {
        let proof = [Proof { tests: vec!["new".into()], ..Proof::default() }];
        let holds =
            |tests| StepOutcome::of(&after(&proof, &take("+a -old", ""), &take(tests, ""), "t")) == StepOutcome::Pass;
        assert_eq!(
            ["+a -old +new", "+a ~new", "+a", "~a +new", "+new", "-a +new", ""].map(holds),
            [true, false, false, false, false, false, false]
        );
    }
}
