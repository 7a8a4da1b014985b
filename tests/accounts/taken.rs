//! What someone who has taken an agent's pod can do with its broker password.

use async_nats::{Client, ConnectOptions, HeaderMap, jetstream};
use atta_wire::clerk_answer::Offer;
use atta_wire::clerk_request::{Kind, Lane, Nothing, Renew, Write};
use atta_wire::{
    ClerkAnswer, ClerkRequest, Command, Failure, FailureKind, Fetch, Input, Message, Packed, Pause, Presence, Query,
    QueryResult, Report, TranscriptChunk, command, digest, input, query,
};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use serde_json::json;

use super::chart;
use super::users::{assert_no_violation, start};
use crate::support::{World, assert_has, id, until};

const KEY: &str = "0123456789abcdef0123456789abcdef";
const CONFIG: &str = r#"[checks]
test = 'test ! -e work.txt || test -s work.txt'
[roles.critic]
pool = 'node'
[observers.cover]
run = 'printf "SF:README.md\nDA:1,0\nDA:2,0\nDA:3,0\nDA:4,0\nDA:5,0\nDA:6,0\nDA:7,0\nDA:8,0\nDA:9,0\nDA:10,0\nend_of_record\n" >lcov.info'
file = 'lcov.info'"#;

struct User(Client);

impl User {
    async fn connect(world: &World, url: &str, user: &str) -> Self {
        let options = ConnectOptions::with_user_and_password(user.to_owned(), format!("{user}-password"));
        let options = options.custom_inbox_prefix(format!("_INBOX.{user}"));
        Self(options.add_root_certificates(world.path("tls/ca.crt")).connect(url).await.unwrap())
    }

    async fn sealed<M: Message + Default>(&self, subject: &str, request: &impl Message) -> M {
        let mut headers = HeaderMap::new();
        headers.insert("Atta-Answer-Key", KEY);
        let reply = self.0.request_with_headers(subject.to_owned(), headers, request.encode_to_vec().into()).await;
        let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, KEY.as_bytes()).unwrap());
        let mut bytes = reply.unwrap().payload.to_vec();
        M::decode(&*key.open_in_place(Nonce::assume_unique_for_key([0; 12]), Aad::empty(), &mut bytes).unwrap())
            .unwrap()
    }

    async fn ask<M: Message + Default>(&self, kind: Kind, permit: &[u8], body: &[u8]) -> Result<M, String> {
        let request = ClerkRequest { kind: Some(kind), permit: permit.into(), body: body.into(), parts: Vec::new() };
        let ClerkAnswer { body, error, .. } = self.sealed("atta.v1.pool.clerk", &request).await;
        if error.is_empty() { Ok(M::decode(body.as_slice()).unwrap()) } else { Err(error) }
    }

    async fn fetch(&self, repo: &str, permit: &[u8], kind: query::Kind) -> QueryResult {
        let query = Query { kind: Some(kind), permit: permit.into() };
        let answer: Packed = self.sealed(&format!("atta.v1.pool.fetch.{repo}"), &query).await;
        QueryResult::decode(answer.payload.as_slice()).unwrap()
    }
}

fn lane(track: &str, name: &str) -> Lane {
    Lane { track: track.to_owned(), name: name.to_owned(), repo: "shop".to_owned() }
}

fn approval() -> Vec<u8> {
    let approve = Command { halt: 1, action: Some(command::Action::Approve(Default::default())), ..Command::default() };
    Input { kind: Some(input::Kind::Command(approve)) }.encode_to_vec()
}

/// Returns every stored subject, with its stream.
async fn stored(operator: &User) -> Vec<String> {
    let (js, mut found) = (jetstream::new(operator.0.clone()), Vec::new());
    for name in js.stream_names().try_collect::<Vec<_>>().await.unwrap() {
        let subjects = js.get_stream(&name).await.unwrap().info_with_subjects(">").await.unwrap();
        found
            .extend(subjects.map_ok(|(subject, _)| format!("{name} {subject}")).try_collect::<Vec<_>>().await.unwrap());
    }
    found
}

/// The default pool's order waits, and the pool `node` has none.
async fn it_gets_no_order_of_another_pool(node: &User) {
    for name in ["checks", "agent-default"] {
        for kind in [Kind::Pull(lane("stable", name)), Kind::TakeOutOfOrder(lane("stable", name))] {
            assert_eq!(node.ask(kind, &[], &[]).await, Ok(Offer::default()));
        }
    }
    for (track, name) in [("stable", "effects"), ("*", "checks"), ("stable", ">"), ("stable", "agent-*")] {
        assert_has(node.ask::<()>(Kind::Pull(lane(track, name)), &[], &[]).await.unwrap_err(), "no lane");
    }
}

/// Takes the critic's order, which is its pool's, and tries to use that for more. It then gives the attempt up.
async fn its_permit_is_for_one_attempt(node: &User, default: &User, operator: &User, base: &str) {
    let mut offer = Offer::default();
    while offer.permit.is_empty() {
        offer = node.ask(Kind::Pull(lane("stable", "agent-default")), &[], &[]).await.unwrap();
    }
    let claim = |name: &str| node.ask::<Vec<u8>>(Kind::Claim(name.to_owned()), &offer.permit, &[]);
    let held = claim("first").await.unwrap();
    assert_eq!((claim("first").await, claim("second").await), (Ok(held.clone()), Ok(Vec::new())));
    let own: u32 = offer.subject.rsplit('.').next().unwrap().parse().unwrap();
    let report = |attempt| {
        let lost = Report::failed(attempt, Failure::new(FailureKind::Lost, "given up"));
        Input { kind: Some(input::Kind::Report(lost)) }.encode_to_vec()
    };
    let mut changed = atta_wire::Permit::decode(&held[32..]).unwrap();
    changed.attempt -= 1;
    let changed = [&held[..32], &changed.encode_to_vec()].concat();
    let (renew, send) = (|| Kind::Renew(Renew::default()), || Kind::Report(Nothing {}));
    let put = |key: &str| Kind::PutKey(Write { key: key.to_owned(), revision: None });
    let pause = |pool: &str| Pause { pool: pool.into(), agent: "other".into(), ..Pause::default() }.encode_to_vec();
    let chunk = TranscriptChunk { attempt: own - 1, text: "forged".into(), ..Default::default() }.encode_to_vec();
    for (user, kind, permit, body, refusal) in [
        (node, renew(), &[][..], vec![], "needs a permit"),
        (node, renew(), &offer.permit, vec![], "needs a permit"),
        (node, Kind::Reserve(Nothing {}), &offer.permit, vec![], "needs a permit"),
        (node, renew(), &changed, vec![], "not valid"),
        (default, renew(), &held, vec![], "another pool"),
        (default, Kind::Ack(Nothing {}), &offer.permit, vec![], "another pool"),
        (node, send(), &offer.permit, report(own), "needs a permit"),
        (node, send(), &held, report(own - 1), "another attempt"),
        (node, send(), &held, approval(), "only reports"),
        (node, Kind::Transcript(Nothing {}), &held, chunk, "another attempt"),
        (node, Kind::Deposit(Nothing {}), &held, vec![], "only an observer"),
        (node, Kind::GetKey("permits".into()), &held, vec![], "may not"),
        (node, Kind::DeleteKey("stops".into()), &held, vec![], "may not"),
        (node, Kind::DeleteKey("baseline.shop.hosts".into()), &held, vec![], "may not"),
        (node, put("baseline.shop.hosts"), &held, vec![], "may not remove"),
        (node, put("pause.node.other"), &[], pause("node"), "needs a permit"),
        (node, put("limits.shop"), &held, vec![], "may not"),
        (node, put("pause.default.other"), &held, pause("default"), "may not"),
        (node, put("pause.node.other"), &held, pause("default"), "another pause"),
    ] {
        assert_has(user.ask::<()>(kind, permit, &body).await.unwrap_err(), refusal);
    }
    assert_eq!(node.ask(renew(), &held, &[]).await, Ok(true));
    assert_eq!(node.ask(Kind::PutBlob(Nothing {}), &held, b"bytes").await, Ok(digest("bytes")));
    let fetch = || query::Kind::Fetch(Fetch { commit: base.to_owned(), ..Fetch::default() });
    assert!(node.fetch("shop", &held, fetch()).await.kind.is_some());
    assert_has(node.fetch("shop", &[], fetch()).await.error, "needs a permit");
    assert_has(node.fetch("shop", &offer.permit, fetch()).await.error, "not for this repository");
    assert_has(node.fetch("shop", &held, query::Kind::Refresh(Default::default())).await.error, "kind of query");
    let refusal = 'filling: {
        for number in 0..1000 {
            if let Err(refusal) = node.ask::<u64>(put(&format!("baseline.shop.k{number}")), &held, b"x").await {
                break 'filling refusal;
            }
        }
        panic!("it may fill the broker");
    };
    assert_has(refusal, "may store at most");
    node.ask::<()>(Kind::Ack(Nothing {}), &offer.permit, &[]).await.unwrap();
    node.ask::<()>(send(), &held, &report(own)).await.unwrap();
    assert_eq!(node.ask(Kind::Reserve(Nothing {}), &held, &[]).await, Ok(atta_wire::Grant::default()));

    // The lease now says that it was last renewed long ago.
    let leases = jetstream::new(operator.0.clone()).get_key_value("atta_leases").await.unwrap();
    let key = offer.subject.splitn(7, '.').last().unwrap();
    let lease = atta_wire::Lease::decode(leases.get(key).await.unwrap().unwrap()).unwrap();
    leases.put(key, atta_wire::Lease { renewed_at: 1, ..lease }.encode_to_vec().into()).await.unwrap();
    assert_eq!(node.ask(renew(), &held, &[]).await, Ok(false));
    for kind in [Kind::PutBlob(Nothing {}), Kind::Transcript(Nothing {}), Kind::Deposit(Nothing {})] {
        assert_has(node.ask::<()>(kind, &held, &[]).await.unwrap_err(), "expired");
    }
    assert_has(node.ask::<()>(put("baseline.shop.hosts"), &held, &[]).await.unwrap_err(), "expired");
    assert_has(node.fetch("shop", &held, fetch()).await.error, "expired");
}

/// Publishes to the colony's subjects, directly and by having answers sent there.
async fn it_reaches_no_subject_of_the_colony(world: &World, node: &User, approving: &str) {
    let mut headers = HeaderMap::new();
    headers.insert("Nats-Rollup", "all");
    headers.insert("Atta-Answer-Key", KEY);
    let hello = Bytes::from(ClerkRequest { kind: Some(Kind::Hello(Nothing {})), ..Default::default() }.encode_to_vec());
    for target in [
        approving,
        "atta.v1.input.agents.shop.forged",
        "atta.v1.log.shop.forged",
        "atta.v1.work.default.stable.effects.shop.forged.1",
        "atta.v1.transcript.shop.forged",
        "atta.v1.deposit.forged",
        "atta.v1.pools.default.clerk",
        "atta.v1.console",
        "$KV.atta_state.limits.forged",
        "$KV.atta_leases.shop.forged.1",
        "$O.atta_blobs.M.forged",
        "$JS.API.STREAM.DELETE.ATTA_LOGS",
        "$JS.API.STREAM.PURGE.OBJ_atta_blobs",
        "$JS.API.DIRECT.GET.KV_atta_state",
        "$JS.API.CONSUMER.CREATE.ATTA_WORK",
        "$JS.API.CONSUMER.DELETE.ATTA_INPUTS.conductor",
        "$JS.API.CONSUMER.MSG.NEXT.ATTA_WORK.default~stable~checks~",
        "_INBOX.agents-node.sibling",
    ] {
        let (client, target) = (&node.0, target.to_owned());
        client.publish_with_headers(target.clone(), headers.clone(), approval().into()).await.unwrap();
        for service in ["atta.v1.pool.clerk", "atta.v1.edge.any"] {
            client
                .publish_with_reply_and_headers(service, target.clone(), headers.clone(), hello.clone())
                .await
                .unwrap();
        }
        refused(world, "Publish", &target);
    }
    node.0.publish("$JS.ACK.ATTA_WORK.default~stable~checks~.1.1.1.1.0", Bytes::new()).await.unwrap();
    refused(world, "Publish", "$JS.ACK.ATTA_WORK.default~stable~checks~.1.1.1.1.0");
    for subject in ["_INBOX.operator.>", "_INBOX.agents.>", "atta.v1.pool.clerk", "atta.v1.>", ">"] {
        let _listening = node.0.subscribe(subject).await.unwrap();
        refused(world, "Subscription", subject);
    }
}

fn refused(world: &World, act: &str, subject: &str) {
    let (act, subject) = (format!("{act} Violation"), format!("Subject \"{subject}\""));
    until(&subject, || world.read("broker.log").lines().any(|line| line.contains(&act) && line.contains(&subject)));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_pool_does_its_job_over_tls_and_a_taken_one_can_do_nothing_else() {
    let mut world = World::new(CONFIG).reviewed();
    let Some((_broker, url)) = chart::broker(&mut world) else { return };
    let mut workers = Vec::from(["engine", "field", "edge"].map(|group| start(&mut world, group, &[])));
    workers.iter().for_each(|process| drop(world.worker(process)));
    let untrusting = world.atta_command(&["ls"]).env("ATTA_NATS_CA", "").output().unwrap();
    assert_has(String::from_utf8_lossy(&untrusting.stderr), "certificate");
    let (default, node, operator) = (
        User::connect(&world, &url, "agents").await,
        User::connect(&world, &url, "agents-node").await,
        User::connect(&world, &url, "operator").await,
    );
    // The base and the artist's file each travel in several parts. The size of the file makes the run wait.
    world.put("shop/noise", (0..700_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
    world.commit("Noise");
    world.script("artist", "head -c 1200000 /dev/urandom >large.bin; plain");
    let run = world.start();
    until("an order waits", || world.json(&["status"], 0)["queues"].to_string().contains("default/stable"));
    it_gets_no_order_of_another_pool(&node).await;

    let mut overheard = default.0.subscribe("_INBOX.agents.>").await.unwrap();
    workers.push(start(&mut world, "agents", &[]));
    until("the critic's order waits", || world.json(&["status"], 0)["queues"].to_string().contains("node/stable"));
    let heard: Vec<_> = std::iter::from_fn(|| overheard.next().now_or_never().flatten()).collect();
    let names_the_run = |payload: &[u8]| String::from_utf8_lossy(payload).contains(id(&run));
    assert!(heard.len() > 10 && !heard.iter().any(|answer| names_the_run(&answer.payload)));
    drop(overheard);
    its_permit_is_for_one_attempt(&node, &default, &operator, run["base_commit"].as_str().unwrap()).await;
    workers.push(start(&mut world, "agents-node", &["--pool", "node"]));
    assert_eq!(world.json(&["wait", id(&run)], 3)["reason"], "screen");
    assert_has(world.atta(&["logs", id(&run)]).out, "critic says done");
    world.json(&["observe", "cover"], 0);
    assert_eq!(world.json(&["field"], 0)[0]["location"], "README.md");
    assert_no_violation(&world);

    let (groups, repos) = (vec!["edge".to_owned()], vec!["shop".to_owned()]);
    let claims = Presence {
        worker: "w".into(),
        pool: "default".into(),
        groups,
        repos,
        low_disk: "Full".into(),
        lease_millis: 60_000,
        ..Default::default()
    };
    node.0.publish("atta.v1.pool.heartbeat", claims.encode_to_vec().into()).await.unwrap();
    let state = jetstream::new(operator.0.clone()).get_key_value("atta_state").await.unwrap();
    let mut changes = state.watch_with_history("stops").await.unwrap();
    let stop = loop {
        let stops = atta_wire::Stops::decode(changes.next().await.unwrap().unwrap().value).unwrap().stops;
        if let Some(stop) = stops.into_iter().find(|stop| stop.reason == "low_disk") {
            break stop;
        }
    };
    assert_eq!((stop.subject.as_str(), stop.holds), ("node", false));
    let status = world.json(&["status"], 0);
    let shown = status["workers"].as_array().unwrap().iter().find(|worker| worker["id"] == "node.w").unwrap();
    assert_eq!(json!([shown["pool"], shown["groups"], shown["repos"]]), json!(["node", ["agents"], []]));

    let (before, approving) = (stored(&operator).await, format!("atta.v1.input.operator.shop.{}", id(&run)));
    let mut arrived = operator.0.subscribe(approving.clone()).await.unwrap();
    operator.0.flush().await.unwrap();
    it_reaches_no_subject_of_the_colony(&world, &node, &approving).await;
    let after = stored(&operator).await;
    let lasting = |subject: &&String| subject.starts_with("ATTA_LOGS") || subject.contains("_atta_");
    assert!(before.iter().filter(lasting).all(|subject| after.contains(subject)), "{before:?} {after:?}");
    assert!(!after.iter().any(|subject| subject.contains("forged")), "{after:?}");
    assert!(arrived.next().now_or_never().is_none());

    // From inside the colony's account, an answer does arrive there, and the same approval counts.
    operator.0.publish_with_reply("$JS.API.INFO", approving.clone(), Bytes::new()).await.unwrap();
    arrived.next().await.unwrap();
    operator.0.publish(approving, approval().into()).await.unwrap();
    until("the run is done", || world.json(&["show", id(&run)], 0)["state"] == "done");
    assert_eq!(world.git(&["cat-file", "-s", &format!("{}:large.bin", crate::support::branch(&run))]), "1200000");
}
