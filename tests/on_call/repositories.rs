//! Each repository can be seen and controlled.

use atta_testbed::{Hosting, MockForge};
use serde_json::{Value, json};

use super::{colony, listen, status_and_json};
use crate::mcp::Editor;
use crate::support::serve::{get, send};
use crate::support::{World, assert_has, id, until};

fn start(world: &World, repo: &str) -> Value {
    world.json(&["--repo", repo, "run", "../task.md", "--detach"], 0)
}

#[test]
fn one_repository_is_paused_refused_and_forgotten_and_the_other_goes_on() {
    let (shop, money) = (MockForge::github(), MockForge::gitlab());
    let (mut world, _broker) = colony([&shop, &money], "", "");
    let worker = world.serve(&[]);
    let address = listen(&world, &worker);
    world.put("none.json", "[]");
    assert_has(world.atta(&["--repo", "shopp", "deposit", "../none.json"]).exit(2).err, "did you mean `shop`");

    world.atta(&["pause", "--only", "money"]).exit(0);
    let (held, free) = (start(&world, "money"), start(&world, "shop"));
    world.atta(&["--repo", "shop", "wait", id(&free)]).exit(0);
    assert_eq!((world.calls().as_str(), money.pulls().len()), ("artist-1", 0));
    assert_eq!(world.json(&["status"], 0)["stops"][0]["repo"], "money");

    let link = world.json(&["console"], 2);
    assert_has(link, "--repo");
    let token = world.json(&["--repo", "shop", "console"], 0)["token"].as_str().unwrap().to_owned();
    let api = |request: &str, body: &str| {
        let headers =
            [&format!("Host: {address}"), &format!("Authorization: Bearer {token}"), "Content-Type: application/json"];
        status_and_json(send(&address, request, &headers, body))
    };
    let repos = api("GET /api/v1/repos", "").1;
    assert_eq!(
        [&repos[0]["paused"], &repos[1]["paused"], &repos[1]["name"]],
        [&json!(false), &json!(true), &json!("money")]
    );
    for (request, body, status, words) in [
        ("POST /api/v1/runs", r##"{"task": "# Pay"}"##, 400, "?repo="),
        ("GET /api/v1/runs?repo=shop&stat=done", "", 400, "`stat`"),
        ("POST /api/v1/runs?repo=shop", r##"{"task": "# Pay", "base": "no-such-base"}"##, 400, "no-such-base"),
        ("GET /api/v1/runs?repo=shopp", "", 404, "no such repository"),
    ] {
        let answer = api(request, body);
        assert_eq!(answer.0, status, "{request}");
        assert_has(answer.1, words);
    }
    assert_eq!(
        api("GET /api/v1/openapi.json", "").1["paths"]["/runs/{id}/answer"]["post"]["operationId"],
        "postRunsByIdAnswer"
    );

    let why = api(&format!("GET /api/v1/why?repo=shop&thing={}", id(&free)), "").1;
    assert_eq!(why["runs"], json!([id(&free)]));
    let mut editor = Editor::start(&world, &["--repo", "shop", "mcp"]);
    for (name, arguments, words) in [
        ("why", json!({"thing": id(&free)}), id(&free)),
        ("logs", json!({"run": id(&free), "step": "artist"}), "artist (#"),
        ("status", json!({}), "workers"),
        ("start", json!({"task": "# Pay", "base": "no-such-base"}), "no-such-base"),
    ] {
        editor.ask("tools/call", json!({"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}));
        assert_has(&editor.result()["content"][0]["text"], words);
    }

    assert_has(world.atta(&["pause"]).exit(0).out, "All 2 repositories");
    assert_has(world.atta(&["unpause"]).exit(0).out, "This stop of money remains");
    world.atta(&["unpause", "--only", "money"]).exit(0);
    world.atta(&["--repo", "money", "wait", id(&held)]).exit(0);
    assert_has(world.atta(&["forget", "money"]).exit(2).err, "still serves");

    // The repository is removed with a run under way, and the other one's token is revoked.
    world.atta(&["pause", "--only", "money"]).exit(0);
    let left = start(&world, "money");
    drop(worker);
    let config = world.read("shop/atta.toml");
    let (from, to) = (config.rfind("[[repos]]").unwrap(), config.find("[agents.default]").unwrap());
    world.put("shop/atta.toml", [&config[..from], &config[to..]].concat());
    world.set("SHOP", "revoked");
    let worker = world.serve(&[]);
    assert_eq!(world.json(&["forget", "money"], 0)["runs"], json!([id(&left)]));
    assert_eq!(world.json(&["--repo", "money", "show", id(&left)], 0)["state"], "cancelled");
    until("only the token has a stop", || world.stops() == "access");
    assert_has(world.atta(&["doctor", "--quick"]).exit(2).out, "access shop");
    let address = listen(&world, &worker);
    until("a metric names it", || get(&address, "/metrics").1.contains(r#"reason="access",repo="shop"} 1"#));
    drop(worker);
    world.set("SHOP", shop.token("atta"));
    let _worker = world.serve(&[]);
    until("the stop clears", || !world.stops().contains("access"));
}
