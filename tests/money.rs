use serde_json::json;

use crate::support::{World, assert_has, id, until};

/// At `PRICES`, this costs one dollar.
const USAGE: &str = r#""usage":{"model":"m","input":100000,"output":50000,"cache_read":800000,"cache_write":100000}"#;
const PRICES: &str = "[prices.m]\ninput = 2\noutput = 10\ncache_read = 0.25\ncache_write = 1\n";

#[test]
fn cost_has_each_role_and_the_total_from_the_price_table() {
    let world = World::new(PRICES).reviewed();
    // The first session fails after it has reported its usage, and still counts.
    world.script("artist", &format!(r#"plain >/dev/null; say done '{USAGE}'; ! mkdir "$here/failed""#));
    world.script("critic", r#"say done '"usage":{"model":"m","input":0,"output":0,"usd":0.5}'"#);
    let cost = world.json(&["cost", id(&world.run(0))], 0);
    let (total, artist) = (&cost["total"], &cost["by_role"]["artist"]);
    assert_eq!((&total["usd"], &total["tokens"], &total["complete"]), (&json!(2.5), &json!(2_100_000), &json!(true)));
    assert_eq!((&artist["usd"], &artist["cache_hit_rate"]), (&json!(2.0), &json!(0.8)));

    world.script("critic", "plain");
    world.configure_more("billing = 'subscription'");
    let run = world.run(0);
    let usage = &run["usage"];
    assert_eq!((&usage["by_role"]["critic"]["usd"], &usage["total"]["complete"]), (&json!(null), &json!(false)));
    assert_has(world.atta(&["cost", id(&run)]).out, "$1.00 of this is notional");
    let table = world.atta(&["cost"]).exit(0).out;
    assert!(["80.0%", "$3.50", "Incomplete"].iter().all(|part| table.contains(part)), "{table}");
}

#[test]
fn a_run_that_has_spent_its_budget_continues_with_more_money_or_a_higher_limit() {
    let world = World::new(&format!("{PRICES}[limits]\nrun_usd = 1")).reviewed();
    world.script("artist", &format!("plain >/dev/null; say done '{USAGE}'"));
    world.script("critic-1", &format!("say reject '{USAGE}'"));
    let run = world.run(4);
    assert_eq!((&run["reason"], world.calls()), (&json!("run_usd"), "artist-1".into()));
    world.atta(&["down"]).exit(0);
    assert_eq!(world.json(&["resume", id(&run), "--add-usd", "1"], 4)["usage"]["total"]["usd"], 2.0);
    world.configure(&format!("{PRICES}[limits]\nrun_usd = 20"));
    assert_eq!(world.json(&["resume", id(&run)], 0)["usage"]["total"]["usd"], 3.0);
}

/// The session wants five dollars, and takes no more than it was given.
const GREEDY: &str = r#"usd=$(sed 's/.*"budget_usd":\([0-9.]*\).*/\1/' "$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json")
    usd=$(awk "BEGIN { print ($usd < 5 ? $usd : 5) }"); plain | sed "s/}\$/,\"usage\":{\"input\":1,\"output\":1,\"usd\":$usd}}/""#;

#[test]
fn sessions_side_by_side_share_a_budget_and_one_that_waits_stops_no_run() {
    for limit in ["day_usd", "colony_day_usd"] {
        let world = World::new(&format!("[limits]\n{limit} = 12")).alone();
        world.script("artist", &format!("hold artist; {GREEDY}"));
        let runs = [(); 4].map(|()| world.start());
        until("three sessions wait", || {
            world.json(&["status"], 0)["workers"].to_string().matches("waiting for money").count() == 3
        });
        assert_eq!(world.calls(), "artist-1");
        world.release("artist");
        let ends = runs.map(|run| world.atta(&["--json", "wait", id(&run)]).json()["reason"].to_string());
        assert_eq!(ends.iter().filter(|reason| **reason == format!("\"{limit}\"")).count(), 1, "{ends:?}");
        assert_eq!(world.json(&["status"], 0)["spent_today_usd"], 12.0);
        assert_eq!(world.stops(), limit);
        assert_eq!(world.json(&["cost"], 0)["total"]["complete"], true);
    }
}

#[test]
fn two_reviewers_share_what_their_run_has_left() {
    let world = World::new("[limits]\nrun_usd = 7");
    ["critic", "editor"].into_iter().for_each(|role| world.script(role, GREEDY));
    assert_eq!(world.run(0)["usage"]["total"]["usd"], 7.0);
}

#[test]
fn settings_that_are_missing_empty_or_broken_loosen_no_limit() {
    let world = World::new(&format!("{PRICES}[limits]\nday_usd = 1")).alone();
    world.script("artist", &format!("plain >/dev/null; say done '{USAGE}'"));
    world.run(0);
    for damage in ["rm atta.toml", "echo > atta.toml", "echo '[limits' > atta.toml"] {
        world.atta(&["down"]).exit(0);
        world.sh(damage);
        world.json(&["ls"], 0);
        until("status names the file", || world.stops().contains("config"));
        assert_eq!(world.json(&["status"], 0)["day_usd"], 1.0, "{damage}");
    }
    world.sh("rm atta.toml");
    assert_eq!(world.run(4)["reason"], "day_usd");
    world.sh("echo '# The defaults.' > atta.toml");
    until("the defaults apply", || world.json(&["status"], 0)["day_usd"] == 100.0);
}

#[test]
fn a_moved_repository_keeps_its_runs_and_its_spending_and_a_copy_has_none() {
    let mut world = World::new(PRICES).alone();
    world.script("artist", &format!("plain >/dev/null; say done '{USAGE}'"));
    let run = world.run(0);
    world.atta(&["down"]).exit(0);
    world.sh("mv ../shop ../renamed");
    world.repo = world.path("renamed");
    assert_eq!(world.json(&["ls"], 0)[0]["id"], id(&run));
    assert_eq!(world.json(&["status"], 0)["spent_today_usd"].as_f64().map(f64::round), Some(1.0));
    world.atta(&["down"]).exit(0);
    world.sh("cp -a . ../shop");
    world.repo = world.path("shop");
    assert_eq!(world.json(&["ls"], 0), json!([]));
}
