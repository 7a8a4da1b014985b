//! What people tell a run without being asked.

use crate::harness::*;

const UNREVIEWED: &str = "start = 'build'
steps.build = { role = 'artist', on.done = 'checks' }
steps.checks = { check = 'all', on.pass = { end = 'done' }, on.fail = { end = 'failed' } }";

fn send(world: &mut World, text: &str) {
    let command = world.command(steer(text));
    world.deliver(Sender::Operator, &command).unwrap();
}

/// Ends a session that was given the steers up to `last_steer`.
fn finish(world: &mut World, order: &Order, last_steer: u32) {
    let (sender, input) = answer_to(order, Report { last_steer, ..world.carry_out(order) });
    world.deliver(sender, &input).unwrap();
}

fn sessions_of(world: &World, role: &str) -> usize {
    world.agents.briefs.iter().filter(|brief| brief.role == role).count()
}

#[test]
fn a_session_that_got_the_steer_counts_and_later_roles_are_bound() {
    let mut world = World::new("relay", FORGE);
    let order = world.play_until("artist-1");
    send(&mut world, "Use tabs.");
    finish(&mut world, &order, 1);
    let run = world.play();
    assert_eq!((sessions_of(&world, "artist"), &run["acts"][0]["what"]), (1, &json!("steered")));
    assert_has(world.prompt("editor-1"), "Use tabs.");
    assert_has(world.edge.description(), "owner steered the run: \"Use tabs.\"");
}

#[test]
fn a_session_that_missed_a_steer_goes_again_from_its_edits_and_uses_no_attempt() {
    let mut world = World::new("relay", "[limits]\nattempts = 1");
    let first = world.play_until("artist-1");
    ["Use tabs.", "And sort it."].into_iter().for_each(|text| send(&mut world, text));
    finish(&mut world, &first, 1);
    let second = world.play_until("artist-1");
    assert_eq!(second.head, Some(checkpoint(first.attempt)));
    assert_eq!((&world.play()["reason"], sessions_of(&world, "artist")), (&json!("completed"), 2));
    assert_has(world.prompt("artist-1"), "And sort it.");
    assert_eq!(world.brief("artist-1").last_failure, "");
}

#[test]
fn a_steer_after_the_last_role_sends_the_work_back_to_its_writer() {
    let mut world = Setup::new("own", "[checks]\ntest = 't'").file(".atta/flows/own.toml", UNREVIEWED).start();
    let order = world.play_until("artist-1");
    finish(&mut world, &order, 0);
    send(&mut world, "Use tabs.");
    assert_eq!((&world.play()["reason"], world.calls()), (&json!("completed"), "artist-1 artist-2".into()));
    assert_has(world.prompt("artist-2"), "Use tabs.");
}

#[test]
fn a_steer_that_no_role_can_see_is_named() {
    let flow = "start = 'ask'\nsteps.ask = { ask = 'Go?', choices = ['go'], on.go = { end = 'done' } }";
    let mut world = Setup::new("own", "").file(".atta/flows/own.toml", flow).start();
    assert_eq!(world.tell(steer("Use tabs."))["state"], "waiting");
    assert_has(&world.tell(choose("go"))["notes"], "no role has seen it");
}

#[test]
fn a_run_that_waits_keeps_the_steer_and_its_question() {
    let mut world = World::new("relay", "");
    world.script("artist-1", asks("Which currency?"));
    world.play();
    assert_eq!(world.tell(steer("Use tabs."))["question"], "Which currency?");
    world.tell(answer("Yen"));
    assert_has(world.prompt("artist-2"), "Use tabs.");
    assert_has(world.refusal(steer("More.")), "atta revise");
}

#[test]
fn a_run_that_only_waits_for_ci_takes_a_steer_in_a_comment_as_a_revision() {
    let mut world = World::new("relay", FORGE);
    assert_eq!(world.play()["waiting_for"]["reason"], "ci");
    let comments = vec![world.comment("/atta steer Use tabs.")];
    world.hear(ForgeUpdate { comments, ..ForgeUpdate::default() });
    assert_eq!(world.brief("artist-2").revision.concat().trim(), "Use tabs.");
}

#[test]
fn steers_have_limits() {
    let mut world = World::new("relay", "");
    assert_has(world.refusal(steer(" \n")), "empty");
    assert_has(world.refusal(steer(&"x".repeat(8193))), "8 KiB");
    (0..50).for_each(|_| send(&mut world, "More."));
    assert_has(world.refusal(steer("More.")), "50 times");
}
