use serde_json::json;

use crate::support::{World, assert_has, id, step, until};

const LIMITED: &str =
    r#"echo '{"error": {"kind": "rate_limit", "message": "the quota is used up", "retry_after": 3600}}'; exit 1"#;

#[test]
fn one_refusal_pauses_every_run_and_none_loses_an_attempt() {
    let world = World::new("[limits]\nattempts = 1").alone();
    world.script("artist", LIMITED);
    let asleep =
        |run| until("the run sleeps", || world.json(&["show", id(run)], 0)["waiting_for"]["reason"] == "rate_limit");
    let first = world.start();
    asleep(&first);
    let others = [world.start(), world.start()];
    others.iter().for_each(asleep);
    assert_eq!(world.calls(), "artist-1");
    assert_has(world.atta(&["status"]).out, "Agent default is paused (rate_limit): the quota is used up");

    world.script("artist", "plain");
    assert_eq!(world.json(&["cancel", id(&others[0])], 0)["state"], "cancelled");
    world.atta(&["down"]).exit(0);
    assert_eq!(world.json(&["resume", id(&first)], 0)["usage"]["total"]["attempts"], 1);
    assert_eq!(world.json(&["status"], 0)["pauses"], json!([]));
}

#[test]
fn a_pause_clears_by_itself() {
    let world = World::new("[limits]\nattempts = 1").alone();
    world.script("artist", &format!(r#"if mkdir "$here/once"; then {}; fi; plain"#, LIMITED.replace("3600", "1")));
    assert_eq!(world.run(0)["state"], "done");
    assert_eq!(world.calls().matches("artist").count(), 2);
}

#[test]
fn the_fallback_plays_when_the_agent_is_missing_or_paused() {
    let world = World::new("[roles.director]\nagent = 'missing'");
    world.configure_more(&format!(
        "fallback = 'spare'\n[agents.missing]\ncommand = ['no-such-agent']\nfallback = 'spare'\n\
         [agents.spare]\ncommand = ['env', 'SPARE=1', 'sh', '{}']",
        world.path("agent/agent.sh").display()
    ));
    world.script("artist", &format!(r#"if [ -z "${{SPARE:-}}" ]; then {LIMITED}; fi; plain"#));
    let run = world.run(0);
    // After the artist's rate limit, the worker does not even start the paused agent for the reviewers.
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 artist-1 critic-1 editor-1");
    let agents = ["design", "design-review", "implement", "review"].map(|path| step(&run, path)["agent"].clone());
    assert_eq!(agents, ["spare", "default", "spare", "spare"]);
}
