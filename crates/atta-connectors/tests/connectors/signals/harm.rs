//! A deposit's strength follows what its source knows.

use serde_json::json;

use super::*;

fn strength(tool: &str, rule: &str, level: &str, properties: Value) -> f64 {
    let driver = json!({"name": tool, "rules": [{"id": rule, "properties": properties}]});
    let results = json!([{"ruleId": rule, "level": level, "message": {"text": "Oh"}}]);
    of_json(&json!({"runs": [{"tool": {"driver": driver}, "results": results}]}), Format::Sarif)[0].strength
}

#[test]
fn a_result_follows_its_level_and_its_security_severity() {
    assert_eq!(["error", "warning", "note"].map(|level| strength("lint", "R", level, json!({}))), [1.0, 0.5, 0.125]);
    let stated = |score: Value| strength("CodeQL", "R", "warning", json!({"security-severity": score}));
    assert_eq!(
        [json!("9.8"), json!(7.5), json!("5.0"), json!("2"), json!("high")].map(stated),
        [6.0, 4.0, 2.0, 0.5, 0.5]
    );
    let tagged = |tag: &str| strength("Semgrep", "R", "warning", json!({"tags": [tag]}));
    assert_eq!(
        ["CWE-78: OS Command Injection", "external/cwe/cwe-089", "security", "CWE-780"].map(tagged),
        [4.0, 4.0, 2.0, 0.5]
    );
    let ruff = |rule| strength("ruff", rule, "error", json!({}));
    assert_eq!(
        ["S602", "S324", "F821", "invalid-syntax", "S101", "E501", "SIM105"].map(ruff),
        [4.0, 2.0, 1.0, 1.0, 0.5, 0.125, 0.125]
    );
    let names = ["subprocess-popen-with-shell-equals-true", "undefined-name", "assert", "line-too-long"];
    assert_eq!(names.map(ruff), [4.0, 1.0, 0.5, 0.125]);
}

#[test]
fn a_rule_that_fires_everywhere_is_discounted() {
    let result = |rule: &str, file: usize| {
        let place = json!({"physicalLocation": {"artifactLocation": {"uri": format!("{file}.py")}}});
        json!({"ruleId": rule, "message": {"text": "Oh"}, "locations": [place]})
    };
    let results = Vec::from_iter((0..30).map(|file| result("common", file)).chain([result("rare", 0)]));
    let found = of_json(&json!({"runs": [{"results": results}]}), Format::Sarif);
    assert_eq!([&found[0].metadata["discount"], &found[1].metadata["discount"]], [0.1, 1.0]);

    let injections = |files: usize| {
        let run = json!({"tool": {"driver": {"name": "ruff"}}, "results": Vec::from_iter((0..files).map(|file| result("S602", file)))});
        of_json(&json!({"runs": [run]}), Format::Sarif)[0].metadata["discount"].clone()
    };
    assert_eq!([5, 20, 100].map(injections), [1.0, 1.0, 0.5]);
}

#[test]
fn an_error_follows_its_events_its_users_and_its_trend() {
    let last_day = |more: Value| {
        let mut issue = json!({"id": "7", "lastSeen": NOW, "count": "1"});
        issue.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let last = of_json(&issue, Format::Sentry).pop().unwrap();
        format!("{:.2} {}", last.strength, field(&last, "trend"))
    };
    assert_eq!(
        [json!({}), json!({"count": "100"}), json!({"count": "100", "userCount": 100})].map(last_day),
        ["2.00 ", "3.00 ", "4.00 "]
    );
    let stated = ["ongoing", "new", "regressed", "escalating"].map(|word| last_day(json!({"substatus": word})));
    assert_eq!(stated, ["2.00 ", "2.50 new", "3.00 regressed", "3.00 escalating"]);
    let after = |before: u64| {
        let today = time(NOW).as_second();
        last_day(json!({"stats": {"14d": [[today - 86_400, before], [today, 100]]}}))
    };
    assert_eq!([after(90), after(5)], ["3.00 ", "4.50 escalating"]);

    let event =
        |id: u32| json!({"event_id": id.to_string(), "message": "Oh", "timestamp": NOW, "user": {"id": id % 10}});
    let events = Vec::from_iter((0..100).chain(0..100).map(|id| event(id).to_string())).join("\n");
    let [one] = &deposits(&events, Format::Sentry)[..] else { panic!() };
    assert_eq!((one.strength, &one.metadata["events"], &one.metadata["users"]), (3.5, &json!(100), &json!(10)));
}
