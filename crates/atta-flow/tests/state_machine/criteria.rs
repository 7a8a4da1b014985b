//! Criteria that a reviewer finds unmet.

use atta_flow::features::acceptance::judged;
use serde_json::json;

use super::*;

/// The artist disputes each open finding, and the editor finds the second criterion unmet, each time in other words.
fn disputed(upholds_by_id: bool) -> World {
    let mut world = World::new(false);
    world.run.task.criteria = vec!["A".into(), "B".into()];
    play(&mut world, upholds_by_id);
    world
}

fn play(world: &mut World, upholds_by_id: bool) {
    loop {
        let Some(attempt) = world.run.open_attempts().next().cloned() else {
            if world.run.halt.as_ref().unwrap().reason != "approval" {
                return;
            }
            world.command(Action::Approve(Approve::default()));
            world.deliver(world.sent.len() - 1);
            continue;
        };
        let part = world.run.turn_of(&attempt).map(|turn| turn.part.clone()).unwrap_or_default();
        world.report(&attempt, if part.writes { 5 } else { 0 });
        if let (Some(input::Kind::Report(Report { body: Some(Body::Role(result)), .. })), "editor") =
            (&mut world.sent.last_mut().unwrap().1.kind, part.role.as_str())
        {
            let note = format!("it is wrong for {}", part.round);
            let criteria = json!([{"number": 1, "met": true}, {"number": 2, "met": false, "note": note}]);
            result.output = json!({"criteria": criteria}).to_string();
            let upheld = Finding { id: "F1".into(), text: "It holds.".into(), ..Finding::default() };
            result.findings.extend((upholds_by_id && part.round == 2).then_some(upheld));
        }
        world.deliver(world.sent.len() - 1);
    }
}

fn tell(world: &mut World, action: Action) {
    world.command(action);
    world.deliver(world.sent.len() - 1);
    play(world, false);
}

#[test]
fn an_unmet_criterion_goes_back_and_can_be_disputed_and_waived() {
    for upholds_by_id in [false, true] {
        let mut world = disputed(upholds_by_id);
        assert_eq!(world.run.halt.as_ref().unwrap().reason, "dispute");
        let [finding] = world.run.open_findings()[..] else { panic!("{:?}", world.run.open_findings()) };
        assert!(finding.id == "F1" && finding.must_fix() && finding.text.contains("B — it is wrong for 2"));

        tell(&mut world, Action::Approve(Approve { choice: "waive".into(), text: String::new() }));
        let met = |world: &World| judged(&world.run).iter().map(|one| one.met).collect::<Vec<_>>();
        assert_eq!((world.run.state(), met(&world)), (State::Done, vec![Some(true), Some(false)]));

        // The waiver holds when the editor words its note differently.
        let roles = vec!["artist".into(), "editor".into()];
        tell(&mut world, Action::Revise(Revision { roles, remarks: vec![] }));
        assert_eq!((world.run.state(), met(&world)), (State::Done, vec![Some(true), Some(false)]));
        assert_eq!(judged(&world.run)[1].note.as_deref(), Some("it is wrong for 3"));
    }
}

#[test]
fn an_upheld_criterion_never_ends_as_done() {
    let mut world = disputed(false);
    tell(&mut world, Action::Approve(Approve { choice: "uphold".into(), text: String::new() }));
    assert_eq!(world.run.state(), State::Stopped);
}
