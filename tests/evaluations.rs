//! `atta eval` on a small history. The agents are scripted, and the hidden tests really run.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::serve::send;
use crate::support::{Running, World, assert_has, id, until};

const TASKS: &str = "../tasks.jsonl";

/// Commits a value of the shop, and a test that wants `wanted`.
fn change(world: &World, name: &str, wanted: u32, message: &str) {
    world.put("shop/shop.sh", world.read("shop/shop.sh") + &format!("{name}=1\n"));
    world.put(&format!("shop/tests/test_{name}.sh"), format!(". ./shop.sh; test \"${name}\" = {wanted}\n"));
    world.commit(message);
}

fn tasks(world: &World) -> Vec<Value> {
    world.read("tasks.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Gives a world with one task, written as SWE-bench writes it.
pub fn with_one_task(config: &str) -> World {
    let world = World::new("");
    world.configure(&format!("{}\n{config}", world.shell_project()));
    change(&world, "tax", 1, "Add the tax");
    let diff = |path| world.git(&["diff", "HEAD~", "HEAD", "--", path]);
    let task = json!({
        "instance_id": "<b>tax</b>", "base_commit": world.git(&["rev-parse", "HEAD~"]), "problem_statement": "Add the tax",
        "patch": diff("shop.sh"), "test_patch": diff("tests"),
        "FAIL_TO_PASS": ["tests/test_tax.py::test_it"], "PASS_TO_PASS": "[\"tests.test_old::test_it\"]",
    });
    world.put("tasks.jsonl", format!("{task}\n"));
    world
}

/// Writes `NAME.toml`, in which one of the agents of eval-agent.sh plays.
fn agent(world: &World, name: &str, more: &str) -> String {
    let script = format!("{name}/agent.sh");
    world.put(&script, include_str!("support/eval-agent.sh"));
    let task = &tasks(world)[0];
    let (base, patch) = (task["base_commit"].as_str().unwrap(), task["patch"].as_str().unwrap());
    let fixed = patch.split_once("..").unwrap().1.split(' ').next().unwrap();
    match name {
        "fix" => world.put(&format!("{name}/{base}.patch"), patch.trim_end().to_owned() + "\n"),
        _ => world.put(&format!("{name}/{base}.wanted"), format!("{fixed} shop.sh\n")),
    }
    let command = json!(["sh", world.path(&script), name, world.path("shop"), world.path("atta")]);
    world.put(&format!("{name}.toml"), format!("[agents.default]\nkind = 'command'\ncommand = {command}\n{more}"));
    format!("--config=../{name}.toml")
}

fn column(report: &Value, key: &str) -> Value {
    report["setups"].as_array().unwrap().iter().map(|setup| setup[key].clone()).collect()
}

#[test]
fn tasks_come_from_history_and_only_the_true_fix_resolves_them() {
    let world = World::new("");
    world.configure(&format!("{}\n[tracker]\nkind = 'files'", world.shell_project()));
    world.put("shop/AGENTS.md", "An old rule.\n");
    world.commit("Write down a rule");
    world.git(&["checkout", "-qb", "topic"]);
    change(&world, "tax", 1, "Set a value\n\nFixes #7");
    world.sh("git checkout -q main && git merge -q --no-ff -m 'Merge pull request #8 from a/topic' topic");
    world.sh(
        "echo '# A remark.' | tee -a shop.sh >>tests/test_old.sh && git commit -qam 'Add remarks' && git tag later",
    );
    world.put("shop/AGENTS.md", "A later rule: set tax=1.\n");
    world.put("shop/tickets/7.md", "---\nstatus: done\n---\n# There is no tax\n\nCharge it.\n");

    let built = world.json(&["eval", "build", "--out", TASKS, "--max", "1"], 0);
    assert_eq!((&built["tasks"], &built["left_out"]), (&json!(1), &json!({"nothing_fails_before": 1})), "{built}");
    let task = tasks(&world).remove(0);
    assert_eq!(task["FAIL_TO_PASS"], r#"["tests.test_tax::test_it"]"#);
    assert_eq!(task["PASS_TO_PASS"], r#"["tests.test_old::test_it"]"#);
    assert_has(&task["problem_statement"], "There is no tax");
    assert_has(&task["problem_statement"], "`tax` in `shop.sh`");

    // The colony's own mirror gets the whole history, and the true fix runs before the agent that searches.
    world.script("artist", "cp shop.sh \"$HOME\"; plain");
    world.json(&["run", "../task.md", "--flow", "solo"], 0);
    let before = (world.git(&["for-each-ref"]), world.json(&["ls"], 0));
    world.script("artist", "plain");
    let configs = ["fix", "idle", "gut", "seek"].map(|name| agent(&world, name, ""));
    let run = ["eval", "run", TASKS, "--flow=solo", "--parallel=1", "--config=atta.toml"];
    let report = world.json(&[&run[..], &configs.each_ref().map(String::as_str)].concat(), 0);
    assert_eq!(column(&report, "name"), json!(["atta", "fix", "idle", "gut", "seek"]));
    assert_eq!(column(&report, "resolved"), json!([0, 1, 0, 0, 0]), "{report:#}");
    assert_eq!(column(&report, "judged"), json!([1, 1, 1, 1, 1]), "{report:#}");
    assert_eq!((&column(&report, "false_done")[4], &column(&report, "usd_per_resolved")[1]), (&json!(1), &json!(0.5)));
    let run_of = |setup: usize| report["setups"][setup]["results"][0]["run"].as_str().unwrap();
    let prompt = world.prompt(&json!({"id": run_of(0)}), "artist-1");
    assert!(
        prompt.contains("An old rule") && !prompt.contains("later rule") && !prompt.contains("test_tax"),
        "{prompt}"
    );
    assert!(!world.atta(&["logs", run_of(4)]).exit(0).out.contains("later: "));
    assert_eq!((world.git(&["for-each-ref"]), world.json(&["ls"], 0)), before);

    let seeker = agent(&world, "seek", "[sandbox]\nenabled = false");
    assert_has(world.atta(&["eval", "run", TASKS, &seeker]).exit(2).err, "--unsealed");
    let unsealed = world.json(&["eval", "run", TASKS, "--flow=solo", &seeker, "--unsealed"], 0);
    assert_eq!(column(&unsealed, "resolved"), json!([1]), "without the seal, the search must succeed");

    world.json(&["eval", "report", id(&report), "--predictions", "../predictions.jsonl"], 0);
    let prediction: Value = serde_json::from_str(world.read("predictions.jsonl").lines().nth(1).unwrap()).unwrap();
    assert_eq!((&prediction["instance_id"], &prediction["model_name_or_path"]), (&task["instance_id"], &json!("fix")));
    assert_has(&prediction["model_patch"], "+tax=1");
}

#[test]
fn the_report_says_what_a_review_bought_and_the_budget_holds() {
    let world = with_one_task("[limits]\nrun_usd = 3.0").reviewed();
    let paid = |fields: &str| format!(r#"say {fields}'"usage":{{"model":"m","input":1,"output":1,"usd":0.5}}'"#);
    world.script("artist-1", &paid(r#"ask '"question":"Which rate?",'"#));
    world.script("artist-2", &format!("echo tax=2 >>shop.sh; {}", paid("done ")));
    world.script("artist-3", &format!("echo tax=1 >>shop.sh; {}", paid("done ")));
    world.script("critic-1", &paid("reject "));
    world.script("critic-2", &paid("done "));
    let said = world.atta(&["--json", "eval", "run", TASKS, "--repeat=3", "--budget=3"]).exit(4);
    assert_has(&said.err, "at most $3.00");
    let (report, setup) = (said.json(), &said.json()["setups"][0]);
    let outcomes = Vec::from_iter(setup["results"].as_array().unwrap().iter().map(|own| own["outcome"].clone()));
    assert_eq!(outcomes, ["resolved", "unfinished", "unfinished"], "{report:#}");
    assert_eq!(
        (&setup["usd"], &setup["questions"], &setup["results"][2]["run"]),
        (&json!(3.0), &json!(2), &Value::Null)
    );
    let review = setup["stages"].as_array().unwrap().iter().find(|stage| stage["step"] == "review").unwrap();
    assert_eq!(["sent_back", "fixed", "broke", "usd"].map(|key| review[key].as_f64().unwrap()), [1.0, 1.0, 0.0, 1.5]);

    let resumed = world.json(&["eval", "run", "--resume", id(&report), "--budget=9"], 4);
    assert_eq!((column(&resumed, "resolved"), column(&resumed, "usd")), (json!([2]), json!([5.5])));

    world.atta(&["eval", "report", "--html", "../report.html"]).exit(0);
    let (link, run) = (world.json(&["console"], 0), setup["results"][0]["run"].as_str().unwrap());
    let (address, token) = (link["api"].as_str().unwrap().split('/').nth(2).unwrap(), link["token"].as_str().unwrap());
    let page = |path: &str| {
        send(address, &format!("GET {path}"), &["Host: localhost", &format!("Authorization: Bearer {token}")], "").1
    };
    for html in [world.read("report.html"), page(&format!("/evaluations/{}", id(&report)))] {
        [&format!("/runs/{run}"), "<svg", "&lt;b&gt;tax", "2 of 2"].iter().for_each(|part| assert_has(&html, part));
    }
    assert_has(page("/evaluations"), id(&report));
    assert_has(page(&format!("/runs/{run}")), "Add the tax");
}

#[test]
fn a_bad_file_is_refused_and_a_broken_task_costs_nothing_and_proves_nothing() {
    let world = with_one_task("");
    let good = world.read("tasks.jsonl");
    let mut other = tasks(&world).remove(0);
    (other["instance_id"], other["base_commit"]) = ("other".into(), "0123456789".into());
    for bad in ["{".to_owned(), other.to_string()] {
        world.put("tasks.jsonl", format!("{good}{bad}\n"));
        assert_has(world.atta(&["eval", "run", TASKS]).exit(2).err, "tasks.jsonl:2: ");
    }
    world.put("tasks.jsonl", good.replace("+tax=1", "+tax=2"));
    let report = world.json(&["eval", "run", TASKS], 1);
    assert_eq!((column(&report, "faults"), world.calls()), (json!([1]), String::new()));
    assert_has(&report["setups"][0]["results"][0]["detail"], "with the true fix");
    world.put("next.toml", "language = 'en'");
    let refused = world.atta(&["canary", "start", "--config=../next.toml", "--eval", TASKS]).exit(1);
    assert_has(refused.err, "has not started");
    assert_eq!(world.json(&["canary", "status"], 0)["state"], "none");
}

#[test]
fn a_canary_that_is_shown_worse_does_not_start() {
    let world = with_one_task("");
    let good = world.read("tasks.jsonl");
    let start = ["canary", "start", &agent(&world, "idle", ""), "--flow=solo", "--eval", TASKS];
    world.script("artist", "echo tax=1 >>shop.sh; say done");
    world.put("tasks.jsonl", String::from_iter((1..=6).map(|number| good.replace("<b>tax</b>", &number.to_string()))));
    assert_has(world.atta(&start).exit(1).err, "worse than stable");
    world.put("tasks.jsonl", good);
    assert_eq!(world.json(&start, 0)["state"], "running");
}

#[test]
fn real_work_goes_before_the_trials_that_wait_in_its_queue() {
    let world = with_one_task("");
    world.configure_more("slots = 1");
    world.script("artist", r#"echo "$ATTA_RUN" >>"$here/order"; hold first; say done"#);
    let mut command = world.atta_command(&["eval", "run", TASKS, "--flow=solo", "--repeat=3", "--parallel=3"]);
    let mut evaluation = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let waiting = |count: u64| {
        until("the orders wait", || {
            let status = world.json(&["status"], 0);
            status["queues"]
                .as_array()
                .unwrap()
                .iter()
                .any(|own| own["lane"] == "agent-default" && own["depth"] == count)
        })
    };
    world.held("first");
    waiting(2);
    let real = world.json(&["run", "../task.md", "--flow=solo", "--detach"], 0);
    waiting(3);
    world.release("first");
    assert!(evaluation.0.wait().unwrap().success());
    assert_eq!(world.read("agent/order").lines().nth(1), Some(id(&real)));
}

#[test]
fn a_role_can_write_the_text_again_and_an_interrupted_build_carries_on() {
    let world = with_one_task("");
    std::fs::remove_file(world.path("tasks.jsonl")).unwrap();
    world.script("task-writer", r#"hold writer; say done '"output":{"task":"Orders lack the tax"}'"#);
    let build = ["eval", "build", "--out", TASKS, "--max=1", "--rewrite"];
    let first = Running(world.atta_command(&build).stderr(Stdio::null()).spawn().unwrap());
    world.held("writer");
    drop(first);
    world.release("writer");
    assert_eq!(world.json(&build, 0)["added"], 1);
    let task = tasks(&world).remove(0);
    assert_eq!((&task["statement_source"], world.calls()), (&json!("model-written"), "task-writer-1".to_owned()));
    assert_has(&task["problem_statement"], "Orders lack the tax");
    assert_eq!(world.json(&build, 0)["added"], 0);
    world.put("tasks.jsonl", "");
    assert_eq!(world.json(&build, 0)["added"], 0, "a deleted task stays away");
}

#[test]
fn a_build_keeps_what_a_person_writes_meanwhile() {
    let world = with_one_task("");
    let own = world.read("tasks.jsonl");
    world.put("tasks.jsonl", "");
    world.script("task-writer", r#"hold writer; say done '"output":{"task":"Orders lack the tax"}'"#);
    let mut build = world.atta_command(&["eval", "build", "--out", TASKS, "--max=1", "--rewrite"]);
    let mut build = Running(build.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    world.held("writer");
    world.put("tasks.jsonl", own.trim_end());
    world.release("writer");
    assert!(build.0.wait().unwrap().success());
    assert_eq!((tasks(&world).len(), &tasks(&world)[0]["instance_id"]), (2, &json!("<b>tax</b>")));
}

#[test]
fn the_true_fix_reaches_no_trial_through_a_check_or_a_shared_folder() {
    let world = World::new("");
    world.configure(&world.shell_project().replace("sh run-tests.sh", "sh -n shop.sh && sh run-tests.sh"));
    world.put("shop/lib.sh", "# The other half of the fix.\n");
    change(&world, "tax", 1, "Add the tax");
    world.json(&["eval", "build", "--out", TASKS, "--max=1"], 0);
    world.script("artist", "echo '# Only this half.' >lib.sh; say done");
    let report = world.json(&["eval", "run", TASKS, "--flow=solo"], 0);
    assert_eq!([column(&report, "judged"), column(&report, "resolved")], [json!([1]), json!([0])], "{report:#}");

    let config = agent(&world, "idle", "");
    world.put("idle/tasks.jsonl", world.read("tasks.jsonl"));
    assert_has(world.atta(&["eval", "run", "../idle/tasks.jsonl", &config]).exit(2).err, "would find the true fixes");
}
