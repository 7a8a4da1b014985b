use serde_json::json;

use crate::support::{World, alive, assert_has, id};

#[test]
fn a_question_outlasts_the_colony_and_its_answer_reaches_later_roles() {
    let world = World::new("").reviewed();
    world.put("task.md", "\u{feff}# 注文を並べ替える\r\n\r\n## 受け入れ条件\r\n- [ ] 新しい注文が先頭にある\r\n");
    world
        .script("artist-1", r#"echo $$ > "$here/asker"; echo half > half.txt; say ask '"question":"Which currency?"'"#);
    let run = world.run(3);
    assert_eq!(
        (&run["state"], &run["reason"], &run["question"]),
        (&json!("waiting"), &json!("question"), &json!("Which currency?"))
    );
    assert!(!alive(&world.read("agent/asker")));
    world.atta(&["down"]).exit(0);
    assert_has(world.atta(&["approve", id(&run)]).exit(2).err, "waits for an answer in words");

    let done = world.json(&["answer", id(&run), "Yen, $(never) run"], 0);
    assert_eq!(world.calls(), "artist-1 artist-2 critic-1");
    assert_has(world.prompt(&run, "artist-2"), "Yen, $(never) run");
    assert_has(world.prompt(&run, "critic-1"), "Yen, $(never) run");
    assert_eq!(world.changed_on(&done), "half.txt work.txt");
    // A Japanese title adds nothing to the branch's name.
    assert_eq!(done["branch"], format!("atta/{}", id(&run)));
    assert_has(world.prompt(&run, "critic-1"), "新しい注文が先頭にある");
}
