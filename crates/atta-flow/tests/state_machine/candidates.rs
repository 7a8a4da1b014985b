//! Several attempts at a writing step, of which one is picked.

use atta_wire::order::Work;

use crate::harness::*;

/// The baseline is attempt 1 of the run, so the work of candidate N is `checkpoint(N + 1)`.
fn contest(more: &str) -> World {
    World::new("quick", &format!("{CHECKS}roles.artist.candidates = 3\n{more}"))
}

/// Plays on. The checks fail on the work of these candidates.
fn play_with_failing(world: &mut World, failing: &[u32]) -> Value {
    while let Some(order) = world.orders.first().cloned() {
        let fails = failing.iter().any(|number| order.head == Some(checkpoint(number + 1)));
        world.agents.check_on_work = if fails { check(CheckStatus::Failed, Unproven::Unspecified) } else { passed() };
        let (sender, input) = answer_to(&order, world.carry_out(&order));
        world.deliver(sender, &input).unwrap();
    }
    world.play()
}

fn finalists(world: &World) -> Vec<u32> {
    world.brief("judge-1").candidates.iter().map(|candidate| candidate.number).collect()
}

#[test]
fn the_checks_filter_the_candidates_and_only_the_judges_choice_goes_on() {
    let mut world = contest("");
    world.script("artist#1", done(json!({"removed_tests": ["old"]})));
    world.script("artist#3", json!({"verdict": "done", "summary": "The third way."}));
    world.script("judge", json!({"verdict": "done", "summary": "It handles refunds.", "output": {"choice": 3}}));
    world.play_until("artist-1");
    assert_eq!(world.orders.len(), 3, "the candidates work side by side");
    let run = play_with_failing(&mut world, &[2]);
    assert_eq!(world.calls(), "artist-1 artist-1 artist-1 judge-1 editor-1");
    assert_eq!(finalists(&world), [1, 3]);
    assert_eq!([&run["commit"], &run["message"]], [&json!(checkpoint(4).commit), &json!("The third way.")]);
    assert_has(&run["notes"], "attempt 3 of 3; failed the checks: 2; the judge chose it: It handles refunds.");
    assert_eq!((&run["usage"]["total"]["usd"], world.brief("editor-1").removed_tests.len()), (&json!(5.0), 0));
}

#[test]
fn no_judge_is_paid_when_one_candidate_is_left_and_later_rounds_have_one_session() {
    let mut world = contest("");
    world.script("artist#1", Failure::new(FailureKind::Crash, "gone"));
    world.script("editor-1", finds("incomplete"));
    let run = play_with_failing(&mut world, &[3]);
    assert!(world.calls().ends_with("artist-1 editor-1 artist-2 editor-2"), "{}", world.calls());
    assert_has(&run["notes"], "attempt 2 of 3; not finished: 1; failed the checks: 3; it was the only one left");
}

#[test]
fn if_all_fail_the_checks_the_best_one_is_sent_back() {
    let mut world = contest("");
    let run = play_with_failing(&mut world, &[1, 2, 3]);
    assert_eq!((finalists(&world), &run["reason"]), (vec![1, 2, 3], &json!("completed")));
    assert!(world.calls().ends_with("judge-1 artist-2 editor-1"));
}

#[test]
fn a_judge_that_fails_or_names_no_finalist_leaves_the_smallest_change() {
    for judge in [Session::from(Failure::new(FailureKind::Crash, "")), done(json!({"choice": 1})).into()] {
        let mut world = contest("");
        world.script("artist#2", Session { lines: 9, ..Session::default() });
        world.script("judge", judge);
        let run = play_with_failing(&mut world, &[1]);
        assert_has(&run["notes"], "attempt 3 of 3; failed the checks: 1; the judge made no choice");
    }
}

#[test]
fn a_question_counts_only_if_no_candidate_finishes_and_then_one_session_goes_on() {
    let mut world = contest("");
    world.script("artist#1", says("fail"));
    ["artist#2", "artist#3"].into_iter().for_each(|turn| world.script(turn, asks("Which?")));
    assert_eq!(world.play()["question"], "Which?");
    assert_eq!(world.tell(answer("That."))["reason"], "completed");
    assert_eq!(world.calls(), "artist-1 artist-1 artist-1 artist-2 editor-1");
}

#[test]
fn candidates_stay_within_the_limits_and_a_run_that_stops_keeps_the_best_work() {
    let mut world = contest("limits.run_steps = 2");
    let run = world.play();
    assert_eq!((world.calls(), &run["reason"]), ("artist-1 artist-1".into(), &json!("run_steps")));
    assert_eq!(run["commit"], checkpoint(2).commit);
}

#[test]
fn if_every_candidate_crashes_the_run_fails_and_each_goes_on_from_its_own_work() {
    let mut world = contest("limits.attempts = 1");
    world.script("artist", Failure::new(FailureKind::Crash, "gone"));
    assert_eq!(world.play()["reason"], "agent_crashed");
    let command = world.command(resume(""));
    world.deliver(Sender::Operator, &command).unwrap();
    world.play_until("artist-1");
    for order in &world.orders {
        let Some(Work::Role(brief)) = &order.work else { panic!("{order:?}") };
        assert_eq!(order.head, Some(checkpoint(brief.candidate + 1)));
    }
}

#[test]
fn each_work_item_has_its_own_contest_and_a_later_fix_has_none() {
    let setup = Setup::new("resolve", &format!("{CHECKS}roles.implementer.candidates = 2"));
    let mut world = setup.task(ticket_with_children()).start();
    world.script("pr-reviewer-1", finds("unclear"));
    assert_eq!(world.play()["reason"], "completed");
    assert_has(world.calls(), "test-case-author-2 implementer-2 implementer-2 judge-2 code-reviewer-2");
    assert!(world.calls().ends_with("pr-reviewer-1 implementer-3 pr-reviewer-2"));
}

#[test]
fn a_steer_that_the_winner_has_missed_makes_it_go_again() {
    let mut world = contest("");
    world.play_until("judge-1");
    let command = world.command(steer("Use yen."));
    world.deliver(Sender::Operator, &command).unwrap();
    assert_eq!(world.play_until("artist-2").head, Some(checkpoint(2)));
    assert_eq!(world.play()["reason"], "completed");
    assert_has(world.prompt("artist-2"), "Use yen.");
}
