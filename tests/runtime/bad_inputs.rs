//! An input that the engine cannot handle is set aside with a stop, blocks nothing else, and is not lost.

use async_nats::HeaderMap;
use atta_wire::event::Kind as Event;
use atta_wire::{Message, Record, Redirected, ReleaseFile, ReleaseFiles, Started, digest};
use serde_json::{Value, json};

use super::raw_broker::RawBroker;
use crate::support::{World, assert_has, id, until};

const GARBAGE: &[u8] = b"\xff\xff\xff not protobuf";
const ASKS: &str = r#"say ask '"question":"May I?"'"#;

/// Returns the stop whose subject is `run`, or null.
fn stop_of(world: &World, run: &str) -> Value {
    let status = world.json(&["status"], 0);
    status["stops"].as_array().unwrap().iter().find(|stop| stop["subject"] == run).cloned().unwrap_or_default()
}

fn started(broker: &RawBroker, run: &Value) -> Started {
    let (_, first) = broker.first("ATTA_LOGS", &format!("atta.v1.log.*.{}", id(run))).unwrap();
    match Record::decode(first.as_slice()).unwrap().events.remove(0).kind {
        Some(Event::Started(started)) => started,
        other => panic!("a log begins with {other:?}"),
    }
}

/// Writes the log of a new run that is like `model`, and stands before `step`.
fn forge_run(broker: &RawBroker, model: &Started, id: &str, release: &str, step: &str, at: i64) {
    let (release, branch) = (release.to_owned(), format!("atta/{id}"));
    let started = Started { id: id.to_owned(), release, branch, ..model.clone() };
    let events = vec![Event::Started(started), Event::Redirected(Redirected { step: step.to_owned() })];
    broker.append_at(at, &model.repo, id, events);
    sweep(broker, &model.repo, id);
}

/// Sends an input that makes the engine advance the run.
fn sweep(broker: &RawBroker, repo: &str, id: &str) {
    let sweep = atta_wire::Sweep { pool: "other".to_owned(), ..Default::default() };
    let input = atta_wire::Input { kind: Some(atta_wire::input::Kind::Sweep(sweep)) };
    broker.store(&format!("atta.v1.input.engine.{repo}.{id}"), HeaderMap::new(), input.encode_to_vec());
}

#[test]
fn each_kind_of_bad_input_gets_a_stop_blocks_no_other_run_and_can_be_cancelled() {
    let mut world = World::new("");
    let broker = RawBroker::start(&mut world);
    let worker = world.serve(&[]);
    world.script("director", ASKS);
    let (undecodable, damaged) = (world.run(3), world.run(3));
    let model = started(&broker, &damaged);
    let repo = &model.repo;

    let file = ReleaseFile { path: "atta.toml".to_owned(), text: "[from_the_future]".to_owned(), ..Default::default() };
    let future = broker.wait(broker.bus.put_blob(&ReleaseFiles { files: vec![file] }.encode_to_vec())).unwrap();
    forge_run(&broker, &model, "future", &future, "design", atta_client::now());
    for subject in [
        format!("input.agents.{repo}.{}", id(&undecodable)),
        format!("input.agents.{repo}.nobody"),
        format!("log.{repo}.{}", id(&damaged)),
        format!("log.{repo}.headless"),
    ] {
        broker.store(&format!("atta.v1.{subject}"), HeaderMap::new(), GARBAGE.to_vec());
    }
    let causes = [
        (id(&undecodable), "failed to decode"),
        (id(&damaged), "is damaged"),
        ("headless", "is damaged"),
        ("future", "from_the_future"),
        ("panics", "panicked"),
    ];
    // A damaged log does not hide the other runs.
    world.json(&["stats"], 0);
    // This run fails at once, and computing its duration then overflows, which panics in a test build.
    forge_run(&broker, &model, "panics", &model.release, "nowhere", i64::MIN);
    until("each input has its stop", || world.stops().split(' ').count() == causes.len() + 1);
    assert_eq!(broker.wait(broker.bus.blob(&digest(GARBAGE))).unwrap(), GARBAGE);
    assert_has(world.atta(&["show", id(&damaged)]).exit(2).err, "atta cancel");

    world.script("director", "plain");
    world.run(0);
    world.json(&["ls"], 0);
    for (run, cause) in causes {
        let stop = stop_of(&world, run);
        assert_eq!((&stop["reason"], &stop["holds"]), (&json!("set_aside"), &json!(false)), "{run}");
        assert_has(&stop["message"], cause);
        assert_eq!(world.json(&["cancel", run], 0)["state"], "cancelled", "{run}");
    }
    assert_eq!(world.stops(), "bad_input");
    world.json(&["unpause"], 0);
    assert_eq!(world.stops(), "");
    // The next bad input does not bring back the one that the person has cleared.
    broker.store(&format!("atta.v1.input.agents.{repo}.somebody"), HeaderMap::new(), GARBAGE.to_vec());
    until("it has its stop", || world.stops() == "bad_input");
    let listed = broker.wait(broker.bus.set_aside(None)).unwrap().inputs;
    assert!(listed.len() == 1 && listed[0].subject.ends_with("somebody"), "{listed:?}");
    assert_has(world.atta(&["resume", id(&damaged)]).exit(2).err, "its log is damaged");
    let actors = world.worker(&worker)["actors"].clone();
    assert!(actors.as_array().unwrap().iter().all(|actor| actor["restarts"] == 0), "{actors}");
}

#[test]
fn an_input_that_was_set_aside_takes_effect_once_its_cause_is_gone() {
    let mut world = World::new("");
    let broker = RawBroker::start(&mut world);
    let _worker = world.serve(&[]);
    world.script("director", ASKS);
    let run = world.run(3);
    let model = started(&broker, &run);

    // The answer travels as a blob, which is missing at first.
    let answer = atta_wire::command::Action::Answer(atta_wire::Answer { text: "Yes, you may.".to_owned() });
    let command = atta_wire::Command { id: "late".to_owned(), halt: 1, action: Some(answer), ..Default::default() };
    let input = atta_wire::Input { kind: Some(atta_wire::input::Kind::Command(command)) }.encode_to_vec();
    let mut headers = HeaderMap::new();
    headers.insert("Atta-Blob", digest(&input));
    broker.store(&format!("atta.v1.input.operator.{}.{}", model.repo, id(&run)), headers, Vec::new());
    until("it is set aside", || world.stops() == "set_aside");

    world.script(
        "director",
        r#"cp "$here/input-$ATTA_RUN-director-$ATTA_ROUND.json" "$here/held-input"; hold director"#,
    );
    broker.wait(broker.bus.put_blob(&input)).unwrap();
    world.json(&["unpause"], 0);
    world.held("director");
    until("its stop is gone", || world.stops().is_empty());
    assert_has(world.read("agent/held-input"), "Yes, you may.");
}
