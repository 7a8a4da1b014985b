//! Failing helpers and blocking calls cost no step.

use std::fs;

use async_nats::HeaderMap;

use super::raw_broker::RawBroker;
use crate::support::serve::get;
use crate::support::{World, assert_has, id, until};

#[test]
fn failing_helpers_end_no_step_and_the_liveness_probe_shows_them() {
    let mut world = World::new("[colony]\nkeep_checkouts = '1s'");
    let broker = RawBroker::start(&mut world);
    world.script("artist", "hold artist; plain");
    let (worker, run) = (world.serve(&[]), world.start());
    world.held("artist");
    let about = world.worker(&worker);
    let (listen, repo) = (about["listen"].as_str().unwrap(), about["repos"][0].as_str().unwrap());
    assert!(get(listen, "/healthz").1.starts_with("ok\n"));

    // One folder has no lock file, and the lock file of another cannot be opened.
    let checkouts = world.sh("find ../atta -maxdepth 5 -name checkouts");
    let checkouts = world.repo.join(checkouts.trim());
    for folder in ["stray", "broken", "broken.lock"] {
        fs::create_dir(checkouts.join(folder)).unwrap();
    }
    broker.store(&format!("$KV.atta_state.canary.{repo}"), HeaderMap::new(), b"\xff".to_vec());
    until("the janitor has done what it can", || {
        !checkouts.join("stray").exists() && world.read("serve.log").contains("checkouts/broken")
    });
    let mut reply = Default::default();
    until("the probe shows the canary's actor", || {
        reply = get(listen, "/healthz");
        reply.1.contains("engine/canary helper restarting")
    });
    assert!(reply.0.contains("200 OK") && reply.1.starts_with("degraded\n"), "{reply:?}");
    for actor in ["agents/janitor helper", "engine/warden helper", "engine/conductor essential"] {
        assert_has(&reply.1, &format!("{actor} running restarts=0"));
    }

    world.release("artist");
    world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 critic-1 editor-1");
}

#[test]
fn a_step_that_blocks_on_a_file_keeps_its_lease() {
    let mut world = World::new("[colony]\nlease = '2s'\n[checks]\nsetup_files = ['~/slow']");
    let broker = RawBroker::start(&mut world);
    // Only the agents' worker has this file, and reading it blocks until the test closes it.
    world.sh("mkdir ../other-home && mkfifo ../other-home/slow");
    let mut agents = world.atta_command(&["serve", "--groups", "agents"]);
    agents.env("HOME", world.path("other-home"));
    let _workers = (world.serve(&["--groups", "engine,edge"]), world.serve_with(agents));
    world.script("director", r#"say ask '"question":"May I?"'"#);
    let run = world.start();
    let pipe = fs::File::options().write(true).open(world.path("other-home/slow")).unwrap();

    let renewals = || broker.first("KV_atta_leases", &format!("$KV.atta_leases.*.{}.1", id(&run))).unwrap().0;
    let blocked_at = renewals();
    // A lease is renewed four times within its length.
    until("the lease has outlasted its length", || renewals() >= blocked_at + 6);
    fs::remove_file(world.path("other-home/slow")).unwrap();
    drop(pipe);
    let waiting = world.json(&["wait", id(&run)], 3);
    assert_eq!((waiting["steps"][0]["failures"].to_string(), world.calls()), ("[]".into(), "director-1".into()));
}
