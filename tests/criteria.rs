//! Verdicts on acceptance criteria, from the reviewer to the terminal, the pull request and the ticket.

use atta_testbed::{Desk, Folder, Gitea, Hosting};
use serde_json::{Value, json};

use crate::support::forge::the_pull;
use crate::support::{World, assert_has, id};

const BODY: &str = "■受け入れ条件\n・A\n・B\n\n■やらないこと\n・C\n";

fn review(criteria: Value) -> Value {
    json!({"verdict": "done", "summary": "Fine.", "output": {"criteria": criteria}})
}

fn met(run: &Value) -> Value {
    run["criteria"].as_array().unwrap().iter().map(|criterion| criterion["met"].clone()).collect()
}

#[test]
fn an_unmet_criterion_sends_the_work_back_and_an_unjudged_one_is_shown() {
    let world = World::new("");
    world.put("task.md", "# Add it\n\n**Acceptance criteria**\n- A\n- B\n\n**Not in this ticket**\n- C\n");
    // The first round changes nothing, so its review is the one that confirms such a claim.
    world.script("artist-1", "say done");
    world.reply("editor-1", review(json!([{"number": 2, "met": false, "note": "B gives 6"}])));
    world.reply("editor-2", review(json!([{"number": 1, "met": true, "note": "seen"}])));
    let said = world.atta(&["run", "../task.md"]).exit(0);
    assert_has(&said.err, "Acceptance criteria:\n  1. A\n  2. B\n");
    assert_has(&said.out, "Acceptance criteria:\n  1. met: A — seen\n  2. not judged: B\n");
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 editor-1 artist-2 critic-1 editor-2");

    let run = &world.json(&["ls"], 0)[0];
    assert_has(world.prompt(run, "artist-2"), "[high]: An acceptance criterion is not met: B — B gives 6");
    assert_eq!(
        run["criteria"],
        json!([
            {"number": 1, "text": "A", "item": null, "met": true, "note": "seen"},
            {"number": 2, "text": "B", "item": null, "met": null, "note": null},
        ])
    );
}

#[test]
fn a_pull_request_closes_its_ticket_only_while_each_criterion_is_met() {
    let Some(gitea) = Gitea::start() else { return };
    let world = World::on(&gitea, "ci = 'none'");
    let ticket = gitea.file_ticket("owner", "Add it", "## Acceptance criteria\n- [ ] A\n", false, None);
    let url = gitea.ticket_url(&ticket);
    world.script("artist", r#"date +%N >> work.txt; say done '"output":{"commit_message":"Add it, fixes #1"}'"#);
    world.script("editor-1", "say done");
    let run = world.json(&["run", &url], 0);
    let body = the_pull(&gitea).body;
    assert!(
        body.contains("Refs #1") && !body.contains("Closes") && body.contains("- [ ] A — **not judged**"),
        "{body}"
    );
    assert_has(world.atta(&["run", &url]).exit(2).err, "is open for this ticket already");

    assert_eq!(met(&world.json(&["revise", id(&run), "--roles", "editor"], 0)), json!([true]));
    let body = the_pull(&gitea).body;
    assert!(body.contains("Closes #1") && body.contains("- [x] A"), "{body}");

    // No reviewer reads a small change that a person has spelled out.
    assert_eq!(met(&world.json(&["revise", id(&run), "-m", "Add `1`."], 0)), json!([null]));
    let open = gitea.ticket_status(&ticket);
    gitea.merge(the_pull(&gitea).number);
    world.once(&run, "it is merged", |now| now["reason"] == "merged");
    assert_eq!(gitea.ticket_status(&ticket), open);
}

#[test]
fn atta_closes_only_the_children_whose_criteria_are_met() {
    let Some(gitea) = Gitea::start() else { return };
    let (mut world, folder) = (World::on(&gitea, ""), Folder::start());
    let Some(checks) = world.python() else { return };
    world.git(&["push", "-q", &gitea.clone_url("owner"), "main"]);
    let tracker = format!("[tracker]\nkind = 'files'\nproject = '{}'\n{checks}", folder.path().display());
    world.use_forge(&gitea, &gitea.url(), &format!("ci = 'none'\n{tracker}"));
    let parent = folder.file_ticket("owner", "Parent", "Both of them, as their own tickets describe.", true, None);
    let children = ["First", "Second"].map(|title| folder.file_ticket("owner", title, BODY, true, Some(&parent)));
    world.script("code-reviewer-2", "say done");
    world.reply("pr-reviewer", review(json!([{"number": 3, "met": true, "note": "seen"}])));
    let run = world.json(&["loop", "--once"], 0)["runs"][0].clone();
    assert_eq!(met(&run), json!([true, true, true, null]));
    assert_has(world.prompt(&run, "pr-reviewer-1"), "2. (First) B\n3. (Second) A\n4. (Second) B\n");
    assert_has(format!("{:?}", folder.ticket_notes(&parent)), "- [ ] (Second) B — **not judged**");

    gitea.merge(the_pull(&gitea).number);
    world.once(&run, "it is merged", |now| now["reason"] == "merged");
    let statuses = [&parent, &children[0], &children[1]].map(|ticket| folder.ticket_status(ticket));
    assert_eq!(statuses, ["in-review", "done", "in-review"]);
}

#[test]
fn a_ticket_stays_in_progress_where_in_review_would_close_it() {
    let (mut world, folder) = (World::new(""), Folder::start());
    let Some(checks) = world.python() else { return };
    let project = folder.path().display();
    world.configure(&format!("[tracker]\nkind = 'files'\nproject = '{project}'\nstates.in_review = 'done'\n{checks}"));
    let tickets = ["Judged", "Unjudged"].map(|title| folder.file_ticket("owner", title, BODY, true, None));
    for role in ["code-reviewer", "pr-reviewer"] {
        world.script(role, r#"if [ "$name" = Judged ]; then plain; else say done; fi"#);
    }
    let run = world.json(&["loop", "--once"], 0)["runs"][1].clone();
    assert_eq!(tickets.each_ref().map(|ticket| folder.ticket_status(ticket)), ["done", "in-progress"]);

    world.script("pr-reviewer", "plain");
    world.json(&["revise", id(&run), "--roles", "pr-reviewer"], 0);
    assert_eq!(folder.ticket_status(&tickets[1]), "done");
}
