//! One cause gets one issue: a triage run takes related candidates in, or joins an issue that exists.

use atta_wire::CitedSignal;

use crate::harness::*;

fn place(location: &str, signals: &[(&str, bool)]) -> HotLocation {
    let signal = |(name, is_tied): &(&str, bool)| CitedSignal {
        fingerprint: name.to_lowercase(),
        name: (*name).to_owned(),
        strength: 4.0,
        summary: format!("{name} at {location}"),
        is_tied: *is_tied,
        ..CitedSignal::default()
    };
    let signals = Vec::from_iter(signals.iter().map(signal));
    let findings = signals.iter().map(|signal| signal.fingerprint.clone()).collect();
    HotLocation { scope: "file".into(), location: location.into(), findings, signals, ..HotLocation::default() }
}

/// The signals are numbered from 1 to 4.
fn world(held: bool) -> World {
    let related = vec![
        place("b.py", &[("KeyError", true), ("Timeout", false)]),
        HotLocation { returned: true, ..place("b.pyi", &[("KeyError", true)]) },
    ];
    let subject = HotLocation { related, held, ..place("a.py", &[("KeyError", false)]) };
    let task = Task { origin: Some(atta_wire::task::Origin::HotLocation(subject)), ..hot_location(false) };
    Setup::new("integrate", "").task(task).start()
}

fn issues(world: &World) -> Vec<&Issue> {
    world.edge.written(|write| if let Wanted::Issue(issue) = write { Some(issue) } else { None })
}

fn joins(world: &World) -> Vec<&str> {
    world.edge.written(|write| if let Wanted::Join(join) = write { Some(&*join.reference) } else { None })
}

#[test]
fn an_issue_cites_the_candidates_that_were_taken_in_and_only_the_signals_of_its_cause() {
    for (mut output, expected, for_loop) in [
        (json!({}), "KeyError at a.py", true),
        (json!({"also": ["a.py", "other.py"]}), "KeyError at a.py", true),
        (json!({"also": ["b.py"]}), "KeyError at a.py, KeyError at b.py", true),
        (json!({"also": ["`./b.py:12`"], "about": [1]}), "KeyError at a.py, KeyError at b.py", true),
        (json!({"also": ["b.py"], "about": [1, 3]}), "KeyError at a.py, Timeout at b.py", true),
        (json!({"also": ["b.py"], "title": "A KeyError"}), "KeyError at a.py, KeyError at b.py", true),
        (json!({"also": ["b.pyi"]}), "KeyError at a.py, KeyError at b.pyi", false),
    ] {
        let mut world = world(false);
        output["class"] = json!("B1");
        world.script("integrator", done(output.clone()));
        world.play();
        let issue = issues(&world)[0];
        let listed = issue.body.lines().filter_map(|line| line.strip_prefix("- ")).filter(|line| line.contains(" at "));
        assert_eq!((&*Vec::from_iter(listed).join(", "), issue.for_loop), (expected, for_loop), "{output}");
        assert_eq!(issue.other_paths.is_empty(), !expected.contains("b.py"));
    }
}

#[test]
fn a_matter_that_an_issue_covers_joins_it_whatever_its_class() {
    for output in [json!({"class": "A", "same_as": 7}), json!({"class": "B1", "same_as": " 7 ", "search_terms": ["x"]})]
    {
        let mut world = world(false);
        world.script("integrator", done(output));
        assert_eq!(world.play()["reason"], "filed");
        assert_eq!((world.edge.writes.len(), joins(&world)), (1, vec!["7"]));
    }
}

#[test]
fn joining_needs_the_same_approval_as_filing() {
    let mut waiting = world(true);
    waiting.script("integrator", done(json!({"class": "A", "same_as": 7})));
    assert_eq!((&waiting.play()["reason"], joins(&waiting).len()), (&json!("approval"), 0));
    for (choice, reason, count) in [("approve", "filed", 1), ("decline", "declined", 0)] {
        let mut world = waiting.clone();
        assert_eq!((&world.tell(choose(choice))["reason"], world.edge.writes.len()), (&json!(reason), count));
    }
}

#[test]
fn a_matter_is_never_lost_to_an_issue_that_does_not_exist() {
    for (references, asked) in [(["8", "8", "8"], 2), (["8", "9", "10"], 3)] {
        let mut world = world(false);
        for (reference, round) in references.into_iter().zip(1..) {
            world.script(&format!("integrator-{round}"), done(json!({"class": "A", "same_as": reference})));
        }
        assert_eq!(world.play()["reason"], "filed");
        assert_has(&world.brief("integrator-2").objections[0].summary, "there is no such issue");
        assert_eq!((world.agents.briefs.len(), issues(&world).len(), issues(&world)[0].for_loop), (asked, 1, false));
    }
}

#[test]
fn the_role_is_asked_again_only_if_its_own_terms_find_something() {
    for (found, calls) in [("", "integrator-1"), ("- The total is wrong (7)", "integrator-1 integrator-2")] {
        let mut world = world(false);
        world.edge.related = found.into();
        world.script("integrator", done(json!({"class": "C", "search_terms": ["wrong total", " "]})));
        world.play();
        let terms =
            world.edge.written(|write| if let Wanted::Lookup(it) = write { Some(it.terms.join(",")) } else { None });
        assert_eq!((&*world.calls(), terms, issues(&world).len()), (calls, vec!["wrong total".to_owned()], 1));
        assert_has(&world.agents.briefs.last().unwrap().task.as_ref().unwrap().body, found);
    }
}
