use super::*;

/// Each row has a command, settings, output, and whether the run with one failing test stopped early.
fn check(rows: &[(&str, &str, &str, bool)]) {
    for (command, settings, output, expected) in rows {
        let reason = stopped_early(command, settings, output, &[("known".to_owned(), Outcome::Failed)]);
        assert_eq!(reason.is_some(), *expected, "{command} | {settings} | {output}: {reason:?}");
    }
}

#[test]
fn what_a_test_prints_is_no_early_stop() {
    let inner =
        "=== FAILURES ===\n--- Captured stdout call ---\n!!! stopping after 1 failures !!!\n=== 1 failed in 0.1s ===\n";
    check(&[
        ("pytest", "", inner, true),
        ("pytest", "", &format!("{inner}=== 1 failed, 9 passed in 61.00s (0:01:01) ==="), false),
        ("pytest -qq", "", &format!("{inner}=== short test summary info ===\nFAILED a.py::known"), false),
        ("pytest", "", "Killed\nTest Suites: 1 failed, 1 of 2 total\n1 failed in 0.1s", false),
        ("pytest -x", "", "F   [100%]\n=== FAILURES ===\n!!! stopping after 1 failures !!!\n1 failed in 0.1s", false),
        ("jest", "", "Test Suites: 1 failed, 1 skipped, 1 passed, 2 of 3 total", false),
        ("gotestsum", "", "=== FAIL: a Test (0.00s)\n    panic: a\n    goroutine 1 [running]:", false),
    ]);
}

#[test]
fn bail_is_found_where_the_command_takes_it_from() {
    let scripts = r#"{"scripts": {"test": "npm run unit", "unit": "mocha", "quick": "mocha -b"}}"#;
    check(&[
        ("npm test", scripts, "", false),
        ("npm run quick", scripts, "", true),
        ("npm test -- --bail", scripts, "", true),
        ("mocha", "\u{feff}bail: true\r\n", "", true),
        ("mocha", r#"{"mocha": {"bail": true}}"#, "", true),
        ("mocha --no-bail", "bail: true", "", false),
        ("mocha", "// bail: true,\n# bail: true\nbail: false", "", false),
        ("mocha", r#"{"dependencies": {"bail": "^2.0.0"}}"#, "", false),
        ("jest --bail=5", "", "", false),
        ("pytest", "bail: true", "", false),
    ]);
}

#[test]
fn a_chain_stops_at_failing_tests() {
    let one = "1 failed in 0.1s";
    check(&[
        ("cd a && pip install pytest && pytest 2>&1 | tee log", "", one, false),
        ("npm run build && vitest run && echo done", "", "", false),
        ("pytest; mypy", "", one, false),
        ("pytest\nmypy", "", one, false),
        ("pytest && mypy", "", one, true),
        ("pytest &&\n  mypy", "", one, true),
        ("pytest a && pytest b", "", one, true),
        ("pytest a && pytest b", "", "1 passed in 0.1s\n1 failed in 0.1s", false),
        ("npm test", r#"{"scripts": {"test": "mocha", "posttest": "eslint ."}}"#, "", true),
        ("make test", "test:\n\tpytest \\\n\t  --verbose\nlint:\n\truff check\n", one, false),
    ]);
}

#[test]
fn launchers_that_give_up_are_recognised() {
    let turbo = |tasks: &str| {
        format!(
            "   • Running test in 2 packages\na:test: no\n Tasks:    {tasks}\nCached:    0 cached\n  Time:    1s\nFailed:    a#test"
        )
    };
    let gradle = "Execution failed for task ':a:test'.";
    check(&[
        ("turbo test", "", &turbo("0 successful, 1 total"), true),
        ("turbo test", "", &format!("b:test: yes\n{}", turbo("1 successful, 2 total")), false),
        ("turbo test --continue", "", &turbo("0 successful, 1 total"), false),
        (
            "pnpm -r --no-bail test",
            "",
            "a test: Test Suites: 1 failed, 1 of 2 total\nb test: Test Suites: 1 passed, 1 total",
            true,
        ),
        ("./gradlew test", "", gradle, true),
        ("./gradlew test --continue", "", gradle, false),
        ("./gradlew test", "", "Execution failed for task ':test'.", false),
        ("mvn test", "  <skipAfterFailureCount>1</skipAfterFailureCount>", "", true),
        ("GOFLAGS=-failfast gotestsum", "", "", true),
        ("gotestsum -- -failfast=false", "", "", false),
    ]);
}
