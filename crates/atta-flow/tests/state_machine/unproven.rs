//! Runs whose check proves nothing.

use crate::harness::*;

/// The check fails on the base and on the work, and has no report.
fn without_report(world: &mut World) {
    world.agents.check_on_base = check(CheckStatus::Failed, Unproven::NoReport);
    world.agents.check_on_work = check(CheckStatus::Inherited, Unproven::NoReport);
}

/// The flow starts at the step `a`.
fn with_flow(config: &str, steps: &str) -> World {
    Setup::new("own", config).file(".atta/flows/own.toml", &format!("start = 'a'\nsteps = {{ {steps} }}")).start()
}

#[test]
fn an_approval_lasts_until_the_check_passes_on_the_base_or_its_command_changes() {
    let run = |stored: &mut Approvals, command: &str, is_green: bool| {
        let mut world = World::new("relay", &format!("checks.test = '{command}'"));
        world.colony.approvals = stored.clone();
        if !is_green {
            without_report(&mut world);
        }
        let reason = world.play()["reason"].take();
        *stored = world.colony.approvals.clone();
        (world, reason)
    };
    let stored = &mut Approvals::default();
    let (mut first, reason) = run(stored, "t", false);
    assert_eq!((reason, first.calls()), (json!("unproven"), String::new()));
    let mut beside = first.clone();
    let done = first.tell(choose(""));
    assert_eq!((&done["reason"], first.brief("editor-1").replies.len()), (&json!("completed"), 0));
    assert_eq!((first.log[0].format, first.log[1].format), (1, 2));
    assert_has(&done["notes"], "may prove nothing");

    let approved = first.colony.approvals;
    (*stored, beside.colony.approvals) = (approved.clone(), approved.clone());
    assert_eq!([&beside.wait(1)["reason"], &run(stored, "t", false).1], ["completed", "completed"]);

    assert_eq!([run(stored, "t", true).1, run(stored, "t", false).1], ["completed", "unproven"]);
    *stored = approved;
    assert_eq!([run(stored, "other", false).1, run(stored, "t", false).1], ["unproven", "unproven"]);
}

#[test]
fn what_only_the_change_shows_waits_before_any_reviewer_and_can_be_sent_back() {
    let (mut world, empty) = (World::new("relay", CHECKS), check(CheckStatus::Passed, Unproven::NothingPassed));
    (world.agents.check_on_base, world.agents.check_on_work) = (empty.clone(), empty);
    assert_eq!((&world.play()["reason"], world.calls()), (&json!("unproven"), "director-1 curator-1 artist-1".into()));
    world.agents.check_on_work = passed();
    assert_eq!(world.tell(answer("Add a test."))["reason"], "completed");
    assert_eq!((world.agents.briefs.len(), world.colony.approvals), (6, Approvals::default()));
}

#[test]
fn resuming_checks_the_base_again_and_is_no_way_around() {
    let mut world = World::new("relay", CHECKS);
    without_report(&mut world);
    world.play();
    for from in ["", "implement", "follow"] {
        assert_eq!((&world.tell(resume(from))["reason"], world.calls()), (&json!("unproven"), String::new()), "{from}");
    }
    (world.agents.check_on_base, world.agents.check_on_work) = (passed(), passed());
    assert_eq!(world.tell(resume("design"))["reason"], "completed");
}

#[test]
fn a_result_says_nothing_about_later_work() {
    let mut world = World::new("relay", "checks.named.web = { run = 't', paths = ['web/**'] }");
    world.agents.check_on_work =
        CheckResult { name: "web".into(), ..check(CheckStatus::Inherited, Unproven::NoReport) };
    assert_eq!(world.play()["reason"], "unproven");
    world.agents.check_on_work = CheckResult { name: "other".into(), ..passed() };
    assert_eq!(world.tell(answer("Leave those files alone."))["reason"], "completed");

    let steps = "a = { check = 'all', on = { pass = 'b', fail = 'b' } }, b = { role = 'artist', on.done.end = 'done' }";
    assert_eq!(with_flow(CHECKS, steps).play()["notes"], json!(["check `test` did not run on the final work"]));
}

#[test]
fn a_run_that_is_done_says_what_did_not_run() {
    let mut left_to_ci = World::new("relay", CHECKS);
    left_to_ci.agents.check_on_work = check(CheckStatus::Skipped, Unproven::Unspecified);
    let unchecked = with_flow("", "a = { role = 'artist', on.done.end = 'done' }");
    for (mut world, note) in [
        (left_to_ci, "check `test` did not run in full: it is left to CI"),
        (unchecked, "no check is configured, so no test ran"),
    ] {
        let run = world.play();
        assert_eq!((&run["reason"], &run["notes"]), (&json!("completed"), &json!([note])));
    }
}

#[test]
fn a_focused_pass_on_the_base_ends_an_approval_only_for_a_check_that_never_runs_whole_there() {
    for (ran_whole, approvals_left) in [(false, 0), (true, 1)] {
        let mut world = World::new("relay", CHECKS);
        let approval = Approval { check: "test".into(), command: "t".into(), by: "owner".into() };
        world.colony.approvals.approvals.push(approval);
        without_report(&mut world);
        if !ran_whole {
            world.agents.check_on_base = CheckResult { name: "other".into(), ..passed() };
        }
        world.agents.check_on_work = CheckResult { focus: vec!["a.py".into()], passed_on_base: true, ..passed() };
        assert_eq!(world.play()["state"], "done");
        assert_eq!(world.colony.approvals.approvals.len(), approvals_left);
    }
}
