//! What the evidence of a work item leads to.

use crate::harness::*;

/// `claim` is the kind of evidence that the tests' author names. `tests` is as in the harness's `Agents`.
fn resolve(claim: &str, tests: [&'static str; 3]) -> World {
    let mut world = World::new("resolve", &format!("{CHECKS}limits.review_rounds = 2"));
    world.script("test-case-author", done(json!({"evidence": claim})));
    world.agents.tests = tests;
    world
}

#[test]
fn tests_that_never_fail_end_the_run_and_cannot_be_called_a_refactoring_afterwards() {
    let mut world = resolve("tests", ["+old", "+old +new", "+old +new"]);
    world.script("test-case-author-2", done(json!({"evidence": "refactoring"})));
    let run = world.play();
    assert_eq!(
        [&run["state"], &run["reason"], &run["branch"]],
        [&json!("done"), &json!("cannot_reproduce"), &Value::Null]
    );
    assert_eq!(world.calls(), "test-case-author-1 test-case-author-2");
}

#[test]
fn tests_that_fail_for_the_wrong_reason_never_reach_the_implementer() {
    for (before, cause) in [("+old !new", "did not load"), ("-new", "skipped or gone: old")] {
        let mut world = resolve("tests", ["+old", before, "+old +new"]);
        let run = world.play();
        assert_eq!([&run["state"], &run["reason"]], ["stopped", "review_rounds"]);
        assert_has(&step(&run, "items[1]/before")["summary"], cause);
        assert_lacks(world.calls(), "implementer");
    }
}

#[test]
fn evidence_that_does_not_hold_never_reaches_a_reviewer_and_is_pushed_only_to_a_side_branch() {
    for (after, cause) in [("+old", "must run and pass"), ("-old +new", "failing: old")] {
        let mut world = resolve("tests", ["+old", "+old -new", after]);
        let run = world.play();
        assert_eq!([&run["state"], &run["branch"]], ["stopped", "atta/run-wip1"]);
        assert_has(&step(&run, "items[1]/after")["summary"], cause);
        assert_lacks(world.calls(), "reviewer");
        assert_eq!(world.edge.pushes, ["atta/run-wip1"]);
    }
}

#[test]
fn each_kind_of_evidence_is_labelled_as_what_it_is() {
    for (claim, tests, kind, weak, proving) in [
        ("tests", ["+old", "+old -new", "+old +new"], "red_green", false, json!(["new"])),
        ("new_interface", ["+old", "!file", "+old +new"], "new_interface", true, json!(["new"])),
        ("refactoring", ["+old", "+old", "+old"], "refactoring", false, json!([])),
        ("capture", ["+old", "+old", "+old"], "captured", true, json!([])),
        ("tests", ["exit 0", "exit 1", "exit 0"], "exit_status", true, json!([])),
    ] {
        let run = resolve(claim, tests).play();
        let evidence = &run["evidence"][0];
        assert_eq!([&run["reason"], &evidence["kind"]], ["completed", kind]);
        assert_eq!((&evidence["weak"], &evidence["tests"]), (&json!(weak), &proving), "{kind}");
        assert_eq!(evidence["summary"].to_string().contains("evidence-collector says done"), claim == "capture");
    }
}

#[test]
fn a_test_command_that_always_fails_needs_approval_and_then_gives_only_an_observation() {
    let mut world = resolve("tests", ["exit 1"; 3]);
    world.agents.check_on_base = check(CheckStatus::Failed, Unproven::NoReport);
    let waiting = world.play();
    assert_eq!((&waiting["reason"], &waiting["steps"]), (&json!("unproven"), &json!([])));
    let run = world.tell(choose(""));
    assert_eq!([&run["state"], &run["evidence"][0]["kind"]], ["done", "captured"]);
    assert_eq!(run["evidence"][0]["weak"], true);
}

#[test]
fn findings_go_to_the_implementer_within_the_item_and_after_it() {
    let mut world = World::new("resolve", CHECKS);
    world.script("code-reviewer-1", finds("untidy"));
    world.script("pr-reviewer-1", finds("unclear"));
    assert_eq!(world.play()["reason"], "completed");
    assert_eq!(
        world.calls(),
        "test-case-author-1 implementer-1 code-reviewer-1 implementer-2 code-reviewer-2 pr-reviewer-1 implementer-3 pr-reviewer-2"
    );
}

#[test]
fn an_outcome_that_the_step_does_not_have_is_a_failed_attempt() {
    let mut world = resolve("tests", ["+old", "+old -new", "+old +new"]);
    while world.engine.state() == State::Running {
        let order = world.orders[0].clone();
        let mut report = world.carry_out(&order);
        if let Some(report::Body::Judged(judged)) = &mut report.body {
            judged.outcome = "amber".into();
        }
        let (sender, input) = answer_to(&order, report);
        assert_eq!(world.deliver(sender, &input), Ok(true));
    }
    let run = world.engine.view();
    assert_eq!([&run["state"], &run["reason"]], ["failed", "internal_error"]);
    assert_has(&run["message"], "the step has no outcome `amber`");
    assert_eq!(world.tell(resume(""))["reason"], "completed");
}

#[test]
fn a_revision_cannot_skip_the_work_items() {
    let mut world = resolve("tests", ["+old", "+old -new", "+old +new"]);
    world.tell(cancel());
    assert_has(world.refusal(revise(&[], "Shorter.")), "has not finished its work items");
}

/// The project has no tests, and the collector gives a script.
fn scripted(exits: [i32; 2]) -> World {
    let mut world = Setup::new("resolve", "limits.review_rounds = 2").task(ticket_task("7", "Show it", &[])).start();
    world.script("evidence-collector", done(json!({"script": "sh look.sh", "shows": "hidden"})));
    (world.agents.tests, world.agents.script_exits) = (["exit 0"; 3], exits);
    world
}

#[test]
fn a_script_must_show_the_fault_before_the_change_and_pass_after_it() {
    for (exits, reason, calls) in [
        ([0, 0], "cannot_reproduce", "evidence-collector-2"),
        ([127, 0], "review_rounds", "evidence-collector-2"),
        ([1, 1], "review_rounds", "implementer-1 implementer-2"),
        ([1, 0], "completed", "implementer-1 evidence-collector-2 code-reviewer-1 pr-reviewer-1"),
    ] {
        let mut world = scripted(exits);
        assert_eq!(world.play()["reason"], reason, "{exits:?}");
        assert_eq!(world.calls(), format!("test-case-author-1 evidence-collector-1 {calls}"));
    }
}

#[test]
fn the_pairs_go_to_reviewers_and_to_the_ticket_and_the_label_stays_weak() {
    let mut world = scripted([1, 0]);
    let run = world.play();
    assert_eq!([&run["evidence"][0]["weak"], &run["evidence"][0]["pairs"][0]["after"]["is_picture"]], [true, true]);
    assert_has(world.prompt("test-case-author-1"), "no test command");
    assert_eq!(["implementer-1", "code-reviewer-1"].map(|turn| world.brief(turn).evidence_files.len()), [1, 2]);
    assert_has(world.edge.comments(CommentPlace::Ticket), "| shot.png | ![atta-before-");
}
