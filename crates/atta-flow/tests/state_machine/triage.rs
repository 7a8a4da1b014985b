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
