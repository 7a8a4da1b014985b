//! What people read from atta under their orders and questions, and what other colonies read.

use crate::harness::*;

fn ready(flow: &str, task: Task, more: &str) -> World {
    let mut world = Setup::new(flow, &format!("{FORGE}{more}")).task(task).start();
    world.play();
    assert_eq!(world.ci("test", CiState::Passed, "")["state"], "done");
    world
}

fn say(world: &mut World, texts: &[(&str, &str)]) -> Value {
    let comment = |(thread, text): &(&str, &str)| Comment { thread: (*thread).into(), ..world.comment(text) };
    let comments = texts.iter().map(comment).collect();
    world.hear(ForgeUpdate { comments, ..ForgeUpdate::default() })
}

fn replies(world: &World) -> Vec<String> {
    let text = |reply: &ThreadReply| format!("{}: {}", reply.thread, reply.body);
    world.edge.written(|write| if let Wanted::Reply(reply) = write { Some(text(reply)) } else { None })
}

#[test]
fn a_question_in_a_review_is_answered_where_it_was_asked_and_starts_no_round() {
    for (flow, turn) in [("relay", "artist-2"), ("resolve", "implementer-2")] {
        let mut world = ready(flow, ticket_task("1", "Flat", &["A"]), "[chat]\nslack.webhook_env = 'S'");
        let (calls, commit) = (world.calls(), world.play()["commit"].take());
        world.script(turn, Session::that_changes_nothing(json!({"verdict": "done", "summary": "Tax is rounded."})));
        let run = say(&mut world, &[("t1", "Why a float?")]);
        assert_eq!(
            (&run["state"], &run["commit"], world.calls()),
            (&json!("done"), &commit, format!("{calls} {turn}"))
        );
        assert_eq!((replies(&world), world.engine.rounds()), (vec!["t1: Tax is rounded.".to_owned()], 1));
        assert_lacks(world.edge.description(), "Tax is rounded.");
        assert_eq!(world.edge.comments(CommentPlace::Pull).matches("This is ready").count(), 1);
        assert_eq!(world.edge.written(|write| matches!(write, Wanted::Notice(_)).then_some(())).len(), 1);
        world.pull().set_state(PullState::Merged);
        assert_eq!(world.play()["pr_outcome"], "merged_untouched");
    }
}

#[test]
fn a_question_beside_a_request_for_a_change_gets_its_own_answer() {
    let mut world = ready("relay", task("Add it", &["work.txt exists"]), "");
    let answers = json!([{"finding": "C1", "text": "It is quicker."}, {"finding": "C3", "text": "Since May."}]);
    world.script("artist-2", done(json!({"replies": answers})));
    say(&mut world, &[("t1", "Why a map?"), ("t2", "Rename `x`."), ("", "Since when?")]);
    assert_has(world.prompt("artist-2"), "[C1] Why a map?");
    assert_eq!(replies(&world)[0], "t1: It is quicker.");
    assert_has(world.edge.comments(CommentPlace::Pull), "> Since when?\n\nSince May.");
    assert_eq!(world.ci("test", CiState::Passed, "")["state"], "done");
    assert_has(world.edge.comments(CommentPlace::Pull), "@reviewer **This is ready");
}

#[test]
fn a_revision_adds_one_comment_to_the_pull_request_and_none_to_the_ticket() {
    let mut world = ready("resolve", ticket_task("1", "Flat", &["A"]), "");
    let count = |world: &World| {
        let comments = world.edge.writes.iter().filter(|write| matches!(write.kind, Some(Wanted::Comment(_))));
        std::collections::BTreeSet::from_iter(comments.map(|write| &write.key)).len()
    };
    let before = count(&world);
    say(&mut world, &[("", "Make it clearer.")]);
    assert_eq!((&world.ci("test", CiState::Passed, "")["state"], count(&world)), (&json!("done"), before + 1));
}

#[test]
fn every_order_is_acknowledged_once() {
    let mut world = Setup::new("relay", FORGE).task(task("Add it", &["work.txt exists"])).start();
    world.script("critic-1", asks("Which?"));
    world.play();
    let receipts = |world: &World| {
        Vec::from_iter(
            world
                .edge
                .comments(CommentPlace::Pull)
                .lines()
                .filter(|line| line.starts_with("Got it") || line.contains("is cancelled"))
                .map(str::to_owned),
        )
    };
    say(&mut world, &[("", "/atta revise Say `two`.")]);
    assert_eq!(receipts(&world), ["Got it. atta takes this up once the present work is pushed."]);
    world.script("artist-3", asks("Sure?"));
    say(&mut world, &[("", "/atta answer This.")]);
    assert_eq!(receipts(&world)[1..], ["Got it. atta continues."]);
    assert_eq!(say(&mut world, &[("", "/atta revise More.")])["state"], "waiting");
    assert_eq!(say(&mut world, &[("", "/atta cancel")])["state"], "cancelled");
    assert_eq!(receipts(&world)[2..], ["Got it. atta is working on this now.", "The run is cancelled."]);
}

#[test]
fn the_tickets_author_hears_that_it_is_ready_unless_others_are_named() {
    let by = |author: &str, reference: &str| {
        let origin = Some(task::Origin::Ticket(Ticket { reference: reference.into(), ..ticket("1") }));
        Task { author: author.into(), origin, ..ticket_task("1", "Flat", &["A"]) }
    };
    for (task, more, mention) in [
        (by("ann", "#1"), "", "\n@ann **This"),
        (by("ann", "#1"), "mention = ['lead']", "\n@lead **This"),
        (by("田中", ""), "[people.t]\ntracker = '田中'\nforge = 'tanaka'", "\n@tanaka **This"),
        (by("ann", ""), "", "\n**This"),
    ] {
        assert_has(ready("resolve", task, more).edge.comments(CommentPlace::Pull), mention);
    }
}

#[test]
fn after_a_small_revision_each_text_says_what_is_so_now() {
    let mut world = Setup::new("resolve", FORGE).task(ticket_task("1", "Flat", &["A"])).start();
    world.script("implementer-1", Session::from(json!({"verdict": "done", "summary": "It rounds up."})));
    world.play();
    world.ci("test", CiState::Passed, "");
    let output = json!({"commit_message": "Round down", "revision": {"spelled_out": true}});
    world.script(
        "implementer-2",
        Session::from(json!({"verdict": "done", "summary": "It rounds down.", "output": output})),
    );
    say(&mut world, &[("", "Round down.")]);
    world.ci("test", CiState::Passed, "");
    assert_has(world.edge.description(), "It rounds down.");
    assert_lacks(world.edge.description(), "It rounds up.");
    assert_has(world.edge.comments(CommentPlace::Pull), "New since the last time:\n\n- Round down");
    world.pull().set_state(PullState::Merged);
    world.play();
    assert_has(world.edge.comments(CommentPlace::Ticket), "atta leaves this ticket open");
}

#[test]
fn a_waiting_run_tells_the_tickets_author_and_answers_each_comment_in_the_forges_words() {
    let origin = Some(task::Origin::Ticket(Ticket { reference: "#1".into(), ..ticket("1") }));
    let mut world = Setup::new("relay", FORGE)
        .task(Task { author: "ann".into(), origin, ..ticket_task("1", "Flat", &["A"]) })
        .start();
    world.script("artist-1", asks("Which?\n\n1. Yen\n2. Euro"));
    world.play();
    assert_has(world.edge.comments(CommentPlace::Ticket), "@ann **atta needs your answer");
    for (text, answer) in [
        (atta_flow::features::pull_request::slash_commands::PLAIN_REPLY, "begins with `/atta`. Reply with"),
        ("/atta help", "| `/atta steer TEXT` |"),
        ("/atta steer Be brief.", "The run goes on after: `/atta answer …`"),
        ("/atta approve", "in words. Reply with: `/atta answer …`"),
        ("/atta answer Yen.", "atta continues"),
    ] {
        let comments = vec![Comment { place: CommentPlace::Ticket.into(), ..world.comment(text) }];
        world.hear(ForgeUpdate { comments, ..ForgeUpdate::default() });
        assert_has(world.edge.comments(CommentPlace::Ticket), answer);
    }
    assert_has(world.edge.description(), "atta had asked:\n  > Which?\n  > \n  > 1. Yen\n  > 2. Euro\n");
}

#[test]
fn a_writing_role_is_shown_the_description_that_stands() {
    let mut world = Setup::new("relay", FORGE).task(task("Add it", &["work.txt exists"])).start();
    world.script("artist-1", done(json!({"description": "It rounds up."})));
    world.script("critic-1", finds("bug"));
    world.script("critic-2", finds("another"));
    world.play();
    assert_has(world.prompt("artist-3"), "It rounds up.");
}

#[test]
fn a_run_releases_its_ticket_when_it_ends_and_writes_nothing_once_it_is_taken_over() {
    let start = || Setup::new("resolve", FORGE).task(ticket_task("1", "Flat", &["A"])).start();
    let releases = |world: &World| world.edge.writes.iter().filter(|write| write.key.starts_with("released-")).count();
    let (mut cancelled, mut rejected, mut replaced) = (start(), start(), start());
    [&mut cancelled, &mut rejected, &mut replaced].into_iter().for_each(|world| drop(world.play()));
    assert_eq!(releases(&rejected), 0);
    cancelled.tell(cancel());
    rejected.pull().set_state(PullState::Closed);
    rejected.play();
    let news = TicketNews { closed: true, taken_by: "other".into(), ..TicketNews::default() };
    let run = replaced.hear(ForgeUpdate { ticket: Some(news), ..ForgeUpdate::default() });
    assert_eq!([&run["state"], &run["reason"]], ["cancelled", "taken_over"]);
    assert_eq!(
        ([&cancelled, &rejected, &replaced].map(releases), replaced.edge.stage("1")),
        ([1, 1, 0], Stage::InProgress)
    );
}
