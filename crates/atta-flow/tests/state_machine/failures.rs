//! What follows a failed attempt.

use std::time::Duration;

use crate::harness::*;

fn rate_limit() -> Failure {
    Failure::new(FailureKind::RateLimit, "the quota is used up").retry_after(Duration::from_secs(60))
}

#[test]
fn a_rate_limit_costs_no_attempt_and_ends_by_itself_or_with_resume() {
    let mut world = World::new("relay", "limits = { attempts = 1, run_steps = 5 }");
    world.script("director", rate_limit());
    assert_eq!(world.play()["waiting_for"]["reason"], "rate_limit");
    assert_eq!((&world.wait(59)["state"], world.calls()), (&json!("running"), "director-1".into()));
    assert_eq!((&world.wait(2)["state"], world.calls()), (&json!("running"), "director-1 director-1".into()));
    world.script("director", Value::Null);
    let run = world.tell(resume(""));
    assert_eq!((&run["state"], &run["usage"]["total"]["attempts"]), (&json!("done"), &json!(5)));
}

#[test]
fn the_fallback_plays_when_the_agent_is_paused_missing_or_out_of_attempts() {
    let agents = "agents.default = { command = ['a'], fallback = 'spare' }\nagents.spare.command = ['b']";
    let mut world = World::new(
        "relay",
        &format!("limits.attempts = 2\nroles.editor = {{ agent = 'spare', fallback = 'default' }}\n{agents}"),
    );
    world.script("director@default", Failure::new(FailureKind::Crash, ""));
    world.script("curator@default", Failure::new(FailureKind::Unavailable, ""));
    world.script("artist@default", rate_limit());
    let run = world.play();
    assert_eq!(
        world.calls(),
        "director-1 director-1 director-1 curator-1 curator-1 artist-1 artist-1 critic-1 editor-1"
    );
    for path in ["design", "design-review", "implement", "review"] {
        assert_eq!(step(&run, path)["agent"], "spare", "{path}");
    }
}

#[test]
fn a_step_that_keeps_losing_its_worker_fails_its_run() {
    let mut world = World::new("relay", "limits = { worker_losses = 2, attempts = 1 }");
    for _ in 0..2 {
        let attempt = world.play_until("artist-1").attempt;
        let lost = vec![Report::failed(attempt, Failure::new(FailureKind::Lost, "its worker stopped answering"))];
        let sweep = Input { kind: Some(input::Kind::Sweep(Sweep { lost, ..Sweep::default() })) };
        world.deliver(Sender::Engine, &sweep).unwrap();
    }
    let run = world.play();
    assert_eq!([&run["state"], &run["reason"]], ["failed", "worker_lost"]);
    assert_eq!(run["message"], "implement failed in attempt 2 of 2: its worker stopped answering");
}

#[test]
fn a_review_with_an_unknown_verdict_is_no_approval() {
    let mut world = World::new("relay", "");
    let order = world.play_until("curator-1");
    let body = Some(report::Body::Role(RoleResult { verdict: 99, ..RoleResult::default() }));
    let (sender, input) = answer_to(&order, Report { body, ..Report::default() });
    world.deliver(sender, &input).unwrap();
    let run = world.play();
    assert_has(&step(&run, "design-review")["failures"], "unknown verdict");
    assert_eq!((&run["state"], &step(&run, "design-review")["attempts"]), (&json!("done"), &json!(2)));
}

#[test]
fn a_chat_destination_that_was_reached_is_not_notified_again() {
    let mut world = World::new("relay", "[chat]\nslack.webhook_env = 'S'");
    let notice_of = |order: &Order| match &order.work {
        Some(order::Work::Notify(notify)) => Some(notify.writes[0].clone()),
        _ => None,
    };
    while notice_of(&world.orders[0]).is_none() {
        let order = world.orders[0].clone();
        let (sender, input) = answer_to(&order, world.carry_out(&order));
        world.deliver(sender, &input).unwrap();
    }
    let (order, notice) = (world.orders[0].clone(), notice_of(&world.orders[0]).unwrap());
    let deliveries = vec![Delivery { destination: "slack".into(), ..notice.delivered(false) }];
    let failed = Report { deliveries, ..Report::failed(order.attempt, Failure::new(FailureKind::Interrupted, "")) };
    let (sender, input) = answer_to(&order, failed);
    world.deliver(sender, &input).unwrap();
    assert_eq!(notice_of(&world.orders[0]), Some(Write { delivered_to: vec!["slack".into()], ..notice }));
    assert_eq!(world.play()["state"], "done");
}
