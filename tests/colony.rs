use std::process::Stdio;

use crate::support::serve::get;
use crate::support::{Running, World, alive, assert_has, id, nats_server, until};

#[test]
fn commands_that_race_share_one_colony_and_slots_limit_the_agent() {
    let world = World::new("").alone();
    world.put("shop/atta.toml", world.read("shop/atta.toml") + "slots = 3");
    world.script("artist", r#"touch "$here/in-$ATTA_RUN"; hold artist; plain"#);
    let inside = || world.sh("ls ../agent").matches("in-").count();
    let start =
        || world.atta_command(&["run", "../task.md"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut followers: Vec<Running> = (0..5).map(|_| Running(start())).collect();
    until("all runs have started", || inside() >= 3 && world.json(&["ls"], 0).as_array().unwrap().len() == 5);
    assert_eq!((world.json(&["status"], 0)["workers"].as_array().unwrap().len(), inside()), (1, 3));
    world.release("artist");
    assert!(followers.iter_mut().all(|follower| follower.0.wait().unwrap().success()));
    assert_eq!(world.git(&["branch", "--list", "atta/*"]).lines().count(), 5);
}

#[test]
fn a_changed_environment_serves_the_next_run_and_spares_the_one_in_flight() {
    let mut world = World::new("[sandbox]\nenv = ['KEY']");
    world.script("director", r#"[ "$KEY" = new ] || hold director; plain"#);
    world.script("artist", r#"echo "$KEY" > key.txt; say done"#);
    world.env = vec![("KEY".into(), "old".into())];
    let first = world.start();
    world.held("director");
    world.env = vec![("KEY".into(), "new".into())];
    assert_eq!(world.file_on(&world.run(0), "key.txt"), "new");
    let workers = world.json(&["status"], 0)["workers"].as_array().unwrap().clone();
    world.release("director");
    assert_eq!(world.file_on(&world.json(&["wait", id(&first)], 0), "key.txt"), "old");
    until("the old worker has left", || workers.iter().filter(|worker| alive(&worker["pid"].to_string())).count() == 1);
}

#[test]
fn an_idle_colony_clears_its_checkouts_exits_and_comes_back_with_its_runs() {
    let world = World::new("[colony]\nidle = '5s'\nkeep_checkouts = '1s'").alone();
    let run = world.run(0);
    let broker = world.json(&["status"], 0)["broker"]["pid"].to_string();
    until("the broker has gone", || !alive(&broker));
    assert_eq!(world.json(&["status"], 0)["running"], false);
    assert_eq!(world.sh("find ../atta -name README.md"), "");
    assert_eq!(world.json(&["show", id(&run)], 0), run);
}

#[test]
fn groups_in_processes_of_their_own_share_only_the_broker() {
    let mut world = World::new("[checks]\ntest = 'true'").checked();
    world.put("ports/.keep", "");
    let arguments =
        ["-js", "-sd", "../js", "-a", "127.0.0.1", "-p", "-1", "--auth", "sesame", "--ports_file_dir", "../ports"];
    let _broker = Running(world.command(nats_server(), &arguments).stderr(Stdio::null()).spawn().unwrap());
    let ports = || serde_json::from_str::<serde_json::Value>(&world.sh("cat ../ports/*.ports || true")).ok();
    until("the broker listens", || ports().is_some());
    let url = ports().unwrap()["nats"][0].as_str().unwrap().replace("://", "://sesame@");
    world.env = vec![("ATTA_NATS_URL".into(), url)];
    assert_has(world.atta(&["doctor"]).exit(2).out, "no engine has created the stream ATTA_LOGS");

    let serve = |(group, dir): (&str, &str)| {
        let mut command = world.atta_command(&["serve", "--groups", group]);
        command.current_dir(world.path(dir)).env("ATTA_HOME", world.path(group).join("state"));
        world.serve_with(command)
    };
    let _engine = serve(("engine", "home"));
    assert_has(world.atta(&["doctor"]).exit(2).out, "no worker runs this group");
    let _others = [("agents", "agent"), ("field", "home"), ("edge", "shop")].map(serve);
    until("the doctor is content", || world.atta(&["doctor"]).code == 0);
    assert_eq!(world.changed_on(&world.run(0)), "work.txt");

    let status = world.json(&["status"], 0);
    let engine = status["workers"].as_array().unwrap().iter().find(|worker| worker["groups"][0] == "engine").unwrap();
    for (path, expected) in [
        ("healthz", "200 OK"),
        ("readyz", "200 OK"),
        ("metrics", r#"atta_run_halts_total{state="done",reason="completed",track="stable"} 1"#),
    ] {
        assert_has(
            format!("{:?}", get(engine["listen"].as_str().unwrap(), &format!("/{path}"))).replace('\\', ""),
            expected,
        );
    }
}

#[test]
fn an_old_or_missing_broker_is_named_with_the_remedy() {
    let mut world = World::new("");
    world.sh("printf '#!/bin/sh\\necho nats-server: v2.10.22\\n' > ../old; chmod +x ../old");
    for (program, cause) in [("old", "2.10.22 is too old"), ("none", "not a program")] {
        world.env = vec![("ATTA_NATS_SERVER".into(), world.path(program).display().to_string())];
        let message = world.atta(&["run", "../task.md"]).exit(2).err;
        assert!(message.contains(cause) && message.contains("atta setup"), "{message}");
    }
}

#[test]
fn setup_installs_a_release_only_if_it_has_the_expected_checksum() {
    let mut world = World::new("");
    world.env = vec![("ATTA_NATS_SERVER".into(), String::new())];
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let name =
        format!("nats-server-v2.12.15-{system}-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    world.sh(&format!(
        "mkdir -p ../m/v2.12.15/{name}; cd ../m/v2.12.15; cp '{}' {name}/nats-server; tar -czf {name}.tar.gz {name}",
        nats_server().display()
    ));
    let sum = atta_wire::digest(std::fs::read(world.path(&format!("m/v2.12.15/{name}.tar.gz"))).unwrap());
    let mirror = format!("file://{}", world.path("m").display()).replace(' ', "%20");

    world.put("m/v2.12.15/SHA256SUMS", format!("{}  {name}.tar.gz\n", "0".repeat(64)));
    assert_has(world.atta(&["setup", "--mirror", &mirror]).exit(1).err, "checksum");
    // A site that serves another archive can also serve a matching list, so the pinned checksum must win.
    world.put("m/v2.12.15/SHA256SUMS", format!("{sum}  {name}.tar.gz\n"));
    if cfg!(target_os = "linux") {
        assert_has(world.atta(&["setup", "--mirror", &mirror]).exit(1).err, "checksum");
    }
    assert_has(world.atta(&["setup", "--mirror", &mirror, "--sha256", &"0".repeat(64)]).exit(1).err, "checksum");
    assert!(!world.path("atta/bin/nats-server").exists());
    world.atta(&["setup", "--mirror", &mirror, "--sha256", &sum]).exit(0);
    world.run(0);
}
