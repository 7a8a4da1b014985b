//! Steers, and the work of a session that is under way. `backends` shows them with the real CLIs.

use serde_json::json;

use crate::console::sign_in;
use crate::mcp::Editor;
use crate::support::{World, alive, assert_has, id, kill, step, until};

#[test]
fn an_agent_without_input_starts_again_with_the_steer_and_keeps_the_edits_that_diff_showed() {
    let mut world = World::new("[checks]\nsetup = 'echo made > made.txt'\n[limits]\nattempts = 1").reviewed();
    world.set("SHOP_TOKEN", "a-secret-of-the-shop");
    world.script(
        "artist",
        r#"if [ ! -e half.txt ]; then
            printf 'half\r\n' > half.txt; rm README.md; echo a-secret-of-the-shop > leak.txt; hold diffed; rm leak.txt; hold first
        fi
        echo whole > work.txt; say done"#,
    );
    let run = world.start();
    world.held("diffed");
    let so_far = world.json(&["diff", id(&run)], 0);
    let patch = so_far["diff"].as_str().unwrap();
    ["+half\r\n", "-A shop.", "b/leak.txt"].into_iter().for_each(|part| assert_has(patch, part));
    assert!(so_far["mid_step"] == true && !patch.contains("made.txt") && !patch.contains("a-secret"), "{so_far}");
    world.release("diffed");

    let agent = world.held("first");
    assert_eq!(world.json(&["steer", id(&run), "Use tabs, $(never) spaces."], 0)["state"], "running");
    until("the first session has ended", || !alive(&agent));
    let done = world.json(&["wait", id(&run)], 0);
    assert_eq!(world.calls(), "artist-1 artist-1 critic-1");
    assert_eq!(step(&done, "implement")["failures"][0]["kind"], "steered");
    ["artist-1", "critic-1"].into_iter().for_each(|turn| assert_has(world.prompt(&run, turn), "tabs, $(never) spaces"));
    assert_eq!(world.changed_on(&done), "README.md half.txt work.txt");
    assert_has(world.atta(&["steer", id(&run), "More."]).exit(2).err, "atta revise");
}

#[test]
fn steers_from_the_console_and_an_editor_survive_a_killed_worker() {
    let world = World::new("[colony]\nlease = '4s'").alone();
    world.script("artist", "hold artist; plain");
    let run = world.start();
    world.held("artist");
    let Some((browser, url)) = sign_in(&world) else { return };
    browser.open(&format!("{url}/runs/{}", id(&run)));
    browser.enter("text", "Use tabs.");
    browser.click("Steer");
    world.once(&run, "the steer is stored", |now| now["acts"][0]["text"] == "Use tabs.");
    let mut editor = Editor::of(&world);
    editor.ask("tools/call", json!({"name": "steer", "arguments": {"run": id(&run), "text": "End lines with LF."}}));
    world.once(&run, "the second steer is stored", |now| now["acts"][1]["text"] == "End lines with LF.");

    world.json(&["status"], 0)["workers"].as_array().unwrap().iter().for_each(|worker| kill(&worker["pid"]));
    world.release("artist");
    world.json(&["wait", id(&run)], 0);
    ["Use tabs.", "End lines with LF."].into_iter().for_each(|text| assert_has(world.prompt(&run, "artist-1"), text));
}
