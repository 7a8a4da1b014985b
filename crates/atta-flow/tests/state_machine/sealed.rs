//! The runs of an evaluation.

use crate::harness::*;

fn sealed(flow: &str) -> World {
    let seal = Seal { hidden: "hidden".into(), judge: "judge".into(), usd: 25.0, ..Seal::default() };
    Setup::new(flow, FORGE).with(|started| started.seal = Some(seal)).start()
}

fn jobs(world: &World, wanted: &[Job]) -> usize {
    let events = world.log.iter().flat_map(|record| &record.events).filter_map(|event| event.kind.as_ref());
    events.filter(|event| matches!(event, event::Kind::Ordered(order) if wanted.contains(&order.job()))).count()
}

#[test]
fn a_sealed_run_writes_nothing_outside_and_is_graded_first_and_last() {
    for flow in ["relay", "resolve", "quick", "solo"] {
        let mut world = sealed(flow);
        assert_eq!((&*world.orders[0].path, &*world.orders[0].release), ("(hidden tests)", "judge"));
        let run = world.play();
        assert_eq!((&run["state"], jobs(&world, &[Job::Grade])), (&json!("done"), 2), "{flow}");
        assert_eq!(jobs(&world, &[Job::Publish, Job::Notify, Job::Adopt, Job::Merge]), 0, "{flow}");
        assert_has(world.refusal(revise(&[], "More")), "belongs to an evaluation");
    }
}

#[test]
fn work_that_was_sent_back_is_graded_too() {
    let mut world = sealed("relay");
    world.script("critic-1", finds("It rounds twice."));
    world.play();
    assert_eq!(jobs(&world, &[Job::Grade]), 3);
}

#[test]
fn questions_get_the_roles_own_proposal_but_not_forever() {
    let mut world = sealed("relay");
    world.script("director", done(json!({"decisions": [decision("Sort where?")]})));
    world.script("artist", asks("Which currency?"));
    let run = world.play();
    assert_eq!((&run["state"], &run["reason"]), (&json!("stopped"), &json!("question")));
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 artist-2 artist-3 artist-4 artist-5");
    assert_has(world.refusal(cancel()), "belongs to an evaluation");
    assert_has(world.prompt("artist-2"), "your own proposal");
}

#[test]
fn a_sealed_run_shares_no_approval_and_gives_set_up_no_secret() {
    let mut world = sealed("relay");
    world.agents.check_on_base = check(CheckStatus::Failed, Unproven::NoReport);
    assert_eq!(world.play()["state"], "done");
    assert_eq!((world.ledger.reached.contains("unproven"), world.colony.approvals.approvals.len()), (true, 0));

    let mut world = sealed("relay");
    world.script("artist", Failure::new(FailureKind::SetupSecrets, "It needs them."));
    let run = world.play();
    assert_eq!((&run["state"], &run["reason"]), (&json!("stopped"), &json!("setup_secrets")));
}

#[test]
fn a_run_that_the_days_budget_stops_is_not_graded_and_goes_on_later() {
    let mut world = sealed("solo");
    world.colony.others_usd = world.colony.limits.day_usd;
    assert_eq!((&world.play()["reason"], jobs(&world, &[Job::Grade])), (&json!("day_usd"), 1));
    assert_has(world.refusal(add_usd(5.0)), "belongs to an evaluation");
    world.colony.others_usd = 0.0;
    assert_eq!((&world.tell(resume(""))["state"], jobs(&world, &[Job::Grade])), (&json!("done"), 2));
}
