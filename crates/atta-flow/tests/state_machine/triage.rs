//! What the integrator's judgement of a hot location leads to.

use crate::harness::*;

fn judged(class: &str, task: Task) -> World {
    let mut world = Setup::new("integrate", "").task(task).start();
    world.script("integrator", done(json!({"class": class})));
    world
}

fn issues(world: &World) -> Vec<&Issue> {
    world.edge.written(|write| if let Wanted::Issue(issue) = write { Some(issue) } else { None })
}

#[test]
fn only_class_b1_is_filed_for_the_ticket_loop_and_class_a_is_not_filed() {
    for (class, reason, for_loop) in [
        ("A", "accepted", vec![]),
        ("B1", "filed", vec![true]),
        ("B2", "filed", vec![false]),
        ("C", "filed", vec![false]),
    ] {
        let mut world = judged(class, hot_location(false));
        assert_eq!(world.play()["reason"], reason);
        assert_eq!(Vec::from_iter(issues(&world).iter().map(|issue| issue.for_loop)), for_loop, "{class}");
    }
}

#[test]
fn what_overrules_a_refusal_goes_to_a_person_whatever_its_class() {
    let mut task = hot_location(false);
    task.origin = Some(atta_wire::task::Origin::HotLocation(HotLocation {
        returned: true,
        ..task.hot_location().unwrap().clone()
    }));
    for class in ["A", "B1"] {
        let mut world = judged(class, task.clone());
        world.play();
        assert!(!issues(&world)[0].for_loop, "{class}");
    }
}

#[test]
fn an_issue_that_needs_approval_is_filed_only_with_it() {
    let mut waiting = judged("B1", hot_location(true));
    assert_eq!((&waiting.play()["reason"], issues(&waiting).len()), (&json!("approval"), 0));
    for (choice, reason, count) in [("approve", "filed", 1), ("decline", "declined", 0)] {
        let mut world = waiting.clone();
        assert_eq!((&world.tell(choose(choice))["reason"], issues(&world).len()), (&json!(reason), count));
    }
}

fn linted() -> Task {
    let signal = |name: &str, rule: &str| atta_wire::CitedSignal {
        fingerprint: name.to_lowercase(),
        worker: "sarif-ruff".into(),
        rule: rule.into(),
        name: name.into(),
        strength: if name == "S60" { 0.1 } else { 4.0 },
        summary: format!("Summary of {name}"),
        detail: format!("Detail of {name}"),
        ..Default::default()
    };
    let signals = vec![signal("KeyError", ""), signal("S602", "S602"), signal("S60", "S60")];
    let habits = |folds, refusal: &str| Some(atta_wire::TrackerHabits { folds, refusal: refusal.into() });
    let mut task = hot_location(false);
    task.origin = Some(atta_wire::task::Origin::HotLocation(HotLocation {
        findings: signals.iter().map(|signal| signal.fingerprint.clone()).collect(),
        signals,
        loop_tracker: habits(true, "Label it."),
        people_tracker: habits(false, "Delete it."),
        ..task.hot_location().unwrap().clone()
    }));
    task
}

fn body(output: Value) -> String {
    let mut world = Setup::new("integrate", "").task(linted()).start();
    world.script("integrator", done(output));
    world.play();
    issues(&world)[0].body.clone()
}

#[test]
fn an_issue_lists_only_the_signals_that_it_is_about() {
    for (output, expected) in [
        (json!({"class": "C", "about": [1, 99], "title": "S602"}), "KeyError"),
        (json!({"class": "C", "title": "Mend S602", "background": "The KeyError is another matter."}), "S602"),
        (json!({"class": "C", "background": "S60 and S602", "out_of_scope": "S602"}), "S60"),
        (json!({"class": "C"}), "KeyError S602"),
    ] {
        let body = body(output);
        let listed = Vec::from_iter(body.lines().filter_map(|line| line.strip_prefix("- Summary of ")));
        assert_eq!(listed.join(" "), expected, "{body}");
    }
}

#[test]
fn an_issue_fits_its_tracker_and_a_linter_is_the_evidence_for_its_finding() {
    let fix = body(json!({"class": "B1", "about": [2], "background": "See /home/ann/work/src/a.py:3."}));
    for part in ["`ruff` no longer reports `S602`", "</summary>\n\nDetail of S602", "Label it.", "See …/src/a.py:3."]
    {
        assert!(fix.contains(part) && !fix.contains("a test shows"), "{part}: {fix}");
    }
    let question = body(json!({"class": "B2"}));
    assert!(question.contains("Delete it.") && !question.contains("<details>"), "{question}");
}
