//! The broker loses its store.

use std::process::Stdio;

use atta_testbed::MockForge;
use serde_json::json;

use super::{colony, hook, listen};
use crate::support::serve::get;
use crate::support::{Running, World, assert_has, nats_server, until};

/// Starts a broker with an empty store at the same address.
pub(super) fn lose_store(world: &World, broker: Running) -> Running {
    drop(broker);
    std::fs::remove_dir_all(world.path("js")).unwrap();
    let (_, url) = world.env.iter().find(|(name, _)| name == "ATTA_NATS_URL").unwrap();
    let arguments = ["-js", "-sd", "../js", "-a", "127.0.0.1", "-p", url.rsplit(':').next().unwrap()];
    Running(world.command(nats_server(), &arguments).stderr(Stdio::null()).spawn().unwrap())
}

pub(super) fn until_held(world: &World) {
    until("the loss is a stop", || world.atta(&["status"]).out.contains("state_lost"));
}

#[test]
fn a_lost_store_holds_all_writes_until_a_person_decides() {
    let (shop, money) = (MockForge::github(), MockForge::gitlab());
    let (world, broker) = colony([&shop, &money], "integrator.enabled = false", "");
    let worker = world.serve(&[]);
    let deposit = json!({"scope": "file", "location": "a.py", "worker": "w", "strength": 4});
    assert_eq!(hook(&listen(&world, &worker), "deposit?repo=shop", &deposit).0, 200);
    until("the worker has seen it", || world.sh("cat ../atta/colonies/*/seen-* || true").contains(r#""deposits":1"#));

    let _broker = lose_store(&world, broker);
    until_held(&world);
    let address = listen(&world, &worker);
    assert_has(get(&address, "/readyz").1, "state is lost");
    assert_has(get(&address, "/metrics").1, "atta_state_lost 1");
    assert_eq!(hook(&address, "deposit?repo=shop", &deposit).0, 503);
    assert_has(world.atta(&["backup", "../empty"]).exit(2).err, "lost its state");
    assert_eq!(world.json(&["unpause"], 0)["paused"], true);

    world.atta(&["unpause", "--afresh"]).exit(0);
    until("the worker goes on", || get(&address, "/readyz").1 == "ok\n");
    assert_eq!((world.stops().as_str(), hook(&address, "deposit?repo=shop", &deposit).0), ("", 200));
}
