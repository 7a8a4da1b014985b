//! Makes inputs of any size, in the shapes that real tools write.

use serde_json::json;

pub fn repeat(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(each)).join(separator)
}

pub fn path(number: usize) -> String {
    format!("src/part{}/module_{number}.py", number / 100)
}

pub fn log(lines: usize) -> String {
    repeat(lines, "", |line| {
        format!("\u{1b}[32mINFO\u{1b}[0m {}:{line} {{\"order\": {line}}} 注文 took 3 ms\n", path(line))
    })
}

/// ruff writes the results before the tool. Two results share a rule and a file.
pub fn sarif(results: usize) -> String {
    let results = repeat(results, ",\n", |number| {
        let place = json!({"artifactLocation": {"uri": path(number / 14)}, "region": {"startLine": number % 900 + 1}});
        let message =
            json!({"text": format!("Local variable `total_{}` is assigned to but never used", number % 5000)});
        let rule = format!("F84{}", number % 7);
        json!({"level": "error", "locations": [{"physicalLocation": place}], "message": message, "ruleId": rule})
            .to_string()
    });
    let rules = repeat(7, ",", |rule| format!(r#"{{"id": "F84{rule}", "helpUri": "https://docs.example/F84{rule}"}}"#));
    let tool = format!(r#"{{"driver": {{"name": "ruff", "rules": [{rules}]}}}}"#);
    format!(r#"{{"runs": [{{"results": [{results}], "tool": {tool}}}], "version": "2.1.0"}}"#)
}

/// Each result is a finding of its own.
pub fn varied_sarif(results: usize) -> String {
    let results = repeat(results, ",", |number| {
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": path(number)}}});
        json!({"ruleId": "R1", "message": {"text": format!("Finding {number}")}, "locations": [place]}).to_string()
    });
    format!(r#"{{"runs": [{{"results": [{results}]}}]}}"#)
}

pub fn lcov(files: usize) -> String {
    let lines = repeat(200, "", |line| format!("DA:{},{}\n", line + 1, u8::from(line % 3 == 0)));
    repeat(files, "", |file| format!("TN:\nSF:{}\nFN:1,main\n{lines}end_of_record\n", path(file)))
}

pub fn cobertura(files: usize) -> String {
    let lines =
        repeat(200, "", |line| format!("<line number=\"{}\" hits=\"{}\"/>\n", line + 1, u8::from(line % 3 == 0)));
    let classes =
        repeat(files, "", |file| format!("<class filename=\"{}\"><lines>{lines}</lines></class>", path(file)));
    format!("<coverage><packages><package><classes>{classes}</classes></package></packages></coverage>")
}

/// This is a list of events, each with a stack of 20 frames.
pub fn sentry(events: usize) -> String {
    let events = repeat(events, ",\n", |event| {
        let frames = repeat(20, ",", |frame| {
            let (file, context) = (path(event + frame), r#"["    total = 0", "    for item in cart:"]"#);
            format!(
                r#"{{"filename": "{file}", "function": "total", "lineno": 7, "in_app": true, "pre_context": {context}}}"#
            )
        });
        let error = format!(r#"{{"type": "KeyError", "value": "price", "stacktrace": {{"frames": [{frames}]}}}}"#);
        format!(r#"{{"event_id": "{event:032x}", "platform": "python", "exception": {{"values": [{error}]}}}}"#)
    });
    format!("[{events}]")
}

pub fn alerts(count: usize) -> String {
    let alerts = repeat(count, ",", |number| {
        let labels = json!({"alertname": "SlowRequests", "service": format!("shop-{number}"), "severity": "warning"});
        let about = json!({"summary": "Requests are slow", "description": "One in twenty takes a second. ".repeat(8)});
        json!({"status": "firing", "labels": labels, "annotations": about, "startsAt": "2026-01-31T09:00:00Z"})
            .to_string()
    });
    format!(r#"{{"status": "firing", "alerts": [{alerts}]}}"#)
}

pub fn deposits(count: usize) -> String {
    repeat(count, "\n", |number| {
        let about = r#"{"category": "finding", "title": "A local variable is assigned to but never used", "line": 12}"#;
        let file = path(number % 5000);
        format!(r#"{{"scope": "file", "location": "{file}", "worker": "lint", "strength": 0.5, "metadata": {about}}}"#)
    })
}

/// As pytest writes it. One test in fifty fails.
pub fn junit(tests: usize) -> String {
    let cases = repeat(tests, "", |test| {
        let failure =
            "<failure message=\"assert 1 == 2\">def test_total():\n&gt;   assert 1 == 2\nE   assert 1 == 2</failure>";
        let (module, body) = (test / 40, if test % 50 == 49 { failure } else { "" });
        format!(
            r#"<testcase classname="tests.test_module_{module}.TestCart" name="test_total[case-{test}]" time="0.001">{body}</testcase>"#
        )
    });
    let counts = format!(r#"errors="0" failures="{}" skipped="0" tests="{tests}""#, tests / 50);
    format!(
        r#"<testsuites><testsuite name="pytest" {counts} time="1" timestamp="" hostname="">{cases}</testsuite></testsuites>"#
    )
}
