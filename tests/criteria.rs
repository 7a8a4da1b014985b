//! Verdicts on acceptance criteria, from the task file through the reviewer to the terminal.

use serde_json::{Value, json};

use crate::support::{World, assert_has};

fn review(criteria: Value) -> Value {
    json!({"verdict": "done", "summary": "Fine.", "output": {"criteria": criteria}})
}

#[test]
fn an_unmet_criterion_sends_the_work_back_and_an_unjudged_one_is_shown() {
    let world = World::new("");
    world.put("task.md", "# Add it\n\n**Acceptance criteria**\n- A\n- B\n\n**Not in this ticket**\n- C\n");
    // The first round changes nothing, so the editor reviews the claim that no change is needed.
    world.script("artist-1", "say done");
    world.reply("editor-1", review(json!([{"number": 2, "met": false, "note": "B gives 6"}])));
    world.reply("editor-2", review(json!([{"number": 1, "met": true, "note": "seen"}])));
    let said = world.atta(&["run", "../task.md"]).exit(0);
    assert_has(&said.err, "Acceptance criteria:\n  1. A\n  2. B\n");
    assert_has(&said.out, "Acceptance criteria:\n  1. met: A — seen\n  2. not judged: B\n");
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 editor-1 artist-2 critic-1 editor-2");

    let run = &world.json(&["ls"], 0)[0];
    assert_has(world.prompt(run, "artist-2"), "[high]: An acceptance criterion is not met: B — B gives 6");
    assert_eq!(
        run["criteria"],
        json!([
            {"number": 1, "text": "A", "item": null, "met": true, "note": "seen"},
            {"number": 2, "text": "B", "item": null, "met": null, "note": null},
        ])
    );
}
