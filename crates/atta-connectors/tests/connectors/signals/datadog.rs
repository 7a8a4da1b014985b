use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use atta_connectors::signals::{DatadogSettings, datadog};
use atta_connectors::{Error, PatientThrottle};
use atta_testbed::{Answer, Datadog, Spans};
use jiff::SignedDuration;
use serde_json::json;

use super::*;

fn settings(server: &Datadog) -> DatadogSettings {
    DatadogSettings {
        url: server.url(),
        api_key: Datadog::API_KEY.into(),
        app_key: Datadog::APP_KEY.into(),
        service: "my shop".into(),
        environment: Some("prod".into()),
        slow_ms: 1000.0,
        slow_sql_ms: 200.0,
        min_count: 5,
        cost_spike: 2.0,
        queries: Default::default(),
    }
}

pub fn source(server: &Datadog) -> Arc<dyn Source> {
    datadog(settings(server), crate::throttle()).unwrap()
}

fn ago(days: i64) -> Timestamp {
    time(NOW) - SignedDuration::from_hours(24 * days)
}

pub fn busy() -> Datadog {
    let server = Datadog::start();
    server.add_spans(Spans::Failed, "POST /pay", ago(1), 5, 20.0);
    server.add_spans(Spans::Served, "GET /cart/{id}", ago(1), 50, 1500.0);
    server.add_spans(Spans::Served, "GET /quick", ago(1), 50, 999.0);
    server.add_spans(Spans::Served, "GET /rare", ago(1), 4, 9000.0);
    server.add_spans(Spans::Served, "GET /today", ago(0), 50, 9000.0);
    server.add_spans(Spans::Sql, "SELECT * FROM carts WHERE id = 7", ago(3), 9, 250.0);
    for days in 0..40 {
        server.add_cost("logs", ago(days), if days == 5 { 90.0 } else { 30.0 });
        server.add_cost("pennies", ago(days), if days == 5 { 2.0 } else { 0.1 });
    }
    server
}

#[tokio::test]
async fn whole_days_over_the_thresholds_leave_deposits_whenever_they_are_asked_for() {
    let server = busy();
    let found = observe(&source(&server), NOW).await.unwrap();
    let expected = [
        "runtime_error endpoint POST /pay",
        "slow_request endpoint GET /cart/{id}",
        "slow_query sql SELECT * FROM carts WHERE id = ?",
        "cost_spike cost logs",
    ];
    assert_eq!(brief(&found.deposits), expected);
    assert_eq!(field(&found.deposits[1], "detail"), "95th percentile 1500 ms over 50 spans on 2026-03-19");
    assert_eq!(field(&found.deposits[3], "detail"), "90.00 on 2026-03-15, against a usual 30.00 a day");
    let query = server.exchanges()[0].0.json()["data"]["attributes"]["filter"]["query"].clone();
    assert_eq!(query, r"service:my\ shop env:prod @http.status_code:[500 TO 599]");
    let next_day = observe(&source(&server), "2026-03-21T23:00:00Z").await.unwrap().deposits;
    assert!(next_day.len() == 5 && found.deposits.iter().all(|one| next_day.contains(one)));
}

#[tokio::test]
async fn a_new_month_is_no_spike_and_settings_switch_signals_off() {
    let server = Datadog::start();
    for days in 0..40 {
        server.add_cost("hosts", ago(days), if days == 19 { 5000.0 } else { 30.0 });
    }
    assert_eq!(observe(&source(&server), "2026-03-08T00:00:00Z").await.unwrap(), Observed::default());

    let server = busy();
    let with = |name: &str| DatadogSettings {
        cost_spike: 0.0,
        queries: [(name.into(), String::new())].into(),
        ..settings(&server)
    };
    let found = observe(&datadog(with("sql"), crate::throttle()).unwrap(), NOW).await.unwrap();
    assert_eq!((found.deposits.len(), server.exchanges().len()), (2, 14));
    assert!(matches!(datadog(with("slq"), crate::throttle()), Err(Error::Refused(_))));
}

#[tokio::test]
async fn partial_results_say_so() {
    let server = busy();
    let partial = async |count: usize, said: &str| {
        let found = observe(&source(&server), NOW).await.unwrap();
        assert!(found.deposits.len() == count && found.notes.len() == 1 && found.notes[0].contains(said), "{found:?}");
    };
    server.time_out_next();
    partial(3, "errors on 2026-03-19: Datadog timed out").await;
    server.fail_after(21, Answer::json(403, json!({ "errors": ["Only a parent may ask"] })));
    partial(3, "Only a parent may ask").await;
    let limited = Answer::json(429, json!({})).with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", 600);
    server.fail_after(1, limited.clone());
    partial(1, "rate limit").await;
    server.fail_next(limited);
    assert!(matches!(observe(&source(&server), NOW).await, Err(Error::Limited { .. })));
    server.expire_key();
    assert!(matches!(observe(&source(&server), NOW).await, Err(Error::Forbidden(_))));
}

#[tokio::test]
async fn a_pass_waits_out_the_limit_of_five_queries_a_minute() {
    let (server, waits) = (Arc::new(busy()), Arc::new(AtomicUsize::new(0)));
    let whole = observe(&source(&server), NOW).await.unwrap();
    let (clock, counted) = (server.clone(), waits.clone());
    let throttle = PatientThrottle::new(move |wait: Duration| {
        assert!(wait >= Duration::from_secs(60));
        counted.fetch_add(1, Ordering::Relaxed);
        clock.start_minute(5);
        std::future::ready(())
    });
    // Someone else has used up the first minute.
    server.start_minute(0);
    assert_eq!(observe(&datadog(settings(&server), Arc::new(throttle)).unwrap(), NOW).await.unwrap(), whole);
    assert_eq!(waits.load(Ordering::Relaxed), 5);
}
