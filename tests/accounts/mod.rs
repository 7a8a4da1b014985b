//! The broker's accounts, as the chart and Compose set them up.

mod chart;
mod taken;
mod users;

use self::users::{assert_no_violation, broker, start};
use crate::support::{World, assert_has, id, project, until};

#[test]
fn a_restore_needs_no_engine_before_it() {
    let mut world = World::new("");
    let _broker = broker(&mut world, &project("helm/atta/files/users.conf"));
    let backup = project("tests/fixtures/format-1.backup");
    assert_eq!(world.json(&["restore", backup.to_str().unwrap()], 0)["runs"], 2);
    let field = start(&mut world, "field", &[]);
    until("a group that creates nothing answers", || !world.worker(&field).is_null());
    assert_no_violation(&world);
}

#[test]
fn the_groups_of_compose_start_in_any_order_and_finish_a_run() {
    let mut world = World::new("").alone();
    let _broker = broker(&mut world, &project("helm/atta/files/users.conf"));
    let early = ["agents", "field", "edge"];
    let mut processes = Vec::from(early.map(|group| start(&mut world, group, &[])));
    let refusal = world.atta(&["ls"]).exit(2).err;
    assert_has(&refusal, "no engine has created the stream ATTA_LOGS");
    assert_has(&refusal, "atta serve --groups engine");
    until("each group has waited for the engine", || {
        early.iter().all(|group| world.read(&format!("{group}.log")).contains("no engine has created"))
    });
    processes.push(start(&mut world, "engine", &[]));
    until("each group answers", || processes.iter().all(|process| !world.worker(process).is_null()));

    // The step's lease and report reach the broker through another engine than the one that gave out the order.
    world.script("artist", "hold work; plain");
    let run = world.start();
    world.held("work");
    drop(processes.pop());
    processes.push(start(&mut world, "engine", &[]));
    world.release("work");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1");
    assert_no_violation(&world);
}

#[test]
fn pools_may_still_share_the_account_of_an_earlier_users_conf() {
    let mut world = World::new("pool = 'node'").alone();
    let _broker = broker(&mut world, &project("tests/fixtures/shared-agents-account.conf"));
    let _processes = [("engine", &[][..]), ("edge", &[]), ("agents", &["--pool", "node"])]
        .map(|(user, flags)| start(&mut world, user, flags));
    world.run(0);
}
