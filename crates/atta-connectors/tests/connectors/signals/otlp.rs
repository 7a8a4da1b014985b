use atta_connectors::signals::otlp::{self, Request, Signal, Slow, Tallies, Telemetry};
use parking_lot::Mutex;
use serde_json::json;

use super::*;

fn attributes(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect()
}

fn try_read(signal: Signal, is_json: bool, body: &[u8], tallies: &Mutex<Tallies>) -> Result<Telemetry, String> {
    let (strengths, secrets) = (Strengths::default(), Secrets::NONE);
    let context = Context::new(time(NOW), &strengths, &secrets);
    otlp::read(Request { signal, is_json, body }, &context, &|_| Slow::default(), (tallies, "shop"))
}

fn traces(spans: &[Value], tallies: &Mutex<Tallies>) -> Telemetry {
    let resource = json!({"attributes": attributes(&[("service.name", "billing"), ("service.version", "1.2.3.4")])});
    let body = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}], "resource": resource}]});
    try_read(Signal::Traces, true, body.to_string().as_bytes(), tallies).unwrap()
}

fn raised(stack: &str, trace: usize) -> Value {
    let said = attributes(&[("exception.type", "Boom"), ("exception.stacktrace", stack)]);
    json!({"traceId": format!("{trace:032}"), "events": [{"name": "exception", "attributes": said}]})
}

#[test]
fn each_runtime_s_stack_lands_on_the_application_s_innermost_frame() {
    for (stack, expected) in [
        (
            "Traceback (most recent call last):\r\n  File \"/code/app/main.py\", line 9, in pay\r\n    x()\r\n  File \"/v/site-packages/db/x.py\", line 2, in x\r\nKeyError: 1",
            "/code/app/main.py::pay",
        ),
        (
            "java.lang.IllegalStateException: no\n\tat java.base/java.util.List.get(List.java:5)\n\tat com.acme.Cart.total(Cart.java:12)\n\tat com.acme.Main.run(Main.java:3)",
            "com/acme/Cart.java::total",
        ),
        (
            "TypeError: no\n    at f (/app/node_modules/x/i.js:1:2)\n    at async Cart.total (/app/src/cart.js:12:7)\n    at /app/src/main.js:3:1",
            "/app/src/cart.js::Cart.total",
        ),
        (
            "System.Exception: no\n   at Shop.Cart.Total(Int32 id) in C:\\src\\Cart.cs:line 12",
            "C:\\src\\Cart.cs::Total",
        ),
        ("/app/cart.rb:12:in 'total': no (RuntimeError)\n\tfrom /app/main.rb:3:in `run'", "/app/cart.rb::total"),
        (
            "goroutine 1 [running]:\ngo.opentelemetry.io/otel.Record()\n\t/go/pkg/mod/otel@v1/span.go:5 +0x1d\nmain.(*Cart).Total(0x1)\n\t/src/cart.go:12 +0x2a",
            "/src/cart.go::Total",
        ),
        ("#0 /var/www/Cart.php(12): total()\n#1 {main}", "/var/www/Cart.php"),
    ] {
        let found = traces(&[raised(stack, 1)], &Mutex::default()).deposits;
        assert_eq!(Vec::from_iter(found.iter().map(|one| one.location.as_str())), [expected]);
        assert_eq!([field(&found[0], "service"), field(&found[0], "release")], ["billing", "1.2.3.4"]);
    }
}

#[test]
fn an_error_counts_once_for_each_trace_and_is_repeated_until_it_is_stored() {
    let (tallies, stack) = (Mutex::default(), "  File \"a.py\", line 1, in f");
    let first = traces(&Vec::from_iter((0..200).map(|number| raised(stack, number / 2))), &tallies);
    assert_eq!((first.deposits.len(), &first.deposits[0].metadata["events"]), (1, &json!(100)));
    let again = traces(&[raised(stack, 900)], &tallies);
    assert_eq!((ids(&again.deposits), &again.deposits[0].metadata["events"]), (ids(&first.deposits), &json!(101)));
    tallies.lock().confirm(again.receipt);
    let quiet = traces(&[raised(stack, 901)], &tallies);
    assert_eq!((quiet.deposits.len(), quiet.deployments[0].release.as_str()), (0, "1.2.3.4"));
}

#[test]
fn a_route_or_a_query_is_slow_by_its_day_and_not_by_one_batch() {
    let call = |kind: u8, pairs: &[(&str, &str)], ms: u64| {
        let end = (1_000_000 * (1 + ms)).to_string();
        json!({"kind": kind, "startTimeUnixNano": 1_000_000, "endTimeUnixNano": end, "attributes": attributes(pairs)})
    };
    let route = |path: &str, ms| call(2, &[("http.request.method", "GET"), ("http.route", path)], ms);
    let tallies = Mutex::default();
    traces(&vec![route("/mostly-fast", 5); 400], &tallies);
    let found = (0..10).map(|number| {
        let query = format!("SELECT * FROM t WHERE name = 'ann{number}' AND id = {number}");
        let spans = [route("/mostly-fast", 3000), route("/users/:id", 1000), call(3, &[("db.statement", &query)], 600)];
        brief(&traces(&spans, &tallies).deposits)
    });
    let found = Vec::from_iter(found);
    assert!(found[..9].iter().all(Vec::is_empty));
    assert_eq!(
        found[9],
        ["slow_request endpoint GET /users/{id}", "slow_query sql SELECT * FROM t WHERE name = ? AND id = ?"]
    );
}

#[test]
fn what_is_broken_or_too_large_is_named() {
    let tallies = Mutex::default();
    for (is_json, body) in [(false, &b"\x0a\x7fshort"[..]), (false, b"{}"), (true, b"{\"resourceSpans\": 1}")] {
        assert!(try_read(Signal::Traces, is_json, body, &tallies).err().unwrap().starts_with("this is not OTLP"));
    }
    let read = traces(&[raised(&"x".repeat(600 << 10), 1), raised("  File \"a.py\", line 1, in f", 2)], &tallies);
    assert_eq!((read.rejected, read.deposits.len()), (1, 1));
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut bomb, &vec![0; otlp::LARGEST_REQUEST + 1]).unwrap();
    let bomb = Report::new(std::io::Cursor::new(bomb.finish().unwrap())).unwrap();
    assert!(otlp::unpack(&bomb, true).unwrap().unwrap_err().contains("16 MiB"));
}
