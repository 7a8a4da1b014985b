//! What the rollback of a canary does to its runs.

use crate::harness::*;

fn roll_back() -> Sweep {
    Sweep { roll_back: true, ..Sweep::default() }
}

#[test]
fn the_step_under_way_starts_again_under_stable_and_its_late_result_is_not_taken() {
    let mut world = Setup::new("relay", "limits.attempts = 1").with(on_canary).start();
    let order = world.play_until("artist-1");
    assert_eq!([&order.track, &order.release], ["canary", "canary"]);
    let run = world.sweep(roll_back());
    assert_eq!([&run["state"], &run["track"], &run["release"]], ["done", "stable", "stable"]);
    assert_eq!(world.calls(), "director-1 curator-1 artist-2 critic-1 editor-1");

    let (sender, late) = answer_to(&order, world.carry_out(&order));
    world.deliver(sender, &late).unwrap();
    let after = world.play();
    assert_eq!((&after["commit"], &after["usage"]["total"]["usd"]), (&run["commit"], &json!(6.0)));
}

#[test]
fn a_waiting_run_moves_to_stable_only_once_it_continues() {
    let mut world = Setup::new("relay", "").with(on_canary).start();
    world.script("director-1", asks("Which?"));
    let waiting = world.play();
    assert_eq!(world.sweep(roll_back()), waiting);
    let command = world.command(answer("That."));
    world.deliver(Sender::Operator, &command).unwrap();
    let run = world.sweep(roll_back());
    assert_eq!([&run["state"], &run["track"]], ["done", "stable"]);
    assert_has(world.prompt("editor-1"), "That.");
}
