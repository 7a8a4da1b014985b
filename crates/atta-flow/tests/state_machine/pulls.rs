//! A pull request: its description, its CI, its review bots and the revisions that people ask for.

use crate::harness::*;

/// Plays the relay until it waits for CI. `more` continues the `[forge]` table.
fn offered(more: &str) -> World {
    let template = "## What\n<!-- Say it. -->\n\n## Rollback\n";
    let setup = Setup::new("relay", &format!("{FORGE}{more}")).file(".github/pull_request_template.md", template);
    let mut world = setup.task(task("Add the work file", &["work.txt exists"])).start();
    world.agents.check_on_work.command = "true".into();
    assert_eq!(world.play()["waiting_for"]["reason"], "ci");
    world
}

fn ready(more: &str) -> World {
    let mut world = offered(more);
    assert_eq!(world.ci("test", CiState::Passed, "")["reason"], "completed");
    world
}

fn line_comment(world: &mut World, text: &str) -> Comment {
    Comment { thread: text.into(), file: "work.txt".into(), line: Some(1), ..world.comment(text) }
}

fn say(world: &mut World, comments: Vec<Comment>) -> Value {
    world.hear(ForgeUpdate { comments, ..ForgeUpdate::default() })
}

#[test]
fn it_opens_as_a_draft_with_the_first_commit_unless_reviews_come_first() {
    let mut early = Setup::new("relay", FORGE).task(task("Add it", &["work.txt exists"])).start();
    early.play_until("critic-1");
    assert!(early.pull().draft);
    assert_has(early.edge.description(), "- [ ] work.txt exists");
    assert_has(early.edge.comments(CommentPlace::Pull), "director says done in round 1");

    let mut late = World::new("relay", &format!("{FORGE}open = 'reviewed'"));
    late.play_until("critic-1");
    assert_eq!((&late.edge.pull, late.edge.pushes.len()), (&None, 0));
    late.play();
    assert!(late.edge.pull.is_some());
}

#[test]
fn red_ci_and_a_bots_findings_share_one_round_and_each_finding_gets_a_reply() {
    let mut world = offered("bots = ['lint-bot']\nmention = ['reviewer']\nci_reruns = 0");
    assert_has(world.prompt("artist-1"), "## Rollback");
    world.script("artist-2", disputes("F2", "It is meant."));
    world.pull().findings = ["Name it better.", "Remove it."].map(|text| line_comment(&mut world, text)).into();
    world.play();
    assert_lacks(world.calls(), "artist-2");
    world.ci("test", CiState::Failed, "AssertionError: no total");
    assert_has(world.prompt("artist-2"), "AssertionError: no total");
    assert_has(world.prompt("artist-2"), "F1 [medium] work.txt:1: Name it better.");
    let replies = world.edge.written(|write| if let Wanted::Reply(reply) = write { Some(reply) } else { None });
    assert_eq!([&replies[0].thread, &replies[1].thread], ["Name it better.", "Remove it."]);
    assert_has(&replies[0].body, "Addressed in");
    assert_has(&replies[1].body, "Not changed: It is meant.");
    assert!(world.pull().draft);
    assert_lacks(world.edge.comments(CommentPlace::Pull), "@reviewer");

    assert_eq!(world.ci("test", CiState::Passed, "")["waiting_for"]["reason"], "bots");
    world.pull().reviewed_by = vec!["lint-bot".into()];
    let run = world.play();
    assert_eq!((&run["state"], &run["findings"], world.pull().draft), (&json!("done"), &json!([]), false));
    for part in [
        "## What\n\nartist says done in round 2",
        "## Rollback",
        "director says done",
        "- [x] work.txt exists",
        "test (`true`): passed",
        "CI, test: passed",
        "## Cost",
    ] {
        assert_has(world.edge.description(), part);
    }
    assert_has(world.edge.comments(CommentPlace::Pull), "@reviewer **This is ready");
}

#[test]
fn a_revision_is_reviewed_by_nobody_by_the_named_roles_or_by_those_that_it_concerns() {
    let mut world = ready("");
    let comments = vec![world.comment("Keep to `three`."), line_comment(&mut world, "Say three.")];
    say(&mut world, comments);
    assert!(world.calls().ends_with("editor-1 artist-2"), "{}", world.calls());
    assert_has(world.prompt("artist-2"), "On work.txt:1: Say three.");
    assert_has(world.edge.description(), "the checks alone: it is small");
    world.ci("test", CiState::Passed, "");

    let command = world.comment("/atta revise --roles artist,critic Think again.");
    say(&mut world, vec![command]);
    assert!(world.calls().ends_with("artist-3 critic-2"), "{}", world.calls());
    world.ci("test", CiState::Passed, "");

    world.script("artist-4", Session { lines: 50, ..done(json!({"revision": {"concerns": ["editor"]}})).into() });
    world.tell(revise(&[], "Add numbers."));
    assert!(world.calls().ends_with("artist-4 editor-2"), "{}", world.calls());

    let calls = world.calls();
    world.pull().set_state(PullState::Merged);
    let run = world.play();
    assert_eq!([&run["reason"], &run["pr_outcome"], &json!(world.calls())], ["merged", "merged_after_changes", &calls]);
    assert_has(world.refusal(revise(&[], "More.")), "merged or closed");
}

#[test]
fn hand_overs_share_one_comment_unless_each_is_asked_for() {
    let each = ready("comments = 'each'").edge.comments(CommentPlace::Pull);
    assert!(each.matches("says done").count() == 5 && !each.contains("<details>"), "{each}");
    let world = ready("");
    assert_has(world.edge.comments(CommentPlace::Pull), "</summary>\n\n**director**\n\ndirector says done");
    let hand_overs = world.edge.writes.iter().filter_map(|write| match &write.kind {
        Some(Wanted::Comment(comment)) if comment.body.contains("says done") => Some((&write.key, &comment.body)),
        _ => None,
    });
    let latest = std::collections::BTreeMap::from_iter(hand_overs);
    assert_eq!(Vec::from_iter(latest.values().map(|body| body.matches("says done").count())), [5]);
}

#[test]
fn a_revision_without_a_description_keeps_the_last_one() {
    let mut world = Setup::new("relay", FORGE).task(task("Add it", &["work.txt exists"])).start();
    world.script("artist-1", json!({"verdict": "done", "output": {"description": "It rounds up."}}));
    world.script("critic-1", finds("bug"));
    world.play();
    assert_has(world.calls(), "artist-2");
    assert_has(world.edge.description(), "It rounds up.");
}

#[test]
fn the_description_records_who_answered_what() {
    let mut world = Setup::new("relay", FORGE).task(task("Add it", &["work.txt exists"])).start();
    world.script("director-1", asks("Which file?"));
    world.play();
    world.tell(answer("work.txt"));
    assert_has(world.edge.description(), "answered \"work.txt\". atta had asked: Which file?");

    let mut world = Setup::new("relay", FORGE).task(ticket_task("1", "Add it", &["work.txt exists"])).start();
    world.script("director-1", asks("Whose?"));
    world.play();
    let note = Comment { private: true, place: CommentPlace::Ticket.into(), ..world.comment("/atta answer Tanaka's") };
    say(&mut world, vec![note]);
    assert_has(world.edge.description(), "reviewer answered. atta had asked: Whose?");
}

#[test]
fn help_is_answered_and_changes_nothing() {
    let mut world = ready("");
    let (calls, help) = (world.calls(), world.comment("/atta help"));
    assert_eq!((&say(&mut world, vec![help])["state"], world.calls()), (&json!("done"), calls));
    assert_has(world.edge.comments(CommentPlace::Pull), "| `/atta revise TEXT` |");
}

#[test]
fn no_result_is_never_green_and_a_draft_is_no_deadlock() {
    let config = FORGE.replace("['test']", "['build', 'test']") + "draft_wait = '1m'\nstart_timeout = '5m'";
    let mut world = World::new("relay", &config);
    world.play();
    assert_eq!((&world.wait(59)["state"], world.pull().draft), (&json!("running"), true));
    assert_eq!((&world.wait(2)["state"], world.pull().draft), (&json!("running"), false));
    assert_has(&world.wait(301)["question"], "No result has come from build, test");
    assert_lacks(world.edge.comments(CommentPlace::Pull), "This is ready");
    world.ci("build", CiState::Passed, "");
    assert_eq!(world.ci("deploy", CiState::Failed, "")["state"], "waiting");
    assert_eq!(world.ci("test", CiState::Passed, "")["state"], "done");
    assert_has(world.edge.comments(CommentPlace::Pull), "This is ready");
}

#[test]
fn a_named_check_is_also_found_under_its_alias_and_all_its_twins_count() {
    let mut world = offered("");
    let twin = |event: &str, state: CiState| CiResult {
        name: format!("test (CI, {event})"),
        aliases: vec!["test".into()],
        state: state.into(),
        ..CiResult::default()
    };
    world.pull().ci = vec![twin("push", CiState::Passed), twin("pull_request", CiState::Pending)];
    assert_eq!(world.play()["waiting_for"]["reason"], "ci");
    world.pull().ci[1] = twin("pull_request", CiState::Passed);
    assert_eq!(world.play()["state"], "done");
}

#[test]
fn a_forge_that_refuses_to_be_read_stops_only_a_run_that_waits_for_it() {
    let refusal = || ForgeUpdate { refusal: "403 on check runs".into(), ..ForgeUpdate::default() };
    let mut world = offered("");
    let run = world.hear(refusal());
    assert_eq!([&run["state"], &run["reason"]], ["stopped", "forge_refused"]);
    assert_has(&run["message"], "403 on check runs");
    assert_eq!(world.tell(resume(""))["waiting_for"]["reason"], "ci");
    assert_eq!(world.ci("test", CiState::Passed, "")["state"], "done");
    assert_eq!(world.hear(refusal())["state"], "done");
}

#[test]
fn rounds_for_ci_are_bounded_and_a_slash_command_resumes() {
    let mut world = offered("ci_reruns = 0\n[limits]\nci_rounds = 2");
    world.ci("test", CiState::Failed, "failed");
    let run = world.ci("test", CiState::Failed, "failed");
    assert_eq!([&run["state"], &run["reason"]], ["stopped", "ci_rounds"]);
    assert_has(world.edge.comments(CommentPlace::Pull), "atta has stopped");
    let command = world.comment("/atta resume");
    let resumed = say(&mut world, vec![command]);
    assert_eq!(resumed["waiting_for"]["reason"], "ci");
    assert_ne!(resumed["commit"], run["commit"]);
}

#[test]
fn chat_is_notified_of_questions_stops_and_finished_pull_requests() {
    let mut world =
        World::new("relay", &format!("{FORGE}[limits]\nreview_rounds = 1\n[chat]\nslack.webhook_env = 'S'"));
    world.script("director-1", asks("Which?"));
    world.script("critic-1", finds("bug"));
    world.play();
    world.tell(answer("This."));
    world.tell(resume(""));
    let run = world.ci("test", CiState::Passed, "");
    let notices = world.edge.written(|write| if let Wanted::Notice(notice) = write { Some(notice) } else { None });
    assert_eq!(Vec::from_iter(notices.iter().map(|notice| &notice.kind)), ["question", "stopped", "ready"]);
    assert_eq!(notices[2].url, run["pr_url"]);
}
