use serde_json::json;

use crate::support::{World, assert_has, id};

const ROLES: [&str; 5] = ["director", "curator", "artist", "critic", "editor"];
const USAGE: &str = r#""usage":{"model":"m","input":100000,"output":50000,"cache_read":800000,"cache_write":100000}"#;
const PRICES: &str = "[prices.m]\ninput = 2\noutput = 10\ncache_read = 0.25\ncache_write = 1\n";

/// Each session costs a dollar.
fn paying(config: &str) -> World {
    let world = World::new(&format!("{PRICES}{config}"));
    ROLES.iter().for_each(|role| world.script(role, &format!("plain >/dev/null; say done '{USAGE}'")));
    world
}

#[test]
fn cost_has_each_role_and_the_total_from_the_price_table() {
    let world = paying("");
    world.script("editor", r#"say done '"usage":{"model":"m","input":0,"output":0,"usd":0.5}'"#);
    let cost = world.json(&["cost", id(&world.run(0))], 0);
    let (total, critic) = (&cost["total"], &cost["by_role"]["critic"]);
    assert_eq!((&total["usd"], &total["tokens"], &total["complete"]), (&json!(4.5), &json!(4_200_000), &json!(true)));
    assert_eq!((&critic["usd"], &critic["cache_hit_rate"]), (&json!(1.0), &json!(0.8)));

    world.script("editor", "plain");
    let usage = &world.run(0)["usage"];
    assert_eq!((&usage["by_role"]["editor"]["usd"], &usage["total"]["complete"]), (&json!(null), &json!(false)));
    let table = world.atta(&["cost"]).exit(0).out;
    assert!(["80.0%", "$8.50", "Incomplete"].iter().all(|part| table.contains(part)), "{table}");
}

#[test]
fn run_usd_counts_failed_attempts_and_outlasts_resumes_and_restarts() {
    let world = paying("[limits]\nrun_usd = 2.5");
    world.script("curator", &format!("say done '{USAGE}'; exit 1"));
    let run = world.run(4);
    assert_eq!((&run["reason"], world.calls()), (&json!("run_usd"), "director-1 curator-1 curator-1".into()));
    world.atta(&["down"]).exit(0);
    world.script("curator", &format!("say done '{USAGE}'"));
    assert_eq!(world.json(&["resume", id(&run)], 4)["usage"]["total"]["usd"], 3.0);
    assert_eq!(world.json(&["resume", id(&run), "--add-usd", "1"], 4)["usage"]["total"]["usd"], 4.0);
    world.configure(&format!("{PRICES}[limits]\nrun_usd = 20"));
    assert_eq!(world.json(&["resume", id(&run)], 0)["usage"]["total"]["usd"], 7.0);
}

#[test]
fn day_usd_holds_across_runs_and_a_subscription_stops_nothing() {
    let world = paying("[limits]\nday_usd = 6");
    world.run(0);
    let second = world.run(4);
    assert_eq!((&second["reason"], &second["usage"]["total"]["usd"]), (&json!("day_usd"), &json!(1.0)));

    world.put("shop/atta.toml", world.read("shop/atta.toml") + "billing = 'subscription'");
    let notional = world.run(0);
    assert_has(world.atta(&["cost", id(&notional)]).out, "$5.00 of this is notional");
}

#[test]
fn sessions_are_capped_even_when_nobody_knows_their_price() {
    let world = World::new("[limits]\nrun_steps = 2");
    assert_eq!((&world.run(4)["reason"], world.calls()), (&json!("run_steps"), "director-1 curator-1".into()));
}
