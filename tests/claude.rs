//! Claude Code in the whole relay. What all back ends share is in `backends`.

use serde_json::{Value, json};

use crate::support::clis::{Cli, isolated};
use crate::support::model::{Model, Reply, turn};
use crate::support::{World, assert_has, branch, id, project};

fn example(model: &Model, config: &str) -> World {
    let mut world = World::new("");
    world.sh(&format!(
        "cp -R '{}/.' . && cp '{}' ../task.md",
        project("examples/bill").display(),
        project("examples/task.md").display()
    ));
    let agent = Cli::Claude.agent(&mut world, model);
    world.configure_more(&format!("{config}\n{agent}"));
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": format!("touch '{}'", world.path("hook ran").display())}]}]}});
    world.put("shop/.claude/settings.json", hook.to_string());
    world.commit("Split bills");
    world
}

fn result(role: &str, output: Value) -> Reply {
    Reply::Tool(
        "StructuredOutput",
        json!({"verdict": "done", "summary": format!("The {role} has finished."), "output": output}),
    )
}

#[test]
fn claude_code_plays_all_five_roles_and_fixes_the_example() {
    if !isolated(Cli::Claude) {
        return;
    }
    let model = Model::start(|request| {
        let (role, replies) = turn(request);
        let test =
            "printf '#[test]\\nfn it_adds_up() { assert_eq!(split(1001, 3), [334, 334, 333]); }\\n' >> tests/split.rs";
        let fix = json!({"file_path": "src/lib.rs", "old_string": "|_| total / people", "new_string": "|n| total / people + u64::from(n < total % people)"});
        let met = |number: u32| json!({"number": number, "met": true, "note": "A test shows it."});
        match (role.as_str(), replies) {
            (_, 0) => Reply::Tool("Read", json!({"file_path": "src/lib.rs"})),
            ("director", _) => result(&role, json!({"decisions": []})),
            ("artist", 1) => Reply::Tool("Edit", fix),
            ("artist", 2) => Reply::Tool("Bash", json!({"command": test})),
            ("critic", 1) => Reply::Tool("Bash", json!({"command": "git log --format=%s"})),
            ("editor", 1) => Reply::Tool("Bash", json!({"command": "echo no > README.md"})),
            // The CLI must refuse the first of these, which has no verdict on the second criterion.
            ("editor", 2) => result(&role, json!({"criteria": [met(1), met(1)]})),
            ("editor", _) => result(&role, json!({"criteria": [met(1), met(2)]})),
            _ => result(&role, json!({})),
        }
    });
    let world = example(&model, "[roles.critic]\nmodel = 'haiku'\n[roles.editor]\nruns = false");
    assert_has(world.atta(&["doctor"]).exit(0).out, "agent default");
    let run = world.run(0);
    assert_eq!(world.changed_on(&run), "src/lib.rs tests/split.rs");
    assert_has(world.sh(&format!("git checkout -q {} && cargo test --offline", branch(&run))), "it_adds_up ... ok");
    assert_eq!([&run["criteria"][0]["met"], &run["criteria"][1]["met"]], [true, true]);
    assert!(!world.path("hook ran").exists());
    assert!(
        run["steps"].as_array().unwrap().iter().all(|step| step["notes"] == json!([])),
        "the CLI let a reviewer write: {run}"
    );

    let requests = model.requests.lock().unwrap();
    let last = |role: &str| requests.iter().rfind(|request| turn(request).0 == role).unwrap();
    assert_has(&last("artist")["system"], "Never use floating point");
    assert_has(&last("artist")["messages"], "The director has finished.");
    assert_has(&last("critic")["model"], "haiku");
    assert_has(&last("critic")["messages"], "Split bills lose money\\nSplit bills\\nStart");
    let total = &run["usage"]["total"];
    assert_eq!((&total["input"], &total["output"]), (&json!(100 * requests.len()), &json!(20 * requests.len())));
    assert_eq!((&total["cache_hit_rate"], &total["complete"]), (&json!(0.85), &json!(true)));
    assert_has(world.atta(&["logs", id(&run), "--step", "artist"]).exit(0).out, "→ Edit");
    let console = crate::console_access::Console::of(&world, &[]);
    assert_has(console.api(&format!("GET /runs/{}/transcript", id(&run)), json!({})), "→ Edit");
    let models = console.api("GET /cost?by=model", json!({}));
    assert_has(&models, "haiku");
    assert_eq!(
        models.as_array().unwrap().iter().map(|row| row["input"].as_u64().unwrap()).sum::<u64>(),
        total["input"]
    );
}

#[test]
fn with_no_credential_at_all_the_run_fails_at_once() {
    if !isolated(Cli::Claude) {
        return;
    }
    let mut world = example(&Model::start(|_| Reply::Hang), "");
    world.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    assert_has(world.atta(&["doctor"]).exit(2).out, "has no credential");
    let run = world.run(1);
    assert_eq!(run["reason"], "credential");
    assert_has(&run["message"], "claude setup-token");
}
