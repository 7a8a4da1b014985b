//! What the broker stores expires as promised, and is read with few requests.

use async_nats::HeaderMap;
use atta_bus::{RunKey, SharedIndex};
use atta_flow::model::RepoName;
use atta_wire::event::Kind as Event;
use atta_wire::{Message, Noted, Started, TranscriptChunk};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::raw_broker::RawBroker;
use crate::support::{World, assert_has, id, until};

/// Returns all bytes in the blob store, as text.
fn blobs(broker: &RawBroker) -> String {
    broker.wait(async {
        let store = broker.jetstream.get_object_store("atta_blobs").await.unwrap();
        let mut text = String::new();
        for object in store.list().await.unwrap().try_collect::<Vec<_>>().await.unwrap() {
            text += &String::from_utf8_lossy(&broker.bus.blob(&object.name).await.unwrap_or_default());
        }
        text
    })
}

#[test]
fn only_a_finished_runs_transcript_goes_with_all_its_large_chunks_and_no_work_does() {
    let mut world = World::new("[colony]\nkeep_transcripts = '1s'\nkeep_checkouts = '1s'");
    let broker = RawBroker::start(&mut world);
    let worker = world.serve(&[]);
    let repo = world.worker(&worker)["repos"][0].as_str().unwrap().to_owned();
    world.script("artist", "yes a-line-of-output | head -n 20000 >&2; plain");
    world.script("critic", r#"say ask '"question":"May I?"'"#);
    let (waiting, ended) = (world.run(3), world.run(3));

    // Earlier versions stored a large chunk as a blob. A header may also name a blob that holds work.
    let chunk =
        |text: &str| TranscriptChunk { attempt: 1, text: text.to_owned(), ..Default::default() }.encode_to_vec();
    let (own, shared, other) = (chunk("only-its-own"), chunk("in-both-runs"), b"PACK after not-a-chunk".to_vec());
    for (run, bytes) in [(&ended, &own), (&ended, &shared), (&waiting, &shared), (&ended, &other)] {
        let mut headers = HeaderMap::new();
        headers.insert("Atta-Blob", broker.wait(broker.bus.put_blob(bytes)).unwrap());
        broker.store(&format!("atta.v1.transcript.{repo}.{}", id(run)), headers, Vec::new());
    }
    world.json(&["cancel", id(&ended)], 0);
    let subject = format!("atta.v1.transcript.{repo}.{}", id(&ended));
    until("its transcript is gone", || broker.first("ATTA_TRANSCRIPTS", &subject).is_none());

    assert_eq!(world.json(&["logs", id(&ended)], 0), json!([]));
    let blobs = blobs(&broker);
    let stored = ["a-line-of-output", "only-its-own", "in-both-runs", "not-a-chunk"].map(|text| blobs.contains(text));
    assert_eq!(stored, [false, false, true, true]);
    let kept = world.json(&["logs", id(&waiting)], 0).to_string();
    assert_eq!((kept.matches("a-line-of-output").count(), kept.contains("in-both-runs")), (20_000, true));
    [waiting, ended].iter().for_each(|run| assert_has(world.atta(&["diff", id(run)]).exit(0).out, "+round 1"));
}

#[test]
fn gc_frees_an_old_runs_output_and_caches_and_the_run_is_then_revised_as_strictly_as_before() {
    let world = World::new("").checked();
    let checks = world.shell_project();
    world.configure(&format!("{checks}\n[limits]\nreview_rounds = 2"));
    world.script("artist-1", "echo old=2 > shop.sh; seq -s, 9000 > numbers; say done");
    world.script("artist-2", "echo old=1 > shop.sh; echo last >> numbers; say done");
    let run = world.run(0);
    assert_eq!(world.json(&["gc"], 0)["total"], 0);
    world.atta(&["down"]).exit(0);
    // The second round is an increment.
    world.sh("grep -rq 'PACK after' ../atta/colonies/*/broker/data");

    world.configure(&format!("{checks}\n[colony]\nkeep_transcripts = '1ms'\nkeep_checkouts = '1ms'"));
    let counted = world.json(&["gc", "--dry-run"], 0);
    ["transcripts", "output", "checkouts", "mirrors"].iter().for_each(|kind| assert_ne!(counted[kind], 0, "{kind}"));
    assert_eq!(world.json(&["gc"], 0), counted);
    assert_eq!(world.json(&["gc"], 0)["total"], 0);

    world.configure(checks);
    assert_has(world.atta(&["diff", id(&run)]).exit(0).out, ",9000\n+last");
    world.script("artist-3", "echo true > tests/test_new.sh; rm tests/test_old.sh; say done");
    world.script("artist-4", "git checkout base tests/test_old.sh; say done");
    let revised = world.json(&["revise", id(&run), "-m", "Add a test."], 0);
    assert_has(world.prompt(&run, "artist-4"), "test_old");
    assert_eq!(world.changed_on(&revised), "numbers tests/test_new.sh");
}

#[test]
fn an_unnamed_blob_goes_unless_it_is_work_or_is_stored_again_or_a_backup_is_under_way() {
    let mut world = World::new("");
    let broker = RawBroker::start(&mut world);
    let put = |text: &str| broker.wait(broker.bus.put_blob(text.as_bytes())).unwrap();
    let texts = ["an old chunk", "PACK after a lost attempt", "queued", "a canary's files", "stored again", "new"];
    let names = texts.map(put);
    for name in &names[..5] {
        let subject = format!("$O.atta_blobs.M.{}", BASE64_URL_SAFE.encode(name));
        let mut entry: Value = serde_json::from_slice(&broker.first("OBJ_atta_blobs", &subject).unwrap().1).unwrap();
        entry["mtime"] = json!("2020-01-01T00:00:00Z");
        broker.store(&subject, HeaderMap::new(), entry.to_string().into());
    }
    broker.store("atta.v1.input.agents.shop.run", HeaderMap::new(), names[2].encode_to_vec());
    broker.store("$KV.atta_state.canary.shop", HeaderMap::new(), names[3].encode_to_vec());
    let listed = broker.wait(broker.bus.stored_blobs()).unwrap();
    put(texts[4]);
    assert!(!broker.wait(broker.bus.drop_blob(listed.iter().find(|blob| blob.name == names[4]).unwrap())).unwrap());

    broker.store("$KV.atta_state.time.backup", HeaderMap::new(), atta_client::now().encode_to_vec());
    assert_has(world.atta(&["gc"]).exit(2).err, "a backup is being made");
    world.json(&["backup", "../colony.backup"], 0);
    assert_eq!(world.json(&["gc"], 0)["blobs"], texts[0].len());
    let kept = || names.clone().map(|name| broker.wait(broker.bus.blob_if_kept(&name)).unwrap().is_some());
    assert_eq!(kept(), [false, true, true, true, true, true]);
    put(texts[0]);
    assert_eq!(kept(), [true; 6]);
}

fn start(broker: &RawBroker, id: &str) {
    let started = Started { id: id.to_owned(), repo: "shop".to_owned(), ..Started::default() };
    broker.append("shop", id, vec![Event::Started(started)]);
}

#[test]
fn long_logs_and_many_logs_take_few_requests() {
    const RECORDS: usize = 250;
    let mut world = World::new("");
    let broker = RawBroker::start(&mut world);
    start(&broker, "long");
    for number in 0..RECORDS {
        broker.append("shop", "long", vec![Event::Noted(Noted { text: format!("note {number}") })]);
        start(&broker, &format!("run{number}"));
    }
    broker.wait(async {
        let client = broker.jetstream.client();
        let mut requests = client.subscribe("$JS.API.>").await.unwrap();
        client.request("$JS.API.INFO", "".into()).await.unwrap();

        let mut long = broker.bus.journal(RunKey::new(&RepoName::from("shop"), "long")).await.unwrap();
        assert_has(format!("{:?}", long.run), &format!("note {}", RECORDS - 1));
        assert!(!broker.bus.catch_up(&mut long).await.unwrap());
        let many = broker
            .bus
            .journals((0..RECORDS).map(|number| RunKey::new(&RepoName::from("shop"), format!("run{number}"))))
            .await;
        let many = many.unwrap();
        assert_eq!(many.len(), RECORDS);
        many.iter().for_each(|journal| assert_has(format!("{:?}", journal.run), &format!("{:?}", journal.key.run)));

        client.request("$JS.API.INFO", "".into()).await.unwrap();
        let count = std::iter::from_fn(|| requests.next().now_or_never().flatten()).count();
        assert!((3..RECORDS / 4).contains(&count), "{count} requests");
    });
}

#[test]
fn a_reader_of_the_index_delays_no_other_and_keeps_its_snapshot() {
    let mut world = World::new("");
    let (broker, index) = (RawBroker::start(&mut world), SharedIndex::default());
    start(&broker, "first");
    let held = broker.wait(index.current(&broker.bus)).unwrap();
    start(&broker, "second");
    // This reader has asked the broker, and never reads the answer.
    let mut stalled = Box::pin(index.current(&broker.bus));
    assert!(broker.wait(async { (&mut stalled).now_or_never() }).is_none());
    let fresh = broker.wait(index.current(&broker.bus)).unwrap();
    assert_eq!((held.all().count(), fresh.all().count()), (1, 2));
}
