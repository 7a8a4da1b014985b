//! The broker's accounts, as the chart and Compose set them up.

use std::fs::File;

use async_nats::jetstream::{self, Context};
use async_nats::{Client, ConnectOptions};
use atta_wire::{Command, Input, Message, Receipt, command, input};
use bytes::Bytes;
use futures_util::TryStreamExt;
use serde_json::json;

use crate::support::{Running, World, assert_has, id, project, until};

const USERS: [&str; 5] = ["engine", "agents", "field", "edge", "operator"];

fn sign_in(world: &mut World, user: &str) {
    world.set("ATTA_NATS_USER", user);
    world.set("ATTA_NATS_PASSWORD", format!("{user}-password"));
}

/// Starts a broker with the chart's accounts. The world goes on as the operator.
fn broker(world: &mut World) -> (Running, String) {
    USERS.iter().for_each(|user| world.set(&format!("{}_PASSWORD", user.to_uppercase()), format!("{user}-password")));
    let users = project("helm/atta/files/users.conf");
    sign_in(world, "operator");
    world.own_broker_with(&["-c", users.to_str().unwrap(), "-l", "../broker.log"])
}

/// Starts a group as its own user, and does not wait for it. Its log is `GROUP.log`.
fn start(world: &mut World, group: &str) -> Running {
    sign_in(world, group);
    let mut command = world.atta_command(&["serve", "--groups", group]);
    sign_in(world, "operator");
    Running(command.stderr(File::create(world.path(&format!("{group}.log"))).unwrap()).spawn().unwrap())
}

/// Starts a process for each group. The engine comes last, as it may in a fresh cluster.
fn colony(world: &mut World) -> (Vec<Running>, String) {
    let (broker, url) = broker(world);
    let early = ["agents", "field", "edge"];
    let mut processes = Vec::from(early.map(|group| start(world, group)));
    let refusal = world.atta(&["ls"]).exit(2).err;
    assert_has(&refusal, "no engine has created the stream ATTA_LOGS");
    assert_has(&refusal, "atta serve --groups engine");
    until("each group has waited for the engine", || {
        early.iter().all(|group| world.read(&format!("{group}.log")).contains("no engine has created"))
    });
    processes.push(start(world, "engine"));
    until("each group answers", || processes.iter().all(|process| !world.worker(process).is_null()));
    assert_no_violation(world);
    processes.push(broker);
    (processes, url)
}

#[track_caller]
fn assert_no_violation(world: &World) {
    let log = world.read("broker.log");
    assert!(log.contains("Server is ready") && !log.contains("Violation"), "{log}");
}

async fn connect(url: &str, user: &str) -> Client {
    let options = ConnectOptions::with_user_and_password(user.to_owned(), format!("{user}-password"));
    options.custom_inbox_prefix(format!("_INBOX.{user}")).connect(url).await.unwrap()
}

/// Gives every stored subject that has the word `forged` in it.
async fn forged(js: &Context) -> Vec<String> {
    let mut found = Vec::new();
    for name in js.stream_names().try_collect::<Vec<_>>().await.unwrap() {
        let subjects = js.get_stream(name).await.unwrap().info_with_subjects(">").await.unwrap();
        found.extend(subjects.map_ok(|(subject, _)| subject).try_collect::<Vec<_>>().await.unwrap());
    }
    found.retain(|subject| subject.contains("forged"));
    found
}

#[test]
fn a_restore_needs_no_engine_before_it() {
    let mut world = World::new("");
    let _broker = broker(&mut world);
    let backup = project("tests/fixtures/format-1.backup");
    assert_eq!(world.json(&["restore", backup.to_str().unwrap()], 0)["runs"], 2);
    let field = start(&mut world, "field");
    until("a group that creates nothing answers", || !world.worker(&field).is_null());
    assert_no_violation(&world);
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_do_their_work_and_cannot_approve_or_order_even_through_the_brokers_answers() {
    let mut world = World::new("[checks]\ntest = 'test ! -e work.txt || test -s work.txt'").checked();
    let (_processes, url) = colony(&mut world);
    // This file travels in several chunks. The protected path makes the run wait for approval.
    world.put("shop/noise", (0..400_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
    world.commit("Noise");
    world.script("artist", "echo '# more' >>.gitmodules; plain");
    let run = world.run(3);
    assert_eq!(run["reason"], "screen");

    let (agents, operator) = (connect(&url, "agents").await, connect(&url, "operator").await);
    let approve = Command { halt: 1, action: Some(command::Action::Approve(Default::default())), ..Command::default() };
    let approval = Bytes::from(Input { kind: Some(input::Kind::Command(approve)) }.encode_to_vec());
    agents.request("$KV.atta_leases.bait", approval.clone()).await.unwrap();
    let bait = "$JS.API.DIRECT.GET.KV_atta_leases.$KV.atta_leases.bait";
    assert_eq!(agents.request(bait, Bytes::new()).await.unwrap().payload, approval);
    let repo = run["repo"].as_str().unwrap();
    let approving = |source: &str| format!("atta.v1.input.{source}.{repo}.{}", id(&run));
    for target in [
        &approving("operator"),
        &approving("edge"),
        "atta.v1.log.shop.forged",
        "atta.v1.work.nowhere.stable.effects.shop.forged.1",
        "$KV.atta_state.limits.forged",
        "$JS.API.STREAM.DELETE.ATTA_LOGS",
    ] {
        agents.publish(target.to_owned(), approval.clone()).await.unwrap();
        agents.publish_with_reply(bait, target.to_owned(), Bytes::new()).await.unwrap();
    }
    agents.publish(approving("agents"), approval.clone()).await.unwrap();
    for stream in ["ATTA_WORK", "KV_atta_leases", "OBJ_atta_blobs"] {
        let pushing = json!({"stream_name": stream, "config": {"deliver_subject": approving("operator")}}).to_string();
        for form in ["CREATE.STREAM", "CREATE.STREAM.name", "DURABLE.CREATE.STREAM.name"] {
            let subject = format!("$JS.API.CONSUMER.{}", form.replace("STREAM", stream));
            let refusal = agents.request(subject, pushing.clone().into()).await.unwrap_err();
            assert_eq!(refusal.kind(), async_nats::RequestErrorKind::NoResponders);
        }
    }
    for subject in [
        "atta.v1.console",
        &format!("atta.v1.query.any.{repo}"),
        "$JS.ACK.ATTA_INPUTS.conductor.1.1.1.1.0",
        &format!("atta.v1.input.agents.x@{}", approving("operator")),
    ] {
        let refusal = agents.request(subject.to_owned(), Bytes::new()).await.unwrap_err();
        assert_eq!(refusal.kind(), async_nats::RequestErrorKind::NoResponders);
    }
    for lane in ["default~stable~>~", "other~stable~effects~"] {
        let reply = agents.request("atta.v1.lane", lane.into()).await.unwrap();
        assert!(Receipt::decode(reply.payload).unwrap().refusal.is_some());
    }
    let mut unreadable = async_nats::HeaderMap::new();
    unreadable.insert("Atta-Blob", "missing");
    agents.request_with_headers(approving("agents"), unreadable, Bytes::new()).await.unwrap();
    until("what cannot be read is set aside", || world.stops() == "set_aside");
    assert_eq!(forged(&jetstream::new(operator.clone())).await, [""; 0]);
    assert_eq!(world.json(&["wait", id(&run)], 3)["reason"], "screen");

    // The same request from inside the colony's account does approve, so the test can fail.
    operator.publish_with_reply(bait, approving("operator"), Bytes::new()).await.unwrap();
    until("the run is done", || world.json(&["show", id(&run)], 0)["state"] == "done");
    let work = jetstream::new(operator).get_stream("ATTA_WORK").await.unwrap();
    assert_eq!(work.cached_info().state.messages, 0, "the agents' acknowledgements did not arrive");
    assert_no_violation(&world);
    for subject in ["_INBOX.operator.>", "atta.v1.console", "atta.v1.query.>"] {
        let _listening = agents.subscribe(subject).await.unwrap();
        let refusal = format!("Subject \"{subject}\"");
        until("the broker refuses the subscription", || {
            world
                .read("broker.log")
                .lines()
                .any(|line| line.contains("Subscription Violation") && line.contains(&refusal))
        });
    }
}
