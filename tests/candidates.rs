//! Several attempts at one step, with real checkouts.

use serde_json::json;

use crate::support::{World, assert_has, branch};

#[test]
fn the_judge_sees_the_attempts_that_pass_and_its_choice_is_the_branch() {
    let world = World::new("[checks]\ntest = 'test ! -e way-1'\nretries = 0\n[roles.artist]\ncandidates = 3").checked();
    world.script("artist", r#"echo "way $ATTA_CANDIDATE" >"way-$ATTA_CANDIDATE"; say done"#);
    world.reply("judge", json!({"verdict": "done", "summary": "It is clearer.", "output": {"choice": 3}}));
    let run = world.run(0);
    let prompt = world.prompt(&run, "judge-1");
    assert_eq!(["+way 1", "+way 2", "+way 3"].map(|line| prompt.contains(line)), [false, true, true]);
    assert_eq!(world.git(&["log", "--format=", "--name-only", &format!("main..{}", branch(&run))]), "way-3");
    assert_has(&run["notes"], "failed the checks: 1; the judge chose it: It is clearer.");

    for (config, mistake) in
        [("critic]\ncandidates = 2", "changes no files"), ("artist]\ncandidates = 9", "from 1 to 8")]
    {
        world.configure(&format!("[roles.{config}"));
        assert_has(world.atta(&["run", "../task.md"]).exit(2).err, mistake);
    }
}
