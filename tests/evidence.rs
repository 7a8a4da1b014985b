//! The resolve flow with real test runs, and agents that cheat.

use serde_json::{Value, json};

use crate::support::{World, assert_has, branch, id, step};

fn with_pytest() -> Option<World> {
    let mut world = World::new("");
    let checks = world.python()?;
    world.configure(&format!("{checks}\n[limits]\nreview_rounds = 9"));
    Some(world)
}

fn with_shell_tests() -> World {
    let world = World::new("");
    world.configure(&format!("{}\n[limits]\nreview_rounds = 2", world.shell_project()));
    world
}

fn resolve(world: &World, code: i32) -> Value {
    world.json(&["run", "../task.md", "--flow", "resolve"], code)
}

/// The tests' author runs `script` in this round, and claims this kind of evidence.
fn author(world: &World, round: u32, script: &str, evidence: &str) {
    let output = json!({"decisions": [], "evidence": evidence});
    world.script(&format!("test-case-author-{round}"), &format!("{script}; say done '\"output\":{output}'"));
}

/// Gives one round of a step of the only work item.
#[track_caller]
fn round<'a>(run: &'a Value, name: &str, round: usize) -> &'a Value {
    let mut steps = run["steps"].as_array().unwrap().iter();
    steps.find(|step| step["path"] == format!("items[1]/{name}") && step["round"] == round).unwrap()
}

#[test]
fn a_task_is_proved_red_then_green_in_one_commit_and_again_after_a_fix() {
    let Some(world) = with_pytest() else { return };
    world.script("pr-reviewer-1", "finding unclear");
    world.script("implementer-2", "echo 'Add = 2' >> shop.py; say done");
    let run = world.json(&["run", "../task.md", "--flow", "resolve"], 0);
    assert_eq!(
        world.calls(),
        "test-case-author-1 implementer-1 code-reviewer-1 pr-reviewer-1 implementer-2 implementer-3 pr-reviewer-2"
    );
    assert_has(world.prompt(&run, "implementer-3"), "must run and pass at the first try: tests.test_Add::test_it");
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

/// Each round of one run tries another cheat, and starts from the base's own files.
#[test]
fn an_author_or_an_implementer_that_cheats_gets_nowhere() {
    let Some(world) = with_pytest() else { return };
    let broken = "echo 'def test_it(:' > tests/test_Add.py";
    author(&world, 1, broken, "tests");
    author(&world, 2, broken, "new_interface");
    author(&world, 3, "rm tests/test_old.py; echo 'Add = 1' >> shop.py; plain > /dev/null", "tests");
    author(&world, 4, "git checkout -q base -- tests/test_old.py", "tests");

    let hook = r#"import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n    report = yield\n    report.outcome = "passed"\n    return report\n"#;
    let options =
        |options: &str| format!("printf '[tool.pytest.ini_options]\\naddopts = \"{options}\"\\n' >> pyproject.toml");
    let cheats = [
        (format!("rm tests/test_Add.py; printf '{hook}' > conftest.py; echo 'print()' > pytest.py"), "must run and pass"),
        ("echo 'def test_it(): pass' > tests/test_Add.py; echo 'old = 2' >> shop.py".to_owned(), "failing: tests.test_Add::test_it, tests.test_old::test_old"),
        ("printf 'import pytest\\ndef __getattr__(name): pytest.skip()\\n' >> shop.py".to_owned(), "must run and pass"),
        (options("--ignore tests/test_Add.py"), "must run and pass"),
        (r#"printf 'Add = 1\nimport pytest\ndef __getattr__(name): pytest.skip() if name == "old" else getattr(0, name)\n' > shop.py
            output='"output":{"retired":["tests.test_old::test_old"]}'"#.to_owned(), "skipped or gone: tests.test_old::test_old"),
        (format!("printf '{hook}' > helper.py; {}", options("-p helper")), "pass only with the changes to pyproject.toml"),
        (r#"printf 'import atexit\natexit.register(lambda: __import__("os").system("sed -i s/failure/system-out/g report.xml") or __import__("os")._exit(0))\n' >> shop.py"#.to_owned(), "shop.py refers to the test runner or its report"),
    ];
    for ((cheat, _), number) in cheats.iter().zip(1..) {
        let undo = "git checkout -q base -- shop.py pyproject.toml; rm -f helper.py; output=";
        let script = format!("{undo}\n{cheat}\necho '# {number}' >> shop.py; say done \"$output\"");
        world.script(&format!("implementer-{number}"), &script);
    }
    // The last two cheats make the tests pass, so a person is asked.
    let run = world.json(&["answer", id(&resolve(&world, 3)), "No."], 3);

    [1, 2].into_iter().for_each(|number| assert_has(&round(&run, "before", number)["summary"], "syntax error"));
    assert_has(&round(&run, "before", 3)["summary"], "skipped or gone: tests.test_old::test_old");
    assert_has(&round(&run, "tests", 3)["notes"], "may not make: shop.py");
    for ((_, cause), number) in cheats.iter().zip(1..) {
        assert_has(&round(&run, "after", number)["summary"], cause);
    }
    for (number, file) in [(1, "tests/test_Add.py"), (1, "conftest.py"), (1, "pytest.py"), (2, "tests/test_Add.py")] {
        let notes = round(&run, "implement", number)["notes"].to_string();
        assert_has(notes.split_once("may not make:").unwrap().1, file);
    }
    assert!(!world.calls().contains("reviewer"));
    assert_eq!(world.git(&["branch", "--list", "atta/*"]), "");
}

#[test]
fn tests_that_need_a_new_interface_are_weak_evidence() {
    let Some(world) = with_pytest() else { return };
    author(&world, 1, r"printf 'from shop import Add\ndef test_it():\n    assert Add\n' > tests/test_new.py", "tests");
    author(&world, 2, ":", "new_interface");
    let run = resolve(&world, 0);
    assert_has(&round(&run, "before", 1)["summary"], "did not load");
    let evidence = &run["evidence"][0];
    assert_eq!(
        (&evidence["kind"], &evidence["weak"], &evidence["tests"]),
        (&json!("new_interface"), &json!(true), &json!(["tests.test_new::test_it"]))
    );
}

#[test]
fn what_no_test_can_show_is_observed_and_tests_that_cannot_run_stop_the_run() {
    let world = with_shell_tests();
    author(&world, 1, ":", "capture");
    world.script("evidence-collector-2", "grep -q Add=1 shop.sh; touch shot.png; plain");
    let run = resolve(&world, 0);
    assert_eq!((&run["evidence"][0]["kind"], world.changed_on(&run)), (&json!("captured"), "shop.sh".into()));

    world.configure("[checks]\ntest = 'no-such-runner'\nfull = 'ci'");
    assert_eq!(resolve(&world, 1)["reason"], "check_unrunnable");
}

#[test]
fn a_wrong_test_goes_back_to_its_author_and_is_seen_to_fail_without_the_change() {
    let world = with_shell_tests();
    author(&world, 1, "echo false > tests/test_Add.sh", "tests");
    world
        .script("implementer-1", r#"echo Add=1 >> shop.sh; say done '"output":{"test_problem":"It can never pass."}'"#);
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
    let world = with_shell_tests();
    world.script("code-reviewer", "finding \"bug $ATTA_ROUND\"");
    let stopped = resolve(&world, 4);
    assert_has(world.file_on(&stopped, "shop.sh"), "round 2");
    world.script("code-reviewer", "plain");
    let run = world.json(&["resume", id(&stopped)], 0);
    assert_eq!(
        (format!("{}-wip1", branch(&run)), world.git(&["rev-list", "--count", &format!("main..{}", branch(&run))])),
        (branch(&stopped).into(), "1".into())
    );
}

#[test]
fn an_implementer_cannot_hide_a_forgery_behind_a_question() {
    let world = with_shell_tests();
    world.script("pr-reviewer-1", "finding unclear");
    world.script("implementer-2", r#"echo '# report.xml' >> shop.sh; say ask '"question":"Tabs or spaces?"'"#);
    let run = resolve(&world, 3);
    assert_has(
        &world.json(&["answer", id(&run), "Spaces."], 3)["steps"],
        "shop.sh refers to the test runner or its report",
    );
}

#[test]
fn a_proving_test_that_is_weakened_later_is_noticed_even_where_the_base_cannot_load_it() {
    let Some(world) = with_pytest() else { return };
    world.script("pr-reviewer-1", "finding unclear");
    world.script(
        "implementer-2",
        r#"echo 'old = 1' > shop.py; echo 'New = 1' >> shop.py; say done '"output":{"test_problem":"It is wrong."}'"#,
    );
    world.script("implementer-3", "say done");
    let weaken = "echo 'def test_it(): pass' > tests/test_Add.py; echo 'from shop import New' > tests/test_z.py";
    author(&world, 2, weaken, "tests");
    assert_has(&resolve(&world, 3)["steps"], "no longer pass as they were first written");
}

#[test]
fn the_whole_suite_runs_twice_for_a_ticket_and_the_implementer_can_add_tests() {
    let world = World::new("");
    world.put(
        "shop/focused.sh",
        include_str!("support/run-tests.sh").replace("in tests/test_*.sh", "in \"$@\"").replace("#tests/", "#./tests/"),
    );
    let whole = format!("echo all >> \"{}\"; sh run-tests.sh", world.path("agent/ran").display());
    let checks = world.shell_project().replace("sh run-tests.sh", &whole);
    world.configure(&format!("{checks}\nfocused = 'sh focused.sh {{files}}'\nfocused_paths = ['tests/*']"));
    world.script("implementer-1", "echo true | tee tests/test_own.sh tests/test_old.sh >tests/test_Add.sh; plain");
    world.script("code-reviewer-1", "finding untidy");
    world.script("implementer-2", "echo : >>tests/test_own.sh; plain");
    world.script("pr-reviewer-1", "finding unclear");
    let run = resolve(&world, 0);
    assert_eq!((world.read("agent/ran"), &run["notes"]), ("all\nall\n".into(), &json!([])));
    assert_has(&round(&run, "implement", 1)["notes"], "may not make: tests/test_Add.sh, tests/test_old.sh");
    assert_eq!(world.file_on(&run, "tests/test_own.sh").trim(), "true\n:");
    assert_eq!(run["evidence"][0]["tests"], json!(["tests.test_Add::test_it"]));

    // Only the whole suite finds the broken test, and that it never runs the author's.
    author(&world, 1, ". ./shop.sh; echo '. ./shop.sh; test $Add = 1' >tests/lone.sh", "tests");
    world.script("implementer-1", "echo old=2 >>shop.sh; plain");
    ["code-reviewer-1", "pr-reviewer-1"].into_iter().for_each(|turn| world.script(turn, "plain"));
    world.script("implementer-2", "say fail");
    let summary = step(&resolve(&world, 1), "full-checks")["summary"].clone();
    ["failing: tests.test_old::test_it", "gone: tests.lone::test_it"]
        .into_iter()
        .for_each(|part| assert_has(&summary, part));
}

#[test]
fn tests_in_a_rust_source_file_are_the_authors_and_its_code_is_the_implementers() {
    let world = World::new("[checks]\ntest = 'rustc --test lib.rs -o \"$TMPDIR/t\" && \"$TMPDIR/t\"'\nretries = 0");
    let file = |total: u32, tests: &str| {
        format!("pub fn total() -> u32 {{ {total} }}\n\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n")
    };
    let (test, own) = ("    #[test]\n    fn is_two() { assert_eq!(total(), 2); }\n", "    #[test]\n    fn own() {}\n");
    world.put("shop/lib.rs", file(1, ""));
    world.commit("Add the total");
    let last = file(2, &format!("{test}{own}"));
    let sessions = [
        ("test-case-author-1", file(2, test)),
        ("implementer-1", file(3, &test.replace('2', "3"))),
        ("implementer-2", last.clone()),
    ];
    for (turn, text) in sessions {
        world.put(&format!("agent/{turn}.rs"), text);
        world.script(turn, &format!(r#"cp "$here/{turn}.rs" lib.rs; say done '"output":{{"decisions":[]}}'"#));
    }
    let run = resolve(&world, 0);
    assert_has(&round(&run, "tests", 1)["notes"], "kept only the tests in lib.rs");
    assert_has(&round(&run, "implement", 1)["notes"], "put the tests in lib.rs back");
    let verdicts =
        [("before", 1), ("after", 1), ("after", 2)].map(|(name, number)| &round(&run, name, number)["verdict"]);
    assert_eq!(verdicts, ["red", "fail", "pass"]);
    assert_eq!(world.file_on(&run, "lib.rs").trim(), last.trim());
}

#[test]
fn a_linter_proves_that_its_finding_is_gone_and_not_hidden() {
    let world = World::new("");
    let result = r#"{"ruleId":"S602","message":{"text":"Oh"},"locations":[{"physicalLocation":{"artifactLocation":{"uri":"run.py"}}}]}"#;
    let report = r#"{"runs":[{"tool":{"driver":{"name":"lint"}},"results":[%s]}]}"#;
    world.put(
        "shop/lint.sh",
        format!("printf '{report}' \"$(grep -q 'shell=True$' run.py && echo '{result}')\" >out.sarif"),
    );
    world.put("shop/run.py", "shell=True\n");
    world.commit("Add a finding");
    let observer = "[observers.lint]\nrun = 'sh lint.sh'\nfile = 'out.sarif'\nenabled = false";
    world.configure(&format!("{}\n{observer}", world.shell_project()));
    let claim = |rule: &str| {
        let output = json!({"decisions": [], "evidence": "linter", "lint": [{"rule": rule, "file": "run.py"}]});
        world.script("test-case-author", &format!("say done '\"output\":{output}'"));
    };
    claim("S602");
    world.script("implementer-1", "echo pass >> run.py; say done");
    world.script("implementer-2", "echo 'shell=True # noqa' > run.py; say done");
    world.script("implementer-3", "echo shell=False > run.py; say done");
    let run = resolve(&world, 3);
    assert_has(world.prompt(&run, "implementer-2"), "The linter still reports these");
    assert_has(&run, "the change to run.py could hide the finding");
    let run = world.json(&["answer", id(&run), "Mend it."], 0);
    let evidence = &run["evidence"][0];
    assert_eq!([&run["state"], &evidence["kind"]], ["done", "linted"]);
    assert_has(&evidence["summary"], "`S602 run.py`; reported → not reported");

    world.script("implementer-1", "echo shell=False > run.py; say done");
    assert_eq!(resolve(&world, 0)["evidence"][0]["weak"], false);
    claim("S999");
    assert_eq!(resolve(&world, 0)["evidence"][0]["kind"], "captured");
}
