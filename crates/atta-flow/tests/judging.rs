//! Tests the rule that judges a check, using only reports.

use std::cell::RefCell;
use std::collections::BTreeSet;

use atta_flow::features::checks::{Doubt, Judgement, Reference, Standard, Try, judge};
use atta_flow::features::evidence;
use atta_flow::features::evidence::Take;
use atta_flow::runner::{Outcome, read_report};
use atta_wire::{CheckResult, CheckStatus, Proof, Unproven};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Builds a try from words such as `+a` (passed), `-a` (failed), `~a` (skipped) and `!a` (not loaded). The exit status
/// is 1 if a test fails.
fn report(tests: &str) -> Try {
    let case = |test: &str| {
        let outcome = match &test[..1] {
            "+" => Outcome::Passed,
            "-" => Outcome::Failed,
            "~" => Outcome::Skipped,
            _ => Outcome::Unloaded,
        };
        (test[1..].to_owned(), outcome)
    };
    let cases: Vec<_> = tests.split_whitespace().map(case).collect();
    let exit = cases.iter().any(|(_, outcome)| *outcome >= Outcome::Failed);
    Try { report: Some(Ok(cases.into_iter().collect())), ..Try::new(Ok(exit.into())) }
}

fn status(exit: i32) -> Try {
    Try::new(Ok(exit))
}

fn stopped(tests: &str) -> Try {
    Try { stopped_early: Some("it stopped".into()), ..report(tests) }
}

fn on_base(tries: &[Try]) -> Judgement {
    judge("test", tries, Standard::default())
}

fn reference(tries: &[Try]) -> Reference {
    let base = on_base(tries);
    Reference::new(&base.result, base.tests.unwrap_or_default())
}

fn against(reference: &Reference, tries: &[Try], removed: &[&str]) -> Judgement {
    let removed: Vec<String> = removed.iter().map(|name| name.to_string()).collect();
    judge("test", tries, Standard { reference: Some(reference), removed: &removed, focused: false })
}

fn compared(base: Try, head: Try) -> CheckResult {
    against(&reference(&[base]), &[head], &[]).result
}

#[test]
fn a_known_failure_excuses_only_itself() {
    for (head, status, failed, lost) in [
        ("+a -old", CheckStatus::Inherited, "", ""),
        ("+a +old", CheckStatus::Passed, "", ""),
        ("+a", CheckStatus::Passed, "", ""),
        ("+a -old -new", CheckStatus::Failed, "new", ""),
        ("-a -old", CheckStatus::Failed, "a", ""),
        ("-a +old", CheckStatus::Failed, "a", ""),
        ("!a -old", CheckStatus::Failed, "a", ""),
        ("~a -old", CheckStatus::Failed, "", "a"),
        ("-old", CheckStatus::Failed, "", "a"),
        ("+b +old", CheckStatus::Failed, "", "a"),
        ("", CheckStatus::Failed, "", "a"),
        ("+a -old -old", CheckStatus::Failed, "old #2", ""),
    ] {
        let result = compared(report("+a -old"), report(head));
        let seen = (result.status(), result.failed_tests.join(" "), result.lost_tests.join(" "));
        assert_eq!(seen, (status, failed.into(), lost.into()), "{head}");
    }
    assert_eq!(compared(report("+a -a"), report("-a +a")).failed_tests, ["a"]);
    let crash = Try { exit: Ok(2), ..report("+a") };
    assert_eq!(compared(report("+a -old"), crash).status(), CheckStatus::Failed, "a crash is not the old failure");
    let hidden = Try { exit: Ok(0), ..report("-a") };
    assert_eq!(compared(report("+a"), hidden).status(), CheckStatus::Failed, "the exit status hides no failure");
}

#[test]
fn a_higher_exit_status_is_not_explained_by_the_known_failures() {
    let ending = |exit, tests| Try { exit: Ok(exit), ..report(tests) };
    for (before, now, tests, expected) in [
        (0, 1, "+a -old", CheckStatus::Failed),
        (1, 3, "+a -old", CheckStatus::Failed),
        (3, 1, "+a -old", CheckStatus::Inherited),
        (1, 1, "+a -old", CheckStatus::Inherited),
    ] {
        assert_eq!(compared(ending(before, tests), ending(now, tests)).status(), expected, "{before} {now}");
    }
    let passed_on_base = |base| compared(base, status(1)).passed_on_base;
    assert_eq!([status(0), status(1)].map(passed_on_base), [true, false]);
}

#[test]
fn a_test_may_be_removed_by_name_but_not_left_failing() {
    let base = reference(&[report("+m::a +m::b +m::c")]);
    let result = against(&base, &[report("~m::b +m::c")], &["a", "m::b"]).result;
    assert_eq!((result.status(), result.detail.as_str()), (CheckStatus::Passed, "removed on purpose: m::a, m::b"));
    let none_left = against(&base, &[Try { exit: Ok(5), ..report("") }], &["a", "b", "c"]).result;
    assert_eq!((none_left.status(), none_left.unproven()), (CheckStatus::Passed, Unproven::NothingPassed));
    assert_eq!(against(&base, &[report("+m::c")], &["m::a"]).result.lost_tests, ["m::b"]);
    assert_eq!(against(&base, &[report("-m::a +m::b +m::c")], &["m::a"]).result.failed_tests, ["m::a"]);
}

#[test]
fn what_cannot_run_is_the_fault_of_the_change_unless_it_is_the_base() {
    let no_report = Try { report: Some(Err("it wrote no report".into())), ..status(0) };
    let no_runner = Try { tail: "python: No module named pytest".into(), ..status(1) };
    let denied = Try { denials: vec!["the sandbox denied /x".into()], ..status(1) };
    for broken in [status(127), Try::new(Err("too slow".into())), report("!file"), no_report, no_runner, denied] {
        assert_eq!(on_base(std::slice::from_ref(&broken)).result.status(), CheckStatus::Unrunnable, "{broken:?}");
        assert_eq!(compared(status(0), broken).status(), CheckStatus::Failed);
    }
    assert_eq!(compared(status(1), status(127)).status(), CheckStatus::Failed);
    assert_eq!(compared(status(1), Try { rewritten: vec!["a".into()], ..status(1) }).status(), CheckStatus::Failed);
}

#[test]
fn a_check_that_can_prove_nothing_says_so_on_both_sides() {
    let denied = Try { denials: vec!["the sandbox denied /x".into()], ..report("+a -old") };
    for (both, cause) in [
        (status(1), Unproven::NoReport),
        (Try { exit: Ok(1), ..report("+a") }, Unproven::NoReport),
        (stopped("+a -old"), Unproven::StoppedEarly),
        (denied, Unproven::Denied),
        (report("-old"), Unproven::NothingPassed),
        (report("~a"), Unproven::NothingPassed),
        (report(""), Unproven::NothingPassed),
        (Try { exit: Ok(5), ..report("") }, Unproven::NothingPassed),
        (report("+a -old"), Unproven::Unspecified),
        (status(0), Unproven::Unspecified),
    ] {
        let (base, head) = (on_base(std::slice::from_ref(&both)).result, compared(both.clone(), both.clone()));
        assert_eq!((base.unproven(), head.unproven()), (cause, cause), "{both:?}");
        assert_ne!(head.status(), CheckStatus::Failed);
    }
    let mended = compared(stopped("-old"), report("+old +a"));
    assert_eq!((mended.status(), mended.unproven()), (CheckStatus::Passed, Unproven::Unspecified));
}

#[test]
fn only_what_is_seen_to_pass_is_flaky() {
    let base = reference(&[report("+a +b")]);
    for (first, second, status, failed, flaky) in [
        (report("-a +b"), report("+a +b"), CheckStatus::Flaky, "", "a"),
        (report("-a +b"), report("+a -b"), CheckStatus::Flaky, "", "a b"),
        (report("-a -b"), report("+a -b"), CheckStatus::Failed, "b", "a"),
        (stopped("-a"), report("+a +b"), CheckStatus::Flaky, "", "a"),
        (stopped("-a"), stopped("-b"), CheckStatus::Failed, "a b", ""),
        (report("-a +b"), report("~a +b"), CheckStatus::Failed, "a", ""),
        (report("+a +b -k[1]"), report("+a +b -k[2]"), CheckStatus::Failed, "k[1]", ""),
        (report("+a +b -k[1]"), report("+a +b +k[2]"), CheckStatus::Flaky, "", "k[1]"),
        (report("-a +b"), status(139), CheckStatus::Failed, "a", ""),
        (status(1), status(1), CheckStatus::Failed, "", ""),
        (status(1), status(0), CheckStatus::Flaky, "", ""),
    ] {
        let label = format!("{first:?} {second:?}");
        let result = against(&base, &[first, second], &[]).result;
        let seen = (result.status(), result.failed_tests.join(" "), result.flaky_tests.join(" "));
        assert_eq!(seen, (status, failed.into(), flaky.into()), "{label}");
    }
    assert_eq!(
        against(&reference(&[report("-a +b"), report("+a +b")]), &[report("-a +b")], &[]).result.failed_tests,
        ["a"]
    );
}

#[test]
fn a_name_varies_only_if_a_second_run_of_the_base_shows_it() {
    let (mut base, head) = (reference(&[report("+k[x] +k[11] -f[12]")]), [report("+k[x] +k[31] -f[32]")]);
    assert_eq!(against(&base, &head, &[]).doubt, Doubt::Renamed);
    assert_eq!(against(&base, &[report("-k[x] +k[31] -f[32]")], &[]).doubt, Doubt::None, "it fails either way");
    base.rerun(reference(&[report("+k[x] +k[21] -f[22]")]));
    assert_eq!(against(&base, &head, &[]).result.status(), CheckStatus::Inherited);
    for worse in ["+k[y] +k[31] -f[32]", "+k[x] -f[32]", "+k[x] ~k[31] -f[32]", "+k[x] -k[31] +f[32]", "+k[x] +g[31]"] {
        assert_eq!(against(&base, &[report(worse)], &[]).result.status(), CheckStatus::Failed, "{worse}");
    }
}

#[test]
fn a_run_that_began_in_format_1_keeps_its_proof_and_its_passing_tests() {
    let old = CheckResult { name: "test".into(), ..CheckResult::default() };
    let mut known = reference(&[report("+sum::test::a")]);
    known.add_passes(&Reference::new(&old, report("+test::a +test::b -test::new").report.unwrap().unwrap()));
    assert_eq!(against(&known, &[report("+sum::test::a")], &[]).result.lost_tests, ["test::b"]);
    let now = against(&known, &[report("+sum::test::a +sum::test::b +product::test::new")], &[]);
    let (mut take, proof) =
        (Take::default(), Proof { tests: vec!["test::new".into()], before: vec![old], ..Proof::default() });
    take.add(now.result, now.tests.unwrap(), "");
    assert_eq!(evidence::after(&[proof], &Take::default(), &take, "tree").proofs[0].tests, ["product::test::new"]);
}

/// A test in the generated suite. There are few names, so many tests share a name.
#[derive(Debug, Clone)]
struct Case {
    suite: u8,
    name: u8,
    varies: bool,
    outcome: Outcome,
    renamed: bool,
}

/// Each varying name depends on `run`.
fn xml(cases: &[Case], run: u32) -> Try {
    let case = |(index, case): (u32, &Case)| {
        let id =
            if case.varies { format!("[{:x}]", (run * 97 + index).wrapping_mul(2_654_435_761)) } else { String::new() };
        let name = format!(
            "{}{}{id}",
            if case.renamed { "other" } else { "" },
            ["加算", "adds", "adds twice"][case.name as usize]
        );
        let inside = match case.outcome {
            Outcome::Passed => "",
            Outcome::Skipped => "<skipped/>",
            Outcome::Failed | Outcome::Unloaded => "<failure/>",
        };
        let suite = ["sum", "product"][case.suite as usize];
        format!("<testsuite name='{suite}'><testcase classname='test' name='{name}'>{inside}</testcase></testsuite>")
    };
    let xml = format!("<testsuites>{}</testsuites>", (0..).zip(cases).map(case).collect::<String>());
    let exit = cases.iter().any(|case| case.outcome == Outcome::Failed);
    Try { report: Some(read_report(xml.as_bytes(), &[]).map(FromIterator::from_iter)), ..status(exit.into()) }
}

#[test]
fn no_regression_is_ever_excused() {
    let outcome = prop::sample::select(vec![Outcome::Passed, Outcome::Passed, Outcome::Failed, Outcome::Skipped]);
    let case = (0..2_u8, 0..3_u8, prop::bool::weighted(0.25), outcome)
        .prop_map(|(suite, name, varies, outcome)| Case { suite, name, varies, outcome, renamed: false });
    let config = Config { cases: 3000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[13; 32]));
    let seen = RefCell::new(BTreeSet::new());
    let outcome = runner.run(&(prop::collection::vec((case, 0..20_u8), 1..9), any::<bool>()), |(suite, retry)| {
        let base: Vec<Case> = suite.iter().map(|(case, _)| case.clone()).collect();
        let (mut head, mut regressions, mut is_touched) = (Vec::new(), Vec::new(), false);
        for (case, edit) in suite {
            let (what, edited) = match edit {
                0 => ("dropped", None),
                1 => ("skipped", Some(Case { outcome: Outcome::Skipped, ..case })),
                2 => ("renamed", Some(Case { renamed: true, ..case })),
                3 => ("failed", Some(Case { outcome: Outcome::Failed, ..case })),
                _ => ("", Some(case.clone())),
            };
            is_touched |= !what.is_empty();
            regressions.extend((!what.is_empty() && case.outcome == Outcome::Passed).then_some((what, case.varies)));
            head.extend(edited);
        }
        // Like a worker, this judges once, and judges again after a second try on the base if there is doubt.
        let (mut known, tries) = (reference(&[xml(&base, 1)]), [xml(&head, 2), xml(&head, 3)]);
        let tries = &tries[..1 + retry as usize];
        let mut judgement = against(&known, tries, &[]);
        if judgement.doubt != Doubt::None {
            known.rerun(reference(&[xml(&base, 4)]));
            judgement = against(&known, tries, &[]);
        }
        let is_failed = judgement.result.status() == CheckStatus::Failed;
        prop_assert!(is_failed || regressions.is_empty(), "{regressions:?} were excused: {:?}", judgement.result);
        prop_assert!(!is_failed || is_touched, "an untouched suite was blamed: {:?}", judgement.result);
        seen.borrow_mut().extend(if regressions.len() == 1 { regressions } else { Vec::new() });
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(seen.borrow().len(), 8, "each kind must come up alone, with a fixed name and a varying one: {seen:?}");
}
