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
