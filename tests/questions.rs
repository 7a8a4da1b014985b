use serde_json::json;

use crate::support::{World, alive, assert_has, id};

const DECISIONS: &str = r#"say done '"output":{"decisions":[
{"question":"Sort where?","alternatives":["browser","API"],"choice":"API","noticeable":true},
{"question":"Page size?","alternatives":["20","50"],"choice":"20","noticeable":true},
{"question":"Name the helper?","alternatives":["a","b"],"choice":"a","noticeable":false}]}' | tr -d '\n'"#;

#[test]
fn a_question_outlasts_the_colony_and_its_answer_reaches_later_roles() {
    let world = World::new("");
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
    assert_has(world.atta(&["resume", id(&run)]).exit(2).err, "waiting for a person");

    let done = world.json(&["answer", id(&run), "Yen, $(never) run"], 0);
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 artist-2 critic-1 editor-1");
    assert_has(world.prompt(&run, "artist-2"), "Yen, $(never) run");
    assert_has(world.prompt(&run, "editor-1"), "Yen, $(never) run");
    assert_eq!(world.changed_on(&done), "half.txt work.txt");
    assert_has(world.atta(&["answer", id(&run), "again"]).exit(2).err, "waits for no answer");
}

#[test]
fn noticeable_decisions_become_one_question_and_the_others_assumptions() {
    let world = World::new("");
    world.script("director", DECISIONS);
    let run = world.run(3);
    let question = run["question"].as_str().unwrap();
    assert!(
        ["1. Sort where?", "- browser", "2. Page size?"].iter().all(|part| question.contains(part))
            && !question.contains("helper")
    );
    let done = world.json(&["answer", id(&run), "In the browser, by 50"], 0);
    assert_eq!(world.calls(), "director-1 director-2 curator-1 artist-1 critic-1 editor-1");
    assert_has(world.prompt(&run, "director-2"), "In the browser, by 50");
    assert_eq!(done["assumptions"], json!(["Name the helper? → a"]));
}

#[test]
fn a_japanese_task_is_asked_about_in_japanese_and_gets_a_plain_branch() {
    let world = World::new("");
    world.put("task.md", "\u{feff}# 注文を並べ替える\r\n\r\n## 実現したいこと\r\n新しい順にする\r\n\r\n## 受け入れ条件\r\n- [ ] 新しい注文が先頭にある\r\n");
    world.script("director", DECISIONS);
    let run = world.run(3);
    assert_has(&run["question"], "提案: API");
    let done = world.json(&["approve", id(&run)], 0);
    assert!(world.calls().starts_with("director-1 curator-1"), "accepting the proposals needs no new design");
    assert_eq!(done["branch"], format!("atta/{}", id(&run)));
    assert_has(world.prompt(&run, "editor-1"), "1. 新しい注文が先頭にある");
    assert_has(world.prompt(&run, "editor-1"), "in Japanese");
}

#[test]
fn approve_design_waits_for_consent_to_the_reviewed_design() {
    let world = World::new("");
    let run = world.json(&["run", "../task.md", "--approve-design"], 3);
    assert_eq!((&run["reason"], world.calls()), (&json!("approval"), "director-1 curator-1".into()));
    assert_has(&world.json(&["answer", id(&run), "Smaller, please"], 3)["question"], "director says done in round 2");
    world.json(&["approve", id(&run), "--text", "Keep it tidy"], 0);
    assert_has(world.prompt(&run, "artist-1"), "Keep it tidy");
}

fn disputing() -> World {
    let world = World::new("");
    world.script("critic", "finding 'use a constant'");
    world.script("artist-2", r#"say done '"output":{"disputes":[{"finding":"F1","reason":"it is used once"}]}'"#);
    world
}

#[test]
fn a_dispute_that_the_reviewer_accepts_needs_nobody() {
    let world = disputing();
    world.script("critic-2", "plain");
    let run = world.run(0);
    assert_has(world.prompt(&run, "critic-2"), "it is used once");
    assert!(!world.prompt(&run, "editor-2").contains("it is used once"));
}

#[test]
fn a_dispute_that_stands_goes_to_a_person() {
    let world = disputing();
    let (waived, upheld) = (world.run(3), world.run(3));
    assert_eq!(waived["reason"], "dispute");
    assert_has(&waived["question"], "use a constant\\nDispute: it is used once");
    assert_has(world.atta(&["approve", id(&waived)]).exit(2).err, "--choice waive|uphold");
    let done = world.json(&["approve", id(&waived), "--choice", "waive"], 0);
    assert_eq!(
        (&done["findings"], done["notes"].as_array().unwrap().last().unwrap()),
        (&json!([]), &json!("a person waived F1: use a constant"))
    );
    assert!(!world.calls().contains("artist-3"));

    world.script("critic-3", "plain");
    world.json(&["approve", id(&upheld), "--choice", "uphold"], 0);
    assert_has(world.prompt(&upheld, "artist-3"), "F1 [high] work.txt:1: use a constant");
}

#[test]
fn one_changed_word_makes_another_finding_or_decision() {
    let world = disputing();
    let sql = |handler| {
        format!(
            "finding 'The {handler} handler passes the request parameter to the SQL query without escaping it first'"
        )
    };
    let decision = |verb| {
        DECISIONS.replace(
            "Sort where?",
            &format!("Should the list of orders on the admin page be {verb} in the browser or the API?"),
        )
    };
    [("critic", sql("search")), ("critic-3", sql("delete")), ("critic-4", "plain".into())]
        .iter()
        .for_each(|(turn, script)| world.script(turn, script));
    [("director-1", "sorted"), ("director-2", "filtered")]
        .into_iter()
        .for_each(|(turn, verb)| world.script(turn, &decision(verb)));
    let run = world.run(3);
    assert_has(&world.json(&["answer", id(&run), "API"], 3)["question"], "filtered");
    world.json(&["approve", id(&run)], 3);
    world.json(&["approve", id(&run), "--choice", "waive"], 0);
    world.json(&["resume", id(&run), "--from", "review"], 0);
    assert_has(world.prompt(&run, "artist-3"), "F2 [high] work.txt:1: The delete handler");
}
