//! The audit record and the costs, in the terminal and in the console.

use atta_testbed::{Gitea, Hosting, Topic};
use serde_json::{Value, json};

use crate::console::{inspect, press_twice, sign_in};
use crate::learning::{RULE, learner};
use crate::support::forge::the_pull;
use crate::support::{World, assert_has, id};

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_merged_pull_request_has_its_cost_and_each_decision_its_person_and_way() {
    let Some(gitea) = Gitea::start() else { return };
    let world = World::on(&gitea, "ci = 'none'").reviewed();
    let usage = |model: &str, usd: f64| {
        format!(r#""usage":{{"model":"{model}","input":9,"output":9,"cache_read":0,"cache_write":0,"usd":{usd}}}"#)
    };
    world.script("artist-1", &format!(r#"say ask '"question":"With tax?",{}'"#, usage("large", 0.5)));
    world.script(
        "artist",
        &format!(r#"plain >/dev/null; say done '"learnings":["No floats."],{}'"#, usage("large", 1.0)),
    );
    world.script("critic", &format!("say done '{}'", usage("small", 0.25)));
    let run = world.run(3);
    world.json(&["answer", id(&run), "=1+1, with tax"], 0);
    let pull = the_pull(&gitea).number;
    gitea.comment("owner", Topic::Pull(pull), "/atta revise Round it.");
    world.once(&run, "it is revised", |now| now["state"] == "done" && now["acts"].as_array().unwrap().len() == 2);
    gitea.merge(pull);
    let run = world.once(&run, "it is merged", |now| now["reason"] == "merged");

    let cost = |by: &str| world.json(&["cost", "--since", "7d", "--by", by], 0);
    let spent = &run["usage"]["total"]["usd"];
    for (by, name) in [("person", json!("test@example.com")), ("repo", json!("shop")), ("pr", run["pr_url"].clone())] {
        let rows = cost(by);
        assert_eq!((column(&rows, "name"), &rows[0]["usd"]), (vec![name], spent), "{by}");
    }
    let models = cost("model");
    assert_eq!(
        [&models[0]["name"], &models[0]["usd"], &models[1]["name"]],
        [&json!("large"), &json!(2.5), &json!("small")]
    );
    assert_has(world.atta(&["cost", "--by", "role", "--csv"]).exit(0).out, "\nartist,2.5,");
    assert_eq!(world.json(&["cost", "--since", "2999-01-01", "--by", "day"], 0), json!([]));

    let audit = world.json(&["audit", "--since", "7d"], 0);
    assert_eq!(
        (column(&audit, "by"), column(&audit, "via")),
        (vec![json!("test@example.com"), json!("owner")], vec![json!("cli"), json!("comment")])
    );
    assert_eq!([&audit[0]["run"], &audit[0]["subject"], &audit[1]["text"]], [id(&run), "With tax?", "Round it."]);
    assert_has(world.atta(&["audit", "--csv"]).exit(0).out, ",answered,With tax?,\"'=1+1, with tax\",");
    assert_eq!(world.json(&["audit", "--since", "2999-01-01"], 0), json!([]));

    let Some((browser, _)) = sign_in(&world) else { return };
    browser.click("Cost");
    browser.sees("By model");
    assert_has(
        browser.evaluate("document.querySelector('.figures').innerText"),
        &atta_text::dollars(spent.as_f64().unwrap()),
    );
    inspect(&browser, "cost");
    browser.click("Audit");
    browser.sees("by a comment");
    inspect(&browser, "audit");
    assert_has(browser.evaluate("fetch('/audit.csv?q=TAX').then((reply) => reply.text())"), "'=1+1");
    browser.click(id(&run));
    assert_eq!(browser.evaluate("document.querySelector('.chain .out').href"), run["pr_url"]);
    inspect(&browser, "run-merged");
}

#[test]
fn a_proposal_is_rejected_once_with_its_reason() {
    let world = World::new("").reviewed();
    world.script("artist", r#"echo $ATTA_RUN >work.txt; say done '"learnings":["No floats."]'"#);
    (0..2).for_each(|_| drop(world.run(0)));
    learner(&world, "floats", RULE, r#""role":"artist""#);
    world.json(&["learn"], 0);
    let Some((browser, _)) = sign_in(&world) else { return };
    browser.sees(RULE);
    inspect(&browser, "inbox-proposal");
    browser.enter("reason", "The linter has it.");
    press_twice(&browser, "Reject");
    browser.sees("Nothing waits");
    let audit = world.json(&["audit"], 0);
    assert_eq!(column(&audit, "what"), ["made a link", "signed in", "rejected a proposal"]);
    assert_eq!([&audit[2]["by"], &audit[2]["via"], &audit[2]["text"]], ["Reviewer", "console", "The linter has it."]);
    assert_has(&audit[2]["subject"], RULE);
}
