//! Uses `atta mcp` as an editor would.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Running, TASK, World, assert_has, id};

const FLOW: &str = "start = 'design'
steps.design = { role = 'director', on.done = 'consent' }
steps.consent = { ask = 'May it?', choices = ['approve'], on.approve = { end = 'done' } }";

#[test]
fn an_editor_starts_lists_shows_and_answers_but_cannot_approve() {
    let world = World::new("");
    world.put("shop/.atta/flows/asking.toml", FLOW);
    world.script("director-1", r#"say ask '"question":"Which?"'"#);
    let mut server =
        Running(world.atta_command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let (mut input, mut lines) =
        (server.0.stdin.take().unwrap(), BufReader::new(server.0.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
        let mut reply: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        }
        reply["result"].take()
    };
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    assert_eq!(ask("initialize", hello)["serverInfo"]["name"], "atta");
    let tools = ask("tools/list", json!({}));
    let names: Vec<&Value> = tools["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["start", "list", "show", "answer", "field"]);
    let mut call = |name: &str, arguments: Value| {
        let result = ask("tools/call", json!({"name": name, "arguments": arguments}));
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
