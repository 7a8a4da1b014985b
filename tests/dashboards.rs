//! Runs every panel's query on a real Prometheus that has scraped a working colony.

use std::collections::BTreeSet;

use atta_testbed::{Hosting, MockForge};
use serde_json::{Value, json};

use crate::support::prometheus::Prometheus;
use crate::support::{World, project, until};

/// Gives the range of a panel's largest series after two runs, each of which cost $0.25 and 1,050 tokens and had one refusal.
/// Prometheus may miss the first run's increase, and extrapolates the rest, so a count has a range.
fn expected(title: &str) -> (f64, f64) {
    let per_run = |amount: f64| (amount * 0.9, amount * 3.0);
    // A rate is over ten minutes.
    let hourly = |amount: f64| per_run(amount * 6.0);
    match title.trim_start_matches("Canary against stable: ").to_lowercase().as_str() {
        "runs done" if title.starts_with("Canary") => (1.0, 1.0),
        "deposits"
        | "deposits by repository"
        | "rounds"
        | "merged untouched"
        | "pull requests"
        | "workers"
        | "versions" => (1.0, 1.0),
        "candidates"
        | "candidates by repository"
        | "stops"
        | "stops by reason"
        | "workers without a broker"
        | "steps lost"
        | "canary's share"
        | "canary decisions"
        | "queues"
        | "actor restarts per hour" => (0.0, 0.0),
        "top score" | "top score by repository" => (0.01, 2.0),
        "new deposits per hour" => (0.0, hourly(1.0).1),
        "observer passes" => (1.0, 300.0),
        "runs" => (2.0, 2.0),
        "runs done" | "why runs wait or end" | "network refusals" => per_run(1.0),
        "runs started per hour" => hourly(1.0),
        "attempts per hour" => (hourly(2.0).0, hourly(10.0).1),
        "lead time" | "lead time by flow" | "time for each role" => (0.001, 120.0),
        "requests to other services" => (0.001, 10.0),
        "spent" | "dollars by role and model" => per_run(0.25),
        "dollars per run" => (0.08, 0.5),
        "dollars per hour" => hourly(0.25),
        "daily budget" => (0.005, 0.005),
        "tokens" | "tokens by role and model" => per_run(1050.0),
        "tokens per hour" => hourly(800.0),
        "cache hits" | "cache hits by role and model" => (0.79, 0.81),
        _ => panic!("say here what the panel `{title}` must show"),
    }
}

#[test]
fn every_panel_shows_what_the_colony_did() {
    let github = MockForge::github();
    let world = World::on(&github, "ci = 'none'\n[observers.lint]\nfile = 'lint.sarif'\nevery = '1s'").reviewed();
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "README.md"}}});
    let result = json!({"ruleId": "R1", "level": "note", "message": {"text": "Odd."}, "locations": [place]});
    world.put(
        "shop/lint.sarif",
        json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}]}).to_string(),
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let refused = format!("curl -s -m 60 http://{}/ || true", closed.local_addr().unwrap());
    world.script("critic", &format!("{refused}; {}", crate::telemetry::USAGE));
    let worker = world.serve(&[]);
    let target = world.worker(&worker)["listen"].as_str().unwrap().to_owned();
    let Some(prometheus) = Prometheus::scraping(&world, &[target]) else { return };
    // A counter's first value is no increase, so Prometheus may see only the second run.
    for runs in [1.0, 2.0] {
        world.run(0);
        until("the run is scraped", || prometheus.query("sum(atta_review_rounds_count)") == [runs]);
    }
    github.merge(1);
    let mut titles = BTreeSet::new();
    for file in std::fs::read_dir(project("dashboards")).unwrap() {
        let dashboard: Value = serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        for panel in dashboard["panels"].as_array().unwrap() {
            let title = panel["title"].as_str().unwrap();
            for target in panel["targets"].as_array().into_iter().flatten() {
                let query =
                    target["expr"].as_str().unwrap().replace("$__rate_interval", "10m").replace("$__range", "1h");
                let (least, most) = expected(title);
                until(&format!("`{title}` is from {least} to {most}"), || {
                    let largest =
                        prometheus.query(&query).into_iter().filter(|value| value.is_finite()).reduce(f64::max);
                    largest.is_some_and(|value| (least - 1e-6..=most + 1e-6).contains(&value))
                });
                titles.insert(title.to_owned());
            }
        }
    }
    assert!(titles.len() > 40);
}
