//! When a forge or the broker hangs, commands, pages, routes and tools say what they wait for, and `cancel` and `down` end.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::mcp::Editor;
use crate::support::serve::send;
use crate::support::{Running, TASK, World, assert_has, id, until};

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
    let (mut editor, console) = (Editor::of(&world), console(&world));
    editor.ask("tools/call", json!({"name": "start", "arguments": {"task": TASK}, "_meta": {"progressToken": 7}}));
    let cancelled = world.json(&["cancel", id(&run)], 0);
    assert_eq!(cancelled["waiting_for"]["reason"], "cancelling");
    until("the new run says why it waits", || world.read("run.log").contains("waiting for the edge"));
    let (head, body) = console("POST /api/v1/runs", "Prefer: wait=1", &json!({"task": TASK}).to_string());
    assert_has(head, " 202 ");
    assert_has(body, r#""waiting_for":"the edge"#);
    until("the tool says why it waits", || editor.message()["params"].to_string().contains("waiting for the edge"));
    assert_eq!(world.atta(&["down"]).exit(0).err, "");
}

/// Gives a function that sends a request with one more header, and a body.
fn console(world: &World) -> impl Fn(&str, &str, &str) -> (String, String) + Sync + use<> {
    let link = world.json(&["console"], 0);
    let address = link["api"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
    let (host, token) =
        (format!("Host: {address}"), format!("Authorization: Bearer {}", link["token"].as_str().unwrap()));
    move |request, header, body| {
        send(&address, request, &[&host, &token, header, "Content-Type: application/json"], body)
    }
}

#[test]
fn pages_routes_and_tools_name_a_frozen_broker_and_lose_nothing() {
    let mut world = World::new("");
    let (broker, _) = world.own_broker();
    let _worker = world.serve(&["--listen", "127.0.0.1:0"]);
    let (mut editor, console) = (Editor::of(&world), console(&world));
    let list = json!({"name": "list", "arguments": {}});
    broker.signal(rustix::process::Signal::STOP);
    editor.ask("tools/call", list.clone());
    // A preference without `wait` leaves the default.
    let (page, route, action, patient) = std::thread::scope(|scope| {
        let console = &console;
        let send = |request, header| scope.spawn(move || console(request, header, ""));
        let patient = send("GET /api/v1/runs", "Accept: */*");
        let [page, route] =
            [send("GET /runs", "Prefer: handling=strict"), send("GET /api/v1/status", "Prefer: wait=5")]
                .map(|reply| reply.join().unwrap());
        assert_has(editor.result()["content"][0]["text"].as_str().unwrap(), "waiting for the broker");
        let (action, _) = console("POST /api/v1/pause", "Prefer: wait=0", "{}");
        broker.signal(rustix::process::Signal::CONT);
        (page, route, action, patient.join().unwrap())
    });
    assert_has(&patient.0, " 200 ");
    for (head, body) in [&page, &route] {
        assert_has(head, " 504 ");
        assert_has(body, "aiting for the broker");
    }
    assert_has(&page.0, "refresh: 1");
    assert_has(&action, " 202 ");
    let location = action.split_once("location: ").unwrap().1.lines().next().unwrap();
    let (_, status) = console(&format!("GET {location}"), "Accept: */*", "");
    assert_eq!(serde_json::from_str::<Value>(&status).unwrap()["stops"][0]["reason"], "paused", "{status}");
    until("the tool gives its result", || {
        editor.ask("tools/call", list.clone());
        editor.result()["content"][0]["text"] == "[]"
    });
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
