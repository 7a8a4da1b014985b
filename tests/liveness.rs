//! Several real processes, which are killed, frozen, woken and drained.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::serve::get;
use crate::support::{World, alive, assert_has, id, step, until};

const QUICK: &str = "[colony]\nlease = '2s'\n";
const OTHERS: [&str; 2] = ["--groups", "engine,field,edge"];
const AGENTS: [&str; 2] = ["--groups", "agents"];
/// Only the artist's first session is held, and that session writes another text.
const ARTIST: &str =
    r#"if mkdir "$here/first" 2>/dev/null; then hold artist; echo late >work.txt; say done; else plain; fi"#;

#[test]
fn a_frozen_workers_step_moves_and_on_waking_its_agent_is_ended_or_its_result_refused() {
    for finishes in [false, true] {
        let world = World::new(&format!("{QUICK}[limits]\nattempts = 1")).alone();
        world.script("artist", ARTIST);
        let (_others, frozen) = (world.serve(&OTHERS), world.serve(&AGENTS));
        let (run, agent) = (world.start(), world.held("artist"));
        assert_has(&world.worker(&frozen)["actors"], &format!("run {} implement", id(&run)));
        let _second = world.serve(&AGENTS);
        frozen.signal(Signal::STOP);
        let done = world.json(&["wait", id(&run)], 0);
        if finishes {
            world.release("artist");
            until("the agent has given its result", || !alive(&agent));
        } else {
            until("the worker is reported", || world.stops() == "silent");
            assert!(alive(&agent));
        }
        frozen.signal(Signal::CONT);
        until("its attempt is over", || {
            !alive(&agent) && !world.worker(&frozen)["actors"].to_string().contains("implement")
        });
        until("it is heard again", || world.stops().is_empty());
        let after = world.json(&["show", id(&run)], 0);
        assert_eq!(
            (&after["steps"], &after["commit"], world.file_on(&after, "work.txt")),
            (&done["steps"], &done["commit"], "round 1".into())
        );
        assert_eq!(world.calls(), "artist-1 artist-1");
    }
}

#[test]
fn a_machine_that_slept_costs_no_attempt() {
    let world = World::new(&format!("{QUICK}[limits]\nattempts = 1\nworker_losses = 1")).alone();
    // The agent fails, as it would if its connection had dropped during the sleep.
    world.script("artist", &ARTIST.replace("say done", "exit 1"));
    let (worker, run) = (world.serve(&[]), world.start());
    world.held("artist");
    worker.signal(Signal::STOP);
    // This is the fault itself, and no wait: a freeze of over five seconds counts as sleep. A longer one is as good.
    std::thread::sleep(Duration::from_secs(7));
    world.release("artist");
    worker.signal(Signal::CONT);
    assert_has(&step(&world.json(&["wait", id(&run)], 0), "implement")["failures"], "the machine was asleep");
}

#[test]
fn sigterm_lets_a_step_finish_or_hands_it_back_and_takes_no_other() {
    for (drain, calls) in [("1h", "artist-1"), ("1s", "artist-1 artist-1")] {
        let world = World::new(&format!("[colony]\ndrain = '{drain}'\n[limits]\nattempts = 1")).reviewed();
        world.script("artist", ARTIST);
        let (_others, mut draining) = (world.serve(&OTHERS), world.serve(&AGENTS));
        let (run, listen) = (world.start(), world.worker(&draining)["listen"].clone());
        world.held("artist");
        draining.signal(Signal::TERM);
        if drain == "1h" {
            until("it is not ready", || get(listen.as_str().unwrap(), "/readyz").1 == "draining\n");
            world.release("artist");
        }
        assert!(draining.0.wait().unwrap().success());
        until("the queue is seen", || world.atta(&["status"]).out.contains("no worker serves it"));
        assert_eq!((world.calls(), world.stops()), ("artist-1".into(), String::new()));
        let _next = world.serve(&AGENTS);
        world.json(&["wait", id(&run)], 0);
        assert_eq!(world.calls(), format!("{calls} critic-1"));
    }
}
