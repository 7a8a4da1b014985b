//! Reads replies that were recorded from Datadog.

use std::collections::BTreeMap;

use atta_testbed::{have, shared};

use super::*;

fn sample(name: &str) -> Option<Value> {
    let file = shared(&format!("samples/datadog/{name}.json"));
    have("../shared", file.exists()).then(|| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
}

fn errors(reply: &Value) -> Result<Vec<Finding>> {
    let settings = DatadogSettings {
        url: String::new(),
        api_key: String::new(),
        app_key: String::new(),
        service: "shop".into(),
        environment: None,
        slow_ms: 1.0,
        slow_sql_ms: 1.0,
        min_count: 1,
        cost_spike: 2.0,
        queries: BTreeMap::new(),
    };
    Signal::Errors.read(reply, &settings, 19_537, &mut Vec::new())
}

#[test]
fn an_ungrouped_series_is_summed_for_the_service() {
    let Some(reply) = sample("spans-aggregate") else { return };
    let points = reply["data"][0]["attributes"]["compute"]["c0"].as_array().unwrap();
    let sum: u64 = points.iter().map(|point| point["value"].as_u64().unwrap()).sum();
    let found = errors(&reply).unwrap();
    assert_eq!((found.len(), found[0].scope, found[0].location.as_str()), (1, "fingerprint", "shop"));
    assert_eq!(found[0].metadata["detail"], format!("{sum} spans with a 5xx status on 2023-06-29"));
    assert!(errors(&sample("spans-search-page3-empty").unwrap()).unwrap().is_empty());
}

#[test]
fn charges_are_counted_once() {
    let Some(estimated) = sample("cost-estimated-by-org") else { return };
    let sum = |totals: &cost::Totals| totals.values().flat_map(|days| days.values()).sum::<f64>();
    let estimated = cost::totals(&estimated).unwrap();
    assert_eq!(estimated["synthetics_api_tests"], [(19_107, 72.0)].into());
    assert!((sum(&estimated) - 73.17).abs() < 0.001);
    assert!(cost::spikes(&estimated, 2.0, 19_112).is_empty(), "one day has no usual cost");
    let projected = cost::totals(&sample("cost-projected").unwrap()).unwrap();
    assert_eq!(projected["apm_host"], [(19_691, 3_621_671.999_987)].into());
    assert!(cost::totals(&sample("cost-estimated-empty").unwrap()).unwrap().is_empty());
}

#[test]
fn replies_of_other_operations_are_errors_and_not_a_day_without_signals() {
    let spans = ["spans-search-page1", "spans-search-page2", "spans-search-422"];
    let metrics = ["v1-query", "v2-timeseries", "v2-scalar", "v2-scalar-spans", "v2-scalar-400"];
    for name in spans.map(String::from).into_iter().chain(metrics.map(|name| format!("metrics-{name}"))) {
        let Some(reply) = sample(&name) else { return };
        assert!(matches!(errors(&reply), Err(Error::Down(_))), "{name}");
        assert!(cost::totals(&reply).is_err(), "{name}");
    }
}
