use serde_json::json;

use crate::support::{World, assert_has, id};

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
