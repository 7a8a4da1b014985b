use serde_json::json;

use super::*;

#[test]
fn the_samples_are_read() {
    let Some(found) = sample("alertmanager/firing-v4.json", Format::Alertmanager) else { return };
    assert_eq!(brief(&found), ["alert fingerprint high_memory_load docker_nodes"]);
    assert_eq!(found[0].at, time("2018-03-07T11:33:21.873077559Z"));
    assert_eq!(field(&found[0], "detail"), "[ip] reported high memory usage with 23.28%.");
    let many = sample("alertmanager/legacy-many-alerts.json", Format::Alertmanager).unwrap();
    assert_eq!((many.len(), many.iter().all(|one| one.strength == 1.2)), (11, true));
}

#[test]
fn replicas_count_once_and_a_resolved_alert_not_at_all() {
    let alert = |status: &str, labels: Value| json!({ "status": status, "labels": labels, "startsAt": NOW });
    let slow =
        |instance: &str| json!({ "alertname": "Slow", "handler": "/cart", "method": "post", "instance": instance });
    let alerts = [
        alert("firing", slow("a")),
        alert("firing", slow("b")),
        alert("firing", json!({ "alertname": "Watchdog" })),
        alert("firing", json!({ "alertname": "AttaPaused" })),
        alert("firing", json!({ "alertname": "Pulse", "severity": "none" })),
        alert("resolved", json!({ "alertname": "Gone" })),
        alert("firing", json!({ "alertname": "Bad", "severity": "critical", "file": "pay.py", "route": "/pay?a=1" })),
    ];
    let found = of_json(&json!({ "status": "firing", "alerts": alerts }), Format::Alertmanager);
    assert_eq!(brief(&found), ["alert endpoint POST /cart", "alert file pay.py"]);
    assert_eq!(field(&found[1], "endpoint"), "/pay");
    assert_eq!(refusal(r#"{"alerts": [{"labels": {}}]}"#), "alert 1: `startsAt` is not a time");
}
