//! When a forge or the broker hangs, commands say what they wait for, and `cancel` and `down` end.

use std::net::TcpListener;

use crate::support::{Running, World, assert_has, id, until};

#[test]
fn a_forge_that_hangs_holds_up_neither_cancel_nor_down() {
    let host = atta_testbed::MockForge::github();
    let world = World::on(&host, "").alone();
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    world.use_forge(&host, &format!("http://{}", silent.local_addr().unwrap()), "");
    world.release("artist");
    world.once(&run, "the artist is done", |run| run["steps"][0]["verdict"] == "done");

    let log = std::fs::File::create(world.path("run.log")).unwrap();
    let _other = Running(world.atta_command(&["run", "../task.md"]).stderr(log).spawn().unwrap());
    let cancelled = world.json(&["cancel", id(&run)], 0);
    assert_eq!(cancelled["waiting_for"]["reason"], "cancelling");
    until("the new run says why it waits", || world.read("run.log").contains("waiting for the edge"));
    assert_eq!(world.atta(&["down"]).exit(0).err, "");
}

#[test]
fn a_frozen_broker_is_named_and_is_stopped() {
    let world = World::new("");
    world.json(&["ls"], 0);
    world.sh("kill -STOP $(cat ../atta/colonies/*/broker/pid)");
    assert_has(world.atta(&["ls"]).err, "waiting for the broker");
    assert_eq!(world.atta(&["down"]).exit(0).err, "");
    world.json(&["ls"], 0);
}
