//! One cause gets one issue: related candidates, and issues that exist already.

use atta_testbed::{Desk, Hosting, MockForge, Topic};
use serde_json::{Value, json};

use crate::support::forge::{said, the_pull};
use crate::support::{World, assert_has, until};

fn crash(world: &World, file: &str, title: &str, events: u64) {
    let stack = json!([{"path": file, "function": "total", "line": 1}]);
    let metadata = json!({"fingerprint": format!("{file} {title}"), "title": title, "stack": stack, "events": events});
    let deposit = json!({"scope": "file", "location": file, "worker": "sentry", "strength": 4, "metadata": metadata});
    world.put("one.json", deposit.to_string());
    world.atta(&["deposit", "../one.json"]).exit(0);
}

fn judge(world: &World, turn: &str, output: Value) {
    world.reply(turn, json!({"verdict": "done", "summary": "The rate is missing.", "output": output}));
}

fn shop(host: &dyn Hosting) -> World {
    let world = World::on(host, "");
    ["a.py", "b.py", "c.py", "d.py"].iter().for_each(|name| world.put(&format!("shop/{name}"), "pass\n"));
    world.commit("Add the code");
    world.git(&["push", "-q", &host.clone_url("owner"), "HEAD:main"]);
    world
}

fn column(judged: &Value, key: &str) -> Value {
    judged.as_array().unwrap().iter().map(|one| one[key].clone()).collect()
}

#[test]
fn related_candidates_are_judged_in_turn_and_one_issue_holds_and_cools_those_of_its_cause() {
    let github = MockForge::github();
    let world = shop(&github);
    for file in ["d.py", "c.py", "b.py", "a.py"] {
        crash(&world, file, &format!("KeyError: no rate for order {}", file.as_bytes()[0]), 1);
    }
    assert_has(&world.json(&["integrate", "--dry-run"], 0)[1]["skipped"], "a.py, which is judged first");
    judge(&world, "integrator", json!({"class": "C", "also": ["b.py", "c.py"]}));
    let judged = world.json(&["integrate"], 0);
    assert_eq!(column(&judged, "issue"), json!([github.ticket_url("1"), null, null, github.ticket_url("2")]));
    assert_eq!(column(&judged, "also"), json!([["b.py", "c.py"], [], [], []]));
    let prompt = |index: usize| world.prompt(&json!({"id": judged[index]["run"]}), "integrator-1");
    assert_has(prompt(0), "### d.py\nIt shares ");
    assert!(prompt(3).contains(&github.ticket_url("1")) && !prompt(3).contains("Related candidates"));

    crash(&world, "b.py", "KeyError: no rate for order 98", 1);
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    assert_eq!(world.json(&["why", "c.py"], 0)["matters"][0]["issue"], github.ticket_url("1"));
    github.close_ticket("1", true);
    assert_eq!(column(&world.json(&["integrate"], 0), "location"), json!(["d.py"]));
    assert_eq!(world.calls(), "integrator-1 integrator-1");
}

#[test]
fn a_matter_follows_a_persons_issue_to_its_end_with_one_comment() {
    let github = MockForge::github();
    let world = shop(&github);
    github.file_ticket("stranger", "Paying in yen fails", "The page stays white.", false, None);
    github.file_ticket("owner", "Tidy b.py up", "Some day.", false, None);
    github.close_ticket("2", false);

    crash(&world, "a.py", "KeyError: JPY", 3);
    judge(&world, "integrator-1", json!({"class": "B1", "search_terms": ["yen"]}));
    judge(&world, "integrator-2", json!({"class": "B1", "same_as": 1}));
    let judged = world.json(&["integrate"], 0)[0].clone();
    assert_eq!((&judged["issue"], &judged["joined"]), (&json!(github.ticket_url("1")), &json!(true)));
    assert_has(world.prompt(&json!({"id": judged["run"]}), "integrator-2"), "The page stays white.");
    assert_has(said(&github, Topic::Issue(1)), "3 events");
    crash(&world, "a.py", "KeyError: JPY", 4);
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    let [comment] = &github.comments(Topic::Issue(1))[..] else { panic!("{}", said(&github, Topic::Issue(1))) };
    assert_has(&comment.body, "7 events");
    github.close_ticket("1", true);
    assert_eq!(world.json(&["integrate"], 0), json!([]));

    // The fault has outlasted the issue, so that cannot cover it again.
    crash(&world, "a.py", "KeyError: JPY", 1);
    judge(&world, "integrator-1", json!({"class": "B1", "same_as": 1}));
    assert_eq!(world.json(&["integrate"], 0)[0]["issue"], github.ticket_url("3"));

    crash(&world, "b.py", "Timeout", 1);
    judge(&world, "integrator-1", json!({"class": "B1", "same_as": github.ticket_url("2")}));
    let judged = world.json(&["integrate"], 0)[0].clone();
    assert_has(world.prompt(&json!({"id": judged["run"]}), "integrator-1"), "closed as not planned");
    assert_has(&world.json(&["why", "b.py"], 0)["locations"][0]["deposits"], "closed as unwanted");
    assert_eq!(said(&github, Topic::Issue(2)), "");
}

#[test]
fn a_matter_that_follows_a_pull_request_is_judged_again_if_that_is_given_up() {
    let github = MockForge::github();
    let world = World::on(&github, "ci = 'none'").alone();
    world.run(0);
    let pull = the_pull(&github).number;
    crash(&world, "README.md", "Error: add the work file", 1);
    judge(&world, "integrator", json!({"class": "B1", "same_as": pull}));
    let judged = world.json(&["integrate"], 0)[0].clone();
    assert_has(world.prompt(&json!({"id": judged["run"]}), "integrator-1"), "): an open pull request");
    assert_has(said(&github, Topic::Pull(pull)), "atta has seen signals that belong here");
    github.close(Topic::Pull(pull));
    assert_eq!(world.json(&["integrate"], 0)[0]["issue"], github.ticket_url(&(pull + 1).to_string()));
}

#[test]
fn a_scheduled_pass_waits_for_the_locator_whose_answer_lasts_until_its_file_changes() {
    let github = MockForge::github();
    let world = World::on(&github, "[integrator]\nevery = '1d'");
    let publish = |file: &str, text: &str| {
        world.put(&format!("shop/{file}"), text);
        world.commit("Change the code");
    };
    publish("app/users.py", "def get_user():\n    pass\n");
    world.put(
        "slow.json",
        r#"{"scope": "endpoint", "location": "GET /api/users/7", "worker": "traces", "strength": 4}"#,
    );
    world.atta(&["deposit", "../slow.json"]).exit(0);
    judge(&world, "locator", json!({"file": "app/users.py", "line": 1, "function": "get_user"}));
    judge(&world, "integrator", json!({"class": "B2"}));
    let _serve = world.serve(&[]);
    until("it is filed", || world.json(&["why", "GET /api/users/:id"], 0)["matters"][0]["issue"].is_string());
    let code = || world.json(&["field", "--scope", "endpoint"], 0)[0]["code"]["learnt_from"].clone();
    publish("other.py", "pass\n");
    assert_eq!(code(), "role");
    publish("app/users.py", "# Moved.\n");
    assert_eq!(code(), Value::Null);
    judge(&world, "locator", json!({"file": "app/users.py", "line": 9}));
    assert_has(&world.json(&["integrate"], 0)[0]["skipped"], "it has an open issue");
    assert_eq!((code(), world.calls()), (Value::Null, "locator-1 integrator-1 locator-1".into()));
}
