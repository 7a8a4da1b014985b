use serde_json::json;

use super::*;

#[test]
fn the_samples_are_read() {
    let class = "file C:/Projects/SarifCategoryDemo/Class1.cs";
    let (doubted, accepted) = (format!("doubtful {class}"), format!("accepted {class}"));
    let library = |name| format!("doubtful file /home/dev/projects/staticlib/src/{name}");
    let [hello, readme, main] = ["Hello.cpp", "README.adoc", "main.cpp"].map(library);
    let assembly = "doubtful fingerprint microsoft-r-visual-c-compiler CA1014";
    let project =
        ["this/dir/file.cs", "whatever/€path.cs"].map(|name| format!("doubtful file C:/my/workspace/project/{name}"));
    let expected: [(&str, &str, &[&str]); 9] = [
        ("ruff", "ruff", &["finding file /srv/app/input.py"; 3]),
        ("eslint", "eslint", &["finding file C:/dev/sarif/sarif-tutorials/samples/Introduction/simple-example.js"]),
        ("detekt", "detekt", &["finding file TestFile.kt", "doubtful file TestFile.kt", "doubtful file TestFile.kt"]),
        ("roslyn", "microsoft-r-visual-c-compiler", &[assembly, &doubted, &doubted, &doubted, &accepted, &doubted]),
        ("inspectcode", "inspectcode", &[&project[0], &project[1]]),
        (
            "clang-tidy",
            "clang-tidy",
            &["doubtful fingerprint clang-tidy clang-diagnostic-error", &hello, &readme, &main, &main],
        ),
        ("qodana-no-version", "unknown", &["doubtful file test-module/A.java"]),
        (
            "spec-suppressions",
            "sarifsamples",
            &["doubtful fingerprint sarifsamples TUT1001", "accepted fingerprint sarifsamples TUT1001"],
        ),
        (
            "spec-uri-base-ids",
            "sarifsamples",
            &["doubtful fingerprint sarifsamples TUT1003", "doubtful file README.md", "doubtful file src/io/kb.c"],
        ),
    ];
    for (name, tool, places) in expected {
        let Some(found) = sample(&format!("sarif/{name}.sarif"), Format::Sarif) else { return };
        assert_eq!(brief(&found), places, "{name}");
        assert_eq!(found[0].worker, format!("sarif-{tool}"));
        match name {
            "qodana-no-version" => assert!(field(&found[0], "detail").starts_with("2 results at lines 7, 8\n")),
            "spec-suppressions" => assert!(field(&found[1], "detail").starts_with("3 results\n")),
            "ruff" => assert_eq!(field(&found[0], "title"), "F401: `os` imported but unused"),
            _ => {}
        }
    }
}

fn log(root: Value, line: u64, more: Value) -> Value {
    let place = json!({ "artifactLocation": { "uri": "a.c", "uriBaseId": "ROOT" }, "region": { "startLine": line } });
    let mut result = json!({ "ruleIndex": 0, "message": { "id": "m", "arguments": ["x"] }, "locations": [{ "physicalLocation": place }] });
    result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let rule = json!({ "id": "R1", "messageStrings": { "m": { "text": "{0} is {{odd}}" } } });
    json!({ "runs": [{ "tool": { "driver": { "name": "Lint", "rules": [rule] } }, "originalUriBaseIds": { "ROOT": root }, "results": [result] }] })
}

#[test]
fn a_finding_keeps_its_name_when_it_moves_or_is_suppressed() {
    let found = |root: &str, line, more| of_json(&log(json!({ "uri": root }), line, more), Format::Sarif);
    let first = found("file:///one/", 3, json!({}));
    assert_eq!((first[0].location.as_str(), field(&first[0], "title")), ("/one/a.c", "R1: x is {odd}"));
    assert_eq!(field(&first[0], "rule"), "R1");
    assert_eq!(ids(&found("file:///two/", 9, json!({}))), ids(&first));
    let excused = found("file:///one/", 3, json!({ "suppressions": [{ "justification": "It is meant" }] })).remove(0);
    assert_eq!((excused.strength, field(&excused, "reason")), (-1.5, "It is meant"));
    assert_eq!(field(&excused, "fingerprint"), field(&first[0], "fingerprint"));
    assert_ne!(excused.id, first[0].id);
    for nothing in [json!({ "kind": "pass" }), json!({ "baselineState": "absent" })] {
        assert_eq!(found("src/", 3, nothing), []);
    }
}

#[test]
fn a_failed_scan_is_not_a_clean_one() {
    assert_eq!(deposits(r#"{"runs": [{"results": []}]}"#, Format::Sarif), []);
    assert_eq!(refusal(r#"{"runs": [{}]}"#), "run 1 has no `results`, so its tool failed");
    assert!(refusal(r#"{"version": "1.0.0", "runs": []}"#).contains("version 2.1"));
    assert!(refusal(&log(json!({ "uri": "a/", "uriBaseId": "ROOT" }), 1, json!({})).to_string()).contains("circle"));
}

#[test]
fn the_order_of_fields_and_the_size_of_unused_ones_change_nothing() {
    let usual = log(json!({ "uri": "src/" }), 3, json!({}));
    let mut turned = log(json!({ "uri": "src/" }), 3, json!({ "codeFlows": ["x".repeat(1 << 20)] }));
    let run = turned["runs"][0].as_object().unwrap().clone();
    turned["runs"][0] = run.into_iter().rev().collect();
    assert_eq!(read_at(turned.to_string().as_bytes(), NOW).unwrap().1, of_json(&usual, Format::Sarif));
    assert_eq!(deposits(&format!("{usual}\n{usual}"), Format::Sarif), of_json(&usual, Format::Sarif));
    let large = log(json!({}), 3, json!({ "message": { "text": "x".repeat(1 << 20) } }));
    assert_eq!(refusal(&large.to_string()), "run 1, result 1: line 1: the item there is larger than 1 MiB");
}
