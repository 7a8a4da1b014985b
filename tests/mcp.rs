//! Uses `atta mcp` as an editor would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Running, TASK, World, assert_has, id};

const FLOW: &str = "start = 'design'
steps.design = { role = 'director', on.done = 'consent' }
steps.consent = { ask = 'May it?', choices = ['approve'], on.approve = { end = 'done' } }";

pub struct Editor {
    server: Running,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    pub fn of(world: &World) -> Self {
        let mut server = world.atta_command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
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
    assert_eq!(names, ["start", "list", "show", "answer", "steer", "field"]);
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
