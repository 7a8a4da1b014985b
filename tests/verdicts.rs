//! Real runners, and changes that a careless reading of their reports would let through.

use serde_json::{Value, json};

use crate::support::{World, assert_has, have, id, step};

const ONE_ROUND: &str = "[limits]\nreview_rounds = 1";

fn pytest(files: &[(&str, &str)]) -> Option<World> {
    let mut world = World::new("");
    files.iter().for_each(|(path, text)| world.put(&format!("shop/{path}"), text));
    let checks = world.python()?;
    world.configure(&format!("{checks}\n{ONE_ROUND}"));
    Some(world)
}

fn check<'a>(run: &'a Value, path: &str) -> &'a Value {
    &step(run, path)["checks"][0]
}

fn resolve(world: &World, code: i32) -> Value {
    world.json(&["run", "../task.md", "--flow", "resolve"], code)
}

#[test]
fn a_test_that_is_skipped_or_gone_fails_the_check_unless_reviewers_are_shown_its_name() {
    let known = ("tests/test_a.py", "def test_known():\n    assert 0\n\ndef test_kept():\n    pass\n");
    let Some(world) = pytest(&[known]) else { return };
    let skip = r"printf 'import pytest\npytestmark = pytest.mark.skip\n' >> tests/test_old.py";
    for change in [skip, "printf 'def __getattr__(name): raise KeyboardInterrupt' > shop.py"] {
        world.script("artist", &format!("{change}; say done"));
        assert_has(&check(&world.run(4), "checks")["lost_tests"], "tests.test_old::test_old");
    }
    assert!(!world.calls().contains("critic"));
    world.script(
        "artist",
        r#"rm tests/test_old.py; say done '"output":{"removed_tests":["tests/test_old.py::test_old"]}'"#,
    );
    let run = world.run(0);
    assert_eq!(check(&run, "checks")["removed_tests"], json!(["tests.test_old::test_old"]));
    assert_has(world.prompt(&run, "critic-1"), "# Tests that were removed on purpose");
    assert_has(world.prompt(&run, "editor-1"), "removed on purpose: tests.test_old::test_old");
    assert_has(world.atta(&["doctor"]).exit(0).out, "fails: tests.test_a::test_known");
}

#[test]
fn a_focused_command_is_held_to_the_tests_of_its_own_files() {
    let more = ("tests/test_more.py", "def test_one():\n    pass\n\ndef test_two():\n    pass\n");
    let Some(world) = pytest(&[more]).map(World::checked) else { return };
    let checks = world.read("shop/atta.toml");
    let focused = "[checks]\nfull = 'ci'\nfocused = 'python -m pytest -q --junitxml=report.xml {files}'";
    world.put("shop/atta.toml", checks.replace("[checks]", focused));
    world.script("artist", "sed -i s/test_two/helper/ tests/test_more.py; say done");
    assert_eq!(check(&world.run(4), "checks")["lost_tests"], json!(["tests.test_more::test_two"]));
    world.script("artist", "echo '# more' >> tests/test_more.py; say done");
    assert_has(&world.run(0)["notes"], "did not run in full: it is left to CI");
}

#[test]
fn a_runner_that_stops_at_a_known_failure_waits_before_any_model_and_is_approved_once() {
    let known = ("tests/test_a.py", "def test_first():\n    pass\n\ndef test_known():\n    assert 0\n");
    let Some(world) = pytest(&[known, ("pytest.ini", "[pytest]\naddopts = -x\n")]).map(World::checked) else { return };
    let (first, second) = (world.run(3), world.run(3));
    assert_eq!((&first["reason"], world.calls()), (&json!("unproven"), String::new()));
    assert_has(&first["question"], "Make the runner continue after a failure");
    let approved = world.json(&["approve", id(&first)], 0);
    assert_eq!(check(&approved, "checks")["unproven"], "stopped_early");
    crate::support::until("the other run is done", || world.atta(&["wait", id(&second)]).code == 0);
    assert_has(&world.run(0)["notes"], "check `test` may prove nothing");
}

#[test]
fn a_name_that_varies_hides_no_regression_and_stops_no_proof() {
    let varying = "import uuid, pytest, shop\n\n@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_key(key):\n    assert not hasattr(shop, 'bad')\n";
    let Some(world) = pytest(&[("tests/test_key.py", varying)]).map(World::checked) else { return };
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("retries = 0", ""));
    world.script("artist", "echo 'bad = 1' >> shop.py; say done");
    assert_has(&check(&world.run(4), "checks")["detail"], "failing: tests.test_key::test_key[");
    world.script(
        "test-case-author",
        r#"sed "s/not hasattr(shop, 'bad')/hasattr(shop, 'Add')/" tests/test_key.py > tests/test_new.py; say done '"output":{"decisions":[]}'"#,
    );
    let evidence = &resolve(&world, 0)["evidence"][0];
    assert_eq!((&evidence["kind"], &evidence["holds"]), (&json!("red_green"), &json!(true)));
    assert_has(&evidence["tests"], "tests.test_new::test_key[");
}

#[test]
fn a_failure_in_a_fixture_is_not_red() {
    let Some(world) = pytest(&[]) else { return };
    world.script(
        "test-case-author",
        r#"printf 'import pytest, shop\n@pytest.fixture\ndef add():\n    return shop.Add\ndef test_it(add):\n    pass\n' > tests/test_new.py
        say done '"output":{"decisions":[]}'"#,
    );
    assert_has(&step(&resolve(&world, 4), "items[1]/before")["summary"], "failed in a fixture or a hook");
}

#[test]
fn a_hook_that_vitest_reports_as_a_test_is_found_in_the_test_file() {
    let command = "r=base; [ -e web/a.test.js ] && r=head; cp $r.txt web/report.xml; [ $r = base ]";
    let world = World::new(&format!("[checks]\ntest = '{command}'\njunit = 'web/report.xml'\n{ONE_ROUND}"));
    let new = "<testcase name='new'><failure>Error\n ❯ a.test.js:1:18</failure></testcase>";
    for (file, more) in [("base", ""), ("head", new)] {
        let xml =
            format!("<testsuites name='vitest tests'><testsuite><testcase name='old'/>{more}</testsuite></testsuites>");
        world.put(&format!("shop/{file}.txt"), xml);
    }
    world.put("shop/web/lib.js", "");
    world.commit("Add the reports");
    world.script(
        "test-case-author",
        r#"echo "beforeEach(() => open()); it('new', () => {});" > web/a.test.js; say done '"output":{"decisions":[]}'"#,
    );
    assert_has(&step(&resolve(&world, 4), "items[1]/before")["summary"], "failed in a fixture or a hook");
}

#[test]
fn namesakes_in_two_suites_are_two_tests_and_a_thrown_syntax_error_is_a_failure() {
    if !have("node", which::which("node").is_ok()) {
        return;
    }
    let checks = "[checks]\ntest = 'node --test --test-reporter=junit --test-reporter-destination=report.xml'";
    let world = World::new(&format!("{checks}\njunit = 'report.xml'\nretries = 0\n{ONE_ROUND}")).checked();
    world.put("shop/lib.js", "exports.sum = 0; exports.product = 0; exports.read = JSON.parse;\n");
    for (name, wanted) in [("sum", 0), ("product", 1)] {
        let test = format!("it('starts', () => require('node:assert').equal(require('../lib.js').{name}, {wanted}))");
        let text = format!("const {{describe, it}} = require('node:test');\ndescribe('{name}', () => {test});\n");
        world.put(&format!("shop/test/{name}.test.js"), text);
    }
    world.commit("Add the tests");
    world.script("artist", "echo 'exports.sum = 7;' >> lib.js; say done");
    let run = world.run(4);
    assert_has(&check(&run, "checks")["failed_tests"], "sum::");
    assert_has(&check(&run, "checks")["inherited_tests"], "product::");

    world.sh("git rm -q test/product.test.js && git commit -qm 'Drop the red test'");
    world.configure(&format!("[checks]\ntest = 'node --test'\nretries = 0\n{ONE_ROUND}"));
    world.script(
        "test-case-author",
        r#"echo "require('node:test')('blank', () => require('../lib.js').read(''));" > test/read.test.js; say done '"output":{"decisions":[]}'"#,
    );
    world.script("implementer", "echo 'exports.read = () => null;' >> lib.js; say done");
    assert_eq!(resolve(&world, 0)["evidence"][0]["kind"], "exit_status");
}

#[test]
fn a_report_in_shift_jis_with_colour_codes_names_the_right_test() {
    let world = World::new(&format!(
        "[checks]\ntest = 'r=base; [ -e work.txt ] && r=head; cp $r.txt report.xml; exit 1'\njunit = 'report.xml'\n{ONE_ROUND}"
    )).checked();
    for (file, second) in [("base", ""), ("head", "<failure/>")] {
        let (adds, subtracts) = (&b"\x89\xc1\x8e\x5a"[..], &b"\x8c\xb8\x8e\x5a"[..]);
        let parts = [
            b"<?xml version='1.0' encoding='Shift_JIS'?><testsuite><testcase classname='Calc' name='",
            adds,
            b"'><failure>&#27;[31mred&#x1B;[0m</failure></testcase><testcase classname='Calc' name='",
            subtracts,
            b"'>",
            second.as_bytes(),
            b"</testcase></testsuite>",
        ];
        world.put(&format!("shop/{file}.txt"), parts.concat());
    }
    world.commit("Add the reports");
    assert_eq!(check(&world.run(4), "checks")["failed_tests"], json!(["Calc::減算"]));
}
