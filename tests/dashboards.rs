//! Every panel's query, put to a real Prometheus that has scraped a working colony.

use atta_testbed::{Hosting, StandIn};
use serde_json::{Value, json};

use crate::support::prometheus::Prometheus;
use crate::support::{World, project, until};

#[test]
fn every_panel_has_data() {
    let github = StandIn::github();
    let world = World::on(&github, "ci = 'none'\n[observers.lint]\nfile = 'lint.sarif'\nevery = '1s'");
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "README.md"}}});
    let result = json!({"ruleId": "R1", "level": "note", "message": {"text": "Odd."}, "locations": [place]});
    world.put(
        "shop/lint.sarif",
        json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}]}).to_string(),
    );
    world.script("critic", crate::telemetry::USAGE);
    let worker = world.serve(&[]);
    let target = world.worker(&worker)["listen"].as_str().unwrap().to_owned();
    let Some(prometheus) = Prometheus::scraping(&world, &[target]) else { return };
    // A counter's first value is no increase, so the second run is the one that is seen.
    for runs in [1.0, 2.0] {
        world.run(0);
        until("the run is scraped", || prometheus.query("sum(atta_review_rounds_count)") == [runs]);
    }
    github.merge(1);
    let mut queries = Vec::new();
    for file in std::fs::read_dir(project("dashboards")).unwrap() {
        let dashboard: Value = serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
        queries.extend(targets.flatten().map(|target| target["expr"].as_str().unwrap().to_owned()));
    }
    assert!(queries.len() > 40);
    for query in queries.iter().map(|query| query.replace("$__rate_interval", "10m").replace("$__range", "1h")) {
        until(&query, || prometheus.query(&query).iter().any(|value| value.is_finite()));
    }
}
