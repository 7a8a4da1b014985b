//! The ticket loop, on the real Redmine, the mock servers for GitHub, Notion, Jira and Linear, and a folder.

use std::process::Stdio;

use atta_testbed::{Desk, Fault, Folder, Hosting, KeyedKind, KeyedTracker, MockForge, Notion, Redmine};
use serde_json::{Value, json};

use crate::support::{Running, World, assert_has, branch, id, until};

const BODY: &str = "## Acceptance criteria\n- [ ] The shop has it\n";

/// `tracker` holds the keys of the `[tracker]` table.
fn world(host: Option<&dyn Hosting>, tracker: &str) -> World {
    let world = host.map_or_else(|| World::new(""), |host| World::on(host, ""));
    let config = format!("[tracker]\npoll = '300ms'\n{tracker}\n{}", world.shell_project());
    match host {
        Some(host) => {
            world.git(&["push", "-q", &host.clone_url("owner"), "main"]);
            world.use_forge(host, &host.url(), &format!("ci = 'none'\n{config}"));
        }
        None => world.configure(&config),
    }
    world
}

fn in_folder(folder: &Folder, more: &str) -> World {
    world(None, &format!("kind = 'files'\nproject = '{}'\n{more}", folder.path().display()))
}

fn states(summary: &Value) -> String {
    let runs = summary["runs"].as_array().unwrap().iter();
    runs.map(|run| format!("{} {}", run["title"].as_str().unwrap(), run["state"].as_str().unwrap()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Gives the run of the ticket with children, and the ids of the flat ticket, that ticket and its children.
fn takes_tickets_to_done(world: &World, desk: &dyn Desk, [in_progress, in_review]: [&str; 2]) -> (Value, [String; 4]) {
    let flat = desk.file_ticket("owner", "Flat 単独", BODY, true, None);
    let parent = desk.file_ticket("owner", "Parent", "Both of them.", true, None);
    let children =
        ["First", "Second"].map(|title| desk.file_ticket("owner", title, BODY, title == "First", Some(&parent)));
    let (other, theirs) =
        (desk.file_ticket("owner", "Other", BODY, false, None), desk.file_ticket("owner", "Theirs", BODY, true, None));
    desk.assign(&theirs, "owner");
    let untouched = [&other, &theirs].map(|ticket| desk.ticket_status(ticket));
    let list = world.json(&["loop", "--dry-run"], 0);
    assert_eq!(
        (&list["tickets"][1]["items"], list["tickets"].as_array().unwrap().len()),
        (&json!(["First", "Second"]), 3),
        "{list}"
    );
    assert_has(&list["tickets"][2]["skipped"], "is assigned to");

    // A question in the second child makes the run wait, and the answer leads back to that child.
    world.script(
        "test-case-author",
        r#"if [ "$(name)" = Second ] && [ "$ATTA_ROUND" = 2 ]; then say ask '"question":"Which one?"'; else plain; fi"#,
    );
    let summary = world.json(&["loop", "--once"], 3);
    assert_eq!(states(&summary), "Flat 単独 done, Parent waiting");
    assert_has(desk.ticket_status(&children[0]), in_review);
    assert!(!desk.ticket_status(&parent).contains(in_review) && !desk.ticket_status(&children[1]).contains(in_review));
    assert_has(desk.ticket_status(&parent), in_progress);
    assert_has(format!("{:?}", desk.ticket_notes(&parent)), "Which one?");
    desk.resolve_notes(&parent);
    desk.say("owner", &parent, "/atta answer This one.");
    let unit = world.done(&summary["runs"][1]);
    assert_eq!(world.calls().matches("test-case-author").count(), 4);
    assert_has(world.prompt(&unit, "test-case-author-3"), "This one.");
    assert!(
        !world.prompt(&unit, "code-reviewer-2").contains("+First=1")
            && world.prompt(&unit, "pr-reviewer-1").contains("+First=1")
    );

    for ticket in [&flat, &parent, &children[0], &children[1]] {
        assert_has(desk.ticket_status(ticket), in_review);
    }
    assert_has(format!("{:?}", desk.ticket_notes(&parent)), "tests.test_Second::test_it");
    assert_eq!([&other, &theirs].map(|ticket| desk.ticket_status(ticket)), untouched);
    assert_eq!(states(&world.json(&["loop", "--once"], 0)), "");
    let [first, second] = children;
    (unit, [flat, parent, first, second])
}

fn assert_a_commit_for_each_item(world: &World, unit: &Value) {
    let log = world.git(&[
        "log",
        "--format=%s",
        "--name-only",
        &format!("{}..{}", unit["base_commit"].as_str().unwrap(), branch(unit)),
    ]);
    assert_eq!(
        log.split_whitespace().collect::<Vec<_>>().join(" "),
        "Second shop.sh tests/test_Second.sh First shop.sh tests/test_First.sh"
    );
}

#[test]
fn on_github() {
    let github = MockForge::github();
    let world = world(Some(&github), "");
    let (unit, _) = takes_tickets_to_done(&world, &github, ["atta:in-progress", "atta:in-review"]);
    world.fetch(&github, &unit);
    assert_a_commit_for_each_item(&world, &unit);
    let pulls = github.pulls();
    assert_has(
        &pulls[1].body,
        "| Second | red, then green | `tests.test_Second::test_it` | failed | passed (3 in all) |",
    );

    assert_has(world.atta(&["why", &pulls[1].number.to_string()]).exit(0).out, &format!("run {} (done)", id(&unit)));
    assert_eq!(world.json(&["run", "5", "--dry-run"], 0)["title"], "Other");

    github.close(atta_testbed::Topic::Pull(pulls[0].number));
    until("it is to do again", || !github.ticket_status("1").contains("atta:"));
    assert_has(&world.json(&["loop", "--once"], 0)["tickets"][0]["skipped"], "has ended (closed)");

    // The forge closes the ticket at the merge, before atta has seen that.
    github.close_ticket("2", true);
    github.merge(pulls[1].number);
    world.once(&unit, "it is merged", |now| now["reason"] == "merged");
    assert!(
        github
            .exchanges()
            .iter()
            .any(|(asked, _)| asked.method == "DELETE" && asked.path.contains("/2/labels/atta%3Ain-review"))
    );
}

#[test]
fn on_redmine_with_pull_requests_on_a_forge() {
    let (github, Some(redmine)) = (MockForge::github(), Redmine::start()) else { return };
    let table = format!(
        "kind = 'redmine'\nurl = '{}'\nproject = '{}'\nmarkup = 'textile'\ntoken_env = 'TRACKER_TOKEN'",
        redmine.url(),
        redmine.project
    );
    let mut world = world(Some(&github), &table);
    world.set("TRACKER_TOKEN", redmine.key("atta"));
    assert_has(world.atta(&["loop", "--once"]).exit(2).err, "would match every ticket");
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("markup =", "filter.labels = 'atta'\nmarkup ="));
    let (unit, tickets) = takes_tickets_to_done(&world, &redmine, ["In Progress", "Resolved"]);
    github.merge(github.pulls()[1].number);
    world.once(&unit, "it is merged", |now| now["reason"] == "merged");
    assert_eq!(tickets.map(|ticket| redmine.ticket_status(&ticket)), ["Resolved", "Closed", "Closed", "Closed"]);

    let pulls = github.pulls().into_iter().map(|pull| format!("{}/team/shop/pull/{}", github.url(), pull.number));
    let pulls: Vec<String> = pulls.collect();
    redmine.file_ticket("owner", "Later", &format!("Depends on {}", pulls.join(" and ")), true, None);
    let later = &world.json(&["loop", "--dry-run"], 0)["tickets"][1];
    assert_eq!(later["skipped"], format!("the ticket waits until {} is merged or closed", pulls[0]));
}

#[test]
fn on_jira_and_on_linear() {
    for kind in [KeyedKind::JiraCloud, KeyedKind::Linear] {
        let server = KeyedTracker::start(kind);
        let mut world =
            world(None, &format!("{}\ntoken_env = 'TRACKER_TOKEN'\nfilter.labels = 'atta'", server.config()));
        world.set("TRACKER_TOKEN", KeyedTracker::TOKEN);
        let earlier = server.file_ticket("owner", "Earlier", "It was the rounding.", false, None);
        let criteria = if kind == KeyedKind::Linear { BODY } else { "h2. Acceptance criteria\n* The shop has it" };
        let ticket = server.file_ticket("owner", "Flat", &format!("The same as {earlier}.\n\n{criteria}"), true, None);
        world.script("test-case-author-1", r#"say ask '"question":"Which one?"'"#);
        let run = world.json(&["loop", "--once"], 3)["runs"][0].take();
        server.say("stranger", &ticket, "/atta answer The other.");
        server.say("owner", &ticket, "/atta answer This one.");
        let run = world.done(&run);
        for part in ["This one.", "Priority: High", "It was the rounding."] {
            assert_has(world.prompt(&run, "implementer-1"), part);
        }
        assert_eq!(
            (&run["criteria"][0]["text"], server.ticket_status(&ticket)),
            (&json!("The shop has it"), "In Review".into())
        );
    }
}

#[test]
fn on_notion() {
    let notion = Notion::start();
    let table = format!(
        "kind = 'notion'\napi_url = '{}'\nproject = '{}'\nfilter.labels = 'atta'",
        notion.api_url(),
        Notion::DATABASE
    );
    let mut world = world(None, &table);
    world.set("NOTION_TOKEN", Notion::TOKEN);
    notion.set_page_size(2);
    let (unit, _) = takes_tickets_to_done(&world, &notion, ["In progress", "In review"]);
    assert_a_commit_for_each_item(&world, &unit);

    let large = notion.file_ticket("owner", "Large", "", true, None);
    let children: Vec<String> = (0..27)
        .map(|number| notion.file_ticket("owner", &format!("Child{number}"), BODY, false, Some(&large)))
        .collect();
    children[..26].iter().for_each(|child| notion.close_ticket(child, true));
    notion.fail_next(Fault::TooMany { seconds: 1 });
    assert_eq!(world.json(&["loop", "--once"], 0)["runs"][0]["evidence"][0]["title"], "Child26");
}

#[test]
fn the_loop_moves_on_after_a_failure_and_closes_nothing_unproved() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let tickets = ["Broken", "Fine", "Passing"].map(|title| folder.file_ticket("owner", title, BODY, true, None));
    world.script("implementer", r#"if [ "$(name)" = Broken ]; then say fail; else plain; fi"#);
    world.script("test-case-author", r#"plain; [ "$(name)" != Passing ] || echo true > tests/test_Passing.sh"#);
    let summary = world.json(&["loop", "--once"], 1);
    assert_eq!(states(&summary), "Broken failed, Fine done, Passing done");
    assert_eq!(tickets.clone().map(|ticket| folder.ticket_status(&ticket)), ["in-progress", "in-review", "todo"]);
    assert_has(format!("{:?}", folder.ticket_notes(&tickets[2])), "cannot reproduce");
    let calls = world.calls();
    assert_has(world.atta(&["loop", "--once"]).exit(1).out, "edit the ticket to start a new run");
    assert_eq!(world.calls(), calls);

    world.script("implementer", "plain");
    world.json(&["resume", id(&summary["runs"][0])], 0);
    folder.edit_ticket(&tickets[2], "It happens on Mondays.");
    assert_eq!(states(&world.json(&["loop", "--once"], 0)), "Passing done");
}

#[test]
fn an_edit_or_a_closure_during_a_run_is_noticed() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let [edited, closed] = ["Edited", "Closed"].map(|title| folder.file_ticket("owner", title, BODY, true, None));
    world.script("implementer-1", r#"hold "$(name)"; plain"#);
    let follower = std::thread::scope(|scope| {
        let follower = scope.spawn(|| world.json(&["loop", "--once", "--parallel", "2"], 3));
        world.held("Edited");
        world.held("Closed");
        folder.edit_ticket(&edited, &format!("{BODY}- [ ] And in blue\n"));
        folder.close_ticket(&closed, false);
        world.release("Edited");
        follower.join().unwrap()
    });
    assert_eq!(
        follower["runs"].as_array().unwrap().iter().map(|run| &run["reason"]).collect::<Vec<_>>(),
        ["ticket_changed", "ticket_closed"]
    );
    assert_eq!(folder.ticket_status(&closed), "dropped");
    let run = world.json(&["approve", id(&follower["runs"][0]), "--choice", "restart"], 0);
    assert_has(world.prompt(&run, "test-case-author-2"), "And in blue");
}

#[test]
fn settings_that_contradict_the_data_stop_the_loop() {
    let folder = Folder::start();
    let world = in_folder(&folder, "shape = 'flat'");
    let parent = folder.file_ticket("owner", "Parent", BODY, true, None);
    folder.file_ticket("owner", "Child", BODY, true, Some(&parent));
    assert_has(&world.json(&["loop", "--once"], 3)["question"], "would lose them");
    assert_eq!(world.calls(), "");
}

#[test]
fn under_serve_each_ticket_is_claimed_once_and_a_colony_that_started_itself_takes_none() {
    let folder = Folder::start();
    let world = in_folder(&folder, "every = '1s'\nparallel = 2");
    let tickets = ["One", "Two", "Three"].map(|title| folder.file_ticket("owner", title, BODY, true, None));
    world.atta(&["doctor"]).exit(0);
    let has_loop = || world.json(&["status"], 0)["workers"].to_string().contains("/loop\"");
    assert_eq!((has_loop(), world.json(&["ls"], 0)), (false, json!([])));
    let _replicas = [(); 3].map(|()| Running(world.atta_command(&["serve"]).stderr(Stdio::null()).spawn().unwrap()));
    until("a worker has the ticket loop", has_loop);
    until("all are done", || tickets.iter().all(|ticket| folder.ticket_status(ticket) == "in-review"));
    assert_eq!(
        (world.json(&["ls"], 0).as_array().unwrap().len(), world.calls().matches("implementer").count()),
        (3, 3)
    );
}

#[test]
fn a_plan_is_filed_only_after_approval_and_the_loop_then_works_through_it() {
    let github = MockForge::github();
    let world = world(Some(&github), "");
    let task = |title: &str| json!({"title": title, "goal": "It is there.", "criteria": ["The shop has it"]});
    world.script("planner", &format!("say done '\"output\":{}'", json!({"tasks": [task("First"), task("Second")]})));
    let run = world.json(&["plan", "../task.md"], 3);
    assert_has(world.atta(&["loop", "--dry-run"]).exit(0).out, "a ticket that has:\n- the label `atta`\n");
    assert_has(&world.json(&["approve", id(&run)], 0)["notes"], "/issues/1");
    let unit = world.json(&["loop", "--once"], 0)["runs"][0].clone();
    world.fetch(&github, &unit);
    assert_a_commit_for_each_item(&world, &unit);
}

#[test]
fn an_edit_to_a_finished_grandchild_is_noticed_and_a_cancel_moves_all_tickets_back() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let parent = folder.file_ticket("owner", "Whole", BODY, true, None);
    let middle = folder.file_ticket("owner", "Middle", "Keep it small.", false, Some(&parent));
    let children = ["First", "Second"].map(|title| folder.file_ticket("owner", title, BODY, true, Some(&middle)));
    world.script("implementer-2", r#"say ask '"question":"Tabs?"'"#);
    let run = world.json(&["loop", "--once"], 3)["runs"][0].clone();
    assert_has(world.prompt(&run, "test-case-author-1"), "Keep it small.");

    folder.edit_ticket(&children[0], &format!("{BODY}\nThanks.\n"));
    assert_eq!(world.json(&["answer", id(&run), "-m", "Tabs."], 3)["reason"], "ticket_changed");
    assert_eq!(folder.ticket_status(&children[0]), "in-review");

    world.atta(&["cancel", id(&run)]);
    world.once(&run, "it is cancelled", |now| now["state"] == "cancelled");
    assert_eq!([&parent, &middle, &children[0], &children[1]].map(|ticket| folder.ticket_status(ticket)), ["todo"; 4]);
}

#[test]
fn a_blocked_ticket_waits_for_the_merge_and_a_circle_is_reported() {
    let github = MockForge::github();
    // A ticket that is closed at review must still block until its pull request is merged.
    let world = world(Some(&github), "states.in_review = 'closed'");
    let file = |title, text: &str| github.file_ticket("owner", title, &format!("{text}\n\n{BODY}"), true, None);
    let [later, _, _, linked] =
        [file("Later", "＃２に依存します。"), file("Fix", ""), file("Hen", "Depends on #4"), file("Egg", "")];
    github.block(&linked, "3");
    let list = world.atta(&["loop", "--dry-run"]).exit(0);
    assert_has(&list.out, "waits until #2 is merged or closed");
    assert_has(&list.out, "in a circle (#3 → #4 → #3)");

    let summary = world.json(&["loop", "--once"], 0);
    assert_eq!((states(&summary), &summary["tickets"][0]["blocked_by"]), ("Fix done".into(), &json!(["#2"])));
    assert_eq!([github.ticket_status(&later), github.ticket_status("2")], ["open", "closed"]);
    github.merge(github.pulls()[0].number);
    let run = world.json(&["loop", "--once"], 0)["runs"][0].clone();
    assert_eq!(run["title"], "Later");
    assert_has(world.git(&["show", &format!("{}:shop.sh", run["base_commit"].as_str().unwrap())]), "Fix=1");
}

#[test]
fn a_run_that_waits_for_a_person_keeps_its_place_only_if_it_is_the_only_one() {
    let folder = Folder::start();
    let world = in_folder(&folder, "");
    let [parent, ..] = ["One", "Two", "Three"].map(|title| folder.file_ticket("owner", title, BODY, true, None));
    let [first, second] =
        ["First", "Second"].map(|title| folder.file_ticket("owner", title, BODY, true, Some(&parent)));
    folder.block(&first, &second);
    assert_eq!(world.json(&["loop", "--dry-run"], 0)["tickets"][0]["items"], json!(["Second", "First"]));

    world.script("test-case-author", r#"say ask '"question":"Which one?"'"#);
    let told = world.atta(&["loop", "--once"]).exit(3).err;
    assert_has(&told, "keeps its place, so no other ticket starts (2 to do)");
    assert_has(&told, "(test-case-author): started");
    let summary = world.json(&["loop", "--once", "--parallel", "2"], 3);
    assert_eq!((states(&summary), &summary["held"]), ("One waiting, Two waiting, Three waiting".into(), &Value::Null));
}

#[test]
fn a_label_chooses_a_shorter_flow_unless_a_person_names_one() {
    let folder = Folder::start();
    let (world, file) = (in_folder(&folder, ""), folder.path().join("typo.md"));
    std::fs::write(&file, format!("---\nlabels: [bug, \"atta:quick\"]\n---\n# Typo\n\n{BODY}")).unwrap();
    let url = format!("file://{}", file.display());
    assert_eq!(world.json(&["run", &url, "--dry-run"], 0)["flow"], "quick");
    assert_eq!(world.json(&["run", &url, "--dry-run", "--flow", "relay"], 0)["flow"], "relay");
    assert_eq!(states(&world.json(&["loop", "--once"], 0)), "Typo done");
    assert_eq!((world.calls(), folder.ticket_status("typo")), ("artist-1 editor-1".into(), "in-review".into()));
}
