use super::*;
use crate::runner::Outcome;

/// Each row has a command, its settings, its output, and whether it stopped early. One test fails in every row.
fn check(rows: &[(&str, &str, &str, bool)]) {
    check_with_status(1, rows);
}

fn check_with_status(status: i32, rows: &[(&str, &str, &str, bool)]) {
    for (command, settings, output, expected) in rows {
        let settings_file =
            |path: &str| ["Makefile", "test.sh", "sub/run"].contains(&path).then(|| (*settings).to_owned());
        let reason = stopped_early(
            command,
            &Settings::read(command, &settings_file),
            status,
            output,
            &[("known".to_owned(), Outcome::Failed)],
        );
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
        ("mocha", "bail: true\r\n", "", true),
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

#[test]
fn a_shell_that_leaves_at_a_failure_stops_early() {
    let (one, two) = ("1 failed in 0.1s", "1 passed in 0.1s\n1 failed in 0.1s");
    let strict = "#!/usr/bin/env bash\r\nset -euo pipefail # strict; always\r\npytest a\r\npytest b\r\n";
    check(&[
        ("set -e\npytest a\npytest b\n", "", one, true),
        ("set -e\npytest a\npytest b\n", "", two, false),
        ("set -o errexit; pytest; mypy", "", one, true),
        ("bash -ec 'pytest; mypy'", "", one, true),
        ("set -e; mypy; pytest; code=$?; echo done", "", one, false),
        ("set -e; if [ -n \"$CI\" ]; then pytest a; else pytest b; fi", "", one, false),
        ("pytest || exit 1\nmypy", "", one, true),
        ("pytest || { echo no; exit 1; }; mypy", "", one, true),
        ("if ! pytest; then echo no; exit 1; fi; mypy", "", one, true),
        ("sh test.sh", strict, one, true),
        ("./test.sh", strict, two, false),
        ("cd sub && CI=1 ./run", strict, one, true),
        ("sh \"$PWD/test.sh\"", strict, one, true),
        ("\"${ROOT}\"/sub/run", strict, one, true),
        ("./test.sh", "#!/bin/sh -e\npytest\nmypy", one, true),
        ("sh -e test.sh", "pytest\nmypy", one, true),
        ("sh test.sh && mypy", "pytest", one, true),
        ("./test.sh", "#!/usr/bin/python3\npytest && mypy", one, false),
        ("for d in a b; do pytest $d || exit 1; done", "", one, true),
        ("for d in a b; do pytest $d || exit 1; done", "", two, false),
        ("set -e; for d in */; do (cd $d && pytest); done", "", two, true),
        ("for d in */; do pytest $d || code=1; done", "", one, false),
        ("make test", "test:\n\tfor d in a b; do \\\n\t  pytest $$d || exit 1; \\\n\tdone\n", one, true),
    ]);
}

#[test]
fn no_script_outside_the_checks_folder_is_asked_for() {
    Settings::read("sh ../a.sh; /bin/a.sh; cd .. && ./sub/../a.sh", &|path| {
        assert!(!path.contains("a.sh"), "{path}");
        None
    });
}

#[test]
fn pytests_options_count_when_its_banner_is_hidden() {
    let one = "1 failed in 0.1s";
    check(&[
        ("pytest -x | tail -1", "", one, true),
        ("pytest -vx > /dev/null", "", "", true),
        ("pytest --maxfail 1 > /dev/null", "", "", true),
        ("export PYTEST_ADDOPTS='-q -x'; pytest > log", "", "", true),
        ("pytest > log", "addopts = [\n  \"-q\",\n  \"--exitfirst\",\n]", "", true),
        ("pytest --maxfail=0 > log", "addopts = -x", "", false),
        ("pytest > log", "addopts = -q # -x", "", false),
        ("pytest --maxfail=2 > log", "", "", false),
        ("pytest -rx | grep -x a", "", "", false),
        ("pytest -x | head -1", "", ".F [100%]", false),
        ("jest", "addopts = -x", "", false),
    ]);
}

#[test]
fn a_failure_beside_the_failing_tests_is_found() {
    let test = "1 failed in 0.1s\nmake: *** [Makefile:2: test] Error 1\n";
    let goal = |plugin: &str| format!("[ERROR] Failed to execute goal org.a:{plugin}:3.1:b (c) on project d: no\n");
    let turbo = " Tasks:    0 successful, 2 total\nCached:    0 cached\n  Time:    1s\nFailed:    a#test, a#lint";
    check(&[
        ("make -k test lint", "", &format!("{test}make: *** [Makefile:4: lint] Error 1"), true),
        ("make -k test lint", "", &format!("{test}make: *** No rule to make target 'lint'."), true),
        ("make -k test lint", "", &format!("{test}make: Target 'all' not remade because of errors."), false),
        ("make test", "", "make[1]: *** [Makefile:2: unit] Error 1\nmake: *** [Makefile:2: test] Error 2", false),
        ("mvn -fae test", "", &goal("maven-surefire-plugin"), false),
        ("mvn -fae test", "", &(goal("maven-surefire-plugin") + &goal("maven-compiler-plugin")), true),
        ("gradle test --continue", "", "Execution failed for task ':b:compileTestJava'.", true),
        ("turbo test lint --continue", "", turbo, true),
        ("npm test --workspaces", "", "npm error workspace a@1\nnpm error workspace b@1", true),
        ("jest | tail -5", "", "Test Suites: 2 failed, 2 total", true),
    ]);
}

#[test]
fn a_known_failure_does_not_hide_another_command_that_fails() {
    let (one, two) = ("1 failed in 0.1s", "1 passed in 0.1s\n1 failed in 0.1s");
    let later = [
        ("pytest; mypy", "", one, false),
        ("pytest\nmypy", "", one, false),
        ("set -e; pytest || code=1; mypy", "", one, false),
        ("set -e; set +e; pytest; mypy", "", one, false),
        ("sh test.sh", "# set -e\npytest\nmypy\nsh test.sh\nmypy", one, false),
        ("pytest; code=$?; mypy; exit $((code + $?))", "", one, false),
    ];
    check_with_status(0, &later);
    check(&later.map(|(command, settings, output, _)| (command, settings, output, true)));
    let apart = "(tests=0; others=0; npm run test:a || tests=1; npm run test:b || others=2; exit $((tests + others)))";
    check_with_status(3, &[(apart, "", one, true)]);
    check(&[
        (apart, "", one, false),
        ("mypy; a=$?; pytest; exit $((a + $?))", "", one, true),
        ("ruff check || { echo no; bad=1; }\npytest || bad=1\nexit $bad", "", one, true),
        ("if ! mypy; then echo no; ((n++)); fi; pytest || n=1; exit $n", "", one, true),
        ("npm run test:a || f=1; npm run test:b || f=1; exit $f", "", one, true),
        ("npm run test:a || f=1; npm run test:b || f=1; exit $f", "", two, false),
        ("mypy || true; pytest", "", one, false),
        ("mypy && pytest", "", one, false),
        ("pytest; code=$?; docker compose down; exit $code", "", one, false),
        ("pytest --cov", "", "FAIL Required test coverage of 90% not reached.\n1 failed in 0.1s", true),
    ]);
}

#[test]
fn a_known_failure_does_not_hide_a_second_runner() {
    let (one, both) = ("1 failed in 0.1s", "pytest a || f=1; pytest b || f=1; exit $f");
    check(&[
        (both, "", one, true),
        ("pytest; jest", "", one, true),
        ("pytest; jest", "", "1 failed in 0.1s\nTest Suites: 1 passed, 1 total", false),
        (both, "", "1 failed in 0.1s\n1 passed in 0.1s", false),
        ("for d in */; do pytest $d || f=1; done; exit $f", "", "1 failed in 0.1s\n1 failed in 0.1s", true),
    ]);
    for second in [
        "== 2 failed, 1 passed in 0.1s ==",
        "Ran 3 tests in 0.1s\n\nFAILED (failures=2)",
        " Test Files  1 failed (1)\n      Tests  2 failed | 1 passed (3)",
        "Test Suites: 1 failed, 1 total\nTests:       2 failed, 3 total",
        "  1 passing (4ms)\n  2 failing",
        "# tests 3\n# fail 2",
        "     Summary [   0.1s] 3 tests run: 1 passed, 2 failed, 0 skipped",
        "test result: FAILED. 1 passed; 2 failed; 0 ignored",
        "DONE 3 tests, 2 failures in 0.1s",
        "3 examples, 2 failures",
    ] {
        for (command, reported) in
            [both, "python all_tests.py"].into_iter().flat_map(|own| [(own, 3), (own, 4), (own, 5)])
        {
            let cases = Vec::from_iter((0..reported).map(|number| (format!("known {number}"), Outcome::Failed)));
            let output = format!("3 failed in 0.1s\n{second}");
            let reason = stopped_early(command, &Settings::read(command, &|_| None), 1, &output, &cases);
            assert_eq!(reason.is_some(), reported < 5, "{command} | {second} | {reported}: {reason:?}");
        }
    }
}
