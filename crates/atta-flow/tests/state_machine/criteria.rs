//! Verdicts on acceptance criteria, and what they mean for the pull request and the tickets.

use crate::harness::*;

/// The artist disputes the finding, and the editor finds the second criterion unmet, each time in other words.
fn disputed(upholds_by_id: bool) -> World {
    let mut world = Setup::new("relay", CHECKS).task(task("Add it", &["A", "B"])).start();
    world.script("artist-1", Value::Null);
    world.script("artist", disputes("F1", "B is met."));
    for round in 1..=9 {
        let unmet = json!({"number": 2, "met": false, "note": format!("it is wrong for {round}")});
        let mut review = done(json!({"criteria": [{"number": 1, "met": true}, unmet]}));
        if upholds_by_id && round == 2 {
            review["findings"] = json!([{"id": "F1", "severity": "low", "text": "It holds."}]);
        }
        world.script(&format!("editor-{round}"), review);
    }
    world
}

#[test]
fn an_unmet_criterion_goes_back_and_can_be_disputed_and_waived() {
    for upholds_by_id in [false, true] {
        let mut world = disputed(upholds_by_id);
        let run = world.play();
        assert_eq!(run["reason"], "dispute");
        let [finding] = &run["findings"].as_array().unwrap()[..] else { panic!("{run}") };
        assert_eq!([&finding["id"], &finding["severity"]], ["F1", "high"]);
        assert_has(&finding["text"], "B — it is wrong for 2");

        let run = world.tell(choose("waive"));
        assert_eq!((&run["state"], met(&run)), (&json!("done"), json!([true, false])));

        // The waiver still applies when the editor words its note differently.
        let run = world.tell(revise(&["artist", "editor"], ""));
        assert_eq!((&run["state"], met(&run)), (&json!("done"), json!([true, false])));
        assert_eq!(run["criteria"][1]["note"], "it is wrong for 3");
    }
}

#[test]
fn an_upheld_criterion_never_ends_as_done() {
    let mut world = disputed(false);
    world.play();
    assert_eq!(world.tell(choose("uphold"))["state"], "stopped");
}

#[test]
fn a_pull_request_closes_its_ticket_only_while_each_criterion_is_met() {
    let mut world = Setup::new("relay", FORGE).task(ticket_task("1", "Add it", &["A"])).start();
    world.script("editor-1", says("done"));
    world.play();
    world.ci("test", CiState::Passed, "");
    ["Refs #1", "- [ ] A — **not judged**"].into_iter().for_each(|part| assert_has(world.edge.description(), part));
    assert_lacks(world.edge.description(), "Closes");

    assert_eq!(met(&world.tell(revise(&["editor"], ""))), json!([true]));
    ["Closes #1", "- [x] A"].into_iter().for_each(|part| assert_has(world.edge.description(), part));

    // No reviewer reads a small change that a person has spelled out.
    assert_eq!(met(&world.tell(revise(&[], "Add `1`."))), json!([null]));
    assert_lacks(world.edge.description(), "Closes");
    world.pull().set_state(PullState::Merged);
    assert_eq!((&world.play()["reason"], world.edge.stage("1")), (&json!("merged"), Stage::Unspecified));
}

#[test]
fn only_the_children_whose_criteria_are_met_are_closed() {
    let mut world = Setup::new("resolve", FORGE).task(ticket_with_children()).start();
    world.script("code-reviewer-2", says("done"));
    world.script("pr-reviewer", done(json!({"criteria": [{"number": 3, "met": true, "note": "seen"}]})));
    world.play();
    assert_eq!(met(&world.ci("test", CiState::Passed, "")), json!([true, true, true, null]));
    assert_has(world.prompt("pr-reviewer-1"), "2. (First) B\n3. (Second) A\n4. (Second) B\n");
    assert_has(world.edge.comments(CommentPlace::Ticket), "- [ ] (Second) B — **not judged**");

    world.pull().set_state(PullState::Merged);
    assert_eq!(world.play()["reason"], "merged");
    assert_eq!(["1", "2", "3"].map(|id| world.edge.stage(id)), [Stage::InReview, Stage::Merged, Stage::InReview]);
}

#[test]
fn a_ticket_stays_in_progress_where_in_review_would_close_it() {
    let config = format!("{CHECKS}tracker = {{ kind = 'files', states.in_review = 'done' }}");
    let mut unjudged = Setup::new("resolve", &config).task(ticket_task("1", "Add it", &["A", "B"])).start();
    let mut judged = unjudged.clone();
    ["code-reviewer", "pr-reviewer"].into_iter().for_each(|role| unjudged.script(role, says("done")));
    assert_eq!([&judged.play()["state"], &unjudged.play()["state"]], ["done", "done"]);
    assert_eq!([judged.edge.stage("1"), unjudged.edge.stage("1")], [Stage::InReview, Stage::InProgress]);

    unjudged.script("pr-reviewer", Value::Null);
    unjudged.tell(revise(&["pr-reviewer"], ""));
    assert_eq!(unjudged.edge.stage("1"), Stage::InReview);
}
