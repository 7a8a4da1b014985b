//! A fix is followed into production.

use atta_testbed::{Desk, Hosting, MockForge, Sentry, Topic};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::flows::artist_alone;
use crate::support::forge::{said, the_pull};
use crate::support::{World, assert_has, id, until};

/// One such error makes a candidate.
const STRONG: &str = "[strengths]\nruntime_error.strength = 3.5";

fn fail(world: &World, issue: u32, release: &str) {
    let mut event = Sentry::event("KeyError", "total", "/code/cart.py", "total", 2);
    (event["issue_id"], event["timestamp"], event["release"]) = (json!(issue), json!(Timestamp::now()), json!(release));
    (event["server_name"], event["project"]) = (json!("web-7"), json!("shop"));
    event["web_url"] = json!(format!("https://sentry.example/organizations/acme/issues/{issue}/"));
    world.put("event.json", event.to_string());
    world.atta(&["ingest", "../event.json"]).exit(0);
}

fn judge(world: &World, output: &Value) -> Value {
    world.reply("integrator", json!({"verdict": "done", "summary": "Seen", "output": output}));
    world.json(&["integrate"], 0)
}

fn head(world: &World, forge: &MockForge) -> String {
    world.git(&["ls-remote", &forge.clone_url("owner"), "main"])[..40].to_owned()
}

#[test]
fn an_issue_follows_its_fix_through_a_late_deployment_and_a_revert() {
    let github = MockForge::github();
    let first = github.commit("owner", "main", "cart.py", "def total(cart):\n    return cart['as_released']\n");
    github.commit("owner", "main", "cart.py", "# moved down\n\n\n\n\n\ndef total(cart):\n    return cart['x']\n");
    github.commit("owner", "main", ".atta/flows/short.toml", &artist_alone());
    let world = World::on(&github, &format!("ci = 'none'\n{STRONG}"));
    world.git(&["push", "-q", &github.clone_url("owner"), &format!("{first}:refs/tags/v1.0")]);

    fail(&world, 1, "shop@1.0");
    let judged = judge(&world, &json!({"class": "B1"}));
    let brief = world.prompt(&json!({"id": judged[0]["run"]}), "integrator-1");
    let link = format!("/blob/{first}/cart.py#L2");
    for part in
        ["release: shop@1.0 (events: 1", "host: web-7", "project: shop", "2|     return cart['as_released']", &link]
    {
        assert_has(&brief, part);
    }
    fail(&world, 2, "shop@1.0");
    assert_eq!(
        judge(&world, &json!({"class": "C"}))[0]["issue"],
        github.ticket_url("2"),
        "an issue holds only its own"
    );
    assert_has(&judge(&world, &json!({"class": "C"}))[0]["skipped"], "open issue");

    let run = world.json(&["run", &github.ticket_url("1"), "--flow", "short"], 0);
    let pull = the_pull(&github);
    assert_has(&pull.body, "Error in Sentry: https://sentry.example/organizations/acme/issues/1/");
    github.merge(pull.number);
    until("the merge is seen", || world.json(&["show", id(&run)], 0)["pr_outcome"].is_string());
    let fixed = head(&world, &github);
    github.close_ticket("1", true);
    github.commit("owner", "main", "later.txt", "The fix is not the last commit.");
    let pass = || {
        world.json(&["integrate"], 0);
        (said(&github, Topic::Issue(1)), github.ticket_status("1"))
    };
    assert_has(pass().0, "Merged, not yet deployed");
    fail(&world, 1, &format!("shop+{first:.8}"));
    let closed = pass().1;
    assert_has(world.atta(&["why", "cart.py"]).exit(0).out, "this is expected");

    world.atta(&["deploy", "2.0", "--commit", &fixed]).exit(0);
    assert_has(pass().0, "Gone since release `2.0`");
    let reverted = github.commit("owner", "main", "work.txt", "reverted");
    fail(&world, 1, &reverted);
    let (comments, status) = pass();
    assert_has(&comments, "The error is back");
    assert!(status != closed && pass().0 == comments, "{status}");
    assert_eq!(world.calls(), "integrator-1 integrator-1 artist-1");
}

#[test]
fn a_fault_that_is_gone_counts_again_and_is_not_gone_twice() {
    let github = MockForge::github();
    let released = github.commit("owner", "main", "cart.py", "one\ntwo\n");
    let (world, gone) = (World::on(&github, STRONG), json!({"class": "A", "gone": true}));
    fail(&world, 1, "");
    assert_eq!(judge(&world, &gone)[0]["class"], "A");
    assert_eq!(judge(&world, &gone), json!([]));
    fail(&world, 1, &released);
    let again = judge(&world, &gone);
    assert_eq!([&again[0]["class"], &again[0]["issue"]], [&json!("C"), &json!(github.ticket_url("1"))]);
}
