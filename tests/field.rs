//! The field, from deposits to hot locations.

use std::process::Stdio;

use atta_bus::{Address, Bus};
use atta_field::{Deposit, parse};
use atta_flow::model::RepoName;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Running, World, assert_has, until};

fn shop() -> World {
    let world = World::new("");
    for file in ["src/app/billing.py", "src/app/users.py", "src/app/util.py", "tools/util.py"] {
        world.put(&format!("shop/{file}"), format!("name = '{file}'\n"));
    }
    world.commit("Add the shop");
    std::fs::remove_file(world.path("shop/atta.toml")).unwrap();
    world
}

fn one(scope: &str, location: &str, worker: &str, strength: f64) -> Value {
    json!({"scope": scope, "location": location, "worker": worker, "strength": strength})
}

fn with(mut deposit: Value, more: Value) -> Value {
    deposit.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    deposit
}

fn deposit(world: &World, deposits: &[Value]) {
    world.put("deposits.json", json!(deposits).to_string());
    assert_eq!(world.json(&["deposit", "../deposits.json"], 0)["deposits"], deposits.len());
}

/// Gives each location with its net strength.
fn field(world: &World, args: &[&str]) -> Vec<String> {
    let line =
        |it: &Value| format!("{} {:.1}", it["location"].as_str().unwrap(), it["current_strength"].as_f64().unwrap());
    world.json(&[&["field"], args].concat(), 0).as_array().unwrap().iter().map(line).collect()
}

#[test]
fn deposits_add_up_decay_and_conflict_with_no_configuration() {
    let world = shop();
    assert_has(world.atta(&["field"]).exit(0).err, "The field is empty");
    let on = |day: &str, id: &str, deposit| with(deposit, json!({"at": day, "id": id}));
    let deposits = [
        on("2024-01-01", "a", one("File", "/srv/app/billing.py", "sentry", 4.0)),
        on("2024-01-15", "b", one("function", r"C:\build\src\app\billing.py:total", "lint", 1.0)),
        on("2024-01-15", "c", one("file", "src/app/users.py", "sentry", 2.0)),
        on("2024-01-15", "d", one("file", "src/app/users.py", "person", -2.0)),
        on("2024-01-15", "e", one("file", "util.py", "lint", 0.5)),
        on("2024-01-15", "f", one("file", "gone.py", "lint", 0.3)),
    ];
    deposit(&world, &deposits);
    deposit(&world, &deposits);
    let expected = [
        "src/app/billing.py 3.0",
        "src/app/billing.py::total 1.0",
        "util.py 0.5",
        "gone.py 0.3",
        "src/app/users.py 0.0",
    ];
    assert_eq!(field(&world, &["--at", "2024-01-15"]), expected);
    assert_eq!(field(&world, &["--at", "2024-01-01 00:00"]), ["src/app/billing.py 4.0"]);
    assert_eq!(field(&world, &["--at", "2024-01-15", "--scope", "FUNCTION", "--top", "1"]), [expected[1]]);
    let table = world.atta(&["field", "--at", "2024-01-15"]).exit(0).out;
    for (location, note) in [("users.py", "conflict 100%"), (" util.py", "ambiguous"), ("gone.py", "unmapped")] {
        assert_has(table.lines().find(|line| line.contains(location)).unwrap(), note);
    }
    world.atta(&["down"]).exit(0);
    assert_eq!(field(&world, &["--at", "2024-01-15"]), expected);
}

#[test]
fn the_history_ranks_files_with_no_configuration() {
    let world = shop();
    world.git(&["mv", "src/app/users.py", "src/app/利用者.py"]);
    world.commit("Rename");
    world.put("shop/src/app/利用者.py", "name = 'src/app/users.py'\nage = 0\n");
    world.commit("Fix the age");
    let preview = world.atta(&["field"]).exit(0).out;
    assert_eq!(field(&world, &[]), [""; 0]);
    for _ in 0..2 {
        assert_eq!(world.json(&["observe", "history"], 0)["deposits"], 4);
    }
    assert_eq!((field(&world, &[])[0].as_str(), world.atta(&["field"]).out), ("src/app/利用者.py 1.0", preview));
    assert_has(world.atta(&["why", "src/app/利用者.py"]).exit(0).out, "2 commits, of which 1 is a fix");
}

#[test]
fn a_file_is_taken_whole_or_not_at_all() {
    let world = shop();
    let good = one("file", "README.md", "lint", 1.0);
    world.put("bad.jsonl", format!("\u{feff}{good}\r\n\r\n{}\r\n", with(good.clone(), json!({"half_life": 3}))));
    let said = world.atta(&["deposit", "../bad.jsonl"]).exit(2);
    assert_has(said.err, "bad.jsonl:3: unknown key `half_life`\nhint: did you mean `half_life_days`?");
    world.put("good.json", good.to_string());
    assert_eq!(world.json(&["deposit", "../good.json", "--dry-run"], 0), json!({"deposits": 1, "dry_run": true}));
    assert_eq!(field(&world, &[]), [""; 0]);
    for _ in 0..2 {
        let input = std::fs::File::open(world.path("good.json")).unwrap();
        assert!(world.atta_command(&["deposit", "-"]).stdin(input).output().unwrap().status.success());
    }
    assert_eq!(field(&world, &[]), ["README.md 2.0"]);
}

#[test]
fn settings_and_renames_apply_to_the_next_query() {
    let world = shop();
    deposit(&world, &[one("file", "app/users.py", "Sentry", 2.0), one("endpoint", "get /users/42?x=1", "apm", 1.0)]);
    assert_eq!(field(&world, &[]), ["src/app/users.py 2.0", "GET /users/{id} 1.0"]);
    world.git(&["mv", "src/app/users.py", "src/app/people.py"]);
    world.commit("Rename");
    let settings = "[field]\nweights.worker.sentry = 2\naliases.endpoint.'/users/:id' = 'src/app/users.py'";
    world.put("shop/atta.toml", settings);
    assert_eq!(field(&world, &[]), ["src/app/people.py 5.0", "GET /users/{id} 1.0"]);
    world.put("shop/atta.toml", "[field]\ntreshold = 2");
    assert_has(world.atta(&["field"]).exit(2).err, "did you mean `threshold`?");
}

/// A broker of the test's own, with an edge.
struct Colony {
    bus: Bus,
    nats: async_nats::Client,
    _processes: [Running; 2],
}

fn serve(world: &World, group: &str) -> Running {
    let mut command = world.atta_command(&["serve", "--groups", group]);
    let dir = world.path(if group == "edge" { "shop" } else { "home" });
    Running(command.current_dir(dir).stderr(Stdio::null()).spawn().unwrap())
}

async fn colony(world: &mut World) -> Colony {
    let (broker, url) = world.own_broker();
    let bus = Bus::create(&Address { url: url.clone(), ..Address::default() }).await.unwrap();
    Colony { bus, nats: async_nats::connect(url).await.unwrap(), _processes: [serve(world, "edge"), broker] }
}

fn read(deposits: &[Value]) -> Vec<Deposit> {
    parse(json!(deposits).to_string().as_bytes(), Timestamp::now()).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_agree_on_what_anyone_publishes_and_restart_from_a_snapshot() {
    let mut world = shop();
    let colony = colony(&mut world).await;
    let (bus, keepers) = (&colony.bus, [serve(&world, "field"), serve(&world, "field")]);
    let crash = json!({"metadata": {"endpoint": "GET /users/7", "fingerprint": "crash", "detail": "a trace"}});
    let mut messages =
        vec!["not JSON".to_owned(), with(one("file", "/app/users.py", "sentry", 2.0), crash).to_string()];
    messages.extend((0..40).map(|_| one("endpoint", "/users/:id", "apm", 0.5).to_string()));
    for message in messages {
        colony.nats.request("atta.v1.deposit.shop", message.into()).await.unwrap();
    }
    let many: Vec<Value> =
        (0..6000).map(|number| one("ticket", &format!("T-{}", number % 3000), "desk", 0.1)).collect();
    let many = read(&many);
    bus.deposit(&RepoName::from("shop"), &many).await.unwrap();
    let at = Some(Timestamp::now() + SignedDuration::from_secs(1));
    let hotspots = bus.field(&RepoName::from("shop"), usize::MAX, None, at).await.unwrap();
    assert_eq!((hotspots.len(), hotspots[0].location.as_str()), (3002, "src/app/users.py"));
    assert_eq!(hotspots[0].positive_strength.round(), 22.0);
    for _ in 0..6 {
        assert_eq!(bus.field(&RepoName::from("shop"), 5, None, at).await.unwrap(), hotspots[..5]);
    }

    let history = bus.history(&RepoName::from("shop"), None, r"C:\src\app\users.py", 100).await.unwrap();
    assert_eq!((history.len(), history[0].1.len()), (1, 41));
    assert_eq!(history[0].1[40].metadata["detail"], "a trace");
    let history = bus.history(&RepoName::from("shop"), Some("ticket"), "T-2999", 5).await.unwrap();
    assert_eq!(history[0].1, [many[5999].clone(), many[2999].clone()]);
    let candidates = bus.candidates(&RepoName::from("shop"), 10, Vec::new()).await.unwrap();
    let findings: Vec<&str> = candidates.iter().flat_map(|it| &it.findings).map(|it| it.fingerprint.as_str()).collect();
    assert_eq!(findings, ["crash", "apm"]);
    let hottest = bus.explore(&RepoName::from("shop"), 1, [0.0, 0.0, 1.0, 0.0], 1).await.unwrap();
    assert_eq!(hottest, [("src/app/users.py".to_owned(), "hotspot".to_owned())]);

    let handle = tokio::runtime::Handle::current();
    let saved = || handle.block_on(bus.field_snapshot(&RepoName::from("shop"))).is_some();
    tokio::task::block_in_place(|| until("there is a snapshot", saved));
    drop(keepers);
    // Only the snapshot has this deposit now.
    bus.drop_deposit_messages(&[2]).await;
    let _keeper = serve(&world, "field");
    assert_eq!(bus.field(&RepoName::from("shop"), usize::MAX, None, at).await.unwrap(), hotspots);
}

#[tokio::test(flavor = "multi_thread")]
async fn decayed_deposits_go_after_the_retention_unless_they_are_cited() {
    let mut world = shop();
    world.put("shop/atta.toml", "field.retention_days = 0");
    let colony = colony(&mut world).await;
    let old = |location| with(one("note", location, "desk", 1.0), json!({"at": "2020-01-01"}));
    let deposits = read(&[old("faded"), old("cited"), one("note", "fresh", "desk", 1.0)]);
    for deposit in deposits.chunks(1) {
        colony.bus.deposit(&RepoName::from("shop"), deposit).await.unwrap();
    }
    colony.bus.cite(&RepoName::from("shop"), &deposits[1..2]).await.unwrap();
    let _keeper = serve(&world, "field");
    until("the faded deposit is dropped", || field(&world, &[]) == ["fresh 1.0", "cited 0.0"]);
    let stream = async_nats::jetstream::new(colony.nats.clone()).get_stream("ATTA_DEPOSITS").await.unwrap();
    assert_eq!(stream.cached_info().state.first_sequence, 2);
}
