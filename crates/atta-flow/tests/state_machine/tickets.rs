//! How a run moves its tickets, what a change to a ticket does to its run, and how a plan becomes tickets.

use crate::harness::*;

fn ticket_news(closed: bool, edited: Option<Task>) -> ForgeUpdate {
    ForgeUpdate { ticket: Some(TicketNews { closed, edited, ..TicketNews::default() }), ..ForgeUpdate::default() }
}

#[test]
fn a_ticket_moves_on_only_when_ci_is_green_and_back_when_the_pull_request_is_closed() {
    let mut world = Setup::new("resolve", FORGE).task(ticket_task("1", "Flat", &["A"])).start();
    assert_eq!((&world.play()["waiting_for"]["reason"], world.edge.stage("1")), (&json!("ci"), Stage::InProgress));
    assert_eq!(
        (&world.ci("test", CiState::Passed, "")["state"], world.edge.stage("1")),
        (&json!("done"), Stage::InReview)
    );
    assert_has(world.edge.description(), "| Flat | red, then green | `new` | failed | passed (2 in all) |");
    world.pull().set_state(PullState::Closed);
    assert_eq!((&world.play()["reason"], world.edge.stage("1")), (&json!("closed"), Stage::Todo));
    assert_has(world.edge.comments(CommentPlace::Ticket), "closed without a merge");
}

#[test]
fn a_persons_revision_of_a_ticket_counts_as_a_round() {
    let mut world = Setup::new("resolve", CHECKS).task(ticket_task("1", "Flat", &["A"])).start();
    world.play();
    assert_eq!(world.engine.rounds(), 1);
    world.wait(1);
    world.tell(revise(&[], "Rename it."));
    assert_eq!(world.engine.rounds(), 2);
}

#[test]
fn a_restart_goes_through_a_finished_child_that_was_edited_and_a_cancel_moves_all_back() {
    let task = Task { groups: vec![ticket("4")], ..ticket_with_children() };
    let mut world = Setup::new("resolve", CHECKS).task(task.clone()).start();
    world.script("implementer-2", asks("Tabs?"));
    world.script("pr-reviewer-1", asks("Sure?"));
    world.play();
    let mut edited = Task { digest: "second".into(), ..task };
    (edited.items[0].body, edited.items[0].digest) = ("Thanks.".into(), "second".into());
    edited.items[0].in_review = true;
    world.hear(ticket_news(false, Some(edited)));
    assert_eq!(world.tell(answer("Tabs."))["reason"], "ticket_changed");

    // The first child's test passes by now, and the second child's still fails.
    world.agents.tests[1] = "+old +new";
    let restart = world.command(choose("restart"));
    world.deliver(Sender::Operator, &restart).unwrap();
    world.play_until("code-reviewer-2");
    world.agents.tests[1] = "+old -new";
    let run = world.play();
    assert_has(&step(&run, "items[2]/before")["summary"], "has been proved, and no test asks for more");
    assert_has(world.prompt("test-case-author-3"), "Thanks.");
    assert_eq!((&run["question"], world.edge.stage("2")), (&json!("Sure?"), Stage::InReview));

    assert_eq!(world.tell(cancel())["state"], "cancelled");
    assert_eq!(["1", "2", "3", "4"].map(|id| world.edge.stage(id)), [Stage::Todo; 4]);
}

#[test]
fn a_closed_ticket_cancels_its_run_and_is_left_as_it_is() {
    let mut world = Setup::new("resolve", CHECKS).task(ticket_task("1", "Flat", &["A"])).start();
    world.play_until("implementer-1");
    let writes = world.edge.writes.len();
    let run = world.hear(ticket_news(true, None));
    assert_eq!([&run["state"], &run["reason"]], ["cancelled", "ticket_closed"]);
    assert_eq!(world.edge.writes.len(), writes);
}

#[test]
fn a_plan_is_reviewed_and_then_filed_only_after_approval() {
    let mut world = World::new("plan", "");
    world.script("plan-reviewer-1", finds("gap"));
    let question = world.play()["question"].take();
    assert_eq!(world.calls(), "planner-1 plan-reviewer-1 planner-2 plan-reviewer-2");
    assert_has(
        question.as_str().unwrap(),
        "# 2. Second\n\n## Goal\nIt is there.\n\n## Acceptance criteria\n- [ ] The shop has it",
    );
    assert_eq!(world.edge.writes, []);
    assert_eq!(world.tell(choose(""))["state"], "done");
    let filings = world.edge.written(|write| if let Wanted::Filing(filing) = write { Some(filing) } else { None });
    let [filing] = filings[..] else { panic!("{filings:?}") };
    let titles = filing.parent.iter().chain(&filing.children).map(|ticket| &ticket.title);
    assert_eq!(Vec::from_iter(titles), ["Add the work file", "First", "Second"]);
}

#[test]
fn an_independent_plan_says_so_and_its_tasks_may_wait_only_for_earlier_ones() {
    let plan = |first: &[u32]| {
        let task = |after: &[u32]| json!({"title": "A", "goal": "B", "criteria": ["C"], "depends_on": after});
        let mut world = World::new("plan", "");
        world.script("planner", done(json!({"shape": "independent", "tasks": [task(first), task(&[1])]})));
        world
    };
    assert_has(&plan(&[2]).play()["message"], "may name only earlier tasks");
    let mut world = plan(&[]);
    assert_has(&world.play()["question"], "Task 2 waits for 1.");
    world.tell(choose(""));
    let filings = world.edge.written(|write| if let Wanted::Filing(filing) = write { Some(filing) } else { None });
    assert_eq!(Vec::from_iter(filings[0].prerequisites.iter().map(|own| own.tasks.clone())), [vec![], vec![0]]);
}
