//! How many sessions a task takes: the short flows, and the relay for a small task.

use crate::harness::*;

fn small_task() -> World {
    let mut world = World::new("relay", CHECKS);
    world.script("director", done(json!({"decisions": [], "size": "small"})));
    world
}

#[test]
fn quick_has_one_reviewer_and_solo_has_none_and_so_meets_no_criterion() {
    for (flow, calls, verdict) in [("quick", "artist-1 editor-1", json!(true)), ("solo", "artist-1", Value::Null)] {
        let mut world = Setup::new(flow, CHECKS).task(task("Fix a typo", &["It is spelt right"])).start();
        let run = world.play();
        assert_eq!((&run["reason"], world.calls(), met(&run)), (&json!("completed"), calls.into(), json!([verdict])));
        assert_eq!(step(&run, "checks")["verdict"], "pass");
    }
}

#[test]
fn a_flow_without_work_items_moves_a_ticket_together_with_its_children() {
    let mut world = Setup::new("quick", CHECKS).task(ticket_with_children()).start();
    assert_eq!(world.play()["reason"], "completed");
    assert_eq!(["1", "2", "3"].map(|ticket| world.edge.stage(ticket)), [Stage::InReview; 3]);
}

#[test]
fn a_small_task_takes_three_sessions_and_the_run_says_so() {
    let mut world = small_task();
    let run = world.play();
    assert_eq!((&run["reason"], world.calls()), (&json!("completed"), "director-1 artist-1 editor-1".into()));
    assert_has(&run["notes"], "the task is small, so the critic did not take part");
}

#[test]
fn a_small_task_whose_change_is_not_gets_the_full_review() {
    type Grow = fn(&mut Report);
    let cases: [(Grow, &str); 3] = [
        (|report| report.lines = 51, "more than 50 lines"),
        (|report| report.files = (0..6).map(|number| number.to_string()).collect(), "or 5 files"),
        (|report| report.is_sensitive = true, "protected"),
    ];
    for (grow, why) in cases {
        let mut world = small_task();
        let order = world.play_until("artist-1");
        let mut report = world.carry_out(&order);
        grow(&mut report);
        let (sender, input) = answer_to(&order, report);
        world.deliver(sender, &input).unwrap();
        assert_has(&world.play()["notes"], why);
        assert_eq!(world.calls(), "director-1 artist-1 critic-1 editor-1");
    }
}

#[test]
fn later_rounds_and_removed_tests_count_towards_the_size() {
    for second in [Session { lines: 50, ..Session::default() }, done(json!({"removed_tests": ["old"]})).into()] {
        let mut world = small_task();
        world.script("editor-1", finds("incomplete"));
        world.script("artist-2", second);
        world.play();
        assert_eq!(world.calls(), "director-1 artist-1 editor-1 artist-2 critic-1 editor-2");
    }
}

#[test]
fn neither_a_rejected_director_nor_the_artist_can_call_the_task_small() {
    let mut world = World::new("relay", "");
    world.script("curator-1", finds("the design forgets refunds"));
    world.script("director-2", done(json!({"decisions": [], "size": "small"})));
    world.script("artist", done(json!({"size": "small"})));
    world.play();
    assert_eq!(world.calls(), "director-1 curator-1 director-2 curator-2 artist-1 critic-1 editor-1");
}

#[test]
fn a_person_can_still_ask_for_the_reviewer_that_was_left_out() {
    let mut world = small_task();
    world.play();
    world.tell(revise(&["critic"], ""));
    assert!(world.calls().ends_with("editor-1 critic-1"), "{}", world.calls());
}

#[test]
fn a_director_can_ask_before_it_has_a_design() {
    let mut world = World::new("relay", "");
    world.script("director-1", asks("Sorted by what?"));
    assert_eq!((&world.play()["question"], world.calls()), (&json!("Sorted by what?"), "director-1".into()));
    assert_eq!(world.tell(answer("By name."))["reason"], "completed");
    assert_has(world.prompt("director-2"), "By name.");
}
