//! What each role is told. `UPDATE_DOCS=1` writes the snapshots in `tests/briefs/` again.
#![allow(clippy::disallowed_methods, reason = "these tests read their snapshots")]

use std::collections::BTreeMap;
use std::path::Path;

use crate::harness::*;

const LOG: &str = "____ test_total ____\n>   assert total([1.5]) == 2\nE   assert 1 == 2\n1 failed, 12 passed\n";

fn failed() -> CheckResult {
    CheckResult {
        command: "t".into(),
        log: LOG.into(),
        failed_tests: vec!["test_total".into()],
        counts: Some(TestCounts { passed: 12, failed: 1, skipped: 0 }),
        ..check(CheckStatus::Failed, Unproven::Unspecified)
    }
}

fn assumed() -> Value {
    let decision = json!({"question": "Round halves?", "alternatives": ["up"], "choice": "up", "noticeable": false});
    done(json!({"decisions": [decision]}))
}

/// Plays a relay with a failed check, a rejection and a dispute.
fn relay() -> World {
    let setup = Setup::new("relay", CHECKS).file("AGENTS.md", "Amounts are in yen.\n");
    let mut world = setup.task(task("Round the total", &["1.5 gives 2"])).start();
    world.script("director", assumed());
    world.script("critic-1", finds("A refund is rounded away from zero."));
    world.script("artist-3", disputes("F1", "Refunds never reach this function."));
    world.agents.check_on_work = failed();
    world.play_until("artist-2");
    world.agents.check_on_work =
        CheckResult { counts: Some(TestCounts { passed: 13, failed: 0, skipped: 0 }), ..passed() };
    world.play();
    world
}

fn played(setup: Setup, scripts: &[(&str, Value)]) -> World {
    let mut world = setup.start();
    scripts.iter().for_each(|(turn, result)| world.script(turn, result.clone()));
    world.play();
    world
}

fn resolve() -> World {
    let scripts = [("test-case-author", assumed()), ("code-reviewer-1", finds("An empty cart divides by zero."))];
    played(Setup::new("resolve", CHECKS).task(task("Round the total", &[])), &scripts)
}

#[test]
fn each_built_in_roles_brief_is_as_in_its_snapshot() {
    let mut captured = Setup::new("resolve", CHECKS).start();
    captured.script("test-case-author", done(json!({"evidence": "capture"})));
    captured.agents.tests = ["+old"; 3];
    captured.play();
    let contest = played(Setup::new("solo", &format!("{CHECKS}roles.artist.candidates = 2")), &[]);
    let writer = "start = 'write'\nsteps.write = { role = 'task-writer', on.done.end = 'done' }";
    let written = played(Setup::new("write", "").file(".atta/flows/write.toml", writer), &[]);
    let observer = Task { origin: Some(task::Origin::Observer("quality".into())), ..task("Read a.py", &[]) };
    let lessons = Task { lessons: review_comments(1..=2), ..task("Learn", &[]) };
    let others = [
        ("plan", task("Add invoices", &[])),
        ("investigate", bug_report(true)),
        ("integrate", hot_location(false)),
        ("locate", task("Find the code of GET /users/{id}", &[])),
        ("observe-quality", observer),
        ("learn", lessons),
    ];
    let others = others.map(|(flow, task)| played(Setup::new(flow, "").task(task), &[]));
    let worlds = Vec::from_iter([relay(), resolve(), captured, contest, written].into_iter().chain(others));

    let mut briefs = BTreeMap::new();
    for (world, brief) in worlds.iter().flat_map(|world| world.agents.briefs.iter().map(move |brief| (world, brief))) {
        if brief.round == 1 || ["artist", "critic"].contains(&&*brief.role) {
            let name = if brief.round == 1 { brief.role.clone() } else { format!("{}-{}", brief.role, brief.round) };
            briefs.entry(name).or_insert_with(|| world.engine.prompt(brief, &["work.txt"]));
        }
    }
    let missing = Vec::from_iter(worlds[0].engine.roles().into_iter().filter(|role| !briefs.contains_key(role)));
    assert!(missing.is_empty(), "let {missing:?} play in this test");
    for (name, brief) in briefs {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/briefs/{name}.txt"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &brief).unwrap();
        }
        let is_same = std::fs::read_to_string(&path).is_ok_and(|snapshot| snapshot == brief);
        assert!(is_same, "the brief of {name} has changed: run this test with UPDATE_DOCS=1, and read the diff");
    }
}

#[test]
fn a_role_is_told_only_of_the_fields_and_verdicts_that_it_has() {
    let world = relay();
    for word in ["reject", "severity", "disputes", "\"revision\"", "\"replies\"", "\"description\":{", "conflict"] {
        assert_lacks(world.prompt("artist-1"), word);
    }
    assert_has(world.prompt("artist-3"), "\"disputes\"");
    assert_lacks(world.prompt("critic-1"), "\"id\"");
    assert_has(world.prompt("critic-2"), "\"id\"");
    assert_has(world.prompt("editor-1"), "output.criteria");
    assert_lacks(resolve().prompt("code-reviewer-1"), "\"criteria\"");
}

#[test]
fn a_teams_own_role_keeps_every_field() {
    let world = played(Setup::new("solo", "").file(".atta/roles/artist.md", "List your findings."), &[]);
    ["\"findings\"", "\"disputes\""].into_iter().for_each(|field| assert_has(world.prompt("artist-1"), field));
}

#[test]
fn a_decision_stands_once_and_checks_come_with_their_counts() {
    let prompt = relay().prompt("editor-1");
    assert_eq!(prompt.matches("Round halves?").count(), 1);
    assert_has(prompt, "13 passed, 0 failed");
}

#[test]
fn a_finding_that_a_hand_over_names_is_shown() {
    let scripts = [
        ("curator-1", finds("Refunds are forgotten.")),
        ("artist", json!({"verdict": "done", "summary": "As F1 asks."})),
    ];
    assert_has(played(Setup::new("relay", ""), &scripts).prompt("critic-1"), "F1 [high] work.txt:1: Refunds are");
}

#[test]
fn the_editor_also_looks_for_defects_where_no_critic_does() {
    let small = [("director", done(json!({"decisions": [], "size": "small"})))];
    let worlds = [played(Setup::new("quick", ""), &[]), played(Setup::new("relay", ""), &small), relay()];
    assert_eq!(worlds.map(|world| world.prompt("editor-1").contains("No critic")), [true, true, false]);
}

#[test]
fn the_second_review_of_a_ticket_builds_on_the_first_until_the_change_differs() {
    let first = resolve().prompt("pr-reviewer-1");
    for part in
        ["implementer says done in round 2", "code-reviewer says done in round 2", "An empty cart", "what is left"]
    {
        assert_has(&first, part);
    }
    assert_lacks(&first, "Round halves?");
    assert_lacks(&first, "+the change");

    let fixed = played(Setup::new("resolve", CHECKS), &[("pr-reviewer-1", finds("No changelog."))]);
    let several = played(Setup::new("resolve", CHECKS).task(ticket_with_children()), &[]);
    for prompt in [fixed.prompt("pr-reviewer-2"), several.prompt("pr-reviewer-1")] {
        assert_has(&prompt, "+the change");
        assert_lacks(&prompt, "what is left");
    }
}

#[test]
fn results_from_before_the_change_are_marked_as_such() {
    let world = resolve();
    assert_lacks(world.prompt("implementer-1"), "has changed since");
    assert_has(world.prompt("code-reviewer-1"), "step `items[1]/before` (the work has changed since)");
}
