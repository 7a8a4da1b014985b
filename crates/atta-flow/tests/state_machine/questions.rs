//! Questions, approvals and disputes.

use crate::harness::*;

fn decisions(first: &str) -> Value {
    let quiet = json!({"question": "Name the helper?", "alternatives": ["a", "b"], "choice": "a", "noticeable": false});
    done(json!({"decisions": [decision(first), decision("Page size?"), quiet]}))
}

#[test]
fn an_answer_goes_back_to_the_role_that_asked_and_reaches_later_roles() {
    let mut world = World::new("relay", "");
    world.script("artist-1", asks("Which currency?"));
    world.play();
    assert_has(world.refusal(choose("")), "waits for an answer in words");
    assert_has(world.refusal(resume("")), "waiting for a person");
    world.tell(answer("Yen"));
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 artist-2 critic-1 editor-1");
    ["artist-2", "editor-1"].into_iter().for_each(|turn| assert_has(world.prompt(turn), "Yen"));
    assert_has(world.refusal(answer("again")), "waits for no answer");
}

#[test]
fn noticeable_decisions_become_one_question_and_the_others_assumptions() {
    let mut world = World::new("relay", "");
    world.script("director", decisions("Sort where?"));
    let question = world.play()["question"].take();
    ["1. Sort where?", "- browser", "2. Page size?"].into_iter().for_each(|part| assert_has(&question, part));
    assert_lacks(question, "helper");
    let run = world.tell(answer("In the browser, by 50"));
    assert_eq!(world.calls(), "director-1 director-2 curator-1 artist-1 critic-1 editor-1");
    assert_has(world.prompt("director-2"), "In the browser, by 50");
    assert_eq!(run["assumptions"], json!(["Name the helper? → a"]));
}

#[test]
fn a_japanese_task_is_asked_about_in_japanese_and_accepting_needs_no_new_design() {
    let mut world = Setup::new("relay", "").task(task("注文を並べ替える", &["新しい注文が先頭にある"])).start();
    world.script("director", decisions("Sort where?"));
    assert_has(&world.play()["question"], "提案: API");
    assert_eq!(world.tell(choose(""))["state"], "done");
    assert!(world.calls().starts_with("director-1 curator-1"));
    assert_has(world.prompt("editor-1"), "1. 新しい注文が先頭にある");
    assert_has(world.prompt("editor-1"), "in Japanese");
}

#[test]
fn approve_design_waits_for_consent_to_the_reviewed_design() {
    let mut world = Setup::new("relay", "").with(|started| started.approve_design = true).start();
    assert_eq!((&world.play()["reason"], world.calls()), (&json!("approval"), "director-1 curator-1".into()));
    assert_has(&world.tell(answer("Smaller, please"))["question"], "director says done in round 2");
    assert_eq!(world.tell(choose_with("", "Keep it tidy"))["state"], "done");
    assert_has(world.prompt("artist-1"), "Keep it tidy");
}

fn disputing() -> World {
    let mut world = World::new("relay", "");
    world.script("critic", finds("use a constant"));
    world.script("artist-2", Session::that_changes_nothing(disputes("F1", "it is used once")));
    world
}

#[test]
fn a_dispute_that_the_reviewer_accepts_needs_nobody() {
    let mut world = disputing();
    world.script("critic-2", Value::Null);
    assert_eq!(world.play()["state"], "done");
    assert_has(world.prompt("critic-2"), "it is used once");
    assert_lacks(world.prompt("editor-2"), "it is used once");
}

#[test]
fn a_dispute_that_stands_goes_to_a_person() {
    let mut world = disputing();
    let run = world.play();
    assert_eq!(run["reason"], "dispute");
    assert_has(&run["question"], "use a constant\\nDispute: it is used once");
    assert_has(world.refusal(choose("")), "--choice waive|uphold");

    let mut waived = world.clone();
    let run = waived.tell(choose("waive"));
    assert_eq!((&run["state"], &run["findings"]), (&json!("done"), &json!([])));
    assert_eq!(run["notes"].as_array().unwrap().last().unwrap(), "a person waived F1: use a constant");
    assert_lacks(waived.calls(), "artist-3");

    world.script("critic-3", Value::Null);
    assert_eq!(world.tell(choose("uphold"))["state"], "done");
    assert_has(world.prompt("artist-3"), "F1 [high] work.txt:1: use a constant");
}

#[test]
fn one_changed_word_makes_another_finding_or_decision() {
    let mut world = disputing();
    let sql = |name| {
        finds(&format!("The {name} handler passes the request parameter to the SQL query without escaping it first"))
    };
    let orders =
        |verb| decisions(&format!("Should the list of orders on the admin page be {verb} in the browser or the API?"));
    world.script("critic", sql("search"));
    world.script("critic-3", sql("delete"));
    world.script("critic-4", Value::Null);
    world.script("director-1", orders("sorted"));
    world.script("director-2", orders("filtered"));
    world.play();
    assert_has(&world.tell(answer("API"))["question"], "filtered");
    assert_eq!(world.tell(choose(""))["reason"], "dispute");
    assert_eq!(world.tell(choose("waive"))["state"], "done");
    assert_eq!(world.tell(resume("review"))["state"], "done");
    assert_has(world.prompt("artist-3"), "F2 [high] work.txt:1: The delete handler");
}
