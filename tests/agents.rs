//! The agent is a badly behaved child process.

use serde_json::json;

use crate::support::{TASK, World, alive, assert_has, id, until};

const DAEMON: &str = r#"(perl -MPOSIX -e 'setsid; exec "sleep", 600' & echo $! > "$here/daemon")"#;

#[test]
fn a_task_of_megabytes_reaches_the_agent_and_a_larger_one_is_refused() {
    let world = World::new("").alone();
    let body = format!("{TASK}\n```\n{}```\n", "a line of a long log\n".repeat(150_000));
    world.put("task.md", &body);
    let run = world.run(0);
    assert!(world.prompt(&run, "artist-1").contains(&body));
    world.put("task.md", body.repeat(2));
    assert_has(world.atta(&["run", "../task.md"]).exit(2).err, "larger than 4 MiB");
}

#[test]
fn a_result_is_kept_though_the_agent_lingers_and_its_daemon_is_ended() {
    let world = World::new("").alone();
    world.script("artist", &format!(r#"{DAEMON}; echo $$ > "$here/lingerer"; plain; sleep 600"#));
    world.run(0);
    assert!(!alive(&world.read("agent/daemon")) && !alive(&world.read("agent/lingerer")));
    assert_eq!(world.calls(), "artist-1");
}

#[test]
fn each_kind_of_failure_is_named() {
    let world = World::new("[limits]\nattempts = 1\nstep_timeout = '8s'\nsilence_timeout = '4s'").alone();
    for (script, reason, cause) in [
        ("echo out of cheese >&2; exit 9", "agent_crashed", "out of cheese"),
        ("echo All done!", "invalid_result", "All done!"),
        ("say fail", "agent_failed", "artist says fail"),
        ("sleep 600", "silence", "silence_timeout"),
        ("while echo busy; do sleep 0.2; done", "timeout", "step_timeout"),
        ("cat /dev/zero", "output_too_large", "64 MiB"),
    ] {
        world.script("artist", script);
        let run = world.run(1);
        assert_eq!(run["reason"], reason);
        assert_has(&run["message"], cause);
    }
}

#[test]
fn a_retry_is_told_what_was_wrong_and_keeps_the_work() {
    let world = World::new("").alone();
    world.script("artist", "if [ -e half.txt ]; then plain; else touch half.txt; say approved; fi");
    let run = world.run(0);
    assert_has(world.prompt(&run, "artist-1"), "`approved` is not a verdict");
    assert_eq!(world.changed_on(&run), "half.txt work.txt");
}

#[test]
fn cancel_ends_the_agent_with_its_children_and_keeps_the_branch() {
    let world = World::new("").reviewed();
    world.script("critic", "finding bug");
    world.script("artist-2", &format!("{DAEMON}; touch half.txt; hold artist; plain"));
    let (run, artist) = (world.start(), world.held("artist"));
    assert_has(world.atta(&["diff", id(&run)]).exit(0).out, "+round 1");
    let cancelled = world.json(&["cancel", id(&run)], 0);
    assert_eq!((&cancelled["state"], world.changed_on(&cancelled)), (&json!("cancelled"), "half.txt work.txt".into()));
    until("the agent and its daemon are gone", || !alive(&artist) && !alive(&world.read("agent/daemon")));
    world.json(&["wait", id(&run)], 1);
}

#[test]
fn only_allowed_variables_reach_agents_and_checks_and_escapes_reach_no_terminal() {
    let mut world = World::new("[sandbox]\nenv = ['SHOP_*']\n[checks]\ntest = 'env'").checked();
    world.env = vec![("FORGE_TOKEN".into(), "hush".into()), ("SHOP_MODE".into(), "test".into())];
    world.script("artist", r#"env; printf '\033]0;title\007\033[2J\n'; touch a; printf '%s\n' '{"verdict":"done","summary":"\u001b[2Jwiped"}'"#);
    let run = world.run(0);
    let logs = world.atta(&["logs", id(&run)]).out;
    assert!(
        logs.matches("SHOP_MODE=test").count() == 3 && !logs.contains("hush") && !logs.contains("ATTA_HOME"),
        "{logs}"
    );
    assert!(!(logs + &world.atta(&["show", id(&run)]).out).contains(['\u{1b}', '\u{7}']));
}
