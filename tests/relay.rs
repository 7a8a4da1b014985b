use serde_json::json;

use crate::support::{TASK, World, assert_has, branch, id};

#[test]
fn five_roles_make_a_branch_and_the_checkout_is_untouched() {
    let world = World::new("[roles.critic]\ninstructions = 'Mind the tax.'");
    world.put("shop/AGENTS.md", "Indent with tabs.");
    world.put("shop/.atta/review/money.md", "Money is whole yen.");
    world.commit("Add rules");
    world.sh("echo staged >> README.md; git add README.md; echo unstaged >> README.md; echo new > untracked; touch -t 203001010000 AGENTS.md");
    let snapshot = || {
        world.sh(
            "cksum .git/index .git/HEAD README.md untracked; ls -A . .git; git for-each-ref | grep -v refs/heads/atta/",
        )
    };
    let before = snapshot();
    let run = world.run(0);
    assert_eq!(snapshot(), before);
    assert_eq!(world.calls(), "director-1 curator-1 artist-1 critic-1 editor-1");
    assert_eq!(
        (&run["state"], &run["repo"], &run["flow"], &run["pr_url"]),
        (&json!("done"), &json!("shop"), &json!("relay"), &json!(null))
    );
    assert_eq!(branch(&run), format!("atta/{}-add-the-work-file", id(&run)));
    assert_eq!(world.changed_on(&run), "work.txt");
    assert_has(&run["notes"], "uncommitted changes");

    let input = world.input(&run, "curator-1");
    assert_eq!(
        (&input["step"], &input["task"]),
        (&json!("design-review"), &json!({"title": "Add the work file", "body": TASK}))
    );
    assert_eq!(input["schema"]["properties"]["verdict"]["enum"][1], "reject");
    assert_has(world.prompt(&run, "curator-1"), "director says done in round 1");
    assert_has(world.prompt(&run, "artist-1"), "curator says done in round 1");
    let critic = world.prompt(&run, "critic-1");
    let order = [
        "Indent with tabs.",
        "Money is whole yen.",
        "Mind the tax.",
        "There is a work file.",
        "artist says done",
        "+round 1",
    ];
    assert!(order.map(|part| critic.find(part).expect(part)).is_sorted(), "what never changes comes first");
}

#[test]
fn what_other_roles_change_is_discarded_and_noted() {
    let world = World::new("[sandbox]\nenabled = false");
    world.script("director", "echo mine > plan.txt; rm README.md; git commit -qam sneak; plain");
    world.script("curator", "test ! -e plan.txt; test -e README.md; plain");
    world.script("critic", "echo better > work.txt; plain");
    let run = world.run(0);
    assert_eq!((world.changed_on(&run), world.file_on(&run, "work.txt")), ("work.txt".into(), "round 1".into()));
    let shown = world.atta(&["show", id(&run)]).exit(0).out;
    assert_has(&shown, "director: discarded changes that this role may not make: plan.txt, README.md");
    assert_has(&shown, "critic: discarded changes that this role may not make: work.txt");
}

#[test]
fn at_review_rounds_it_stops_and_resumes_on_top_of_a_persons_commit() {
    let world = World::new("[limits]\nreview_rounds = 2").reviewed();
    world.script("critic", "finding \"bug $ATTA_ROUND\"");
    let run = world.run(4);
    assert_eq!((&run["reason"], &run["findings"][0]["text"]), (&json!("review_rounds"), &json!("bug 2")));
    assert_eq!(world.file_on(&run, "work.txt"), "round 1\nround 2");
    assert_eq!(world.git(&["rev-list", "--count", &format!("main..{}", branch(&run))]), "1");

    let theirs = world.sh(&format!("git checkout -q {}; echo hi > mine.txt; git add mine.txt; git commit -qm Mine; git rev-parse HEAD; git checkout -q main", branch(&run)));
    world.script("critic", "plain");
    let resumed = world.json(&["resume", &id(&run)[..4]], 0);
    assert!(world.calls().ends_with("critic-2 artist-3 critic-3"));
    assert_has(world.prompt(&run, "artist-3"), "bug 2");
    assert_eq!(world.git(&["rev-parse", &format!("{}^", branch(&run))]), theirs.trim());
    assert_eq!((world.changed_on(&resumed), &resumed["findings"]), ("mine.txt work.txt".into(), &json!([])));
}

#[test]
fn a_branch_that_is_checked_out_is_not_moved() {
    let world = World::new("[limits]\nreview_rounds = 1").reviewed();
    world.script("critic-1", "finding bug");
    let run = world.run(4);
    world.git(&["checkout", "-q", branch(&run)]);
    let resumed = world.json(&["resume", id(&run)], 0);
    assert_eq!(branch(&resumed), format!("{}-2", branch(&run)));
    assert_eq!((world.file_on(&run, "work.txt"), world.git(&["status", "-suno"])), ("round 1".into(), String::new()));
    assert_eq!(world.file_on(&resumed, "work.txt"), "round 1\nround 2");
    world.sh("git commit -q --allow-empty -m Later");
    assert_has(&world.json(&["resume", id(&run), "--from", "implement"], 4)["message"], "has commits that");
}

#[test]
fn a_commit_made_while_the_run_moves_is_never_overwritten() {
    let world = World::new("[limits]\nreview_rounds = 1").reviewed();
    world.script("critic-1", "finding bug");
    world.script("artist-2", "hold artist; plain");
    let run = world.run(4);
    world.json(&["resume", id(&run), "--detach"], 0);
    world.held("artist");
    world.sh(&format!(
        "git checkout -q {}; echo hi > mine.txt; git add mine.txt; git commit -qm Mine; git checkout -q main",
        branch(&run)
    ));
    world.release("artist");
    assert_eq!(world.json(&["wait", id(&run)], 4)["reason"], "branch_moved");
    world.json(&["resume", id(&run)], 0);
    assert_eq!(
        (world.file_on(&run, "mine.txt"), world.file_on(&run, "work.txt")),
        ("hi".into(), "round 1\nround 2\nround 3".into())
    );
}

#[test]
fn a_users_own_flow_and_role_run_within_their_write_scope() {
    let world = World::new("");
    world.put("shop/.atta/roles/scribe.md", "You write the manual.");
    world.put("shop/.atta/roles/scribe.toml", "writes = ['docs/**']");
    let flow = "start = 'write'\n[steps.write]\nrole = 'scribe'\non.done = 'ship'\n[steps.ship]\nask = 'Ship it?'\nchoices = ['yes', 'no']\n\
                on.yes = { end = 'done' }\non.no = { end = 'cancelled' }";
    world.put("shop/.atta/flows/docs.toml", flow);
    world.script("scribe", "mkdir docs; echo a > docs/a.md; echo b > code.txt; say done");
    let run = world.json(&["run", "../task.md", "--flow", "docs"], 3);
    assert_eq!(world.changed_on(&run), "docs/a.md");
    assert_has(world.atta(&["answer", id(&run), "maybe"]).exit(2).err, "waits for a choice");
    assert_eq!(world.json(&["approve", id(&run), "--choice", "no"], 1)["state"], "cancelled");
}
