//! The relay's loops and endings.

use crate::harness::*;

#[test]
fn rejections_go_back_and_reviewers_are_not_shown_earlier_verdicts() {
    let mut world = World::new("relay", "");
    world.script("curator-1", finds("the design forgets refunds"));
    world.script("critic-1", finds("off by one"));
    assert_eq!(world.play()["reason"], "completed");
    assert_eq!(
        world.calls(),
        "director-1 curator-1 director-2 curator-2 artist-1 critic-1 editor-1 artist-2 critic-2 editor-2"
    );
    assert_has(world.prompt("director-2"), "the design forgets refunds");
    assert_has(world.prompt("artist-2"), "F2 [high] work.txt:1: off by one");
    for (turn, verdict) in [("curator-2", "refunds"), ("critic-2", "off by one"), ("editor-2", "editor says")] {
        assert_lacks(world.prompt(turn), verdict);
    }
}

#[test]
fn a_failed_check_goes_back_before_any_reviewer_is_paid() {
    let mut world = World::new("relay", CHECKS);
    world.agents.check_on_work =
        CheckResult { log: "the cause".into(), ..check(CheckStatus::Failed, Unproven::Unspecified) };
    world.play_until("artist-2");
    world.agents.check_on_work = passed();
    world.play();
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 artist-2 critic-1 editor-1");
    assert_has(world.prompt("artist-2"), "the cause");
}

#[test]
fn a_round_that_changes_nothing_stops_the_run_before_another_review() {
    let mut world = World::new("relay", "");
    world.script("critic", finds("bug"));
    world.script("artist-2", Session::that_changes_nothing(says("done")));
    let run = world.play();
    assert_eq!([&run["state"], &run["reason"]], ["stopped", "no_progress"]);
    assert!(world.calls().ends_with("editor-1 artist-2"));
}

#[test]
fn the_same_finding_three_times_stops_the_run() {
    let mut world = World::new("relay", "");
    world.script("critic", finds("the total is still wrong"));
    let run = world.play();
    assert_eq!([&run["state"], &run["reason"], &run["findings"][0]["id"]], ["stopped", "no_progress", "F1"]);
    assert!(world.calls().ends_with("editor-3"));
}

#[test]
fn no_change_is_a_normal_ending_with_a_reason_and_no_branch() {
    let mut world = World::new("relay", "");
    world.script("artist", Session::that_changes_nothing(json!({"verdict": "done", "summary": "It works already."})));
    let run = world.play();
    assert_eq!([&run["state"], &run["reason"], &run["message"]], ["done", "no_change", "It works already."]);
    assert_eq!((&run["branch"], world.edge.pushes.len()), (&Value::Null, 0));
}

#[test]
fn a_run_that_is_done_is_resumed_only_from_a_named_step() {
    let mut world = World::new("relay", "");
    world.play();
    assert_has(world.refusal(resume("")), "--from");
    assert_has(world.refusal(resume("reveiw")), "did you mean `review`?");
    assert_eq!(world.tell(resume("implement"))["state"], "done");
    assert!(world.calls().ends_with("editor-1 artist-2 critic-2 editor-2"));
}

#[test]
fn a_run_that_stops_publishes_nothing_that_the_screen_withholds() {
    let mut world = World::new("relay", "limits.review_rounds = 1");
    world.edge.concerns =
        vec![Concern { key: "ci".into(), text: ".gitlab-ci.yml is protected".into(), ..Concern::default() }];
    world.script("critic", finds("bug"));
    let run = world.play();
    assert_eq!([&run["state"], &run["commit"]], [&json!("stopped"), &Value::Null]);
    assert_eq!((&run["withheld"], world.edge.pushes.len()), (&json!([".gitlab-ci.yml is protected"]), 0));
}

#[test]
fn a_report_whose_commit_is_no_id_is_ignored() {
    let mut world = World::new("relay", "");
    let order = world.orders[0].clone();
    let valid = world.carry_out(&order);
    let checkpoint = Some(Checkpoint { commit: "--output=file".into(), ..checkpoint(1) });
    for (report, is_taken) in [(Report { checkpoint, ..valid.clone() }, false), (valid, true)] {
        let (sender, input) = answer_to(&order, report);
        assert_eq!(world.deliver(sender, &input), Ok(is_taken));
    }
}
