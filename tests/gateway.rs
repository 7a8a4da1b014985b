//! A scripted agent calls its model through the gateway. The real CLIs are in `backends` and `providers`.

use serde_json::{Value, json};

use crate::support::clis::KEY;
use crate::support::model::{Model, Reply};
use crate::support::{World, assert_has, id, kill, step, until};

/// `ask KEY [TOOL]` sends one request, and prints the status.
const ASK: &str = r#"ask() {
    curl -s -o /dev/null -w '%{http_code} ' "${url:-$ANTHROPIC_BASE_URL/v1}/messages" -H "x-api-key: $1" \
        -d '{"model":"m","max_tokens":9,"tools":[{"type":"'"${2:-custom}"'","name":"t"}]}'
}"#;

/// Each request costs a dollar.
fn world(model: &Model, config: &str, agent: &str) -> World {
    let mut world = World::new(&format!("[prices]\nm = {{ input = 1000, output = 0 }}\n{config}")).alone();
    world.configure_more(agent);
    model.serve(&mut world);
    world.set("ANTHROPIC_BASE_URL", &model.url);
    world.set("ANTHROPIC_API_KEY", format!("{KEY}\r\n"));
    world
}

fn model() -> Model {
    Model::start(|_| Reply::Text("Hello".into()))
}

fn keys(model: &Model) -> Vec<Value> {
    model.requests.lock().unwrap().iter().map(|request| request["key"].clone()).collect()
}

#[test]
fn an_agent_has_a_placeholder_for_one_session_and_its_word_on_usage_is_ignored() {
    let model = model();
    let mut world = world(&model, "", &format!("env = ['ANTHROPIC_*', 'COPY']\nargs = ['--key={KEY}']"));
    world.set("COPY", format!("key={KEY}"));
    world.set("ANTHROPIC_CUSTOM_HEADERS", "X-Team-Token: dummy-team-token\r\n");
    let script = r#"
        { env; echo "$@"; find "$HOME" "$TMPDIR" -type f -exec cat {} +; } > "$here/seen"
        { ask "$ANTHROPIC_API_KEY"; ask "$(cat "$here/earlier" || echo other)"; ask "$ANTHROPIC_API_KEY" web_fetch_20250910; } > "$here/statuses"
        echo "$ANTHROPIC_API_KEY" > "$here/earlier"
        plain > /dev/null; say done '"usage":{"model":"m","input":1,"output":1,"usd":0}'"#;
    world.script("artist", &format!("{ASK}{script}"));
    for _ in 0..2 {
        let run = world.run(0);
        assert_eq!(world.read("agent/statuses"), "200 401 400 ");
        let total = &run["usage"]["total"];
        assert_eq!((&total["tokens"], &total["usd"], &total["complete"]), (&json!(1020), &json!(1.0), &json!(true)));
        assert_has(&run["steps"][0]["notes"], "web_fetch_20250910");
    }
    let seen = world.read("agent/seen");
    assert!(seen.contains("--key=atta-placeholder-") && !seen.contains("dummy-"), "{seen}");
    assert_eq!(keys(&model), [KEY, KEY]);
    assert_eq!(model.server.asked()[0].header("x-team-token"), "dummy-team-token");
}

#[test]
fn what_was_spent_survives_the_worker_and_the_budget_ends_a_silent_agent() {
    let model = model();
    let world = world(&model, "[colony]\nlease = '4s'\n[limits]\nrun_usd = 4.5", "env = ['ANTHROPIC_API_KEY']");
    let script = r#"
        if mkdir "$here/once"; then ask "$ANTHROPIC_API_KEY"; ask "$ANTHROPIC_API_KEY"; hold artist; fi > /dev/null
        while :; do ask "$ANTHROPIC_API_KEY" > /dev/null; done"#;
    world.script("artist", &format!("{ASK}{script}"));
    let run = world.start();
    world.held("artist");
    until("the lease has both requests", || world.leased_usd() == Some(2.0));
    kill(&world.json(&["status"], 0)["workers"][0]["pid"]);
    let run = world.json(&["wait", id(&run)], 4);
    assert_eq!((&run["reason"], &run["usage"]["total"]["usd"]), (&json!("run_usd"), &json!(5.0)));
    assert_eq!(keys(&model).len(), 5);
}

#[test]
fn a_provider_of_the_users_own_is_reached_by_variable_and_by_its_name_on_any_network() {
    for sandbox in ["", "[sandbox]\nhosts = ['*']", "[sandbox]\nenabled = false"] {
        let model = model();
        let mut world = world(&model, sandbox, "base_url = 'https://llm.corp.example/v1'\nkey_env = 'CORP'");
        world.set("CORP", KEY);
        let script = r#"
            { url=$ATTA_MODEL_URL; ask "$ATTA_MODEL_KEY"; url=https://llm.corp.example/v1; ask "$CORP"; ask other; } > "$here/statuses"
            env > "$here/seen"; plain"#;
        world.script("artist", &format!("{ASK}{script}"));
        assert_eq!(world.run(0)["usage"]["total"]["usd"], 2.0, "{sandbox}");
        assert_eq!(world.read("agent/statuses"), "200 200 401 ", "{sandbox}");
        assert!(keys(&model) == [KEY, KEY] && !world.read("agent/seen").contains(KEY), "{sandbox}");
    }
}

#[test]
fn without_the_gateway_an_agent_has_its_key_and_needs_its_host_listed() {
    let model = model();
    let config = format!("[sandbox]\nhosts = ['localhost:{}']", model.server.port);
    let world = world(&model, &config, "env = ['ANTHROPIC_*']\ngateway = false");
    world.script("artist", &format!("{ASK}\nask {KEY} > \"$here/statuses\"; env > \"$here/seen\"; plain"));
    world.run(0);
    assert_eq!(world.read("agent/statuses"), "200 ");
    assert_has(world.read("agent/seen"), KEY);
    world.configure_more("key_env = 'CORP'");
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "would have no effect");
}

#[test]
fn only_a_renewal_of_a_lent_login_is_written_back() {
    let world = world(&model(), "", "login = ['~/.tool/auth.json', '~/.claude/.credentials.json']");
    let (own, claudes) =
        (r#"{"token":"first-token","user":"me"}"#, r#"{"claudeAiOauth":{"accessToken":"first-token"}}"#);
    world.put("home/.tool/auth.json", own);
    world.put("home/.claude/.credentials.json", claudes);
    for (change, token) in [
        ("echo '{}' > ~/.tool/auth.json; echo '{}' > ~/.claude/.credentials.json", "first-token"),
        ("ln -sf \"$here/calls\" ~/.tool/auth.json", "first-token"),
        // Claude's login is renewed through the gateway, so new tokens in its copy are not the provider's.
        ("sed -i s/first/second/ ~/.tool/auth.json ~/.claude/.credentials.json", "second-token"),
    ] {
        world.script("artist", &format!("{change}; plain"));
        let notes = step(&world.run(0), "implement")["notes"].to_string();
        assert_eq!(notes.contains("not a renewal"), token == "first-token", "{notes}");
        assert_eq!(world.read("home/.tool/auth.json"), own.replace("first-token", token));
        assert_eq!(world.read("home/.claude/.credentials.json"), claudes);
    }
    assert_eq!(world.sh("find ../atta -name auth.json -o -name .credentials.json"), "");
}

#[test]
fn a_known_key_with_an_address_in_atta_toml_goes_only_there() {
    let model = model();
    let world = world(&model, "", "base_url = 'https://llm.corp.example/team'\nkey_env = 'ANTHROPIC_API_KEY'");
    world.script("artist", &format!("{ASK}\nask \"$ANTHROPIC_API_KEY\" > /dev/null; plain"));
    world.run(0);
    assert_eq!((keys(&model), model.server.asked()[0].path.as_str()), (vec![json!(KEY)], "/team/v1/messages"));
}

#[test]
fn a_known_key_reaches_no_agent_wherever_it_is_listed_and_even_without_an_address() {
    let model = model();
    let mut world = world(&model, "[sandbox]\nenv = ['GROQ_API_KEY']", "env = ['AZURE_*']");
    world.set("AZURE_OPENAI_API_KEY", "dummy-azure");
    world.set("GROQ_API_KEY", "dummy-groq");
    world.script("artist", r#"env > "$here/seen"; plain"#);
    world.run(0);
    let seen = world.read("agent/seen");
    assert!(seen.contains("GROQ_API_KEY=atta-placeholder-") && !seen.contains("dummy-"), "{seen}");
    world.set("GROQ_API_KEY", "");
    assert_has(world.atta(&["doctor"]).out, "needs AZURE_OPENAI_ENDPOINT");
}
