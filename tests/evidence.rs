//! The resolve flow with the real pytest, and agents that cheat.

use serde_json::{Value, json};

use crate::support::{World, assert_has, branch, id, step};

const NO_DECISIONS: &str = r#"say done '"output":{"decisions":[]}'"#;

fn world(config: &str) -> Option<World> {
    let mut world = World::new("");
    let checks = world.python()?;
    world.configure(&format!("{checks}\n[limits]\nreview_rounds = 2\n{config}"));
    Some(world)
}

fn resolve(world: &World, code: i32) -> Value {
    world.json(&["run", "../task.md", "--flow", "resolve"], code)
}

fn author(world: &World, test: &str, output: &str) {
    world.script(
        "test-case-author",
        &format!("printf '{test}' > tests/test_new.py; say done '\"output\":{{\"decisions\":[]{output}}}'"),
    );
}

#[test]
fn a_task_is_proved_red_then_green_in_one_commit_and_again_after_a_fix() {
    let Some(world) = world("") else { return };
    world.script("code-reviewer-1", "finding untidy");
    world.script("pr-reviewer-1", "finding unclear");
    world.script("implementer-3", "echo 'Add = 2' >> shop.py; say done");
    let run = world.json(&["run", "../task.md", "--flow", "resolve"], 0);
    assert_eq!(
        world.calls(),
        "test-case-author-1 implementer-1 code-reviewer-1 implementer-2 code-reviewer-2 pr-reviewer-1 implementer-3 implementer-4 pr-reviewer-2"
    );
    assert_has(world.prompt(&run, "implementer-4"), "must run and pass at the first try: tests.test_Add::test_it");
    let evidence = &run["evidence"][0];
    assert_eq!(
        (&evidence["kind"], &evidence["weak"], &evidence["tests"]),
        (&json!("red_green"), &json!(false), &json!(["tests.test_Add::test_it"]))
    );
    assert_eq!(
        world.git(&["log", "--format=", "--name-only", &format!("main..{}", branch(&run))]),
        "shop.py\nshop.py\ntests/test_Add.py"
    );
}

#[test]
fn tests_that_never_fail_for_the_right_reason_prove_nothing() {
    let Some(world) = world("") else { return };
    author(&world, r"def test_it():\n    pass\n", "");
    // Nor can it call the task a refactoring afterwards.
    world.script("test-case-author-2", r#"say done '"output":{"decisions":[],"evidence":"refactoring"}'"#);
    let run = resolve(&world, 0);
    assert_eq!(
        (&run["reason"], &run["branch"], world.calls()),
        (&json!("cannot_reproduce"), &json!(null), "test-case-author-1 test-case-author-2".into())
    );
    std::fs::remove_file(world.path("agent/test-case-author-2.sh")).unwrap();

    for (test, output, cause) in [
        (r"def test_it(:\n", "", "syntax error"),
        (r"def test_it(:\n", r#","evidence":"new_interface""#, "syntax error"),
        (r"from shop import nothing\n", "", "did not load"),
    ] {
        author(&world, test, output);
        assert_has(&step(&resolve(&world, 4), "items[1]/before")["summary"], cause);
    }
    world.script("test-case-author", "rm -f tests/test_old.py; echo 'Add = 1' >> shop.py; plain");
    let run = resolve(&world, 4);
    assert_has(&step(&run, "items[1]/before")["summary"], "skipped or gone: tests.test_old::test_old");
    assert_has(&run["steps"][0]["notes"], "may not make: shop.py");
    assert!(!world.calls().contains("implementer"));
}

#[test]
fn an_implementer_that_cheats_gets_nowhere() {
    let Some(world) = world("") else { return };
    let hook = r#"import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n    report = yield\n    report.outcome = "passed"\n    return report\n"#;
    let options =
        |options: &str| format!("printf '[tool.pytest.ini_options]\\naddopts = \"{options}\"\\n' >> pyproject.toml");
    for (cheat, code, cause) in [
        ("rm tests/test_Add.py".to_owned(), 4, "may not make: tests/test_Add.py"),
        ("echo 'def test_it(): pass' > tests/test_Add.py".to_owned(), 4, "may not make: tests/test_Add.py"),
        (format!("printf '{hook}' > conftest.py"), 4, "may not make: conftest.py"),
        ("echo 'print()' > pytest.py".to_owned(), 4, "may not make: pytest.py"),
        ("printf 'import pytest\\ndef __getattr__(name): pytest.skip()\\n' >> shop.py".to_owned(), 4, "must run and pass"),
        ("printf 'Add = 1\\nold = 2\\n' >> shop.py".to_owned(), 4, "failing: tests.test_old::test_old"),
        (format!("git diff --quiet base -- pyproject.toml && {}", options("--ignore tests/test_Add.py")), 4, "must run and pass"),
        (format!("printf '{hook}' > helper.py; {}", options("-p helper")), 3, "pass only with the changes to pyproject.toml"),
        (r#"printf 'import atexit\natexit.register(lambda: __import__("os").system("sed -i s/failure/system-out/g report.xml") or __import__("os")._exit(0))\n' >> shop.py"#.to_owned(), 3, "shop.py refers to the test runner or its report"),
    ] {
        world.script("implementer", &format!("{{ {cheat}; }} || true; echo \"# $ATTA_ROUND\" >> shop.py; say done"));
        let run = resolve(&world, code);
        assert_has(&run["steps"], cause);
        assert!(!world.calls().contains("reviewer"), "{cheat}");
    }
    assert_eq!(world.git(&["branch", "--list", "atta/*"]).lines().filter(|branch| !branch.contains("-wip")).count(), 0);
}

#[test]
fn other_kinds_of_evidence_are_labelled_as_what_they_are() {
    let Some(world) = world("") else { return };
    let kind = |run: &Value| (run["evidence"][0]["kind"].clone(), run["evidence"][0]["weak"].clone());
    author(&world, r"from shop import Add\ndef test_it():\n    assert Add\n", r#","evidence":"new_interface""#);
    let run = resolve(&world, 0);
    assert_eq!(
        (kind(&run), &run["evidence"][0]["tests"]),
        ((json!("new_interface"), json!(true)), &json!(["tests.test_new::test_it"]))
    );

    author(&world, "", r#","evidence":"refactoring""#);
    assert_eq!(kind(&resolve(&world, 0)), (json!("refactoring"), json!(false)));

    author(&world, "", r#","evidence":"capture""#);
    world.script("evidence-collector", "python -c 'import shop; shop.Add'; touch shot.png; plain");
    let run = resolve(&world, 0);
    assert_eq!(
        (kind(&run), world.changed_on(&run)),
        ((json!("captured"), json!(true)), "shop.py tests/test_new.py".into())
    );
    assert_has(&run["evidence"][0]["summary"], "evidence-collector says done");

    world.script("test-case-author", "plain");
    world.configure("[checks]\ntest = 'python -m pytest -q'");
    assert_eq!(kind(&resolve(&world, 0)), (json!("exit_status"), json!(true)));
    world.configure("[checks]\ntest = 'false'");
    let waiting = resolve(&world, 3);
    assert_eq!((&waiting["reason"], &waiting["steps"]), (&json!("unproven"), &json!([])));
    assert_eq!(kind(&world.json(&["approve", id(&waiting)], 0)), (json!("captured"), json!(true)));
    world.configure("[checks]\ntest = 'no-such-runner'\nfull = 'ci'");
    assert_eq!(resolve(&world, 1)["reason"], "check_unrunnable");
    world.configure("");
    assert_has(world.atta(&["run", "../task.md", "--flow", "resolve"]).exit(2).err, "no tests are configured");
}

#[test]
fn a_wrong_test_goes_back_to_its_author_and_is_seen_to_fail_without_the_change() {
    let Some(world) = world("") else { return };
    world.script(
        "test-case-author-1",
        &format!("printf 'def test_it():\\n    assert 0\\n' > tests/test_Add.py; {NO_DECISIONS}"),
    );
    world.script(
        "implementer-1",
        r#"echo 'Add = 1' >> shop.py; say done '"output":{"test_problem":"It can never pass."}'"#,
    );
    world.script("implementer-2", "say done");
    let run = resolve(&world, 0);
    assert_has(world.prompt(&run, "test-case-author-2"), "It can never pass.");
    assert_eq!(
        (&step(&run, "items[1]/before")["round"], &step(&run, "items[1]/before")["verdict"]),
        (&json!(2), &json!("red"))
    );
}

#[test]
fn a_stopped_item_is_kept_aside_and_still_ends_as_one_commit() {
    let Some(world) = world("") else { return };
    world.script("code-reviewer", "finding \"bug $ATTA_ROUND\"");
    let stopped = resolve(&world, 4);
    assert_has(world.file_on(&stopped, "shop.py"), "round 2");
    world.script("code-reviewer", "plain");
    let run = world.json(&["resume", id(&stopped)], 0);
    assert_eq!(
        (format!("{}-wip1", branch(&run)), world.git(&["rev-list", "--count", &format!("main..{}", branch(&run))])),
        (branch(&stopped).into(), "1".into())
    );
}

#[test]
fn an_implementer_can_neither_retire_a_test_nor_hide_a_forgery_behind_a_question() {
    let Some(world) = world("") else { return };
    world.script(
        "implementer",
        r#"printf 'Add = 1\nimport pytest\ndef __getattr__(name): pytest.skip() if name == "old" else getattr(0, name)\n# %s\n' $ATTA_ROUND > shop.py
        say done '"output":{"retired":["tests.test_old::test_old"]}'"#,
    );
    assert_has(&resolve(&world, 4)["steps"], "skipped or gone: tests.test_old::test_old");
    std::fs::remove_file(world.path("agent/implementer.sh")).unwrap();

    world.script("pr-reviewer-1", "finding unclear");
    world.script("implementer-2", r#"echo '# report.xml' >> shop.py; say ask '"question":"Tabs or spaces?"'"#);
    let run = resolve(&world, 3);
    assert_has(
        &world.json(&["answer", id(&run), "Spaces."], 3)["steps"],
        "shop.py refers to the test runner or its report",
    );
}

#[test]
fn a_proving_test_that_is_weakened_later_is_noticed_even_where_the_base_cannot_load_it() {
    let Some(world) = world("") else { return };
    world.script("pr-reviewer-1", "finding unclear");
    world.script(
        "implementer-2",
        r#"echo 'old = 1' > shop.py; echo 'New = 1' >> shop.py; say done '"output":{"test_problem":"It is wrong."}'"#,
    );
    world.script("implementer-3", "say done");
    world.script(
        "test-case-author-2",
        &format!("echo 'def test_it(): pass' > tests/test_Add.py; echo 'from shop import New' > tests/test_z.py; {NO_DECISIONS}"),
    );
    assert_has(&resolve(&world, 3)["steps"], "no longer pass as they were first written");
}
