//! Uses `atta mcp` as an editor would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::clis::{Cli, isolated};
use crate::support::model::{Model, Reply, turn};
use crate::support::{Running, Said, TASK, World, assert_has, have, id, project};

const FLOW: &str = "start = 'design'
steps.design = { role = 'director', on.done = 'consent' }
steps.consent = { ask = 'May it?', choices = ['approve'], on.approve = { end = 'done' } }";

pub struct Editor {
    server: Running,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    pub fn of(world: &World) -> Self {
        Self::start(world, &["mcp"])
    }

    pub fn start(world: &World, arguments: &[&str]) -> Self {
        let mut server = world.atta_command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let (mut editor, client) = (Self { server: Running(server), lines }, json!({"name": "test", "version": "1"}));
        editor.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        assert_eq!(editor.result()["serverInfo"]["name"], "atta");
        editor.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        editor
    }

    fn write(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn ask(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    }

    pub fn message(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    /// Passes over reports of progress.
    pub fn result(&mut self) -> Value {
        std::iter::repeat_with(|| self.message()).find(|message| message["id"] == 1).unwrap()["result"].take()
    }
}

#[test]
fn an_editor_starts_lists_shows_and_answers_but_cannot_approve() {
    let world = World::new("");
    world.put("shop/.atta/flows/asking.toml", FLOW);
    world.script("director-1", r#"say ask '"question":"Which?"'"#);
    let mut editor = Editor::of(&world);
    let mut ask = |method: &str, params: Value| {
        editor.ask(method, params);
        editor.result()
    };
    let tools = ask("tools/list", json!({}));
    let names: Vec<&Value> = tools["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    let expected = "start investigate plan list show wait diff cost answer revise steer cancel field why logs status";
    assert_eq!(names, Vec::from_iter(expected.split(' ')));
    names.iter().for_each(|name| crate::probes::assert_probed(&format!("tool {}", name.as_str().unwrap())));
    let mut call = |name: &str, arguments: Value| {
        let result = ask("tools/call", json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}));
        let text = result["content"][0]["text"].as_str().unwrap();
        if result["isError"] == true { json!({"error": text}) } else { serde_json::from_str(text).unwrap() }
    };
    let run = call("start", json!({"task": TASK, "flow": "asking"}));
    world.json(&["wait", id(&run)], 3);
    assert_eq!(call("list", json!({"state": "waiting"}))[0]["id"], run["id"]);
    assert_eq!(call("show", json!({"run": id(&run)}))["question"], "Which?");
    call("answer", json!({"run": id(&run), "text": "That."}));
    let waiting = world.json(&["wait", id(&run)], 3);
    for text in [&waiting["choices"][0], &json!(" APPROVE "), &json!("yes")] {
        assert_has(
            &call("answer", json!({"run": id(&run), "text": text}))["error"],
            "approvals and choices are not offered",
        );
    }
    assert_eq!(world.json(&["show", id(&run)], 0), waiting);
    assert_eq!(call("field", json!({})), json!([]));
    assert_has(&call("show", json!({}))["error"], "run");
}

/// Runs `atta init`, and lets editors find `atta` by its name.
fn installed(editor: &str) -> World {
    let mut world = World::new("");
    let folder = std::path::Path::new(&world.program[0]).parent().unwrap().display().to_string();
    world.set("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    world.atta(&["init", "--editor", editor]).exit(0);
    world
}

#[test]
fn init_adds_skills_and_the_server_and_keeps_what_people_wrote() {
    let world = World::new("");
    world.put("shop/.mcp.json", "\u{feff}{\"mcpServers\": {\"docs\": {\"command\": \"docs\"}}}\r\n");
    world.put("shop/.codex/config.toml", "model = 'big' # mine\n");
    let written = |editor| {
        let files = world.json(&["init", "--editor", editor], 0)["files"].take();
        files.as_array().unwrap().iter().filter(|file| file["written"] == true).count()
    };
    assert_eq!([written("claude"), written("codex"), written("claude"), written("codex")], [5, 5, 0, 0]);
    let servers = serde_json::from_str::<Value>(&world.read("shop/.mcp.json")).unwrap()["mcpServers"].take();
    assert_eq!(servers, json!({"docs": {"command": "docs"}, "atta": {"command": "atta", "args": ["mcp"]}}));
    assert_has(world.read("shop/.codex/config.toml"), "model = 'big' # mine\n\n[mcp_servers.atta]");

    let edited = world.read("shop/.claude/skills/atta-loop/SKILL.md").replace("tickets", "issues");
    world.put("shop/.claude/skills/atta-loop/SKILL.md", &edited);
    world.put("shop/.mcp.json", "{ // mine");
    let said = world.atta(&["init", "--editor", "claude"]).exit(0).out;
    ["someone has edited it", "the file has a mistake"].iter().for_each(|part| assert_has(&said, part));
    assert_eq!(
        [world.read("shop/.claude/skills/atta-loop/SKILL.md"), world.read("shop/.mcp.json")],
        [&*edited, "{ // mine"]
    );
}

#[test]
fn the_official_client_takes_runs_from_their_start_to_their_end() {
    let python = project(".tools/mcp/bin/python");
    if !have("the MCP client for Python", python.exists()) {
        return;
    }
    let world = installed("claude");
    world.sh("git switch -qc release && git commit -q --allow-empty -m Release && git switch -q main");
    world.script("artist-1", "hold artist; plain");
    world.reply("planner", json!({"verdict": "ask", "question": "How large?"}));
    world.reply("ticket-analyst", json!({"verdict": "done", "summary": "It is meant.", "output": {"is_bug": false}}));
    world.reply(
        "reporter",
        json!({"verdict": "done", "summary": "Meant.", "output": {"claims": [], "comment": "It is meant."}}),
    );
    let arguments =
        [project("tests/support/mcp_client.py"), world.path("agent/artist.go")].map(|path| path.display().to_string());
    let seen = Said::from(world.command(python, &[&arguments[0], &arguments[1]]).output().unwrap()).exit(0).json();
    assert_eq!([&seen["done"]["state"], &seen["done"]["base_commit"]], ["done", &world.git(&["rev-parse", "release"])]);
    assert_has(&seen["progress"], "is at `");
    assert_has(&seen["diff"]["diff"], "+round 2");
    assert_has(world.prompt(&seen["done"], "artist-2"), "One more line");
    assert_eq!(seen["cost"]["by_role"]["artist"]["attempts"], 2);
    assert_eq!([&seen["asking"]["question"], &seen["cancelled"]["state"]], ["How large?", "cancelled"]);
    assert_eq!(seen["report"]["report"]["stop"], "not_a_bug");
    assert_has(world.prompt(&seen["report"], "ticket-analyst-2"), "Only on Safari");
}

#[test]
fn claude_code_finds_the_installed_skills_and_starts_a_run_and_waits_for_it() {
    if !isolated(Cli::Claude) {
        return;
    }
    let mut world = installed("claude");
    let model = Model::start(|request| {
        let run = || request.to_string().split(r#"{\"id\":\""#).nth(1).unwrap()[..10].to_owned();
        match turn(request).1 {
            0 => Reply::Tool("Skill", json!({"skill": "atta"})),
            1 => Reply::Tool("mcp__atta__start", json!({"task": TASK, "flow": "solo"})),
            2 => Reply::Tool("mcp__atta__wait", json!({"run": run()})),
            _ => Reply::Text("Finished.".into()),
        }
    });
    Cli::Claude.agent(&mut world, &model);
    // No gateway stands between this client and the model's server on loopback.
    world.set("NO_PROXY", "127.0.0.1,localhost");
    world.set("CLAUDE_CODE_MAX_RETRIES", 0);
    let arguments = ["-p", "Hand it to atta.", "--allowedTools", "Skill,mcp__atta"];
    let mut claude = world.command(Cli::Claude.program(), &arguments);
    assert_has(
        Said::from(claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").output().unwrap()).exit(0).out,
        "Finished.",
    );
    let last = model.requests.lock().unwrap().pop().unwrap().to_string();
    for part in ["atta-investigate", "atta-loop", "atta-revise", "Handing a task to atta", r#"\"state\":\"done\""#] {
        assert_has(&last, part);
    }
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn codex_reads_the_installed_server() {
    if !isolated(Cli::Codex) {
        return;
    }
    let world = installed("codex");
    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'", world.repo.canonicalize().unwrap().display());
    world.put("home/.codex/config.toml", trusted);
    let server = Said::from(world.command(Cli::Codex.program(), &["mcp", "get", "atta", "--json"]).output().unwrap())
        .exit(0)
        .json();
    assert_eq!((&server["transport"]["args"], server["tool_timeout_sec"].as_f64()), (&json!(["mcp"]), Some(3700.0)));
}
