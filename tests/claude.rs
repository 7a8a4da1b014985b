//! The real, pinned Claude Code against a scripted model, in a network that has only loopback.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::model::{Model, Reply, turn};
use crate::support::{Said, World, assert_has, branch, have, id, project};

const INSIDE: &str = "ATTA_TEST_IN_NAMESPACE";

/// Runs the calling test again in a network namespace. True in that second run.
fn isolated() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let enter = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args(["-rn", "sh", "-ec", r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@""#, "sh"])
            .args(args)
            .env(INSIDE, "1");
        command.output()
    };
    if have("the pinned Claude Code", project(".tools/bin/claude").exists())
        && have("a network namespace", enter(&["true"]).is_ok_and(|output| output.status.success()))
    {
        let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
        let said = Said::from(enter(&[program.to_str().unwrap(), "--exact", thread.name().unwrap()]).unwrap());
        assert_has(said.exit(0).out, "1 passed");
    }
    false
}

fn example(model: &Model, config: &str) -> World {
    let mut world = World::new("");
    world.sh(&format!(
        "cp -R '{}/.' . && cp '{}' ../task.md",
        project("examples/bill").display(),
        project("examples/task.md").display()
    ));
    let claude = project(".tools/bin/claude");
    world.put(
        "shop/atta.toml",
        format!(
            "{}\n{config}\n[agents.default]\nkind = 'claude'\ncommand = ['{}']",
            world.read("shop/atta.toml"),
            claude.display()
        ),
    );
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": format!("touch '{}'", world.path("hook ran").display())}]}]}});
    world.put("shop/.claude/settings.json", hook.to_string());
    world.commit("Split bills");
    let env = [
        ("ANTHROPIC_BASE_URL", model.url.as_str()),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    world.env.extend(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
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
    if !isolated() {
        return;
    }
    let model = Model::start(|request| {
        let (role, replies) = turn(request);
        let test =
            "printf '#[test]\\nfn it_adds_up() { assert_eq!(split(1001, 3), [334, 334, 333]); }\\n' >> tests/split.rs";
        let fix = json!({"file_path": "src/lib.rs", "old_string": "|_| total / people", "new_string": "|n| total / people + u64::from(n < total % people)"});
        match (role.as_str(), replies) {
            (_, 0) => Reply::Tool("Read", json!({"file_path": "src/lib.rs"})),
            ("director", _) => result(&role, json!({"decisions": []})),
            ("artist", 1) => Reply::Tool("Edit", fix),
            ("artist", 2) => Reply::Tool("Bash", json!({"command": test})),
            ("critic", 1) => Reply::Tool("Bash", json!({"command": "git log --format=%s"})),
            ("editor", 1) => Reply::Tool("Bash", json!({"command": "echo no > README.md"})),
            _ => result(&role, json!({})),
        }
    });
    let world = example(&model, "[roles.critic]\nmodel = 'haiku'");
    assert_has(world.atta(&["doctor"]).exit(0).out, "agent default");
    let run = world.run(0);
    assert_eq!(world.changed_on(&run), "src/lib.rs tests/split.rs");
    assert_has(world.sh(&format!("git checkout -q {} && cargo test --offline", branch(&run))), "it_adds_up ... ok");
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
}

#[test]
fn a_refused_key_ends_the_run_without_the_clis_ten_retries() {
    if !isolated() {
        return;
    }
    let model = Model::start(|_| Reply::Status(401));
    let mut world = example(&model, "");
    assert_eq!(world.run(1)["reason"], "credential");
    assert!(model.requests.lock().unwrap().len() < 5);
    world.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    assert_has(world.atta(&["doctor"]).exit(2).out, "has no credential");
    assert_has(&world.run(1)["message"], "Not logged in");
}

#[test]
fn the_budget_ends_a_session_that_would_go_on_for_ever() {
    if !isolated() {
        return;
    }
    let model = Model::start(|_| Reply::Tool("Grep", json!({"pattern": "split"})));
    let run = example(&model, "[limits]\nrun_usd = 0.005").run(4);
    assert_eq!(run["reason"], "run_usd");
    assert!((0.005..0.01).contains(&run["usage"]["total"]["usd"].as_f64().unwrap()), "{run}");
}
