//! The limits on money and on sessions. A session costs one dollar, unless a test says otherwise.

use crate::harness::*;

#[test]
fn run_usd_counts_failed_attempts_and_only_more_money_clears_it() {
    let mut world = World::new("relay", "limits.run_usd = 2.5");
    world.script("curator", Failure::new(FailureKind::Crash, ""));
    let spent = |run: Value| (run["reason"].clone(), run["usage"]["total"]["usd"].clone());
    assert_eq!(spent(world.play()), (json!("run_usd"), json!(3.0)));
    assert_eq!(world.calls(), "director-1 curator-1 curator-1");
    world.script("curator", Value::Null);
    assert_eq!(spent(world.tell(resume(""))), (json!("run_usd"), json!(3.0)));
    assert_eq!(spent(world.tell(add_usd(1.0))), (json!("run_usd"), json!(4.0)));
    world.colony.limits.run_usd = 20.0;
    assert_eq!(spent(world.tell(resume(""))), (json!("completed"), json!(7.0)));
}

#[test]
fn day_usd_counts_other_runs_and_the_run_continues_when_the_stop_clears() {
    let mut world = World::new("relay", "limits.day_usd = 6");
    world.colony.others_usd = 5.0;
    let run = world.play();
    assert_eq!([&run["state"], &run["reason"]], ["stopped", "day_usd"]);
    assert_eq!(run["usage"]["total"]["usd"], 1.0);
    world.colony.others_usd = 0.0;
    assert_eq!(world.wait(1)["state"], "stopped");
    assert_eq!(world.sweep(Sweep { lifted: true, ..Sweep::default() })["state"], "done");
}

#[test]
fn colony_day_usd_counts_other_repositories_and_is_never_below_a_repositorys_own_default() {
    let mut world = World::new("relay", "");
    (world.colony.others_usd, world.colony.other_repos_usd) = (9.0, 290.0);
    let run = world.play();
    assert_eq!((&run["reason"], &run["usage"]["total"]["usd"]), (&json!("colony_day_usd"), &json!(1.0)));
    world.colony.other_repos_usd = 0.0;
    assert_eq!(world.sweep(Sweep { lifted: true, ..Sweep::default() })["state"], "done");
    assert_eq!(World::new("relay", "limits.day_usd = 900").colony.limits.colony_day_usd, Some(900.0));
}

#[test]
fn a_subscription_is_shown_and_stops_nothing() {
    let mut world =
        World::new("relay", "limits.day_usd = 6\nagents.default = { kind = 'claude', billing = 'subscription' }");
    world.colony.others_usd = 6.0;
    let run = world.play();
    assert_eq!((&run["state"], &run["usage"]["total"]["notional_usd"]), (&json!("done"), &json!(5.0)));
}

#[test]
fn sessions_are_capped_even_when_nobody_knows_their_price() {
    for (limit, reason) in [("limits.run_steps = 2", "run_steps"), ("limits.day_steps = 2", "day_steps")] {
        let mut world = World::new("relay", limit);
        ["director", "curator"]
            .into_iter()
            .for_each(|role| world.script(role, Session { usd: None, ..Session::default() }));
        let run = world.play();
        assert_eq!([&run["state"], &run["reason"]], ["stopped", reason]);
        assert_eq!(world.calls(), "director-1 curator-1");
    }
}
