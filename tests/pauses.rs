use serde_json::json;

use crate::support::{World, assert_has, id, step, until};

const LIMITED: &str =
    r#"echo '{"error": {"kind": "rate_limit", "message": "the quota is used up", "retry_after": 3600}}'; exit 1"#;

#[test]
fn one_refusal_holds_every_run_and_none_loses_an_attempt() {
    let world = World::new("[limits]\nattempts = 1");
    world.script("director", LIMITED);
    let asleep =
        |run| until("the run sleeps", || world.json(&["show", id(run)], 0)["waiting_for"]["reason"] == "rate_limit");
    let first = world.start();
    asleep(&first);
    let others = [world.start(), world.start()];
    others.iter().for_each(asleep);
    assert_eq!(world.calls(), "director-1");
    assert_has(world.atta(&["status"]).out, "Agent default is paused (rate_limit): the quota is used up");

    world.script("director", "plain");
    assert_eq!(world.json(&["cancel", id(&others[0])], 0)["state"], "cancelled");
    world.atta(&["down"]).exit(0);
    assert_eq!(world.json(&["resume", id(&first)], 0)["usage"]["total"]["attempts"], 5);
    assert_eq!(world.json(&["status"], 0)["pauses"], json!([]));
}

#[test]
fn a_pause_lifts_by_itself() {
    let world = World::new("[limits]\nattempts = 1");
    world.script("critic", &format!(r#"if mkdir "$here/once"; then {}; fi; plain"#, LIMITED.replace("3600", "1")));
    assert_eq!(world.run(0)["state"], "done");
    assert_eq!(world.calls().matches("critic").count(), 2);
}

#[test]
fn the_fallback_plays_when_the_agent_is_paused_missing_or_out_of_attempts() {
    let world = World::new(
        "[limits]\nattempts = 2\n[roles.curator]\nagent = 'missing'\n[roles.editor]\nagent = 'spare'\nfallback = 'default'",
    );
    world.configure_more(&format!(
        "fallback = 'spare'\n[agents.missing]\ncommand = ['no-such-agent']\nfallback = 'spare'\n\
         [agents.spare]\ncommand = ['env', 'SPARE=1', 'sh', '{}']",
        world.path("agent/agent.sh").display()
    ));
    world.script("director", r#"[ -n "${SPARE:-}" ] && plain"#);
    world.script("artist", &format!(r#"if [ -z "${{SPARE:-}}" ]; then {LIMITED}; fi; plain"#));
    let run = world.run(0);
    assert_eq!(world.calls(), "director-1 director-1 director-1 curator-1 artist-1 artist-1 critic-1 editor-1");
    assert!(
        ["design", "design-review", "implement", "review"].iter().all(|path| step(&run, path)["agent"] == "spare"),
        "{run}"
    );
}
