//! Reads reports that other people's projects wrote.

use atta_flow::runner::{Outcome, read_report};
use atta_testbed::{have, shared};

#[test]
fn public_reports_are_read_whole() {
    if !have("../shared", shared("samples/junit").exists()) {
        return;
    }
    // Each row has the numbers of passed, skipped, failed and unloaded cases, and one name.
    for (file, counts, name) in [
        ("bazel", [0, 0, 1, 0], "bazel/failing_absl_test"),
        ("gotestsum", [42, 5, 12, 1], "gotest.tools/gotestsum/testjson/internal/badmain::TestMain"),
        ("jest", [1, 1, 4, 0], r"__tests__\main.test.js::Test 1 › Test 1.1::Failing test"),
        ("mocha", [1, 0, 0, 0], "default config::/path/test/config.js::projectUTCOffset should"),
        ("nextest", [2, 0, 1, 0], "oxidized_navigation::parry3d::test_failure"),
        ("phpunit", [10, 0, 2, 0], "CLI Arguments::tests/end-to-end/metadata/targeting-traits-with-coversclass"),
        ("pytest", [6, 2, 2, 0], "tests.test_lib::test_parameterized[param1]"),
        ("surefire", [0, 0, 2, 0], "action.surefire.report.calc.CalcUtilsTest::test scale"),
        ("surefire-flaky", [1, 0, 0, 0], "io.sodadata.dependson.soda.integrations.msteams.MicrosoftTeamsCrudTest::cr"),
        ("tst-status-attribute", [6, 5, 20, 0], "factorial::disabled_test"),
    ] {
        let xml = std::fs::read(shared(&format!("samples/junit/{file}.xml"))).unwrap();
        let cases = read_report(&xml, &["/home/dev/OSS/phpunit"]).unwrap();
        let outcomes = [Outcome::Passed, Outcome::Skipped, Outcome::Failed, Outcome::Unloaded];
        let found = outcomes.map(|outcome| cases.iter().filter(|case| case.1 == outcome).count());
        assert_eq!(found, counts, "{file}: {cases:#?}");
        assert!(cases.iter().any(|case| case.0.starts_with(name)), "{file}: {cases:#?}");
    }
}
