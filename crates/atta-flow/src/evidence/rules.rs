//! What counts as a failing test before a change, and as the same test passing after it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use atta_wire::{CheckResult, CheckStatus, Judged, Proof, ProofKind};
use regex::Regex;

use crate::junit::{Outcome, Tests};
use crate::text::some_of;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)SyntaxError|IndentationError|TabError|error: (expected|unexpected|unknown start|mismatched closing|this file contains an unclosed)|error(\[E\d+\])?: unterminated|TS1[01]\d\d:|[Ss]yntax error|Parse error|Transform failed|Failed to parse source|: expected '",
    )
});
static UNLOADED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)ImportError|ModuleNotFoundError|error\[E\d+\]|could not compile|Cannot find module|does not provide an export|\[build failed\]|COMPILATION ERROR|Compilation failed|LoadError|no tests ran|No tests found|No test files found",
    )
});
/// Code that reaches into a test runner.
static TAMPERING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\b_pytest\b|\bpytest_(runtest|collection|sessionfinish|configure|unconfigure|plugins|pyfunc)|PYTEST_CURRENT_TEST|JEST_WORKER_ID|VITEST_(WORKER|POOL)_ID|__vitest_|NEXTEST_|<testsuite|<testcase",
    )
});

/// One run of the checks.
#[derive(Default)]
pub struct Take {
    pub checks: Vec<CheckResult>,
    tests: Tests,
    flaky: BTreeSet<String>,
    /// The output of the checks that did not pass.
    output: String,
}

impl Take {
    pub fn add(&mut self, check: CheckResult, tests: Tests, output: &str) {
        let named = |test: String| if check.name == "test" { test } else { format!("{}: {test}", check.name) };
        self.tests.extend(tests.into_iter().map(|(test, outcome)| (named(test), outcome)));
        for test in check.flaky_tests.iter().cloned().map(named) {
            self.tests.insert(test.clone(), Outcome::Passed);
            self.flaky.insert(test);
        }
        self.output += output;
        self.checks.push(check);
    }

    fn with(&self, wanted: Outcome) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(name, _)| name)
    }

    fn passes(&self, test: &str) -> bool {
        self.tests.get(test) == Some(&Outcome::Passed)
    }

    /// Whether each of the proof's tests ran, and ended so.
    pub fn shows(&self, proof: &Proof, outcome: Outcome) -> bool {
        proof.tests.iter().all(|test| self.tests.get(test) == Some(&outcome))
    }

    fn check(&self, name: &str) -> Option<&CheckResult> {
        self.checks.iter().find(|check| check.name == name)
    }

    /// Of the tests that passed `earlier`, those that are skipped or gone here.
    fn lost(&self, earlier: &Self, retired: &[String]) -> Vec<String> {
        let gone = |test: &&String| match self.tests.get(*test) {
            None => !retired.contains(test),
            outcome => outcome == Some(&Outcome::Skipped),
        };
        earlier.with(Outcome::Passed).filter(gone).cloned().collect()
    }

    fn verdict(&self, outcome: &str, summary: String, proofs: Vec<Proof>) -> Judged {
        let objects = ["green", "invalid", "fail"].contains(&outcome);
        Judged { objects, checks: self.checks.clone(), proofs, ..Judged::new(outcome, summary) }
    }
}

/// `start` is without the new tests, and `now` with them. Neither has the change.
pub fn before(claim: &Proof, retired: &[String], start: &Take, now: &Take) -> Judged {
    let proved = |outcome: &str, kind: ProofKind, tests: Vec<String>, summary: String| {
        let retired =
            retired.iter().filter(|test| start.passes(test) && !now.tests.contains_key(*test)).cloned().collect();
        let proof = Proof {
            item: claim.item.clone(),
            kind: kind.into(),
            tests,
            retired,
            before: now.checks.clone(),
            ..Proof::default()
        };
        now.verdict(outcome, summary, vec![proof])
    };
    let refuse = |outcome: &str, summary: String| now.verdict(outcome, summary, Vec::new());
    let is_new = |test: &&String| start.tests.get(*test).is_none_or(|outcome| *outcome < Outcome::Failed);
    let red: Vec<String> = now.with(Outcome::Failed).filter(is_new).cloned().collect();
    let broke: Vec<&CheckResult> = now.checks.iter().filter(|check| check.status() == CheckStatus::Failed).collect();
    let itemised = start.checks.iter().any(|check| !check.tests.is_empty());
    let unloaded = match itemised {
        true => now.with(Outcome::Unloaded).any(|test| is_new(&test)) || (red.is_empty() && !broke.is_empty()),
        false => !broke.is_empty() && (UNLOADED.is_match(&now.output) || SYNTAX.is_match(&now.output)),
    };
    // A missing export is a syntax error to Node.
    let malformed =
        now.output.lines().any(|line| SYNTAX.is_match(line) && !line.contains("does not provide an export"));
    let lost = now.lost(start, retired);
    match claim.kind() {
        _ if broke.iter().any(|check| !check.ended) => refuse("invalid", "The tests did not come to an end.".to_owned()),
        _ if unloaded && malformed => refuse("invalid", "The tests have a syntax error, which is no failing test.".to_owned()),
        ProofKind::NewInterface if unloaded => {
            proved("red", ProofKind::NewInterface, Vec::new(), "The tests do not load without the new interface. That is weak evidence.".to_owned())
        }
        _ if unloaded => refuse(
            "invalid",
            "The tests did not load, which is no failing test. Mend them; or, if they need an interface that does not exist yet and cannot be written to fail without it, set `output.evidence` to `new_interface`.".to_owned(),
        ),
        _ if !lost.is_empty() => {
            refuse("invalid", format!("These tests passed, and are now skipped or gone: {}. Restore them, or name them in `output.retired`.", some_of(&lost)))
        }
        ProofKind::Captured if broke.is_empty() => {
            proved("untestable", ProofKind::Captured, Vec::new(), "Its author says that no test can show this, so it will be observed instead.".to_owned())
        }
        _ if !itemised && start.checks.iter().any(|check| !matches!(check.status(), CheckStatus::Passed | CheckStatus::Flaky)) => {
            refuse("unprovable", "The tests fail without any change and write no report, so they can prove nothing. Set `junit` under [checks].".to_owned())
        }
        ProofKind::Refactoring if broke.is_empty() && (!itemised || now.with(Outcome::Passed).next().is_some()) => {
            proved("untestable", ProofKind::Refactoring, Vec::new(), "Its author says that this is a refactoring: the same tests must pass afterwards.".to_owned())
        }
        _ if !red.is_empty() => proved("red", ProofKind::RedGreen, red.clone(), format!("Without the change, these fail: {}", some_of(&red))),
        _ if !broke.is_empty() => {
            proved("red", ProofKind::ExitStatus, Vec::new(), "The test command fails. With no report, that is weak evidence.".to_owned())
        }
        _ if !claim.commit.is_empty() => refuse("proven", "The item's commit has been proved, and no test asks for more.".to_owned()),
_ if itemised && now.tests.keys().eq(start.tests.keys()) => refuse("green", "No new test ran, and none fails that did not fail before.".to_owned()),
        _ if !now.flaky.is_empty() => refuse("green", format!("No test fails each time. Flaky: {}", some_of(&Vec::from_iter(now.flaky.clone())))),
        _ => refuse("green", "The tests pass without any change, so they show nothing that is wrong or missing.".to_owned()),
    }
}

/// `earlier` are the takes whose passing tests must still pass, the first of them without the new tests.
pub fn after(proofs: &[Proof], retired: &[String], earlier: &[&Take], now: &Take, tree: &str) -> Judged {
    let (mut proofs, mut faults) = (proofs.to_vec(), Vec::new());
    let failed = now.checks.iter().filter(|check| check.status() == CheckStatus::Failed);
    faults.extend(failed.map(|check| format!("check `{}` failed ({})", check.name, check.detail)));
    let lost: BTreeSet<String> = earlier.iter().flat_map(|take| now.lost(take, retired)).collect();
    faults.extend(
        (!lost.is_empty() && faults.is_empty())
            .then(|| format!("these passed before, and are skipped or gone: {}", some_of(&Vec::from_iter(lost)))),
    );
    for proof in &mut proofs {
        if proof.kind() == ProofKind::NewInterface && proof.tests.is_empty() && !now.tests.is_empty() {
            proof.tests = now.tests.keys().filter(|test| !earlier[0].tests.contains_key(*test)).cloned().collect();
            faults.extend(proof.tests.is_empty().then(|| "no new test ran".to_owned()));
        }
        let unmet: Vec<String> =
            proof.tests.iter().filter(|test| !now.passes(test) || now.flaky.contains(*test)).cloned().collect();
        faults.extend(
            (!unmet.is_empty()).then(|| format!("these must run and pass at the first try: {}", some_of(&unmet))),
        );
        let by_status =
            proof.tests.is_empty() && matches!(proof.kind(), ProofKind::ExitStatus | ProofKind::NewInterface);
        let green =
            |check: &CheckResult| now.check(&check.name).is_some_and(|check| check.status() == CheckStatus::Passed);
        faults.extend(
            (by_status && !proof.before.iter().all(green))
                .then(|| "the test command must pass at the first try".to_owned()),
        );
        (proof.after, proof.passed) = (tree.to_owned(), now.with(Outcome::Passed).count() as u32);
    }
    let mut removed = BTreeSet::from_iter(
        retired.iter().filter(|test| earlier.iter().any(|take| take.passes(test)) && !now.tests.contains_key(*test)),
    );
    removed.retain(|test| !proofs.iter().any(|proof| proof.retired.contains(test)));
    if let Some(last) = proofs.last_mut() {
        last.retired.extend(removed.into_iter().cloned());
    }
    faults.dedup();
    match faults.is_empty() && !proofs.is_empty() {
        true => now.verdict(
            "pass",
            "The same tests pass now, and nothing that passed has failed or gone.".to_owned(),
            proofs,
        ),
        false if proofs.is_empty() => {
            now.verdict("fail", "No evidence was taken before the change.".to_owned(), Vec::new())
        }
        false => now.verdict("fail", format!("The evidence does not hold: {}.", faults.join("; ")), Vec::new()),
    }
}

/// For tests that have been changed since they were proved. `without` has them, and not the change.
/// Gives the proofs as they now stand, or why one no longer does.
pub fn still_red(proofs: &[Proof], retired: &[String], base: &Take, without: &Take) -> Result<Vec<Proof>, String> {
    let renew = |proof: &Proof| {
        let mut tests: Vec<String> =
            proof.tests.iter().filter(|test| !without.passes(test) && !retired.contains(test)).cloned().collect();
        if tests.len() < proof.tests.len() {
            let unclaimed = |test: &&String| {
                !base.tests.contains_key(*test) && !proofs.iter().any(|proof| proof.tests.contains(test))
            };
            tests.extend(without.with(Outcome::Failed).filter(unclaimed).cloned());
        }
        let all_pass = without.checks.iter().all(|check| check.status() == CheckStatus::Passed);
        match (tests.is_empty() && !proof.tests.is_empty()) || (all_pass && proof.kind() == ProofKind::ExitStatus) {
            true => Err(format!(
                "The tests have been changed, and no longer fail without the change: {}",
                some_of(&proof.tests)
            )),
            false => Ok(Proof { tests, ..proof.clone() }),
        }
    };
    proofs.iter().map(renew).collect()
}

/// Whether a file that is no test has come to meddle with the runner or its `reports`.
pub fn tampers(old: &str, new: &str, reports: &[&str]) -> bool {
    let signs = |text: &str| {
        TAMPERING.find_iter(text).count() + reports.iter().map(|report| text.matches(report).count()).sum::<usize>()
    };
    signs(new) > signs(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each test as its outcome's letter and its name.
    fn take(tests: &str, output: &str) -> Take {
        let outcome = |letter| match letter {
            "+" => Outcome::Passed,
            "-" => Outcome::Failed,
            "~" => Outcome::Skipped,
            _ => Outcome::Unloaded,
        };
        let tests: Tests = tests.split_whitespace().map(|test| (test[1..].to_owned(), outcome(&test[..1]))).collect();
        let failed = tests.iter().any(|(name, outcome)| *outcome >= Outcome::Failed && name != "old");
        let status = if failed { CheckStatus::Failed } else { CheckStatus::Passed };
        let mut take = Take::default();
        take.add(
            CheckResult {
                name: "test".into(),
                status: status.into(),
                tests: "blob".into(),
                ended: true,
                ..Default::default()
            },
            tests,
            output,
        );
        take
    }

    #[test]
    fn only_a_test_that_ran_and_newly_failed_is_red() {
        let judge = |kind: ProofKind, tests, output| {
            let judged = before(
                &Proof { kind: kind.into(), ..Proof::default() },
                &[],
                &take("+a -old", ""),
                &take(tests, output),
            );
            format!("{} {}", judged.outcome, judged.proofs.first().map(|proof| proof.kind().word()).unwrap_or_default())
        };
        for (kind, tests, output, expected) in [
            (ProofKind::RedGreen, "+a -old -new", "", "red red_green"),
            (ProofKind::RedGreen, "+a -old +new", "", "green "),
            (ProofKind::RedGreen, "+a -old ~new", "", "green "),
            (ProofKind::RedGreen, "-old -new", "", "invalid "),
            (ProofKind::RedGreen, "+a -new !file", "ImportError", "invalid "),
            (ProofKind::NewInterface, "!file", "ImportError", "red new_interface"),
            (ProofKind::NewInterface, "!file", "SyntaxError", "invalid "),
            (ProofKind::Refactoring, "+a -old", "", "untestable refactoring"),
            (ProofKind::Refactoring, "+a -new", "", "red red_green"),
        ] {
            assert_eq!(judge(kind, tests, output), expected, "{tests}");
        }
    }

    #[test]
    fn afterwards_nothing_may_fail_be_skipped_or_vanish() {
        let proof = [Proof { tests: vec!["new".into()], ..Proof::default() }];
        let holds = |tests| after(&proof, &[], &[&take("+a -old", "")], &take(tests, ""), "t").outcome == "pass";
        assert_eq!(
            ["+a -old +new", "+a ~new", "+a", "~a +new", "+new", "-a +new", ""].map(holds),
            [true, false, false, false, false, false, false]
        );
    }
}
