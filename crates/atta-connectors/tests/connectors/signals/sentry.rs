use atta_connectors::signature::is_signed;
use atta_testbed::Sentry;
use serde_json::json;

use super::*;

#[test]
fn the_samples_are_read() {
    let expected = [
        ("api-event-dotnet", "/app/Pages/Divide-Zero.cs::DivideByZero", "71:2020-05-12", "GET /Divide-Zero"),
        ("api-event-javascript-webpack", "webpack://small-js-error-factory/./src/index.ts", "314:2022-04-02", ""),
        ("api-event-python-message-only", "GET /logger-warning/", "303:2022-02-16", ""),
        ("api-event-python-no-in-app", "/code/errors/views.py::get", "64:2020-05-02", "GET /divide-zero/"),
        (
            "api-issue-python",
            "django/urls/resolvers.py::_reverse_with_prefix",
            "1435229148:2020-01-11",
            "/template-error/",
        ),
        (
            "sdk-event-elixir-top-level-stack",
            "lib/glitchtip_error_factory_web/controllers/home_controller.ex::GlitchtipErrorFactoryWeb.HomeController.action/2",
            "2021-09-28",
            "GET /",
        ),
        ("sdk-event-go-flat-list", "/app/file-not-found/file-not-found.go::main", "2020-04-25", ""),
        ("sdk-event-java-chained", "io/sentry/example/Application.java::main", "2024-09-17", ""),
        ("sdk-event-python", "/code/errors/views.py::get", "2020-05-02", "GET /divide-zero/"),
        ("webhook-event-alert-ruby", "app/controllers/articles_controller.rb::index", "4213933362:2023-05-29", ""),
        ("webhook-issue-created", "trigger-exception.py::<module>", "1635244907:2020-04-28", ""),
    ];
    for (name, location, id, endpoint) in expected {
        let Some(found) = sample(&format!("sentry/{name}.json"), Format::Sentry) else { return };
        let [one] = &found[..] else { panic!("{name}: {found:?}") };
        assert_eq!((one.location.as_str(), field(one, "endpoint")), (location, endpoint), "{name}");
        // An id also has the environment and the release, if the event names them.
        let parts = Vec::from_iter(one.id.split([':', '@']));
        assert!(id.split(':').all(|part| parts.contains(&part)), "{name}: {}", one.id);
        // An issue's numbers add to its strength.
        if !name.contains("issue") {
            assert_eq!(one.strength, if name.ends_with("message-only") { 0.5 } else { 2.0 }, "{name}");
        }
        if name == "sdk-event-python" {
            assert!(
                field(one, "detail")
                    .starts_with("ZeroDivisionError: division by zero\n/code/errors/views.py:18 in get\n")
            );
            assert_eq!(
                one.metadata["stack"][0],
                json!({"path": "/code/errors/views.py", "function": "get", "line": 18})
            );
        }
    }
}

fn crash(line: u64, at: &str) -> Value {
    let mut event = Sentry::event("KeyError", &format!("no item {line}"), "cart.py", "total", line);
    event["timestamp"] = at.into();
    event
}

#[test]
fn an_error_counts_once_a_day_wherever_its_line_moves() {
    let events =
        [crash(3, "2026-03-01T01:00:00Z"), crash(4, "2026-03-02T00:30:00+02:00"), crash(5, "2026-03-02T01:00:00")];
    let found = deposits(&events.map(|event| event.to_string()).join("\n"), Format::Sentry);
    assert_eq!(brief(&found), ["runtime_error function cart.py::total"; 2]);
    assert_eq!(field(&found[0], "fingerprint"), field(&found[1], "fingerprint"));
    assert!(
        refusal(&format!("{}\n{}", crash(1, NOW), crash(1, "soon"))).starts_with("line 2: the event's `timestamp`")
    );
}

#[test]
fn envelopes_give_their_events() {
    let event = crash(3, NOW);
    let plain = of_json(&event, Format::Sentry);
    let session = "{\"type\":\"session\"}\n{\"sid\":\"1\"}";
    for length in [String::new(), format!(",\"length\":{}", event.to_string().len()), ",\"length\":7".into()] {
        let envelope =
            format!("{{\"event_id\":\"1\",\"sent_at\":\"{NOW}\"}}\n{session}\n{{\"type\":\"event\"{length}}}\n{event}");
        assert_eq!(deposits(&format!("{envelope}\n{envelope}"), Format::Sentry), plain);
    }
    let attached = b"{}\n{\"type\":\"attachment\",\"length\":5}\n\n\xff\n{\xfe\n{\"type\":\"event\"}\n";
    assert_eq!(read_at(&[attached, event.to_string().as_bytes()].concat(), NOW).unwrap().1, plain);
    assert_eq!(deposits(&format!("{{}}\n{session}"), Format::Sentry), []);
    assert_eq!(refusal("{}\n{\"type\":\"attachment\",\"length\":99}\nab"), "line 2: the item is cut short");
}

#[test]
fn cookies_and_user_data_never_appear() {
    let said = "planted@example.org from 192.0.2.9 at /x?key=planted\n[SQL: SELECT * FROM users WHERE name = 'planted']\n[parameters: ('planted',)]";
    let mut event = Sentry::event("IntegrityError", said, "cart.py", "total", 3);
    event["exception"]["values"][0]["stacktrace"]["frames"][0]["vars"] = json!({ "card": "planted" });
    event["request"] = json!({
        "method": "POST", "url": "https://me:planted@shop.test/cart?q=planted#planted", "query_string": "q=planted",
        "cookies": { "session": "planted" }, "headers": { "Authorization": "planted" }, "data": "planted",
    });
    for key in ["user", "extra", "tags", "contexts"] {
        event[key] = json!({ "id": "planted" });
    }
    event["breadcrumbs"] = json!([{ "category": "query", "message": "planted" }]);
    let found = of_json(&event, Format::Sentry);
    let kept = serde_json::to_string(&found).unwrap();
    assert!(!kept.contains("planted") && !kept.contains("192.0"), "{kept}");
    assert_eq!(field(&found[0], "title"), "IntegrityError: [email] from [ip] at /x");
    assert_eq!(
        (field(&found[0], "endpoint"), field(&found[0], "sql")),
        ("POST /cart", "SELECT * FROM users WHERE name = ?")
    );
}

#[test]
fn a_webhook_follows_its_action_and_needs_its_signature() {
    let hook = |action: &str| json!({ "action": action, "data": { "issue": { "id": "7", "lastSeen": NOW, "status": "unresolved" } } });
    assert_eq!(ids(&of_json(&hook("created"), Format::Sentry)), ["sentry:7:2026-03-20"]);
    assert_eq!(ids(&of_json(&hook("archived"), Format::Sentry)), ["sentry:7:accepted"]);
    assert_eq!(of_json(&hook("resolved"), Format::Sentry), []);

    let known = "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8";
    assert!(is_signed(b"The quick brown fox jumps over the lazy dog", known, "key"));
    assert!(!is_signed(b"another", known, "key") && !is_signed(b"", "", "key"));
    assert!(!is_signed(b"{}", &Sentry::sign(b"{}", ""), ""));
}

#[test]
fn a_trace_gives_its_slow_endpoint_and_its_slow_queries_with_their_code() {
    let sql = "SELECT * FROM users WHERE mail = 'ann@example.com'";
    let start = time(NOW).as_second() as f64 - 60.0;
    let transaction = |seconds: f64| {
        let data = json!({"code.filepath": "app/users.py", "code.function": "load"});
        let query = json!({"op": "db", "description": sql, "start_timestamp": start, "timestamp": start + seconds / 2.0, "data": data});
        json!({
            "type": "transaction", "event_id": "e", "transaction": "/users/<int:pk>", "request": {"method": "GET"},
            "start_timestamp": start, "timestamp": start + seconds, "spans": [query],
        })
    };
    let batch = |seconds: f64| {
        let span = |name: &str, seconds: f64, facts: &[(&str, &str)]| {
            let facts = facts.iter().chain(&[("sentry.segment.id", "e")]);
            let attributes =
                Value::from_iter(facts.map(|(name, value)| (*name, json!({"value": value, "type": "string"}))));
            json!({"name": name, "start_timestamp": start, "end_timestamp": start + seconds, "attributes": attributes})
        };
        let request = [("sentry.op", "http.server"), ("http.request.method", "GET"), ("url.path", "/users/7")];
        let query = [("sentry.op", "db"), ("code.file.path", "app/users.py"), ("code.function.name", "load")];
        json!({"version": 2, "items": [span(sql, seconds / 2.0, &query), span("generic WSGI request", seconds, &request)]})
    };
    let read =
        |kind: &str, item: Value| deposits(&format!("{{}}\n{}\n{item}\n", json!({"type": kind})), Format::Sentry);
    assert_eq!([read("transaction", transaction(0.9)), read("span", batch(0.9))], [vec![], vec![]]);
    let (older, newer) = (read("transaction", transaction(2.0)), read("span", batch(2.0)));
    assert_eq!(ids(&older), ids(&newer));
    for slow in [older, newer] {
        assert_eq!(Vec::from_iter(slow.iter().map(|one| &*one.scope)), ["endpoint", "sql"]);
        assert!(slow.iter().all(|one| one.metadata["frames"] == json!(["app/users.py::load"])));
        assert!(!format!("{slow:?}").contains("ann@"));
    }
}
