//! The console's API, and who may use it.

use serde_json::{Value, json};

use crate::support::serve::send;
use crate::support::{TASK, World, assert_has, id};

pub struct Console {
    pub address: String,
    pub bearer: String,
    pub token: String,
}

impl Console {
    pub fn of(world: &World, more: &[&str]) -> Self {
        let token = world.json(&[&["console"], more].concat(), 0)["token"].as_str().unwrap().to_owned();
        let address = world.json(&["status"], 0)["workers"][0]["listen"].as_str().unwrap().to_owned();
        Self { address, bearer: format!("Authorization: Bearer {token}"), token }
    }

    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> (String, String) {
        let own = format!("Host: {}", self.address);
        let host = Some(own.as_str()).filter(|_| !headers.iter().any(|line| line.starts_with("Host")));
        send(&self.address, request, &[headers, host.as_slice(), &["Content-Type: application/json"]].concat(), body)
    }

    pub fn status(&self, request: &str, headers: &[&str]) -> u16 {
        self.send(request, headers, "{}").0[9..12].parse().unwrap()
    }

    pub fn api(&self, request: &str, body: Value) -> Value {
        let reply = self.send(&request.replacen(" /", " /api/v1/", 1), &[&self.bearer], &body.to_string());
        serde_json::from_str(&reply.1).unwrap_or_else(|_| panic!("{request}: {reply:?}"))
    }
}

#[test]
fn not_now_holds_against_a_judgement_under_way_and_can_be_undone() {
    let folder = atta_testbed::Folder::start();
    let world = World::new(&format!("[tracker]\nkind = 'files'\nproject = '{}'", folder.path().display()));
    world.script("integrator", r#"hold judging; say done '"output":{"class":"C"}'"#);
    world.put("one.json", r#"{"scope": "file", "location": "README.md", "worker": "w", "strength": 4}"#);
    world.atta(&["deposit", "../one.json"]).exit(0);
    let judging = world.atta_command(&["integrate", "--json"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    world.held("judging");
    let console = Console::of(&world, &[]);
    let aside =
        console.api("POST /field/not-now", json!({"scope": "file", "location": "README.md", "reason": "Later"}));
    let until: jiff::Timestamp = aside["set_aside_until"].as_str().unwrap().parse().unwrap();
    assert_eq!(until.duration_since(jiff::Timestamp::now()).as_hours() / 24, 119);
    world.release("judging");
    let judged: Value = serde_json::from_slice(&judging.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((&judged[0]["state"], &judged[0]["issue"]), (&json!("cancelled"), &json!(null)));
    assert_eq!(world.json(&["integrate"], 0), json!([]));

    let undone = console.api("POST /field/not-now/undo", json!({"scope": "file", "location": "README.md"}));
    assert_eq!((&undone["set_aside_until"], &undone["hotspot"]["negative_mass"]), (&json!(null), &json!(0.0)));
    assert!(world.json(&["integrate"], 0)[0]["issue"].is_string());
    world.configure("[strengths]\naccepted = { strength = 0 }");
    let again = json!({"scope": "file", "location": "README.md", "reason": "Later"});
    assert_has(&console.api("POST /field/not-now", again)["errors"], "switched off");
}

#[test]
fn the_fields_page_says_that_it_waits_for_a_frozen_worker() {
    let mut world = World::new("");
    let _broker = world.own_broker();
    let [_others, field] =
        ["engine,edge", "field"].map(|groups| world.serve(&["--groups", groups, "--listen", "127.0.0.1:0"]));
    let link = world.json(&["console"], 0);
    let address = link["api"].as_str().unwrap().split('/').nth(2).unwrap();
    let headers = [
        &format!("Host: {address}"),
        &format!("Authorization: Bearer {}", link["token"].as_str().unwrap()),
        "Prefer: wait=1",
    ];
    field.signal(rustix::process::Signal::STOP);
    crate::support::until("it names the field", || {
        send(address, "GET /field", &headers, "").1.contains("the worker that keeps the field")
    });
    field.signal(rustix::process::Signal::CONT);
}

#[test]
fn it_needs_a_sign_in_its_own_name_and_its_own_origin() {
    let world = World::new("");
    let (console, reader, stranger) = (Console::of(&world, &[]), Console::of(&world, &["--read-only"]), World::new(""));
    assert!(console.address.starts_with("127.0.0.1:"));
    let sign_in = format!("GET /sign-in?token={}", console.token);
    let (moved, _) = console.send(&sign_in, &[], "");
    let name = moved.split_once("location: http://").unwrap().1.split_once('/').unwrap().0;
    assert!(name.contains(".localhost:") && !moved.contains("set-cookie"), "{moved}");
    let host = format!("Host: {name}");
    let (head, _) = console.send(&sign_in, &[&host], "");
    for part in ["HttpOnly; SameSite=Lax", "default-src 'none'; script-src 'self';", "frame-ancestors 'none'"] {
        assert_has(&head, part);
    }
    let cookie = format!("Cookie: {}", head.split_once("set-cookie: ").unwrap().1.split_once(';').unwrap().0);
    let (own, promoted) = (format!("Origin: http://{name}"), reader.bearer.replace("reader", "operator"));
    let act = "POST /api/v1/unpause";
    for (request, headers, status) in [
        ("GET /", vec![], 401),
        ("GET /api/v1/runs", vec![], 401),
        ("GET /sign-in?token=operator.9.QQ.QQ", vec![], 401),
        ("GET /", vec![Console::of(&stranger, &[]).bearer.as_str()], 401),
        ("GET /", vec![&host, &cookie], 200),
        ("GET /", vec![&cookie, "Host: other.example"], 421),
        ("GET /", vec![&cookie], 401),
        ("GET /", vec![&reader.bearer], 200),
        ("GET /runs/nothing", vec![&host, &cookie], 404),
        ("GET /api/v1/runs/%3E", vec![&host, &cookie], 404),
        (act, vec![&reader.bearer], 403),
        (act, vec![&promoted], 401),
        (act, vec![&host, &cookie], 403),
        (act, vec![&host, &cookie, "Origin: http://other.example"], 403),
        (act, vec![&host, &cookie, &own, "Sec-Fetch-Site: same-site"], 403),
        (act, vec![&host, &cookie, &own], 200),
    ] {
        assert_eq!(console.status(request, &headers), status, "{request} {headers:?}");
    }
    assert!(!reader.send("GET /runs/new", &[&reader.bearer], "").1.contains("<textarea"));
    let large = json!({"task": "x".repeat(2 * atta_flow::task::MAX_TASK_BYTES)}).to_string();
    assert_has(console.send("POST /api/v1/runs", &[&console.bearer], &large).0, " 413 ");
}

#[test]
fn a_proxy_signs_people_in_and_its_public_name_has_no_metrics() {
    let mut world = World::new(
        "[console]\nurl = 'https://Atta.example/'\nproxy = { user_header = 'X-User', secret_env = 'PROXY', operators = ['Lead'] }",
    );
    world.set("PROXY", "known-to-the-proxy");
    let _worker = world.serve(&[]);
    let (console, secret, host) =
        (Console::of(&world, &[]), "X-Atta-Proxy-Secret: known-to-the-proxy", "Host: atta.example");
    let (act, origin) = ("POST /api/v1/pause", "Origin: https://atta.example");
    for (request, headers, status) in [
        ("GET /", vec![host, "X-User: lead"], 401),
        ("GET /", vec![host, "X-User: lead", "X-Atta-Proxy-Secret: guessed"], 401),
        ("GET /", vec![host, secret], 401),
        ("GET /", vec![host, secret, "X-User: guest"], 200),
        (act, vec![host, secret, origin, "X-User: guest"], 403),
        (act, vec![host, secret, "X-User: lead"], 403),
        (act, vec![host, secret, origin, "X-User: lead"], 200),
        ("GET /metrics", vec![host], 404),
        ("GET /metrics", vec![], 200),
    ] {
        assert_eq!(console.status(request, &headers), status, "{request} {headers:?}");
    }
    assert_has(&world.json(&["status"], 0)["stops"][0]["message"], "lead");
}

#[test]
fn the_api_acts_as_the_commands_do_and_describes_every_route() {
    let world = World::new("");
    world.script("director-1", r#"say ask '"question":"Which?"'"#);
    world.script("artist-1", "say fail");
    world.script("critic", "hold review");
    world.script("editor", "say done");
    let console = Console::of(&world, &["--name", "robot"]);
    assert_has(&console.api("POST /runs", json!({"task": TASK, "flow": "rely"}))["errors"][0], "relay");
    assert_has(&console.api("POST /runs", json!({"tsak": TASK}))["errors"][0], "tsak");
    let run = console.api("POST /runs", json!({"task": TASK}));
    let act = |action: &str, body: Value| console.api(&format!("POST /runs/{}/{action}", id(&run)), body);
    let waiting = world.json(&["wait", id(&run)], 3);
    assert_eq!(console.api("GET /inbox", json!({}))["runs"], json!([waiting]));
    assert!(act("answer", json!({"text": "Late.", "halt": 7}))["errors"].is_array());
    act("answer", json!({"text": "That.", "halt": waiting["halts"]}));
    world.once(&run, "it has failed", |now| now["state"] == "failed");
    act("resume", json!({}));
    world.held("review");
    act("cancel", json!({}));
    let ended = world.once(&run, "it is cancelled", |now| now["state"] == "cancelled");
    assert!(ended["acts"].as_array().unwrap().iter().all(|act| act["by"] == "robot"));
    assert_has(&ended["message"], "robot");
    assert_has(console.send(&format!("GET /runs/{}", id(&run)), &[&console.bearer], "").1, ">not judged<");
    let found = ["state=cancelled&q=WORK+file", "state=done"]
        .map(|query| console.api(&format!("GET /runs?{query}"), json!({}))["total"].take());
    assert_eq!(found, [1, 0]);

    let described = console.api("GET /openapi.json", json!({}));
    assert_has(&described, "CriterionView");
    for (path, methods) in described["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            crate::probes::assert_probed(&format!("{} /api/v1{path}", method.to_uppercase()));
        }
    }
    let reads = described["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.ends_with("location"));
    for (path, _) in reads.filter(|(_, methods)| methods["get"].is_object()) {
        let request = format!("GET /api/v1{}", path.replace("/why", "/why?thing={id}").replace("{id}", id(&run)));
        assert_eq!(console.status(&request, &[&console.bearer]), 200, "{path}");
    }
    for reference in described.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(described.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.60}");
    }
    assert_has(&described["paths"]["/runs/{id}/approve"]["post"], "requestBody");
}

#[test]
fn its_link_outlasts_the_worker_and_a_superseded_worker_starts_no_run() {
    let mut world = World::new("");
    let first = Console::of(&world, &[]);
    world.atta(&["down"]).exit(0);
    assert_eq!(Console::of(&world, &[]).address, first.address);
    world.script("director", "hold design; plain");
    assert_has(&first.api("POST /runs", json!({"task": "../task.md"}))["errors"], "a file's name");
    first.api("POST /runs", json!({"task": TASK}));
    world.held("design");
    world.set("PATH", format!("{}:/nowhere", std::env::var("PATH").unwrap()));
    for _ in 0..4 {
        assert!(!world.json(&["console"], 0)["api"].to_string().contains(&first.address));
    }
    assert_has(&first.api("POST /runs", json!({"task": TASK}))["errors"], "a newer worker");
    assert_has(&first.api("GET /runs?state=wating", json!({}))["errors"], "is no state");
    assert_has(&first.api("GET /nothing", json!({}))["errors"], "no such");
}
