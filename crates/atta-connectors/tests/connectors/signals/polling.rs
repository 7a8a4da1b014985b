use atta_connectors::Error;
use atta_connectors::signals::{SentrySettings, sentry};
use atta_testbed::{Answer, Sentry};
use serde_json::json;

use super::*;

fn source(server: &Sentry) -> Arc<dyn Source> {
    source_in(server, &["production"])
}

fn source_in(server: &Sentry, environments: &[&str]) -> Arc<dyn Source> {
    let settings = SentrySettings {
        url: server.url(),
        organization: Sentry::ORGANIZATION.into(),
        projects: vec![Sentry::PROJECT.into()],
        environments: environments.iter().map(ToString::to_string).collect(),
        query: None,
        token: Sentry::TOKEN.into(),
    };
    sentry(settings, crate::throttle()).unwrap()
}

fn add(server: &Sentry) -> String {
    server.add_issue(Sentry::event("KeyError", "price", "cart.py", "total", 3), time("2026-03-17T10:00:00Z"))
}

#[tokio::test]
async fn an_event_is_fetched_only_for_a_new_day_and_rare_polling_misses_none() {
    let server = Sentry::start();
    let (id, often) = (add(&server), source(&server));
    let events = || server.received().iter().filter(|asked| asked.path.ends_with("/latest/")).count();
    let first = observe(&often, NOW).await.unwrap().deposits;
    assert_eq!(brief(&first), ["runtime_error function cart.py::total"]);
    assert_eq!(
        (field(&first[0], "detail"), field(&first[0], "environment")),
        ("KeyError: price\ncart.py:3 in total", "production")
    );
    server.recur(&id, time("2026-03-17T11:00:00Z"));
    assert_eq!((ids(&observe(&often, NOW).await.unwrap().deposits), events()), (ids(&first), 1));
    server.recur(&id, time("2026-03-19T11:00:00Z"));
    let later = observe(&often, NOW).await.unwrap();
    assert_eq!((ids(&later.deposits), events()), (vec!["sentry:1001:2026-03-17", "sentry:1001:2026-03-19"], 2));
    assert_eq!(observe(&source(&server), NOW).await.unwrap(), later);
    assert!(server.received().iter().all(|asked| asked.parameter("environment").unwrap() == "production"));

    server.set_status(&id, "ignored");
    assert_eq!(brief(&observe(&often, NOW).await.unwrap().deposits), ["accepted function cart.py::total"]);
    server.set_status(&id, "resolved");
    assert_eq!(observe(&often, NOW).await.unwrap(), Observed::default());
}

#[tokio::test]
async fn pages_are_followed_and_a_flood_is_spread_over_passes() {
    let server = Sentry::start();
    let (all, source) = (Vec::from_iter((0..205).map(|_| add(&server))), source(&server));
    let first = observe(&source, NOW).await.unwrap();
    assert_eq!((first.deposits.len(), first.notes), (200, vec!["issues left for the next pass: 5".to_owned()]));
    assert_eq!(server.received().len(), 3 + 200);
    assert_eq!(observe(&source, NOW).await.unwrap().deposits.len(), all.len());
}

#[tokio::test]
async fn failures_keep_what_was_read_and_lose_nothing() {
    let server = Sentry::start();
    let (all, source) = ([add(&server), add(&server), add(&server)], source(&server));
    server.fail_next(Answer::text(504, "Gateway Timeout"));
    assert!(matches!(observe(&source, NOW).await, Err(Error::Down(_))));
    server.fail_after(1, Answer::text(504, "Gateway Timeout"));
    let partial = observe(&source, NOW).await.unwrap();
    assert!(partial.deposits.len() == 2 && partial.notes[0].contains("504"), "{partial:?}");
    assert_eq!(observe(&source, NOW).await.unwrap().deposits.len(), all.len());

    let reset = Timestamp::now().as_second() + 3000;
    let refusal = Answer::json(429, json!({})).with("x-sentry-rate-limit-remaining", 0);
    server.fail_next(refusal.with("x-sentry-rate-limit-reset", reset));
    assert!(matches!(observe(&source, NOW).await, Err(Error::Limited { until }) if until.as_second() == reset));
    server.expire_key();
    assert!(matches!(observe(&self::source(&server), NOW).await, Err(Error::Credential(_))));
}

#[tokio::test]
async fn a_server_that_takes_no_slugs_gets_the_project_in_the_query() {
    let server = Sentry::start();
    add(&server);
    server.refuse_slugs();
    assert_eq!(observe(&source(&server), NOW).await.unwrap().deposits.len(), 1);
    assert_eq!(server.received()[1].parameter("query").unwrap(), "project:shop");
}

#[tokio::test]
async fn the_latest_event_s_environment_does_not_label_the_others() {
    let server = Sentry::start();
    let id = add(&server);
    for on in ["18T09", "19T09"] {
        server.recur(&id, time(&format!("2026-03-{on}:00:00Z")));
    }
    server.recur_in(&id, "staging", time("2026-03-19T12:00:00Z"));
    for environments in [&[][..], &["staging", "production"]] {
        let found = observe(&source_in(&server, environments), NOW).await.unwrap().deposits;
        let days = ["1001@staging:2026-03-19", "1001:2026-03-17", "1001:2026-03-18", "1001:2026-03-19"];
        assert_eq!(ids(&found), days.map(|day| format!("sentry:{day}")));
        assert_eq!(found.iter().filter(|one| field(one, "environment") == "staging").count(), 1);
        assert!(found.iter().all(|one| one.metadata["events"] == 1 && field(one, "project") == "shop"));
    }
}
