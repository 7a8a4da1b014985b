//! A release is tried on a share of the runs, and the warden decides without a person.

use serde_json::{Value, json};

use crate::support::{World, assert_has, id, step, until};

const ONE_STEP: &str = "start = 'a'\n[steps.a]\nrole = 'director'\non.done = { end = 'done' }";
const MARK: &str = "Mind the canary.";

fn world(config: &str) -> World {
    let world = World::new(&format!("[canary]\nmin_runs = 6\n{config}"));
    world.put("shop/.atta/flows/one.toml", ONE_STEP);
    world.put("next/atta.toml", format!("[roles.director]\ninstructions = '{MARK}'"));
    world
}

fn start(world: &World) -> Value {
    world.json(&["run", "../task.md", "--flow", "one", "--detach"], 0)
}

fn finish(world: &World, run: &Value) -> Value {
    world.atta(&["--json", "wait", id(run)]).json()
}

fn status(world: &World) -> Value {
    world.json(&["canary", "status"], 0)
}

fn run_until(world: &World, holds: impl Fn(&Value) -> bool) -> Value {
    until("enough runs have ended", || {
        [(); 4].map(|()| start(world)).iter().for_each(|run| drop(finish(world, run)));
        holds(&status(world))
    });
    status(world)
}

fn run_until_decided(world: &World) -> Value {
    run_until(world, |status| status["state"] != "running")
}

#[test]
fn a_bad_release_is_rolled_back() {
    let world = world("");
    world.script(
        "director",
        &format!(
            r#"if grep -q '{MARK}' "$here/input-$ATTA_RUN-director-$ATTA_ROUND.json"; then say fail; else plain; fi"#
        ),
    );
    assert_eq!(status(&world)["state"], "none");
    world.put("typo.toml", "\n[limits]\nrun_usb = 1");
    assert_has(world.atta(&["canary", "start", "--config", "../typo.toml"]).exit(2).err, "typo.toml:3: unknown key");
    let started = world.json(&["canary", "start", "--config", "../next/atta.toml", "--percent", "50"], 0);
    assert_has(&started["reason"], "not enough evidence yet");
    world.atta(&["canary", "start", "--config", "../next/atta.toml"]).exit(2);
    let ended = run_until_decided(&world);
    assert_eq!(
        (&ended["state"], &ended["decisions"][1]["by"], &ended["figures"][0]["stable"]["bad"]),
        (&json!("rolled_back"), &json!("warden"), &json!(0))
    );
    assert_has(&ended["reason"], "canary runs failed or stopped, against 0 of");
    let later = finish(&world, &start(&world));
    assert_eq!((&later["track"], &later["state"]), (&json!("stable"), &json!("done")));
}

#[test]
fn a_good_release_is_ramped_up_and_promoted_with_its_prompts() {
    let world = world("");
    world.put("next/.atta/instructions/director.md", "From the folder beside it.");
    world.json(&["canary", "start", "--config", "../next/atta.toml", "--percent", "30"], 0);
    // Runs that end between two looks of the warden could be enough for a promotion without a ramp.
    run_until(&world, |status| status["figures"][0]["canary"]["runs"].as_u64() >= Some(3));
    until("it is ramped up", || status(&world)["percent"] == 50);
    let ended = run_until_decided(&world);
    let actions: Vec<&Value> =
        ended["decisions"].as_array().unwrap().iter().map(|decision| &decision["action"]).collect();
    assert_eq!(actions, ["start", "ramp", "promote"]);
    world.atta(&["down"]).exit(0);
    let later = finish(&world, &start(&world));
    assert_eq!(later["track"], "stable");
    assert_has(world.prompt(&later, "director-1"), &format!("{MARK}\n\nFrom the folder beside it."));
    world.configure("[roles.director]\ninstructions = 'Ours.'");
    assert!(!world.prompt(&finish(&world, &start(&world)), "director-1").contains(MARK));
}

#[test]
fn a_canary_worker_that_dies_rolls_back_at_once_and_its_runs_continue_under_stable() {
    let world = world("[colony]\nlease = '2s'");
    world.script(
        "director",
        &format!(
            r#"if grep -q '{MARK}' "$here/input-$ATTA_RUN-director-$ATTA_ROUND.json"; then hold canary; fi; plain"#
        ),
    );
    let (stable, canary) = (world.serve(&[]), world.serve(&["--track", "canary"]));
    assert_eq!(
        world.json(&["canary", "start", "--config", "../next/atta.toml", "--percent", "100"], 0)["workers"],
        true
    );
    let held = start(&world);
    world.held("canary");
    assert_eq!(held["track"], "canary");
    assert!(
        world.worker(&canary).to_string().contains(id(&held))
            && !world.worker(&stable).to_string().contains(&format!("{} a", id(&held)))
    );
    drop(canary);
    for run in [start(&world), held] {
        let done = finish(&world, &run);
        assert_eq!(
            (
                &done["state"],
                &done["track"],
                world.prompt(&run, &format!("director-{}", step(&done, "a")["round"])).contains(MARK)
            ),
            (&json!("done"), &json!("stable"), false),
            "{done}"
        );
    }
    assert_eq!(status(&world)["state"], "rolled_back");
}

#[test]
fn canary_workers_that_never_come_roll_back() {
    let world = world("grace = '1s'");
    world.json(&["canary", "start", "--workers", "--percent", "100"], 0);
    assert_eq!(finish(&world, &start(&world))["state"], "done");
    assert_eq!(status(&world)["reason"], "no canary worker runs agents");
}

#[test]
fn a_canary_observers_deposits_wait_for_its_promotion() {
    let world = world("");
    let finding = json!({"ruleId": "r", "level": "error", "message": {"text": "Wrong."}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "README.md"}}}]});
    world.put(
        "shop/lint.sarif",
        json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [finding]}]}).to_string(),
    );
    world.put("observing.toml", "[observers.lint]\nfile = 'lint.sarif'\nevery = '1s'");
    let (_stable, canary) = (world.serve(&[]), world.serve(&["--track", "canary", "--config", "../observing.toml"]));
    let passes = || {
        let metrics = crate::support::serve::get(world.worker(&canary)["listen"].as_str().unwrap(), "/metrics").1;
        metrics
            .lines()
            .find(|line| {
                line.starts_with("atta_observer_passes_total{repo=\"shop\",observer=\"lint\",outcome=\"done\"}")
            })
            .map(str::to_owned)
    };
    for (ending, places) in [("rollback", 0), ("promote", 1)] {
        let before = passes();
        world.json(&["canary", "start", "--workers"], 0);
        until("it has made a pass", || passes() != before);
        assert_eq!(world.json(&["field"], 0), json!([]));
        world.json(&["canary", ending], 0);
        assert_eq!(world.json(&["field"], 0).as_array().unwrap().len(), places);
    }
}

#[test]
fn a_canary_whose_credential_is_refused_holds_up_no_stable_run_and_is_rolled_back() {
    let world = world("");
    let refused = r#"echo '{"error":{"kind":"credential","message":"It has expired.","retry_after":1}}'"#;
    world.script(
        "director",
        &format!(
            r#"if grep -q '{MARK}' "$here/input-$ATTA_RUN-director-$ATTA_ROUND.json"; then {refused}; else plain; fi"#
        ),
    );
    world.json(&["canary", "start", "--config", "../next/atta.toml", "--percent", "100"], 0);
    let done = finish(&world, &start(&world));
    assert_eq!((&done["state"], &done["track"]), (&json!("done"), &json!("stable")));
    assert_has(&status(&world)["reason"], "is refused, and stable's is not");
}

#[test]
fn neither_a_rolled_back_nor_a_reverted_release_runs_again() {
    let world = world("");
    world.script("director-1", r#"say ask '"question":"Which?"'"#);
    let begin = || world.json(&["canary", "start", "--config", "../next/atta.toml", "--percent", "100"], 0);
    let is_marked = || world.prompt(&finish(&world, &start(&world)), "director-1").contains(MARK);
    begin();
    let run = finish(&world, &start(&world));
    world.json(&["canary", "rollback"], 0);
    let done = world.json(&["answer", id(&run), "That."], 0);
    let last = world.prompt(&run, &format!("director-{}", step(&done, "a")["round"]));
    assert_eq!((&done["track"], last.contains(MARK), last.contains("That.")), (&json!("stable"), false, true));
    assert_eq!(world.calls().split(' ').count(), 2);

    begin();
    world.json(&["canary", "promote"], 0);
    world.json(&["canary", "revert"], 0);
    assert!(!is_marked());
    begin();
    world.json(&["canary", "promote"], 0);
    let before = world.read("shop/atta.toml");
    world.configure_more(&world.read("next/atta.toml"));
    assert!(is_marked());
    world.put("shop/atta.toml", before);
    assert!(!is_marked());
}
