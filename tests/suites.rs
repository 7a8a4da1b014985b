//! Test suites as real projects have them: slow, flaky, and in need of services and secrets.

use serde_json::json;

use crate::support::{World, alive, assert_has, id, step};

/// `$R` in the configuration is a folder that checks may write.
fn world(config: &str) -> World {
    let world = World::new("").checked();
    world.configure(&config.replace("$R", &format!("\"{}\"", world.path("agent").display())));
    world
}

#[test]
fn rounds_run_the_changed_tests_and_the_last_one_runs_all() {
    let world = world(
        "[checks]\ntest = 'echo all >> $R/ran; test ! -e broken'\nfocused = 'echo {files} >> $R/ran'\nretries = 0",
    )
    .reviewed();
    world.script("artist-1", "mkdir tests; touch 'tests/test_$(a b).py' broken; plain");
    world.script("critic-1", "finding bug");
    world.script("artist-3", "rm broken; plain");
    let run = world.run(0);
    let focused = "./tests/test_$(a b).py";
    assert_eq!(world.read("agent/ran").lines().collect::<Vec<_>>(), ["all", focused, focused, "all", focused, "all"]);
    assert_has(world.prompt(&run, "critic-1"), "only for tests/test_");
    assert_eq!(step(&run, "full-checks")["summary"], "test: passed");
}

#[test]
fn a_suite_that_is_left_to_ci_never_runs_in_full_and_old_failures_are_still_told_apart() {
    let world =
        world("[checks]\ntest = 'touch $R/ran'\nfocused = 'sh -e {files}'\nfocused_paths = ['*.sh']\nfull = 'ci'");
    world.put("shop/red.sh", "false\n");
    world.commit("Add a red test");
    assert_eq!(step(&world.run(0), "checks")["summary"], "test: skipped (left to CI)");
    world.script("artist-1", "echo false > new.sh; plain");
    world.script("artist-2", "rm new.sh; echo '# more' >> red.sh; plain");
    let run = world.run(3);
    assert_eq!(run["reason"], "unproven");
    assert_has(world.prompt(&run, "artist-2"), "test: failed");
    assert_eq!(
        (&step(&run, "checks")["checks"][0]["status"], world.path("agent/ran").exists()),
        (&json!("inherited"), false)
    );
}

#[test]
fn a_test_that_fails_and_then_passes_is_flaky_and_costs_no_round() {
    let world = world("[checks]\ntest = 'sh test.sh $R'\njunit = 'r.xml'");
    let script = r#"if [ -e work.txt ] && mkdir "$1/once"; then f='<failure/>'; fi
echo "<testsuite><testcase name='shaky'>$f</testcase></testsuite>" > r.xml; test -z "$f""#;
    world.put("shop/test.sh", script);
    world.commit("Add a test");
    let check = step(&world.run(0), "checks")["checks"][0].clone();
    assert_eq!((&check["status"], &check["flaky_tests"]), (&json!("flaky"), &json!(["shaky"])));
    assert_eq!(world.calls().matches("artist").count(), 1);
}

#[test]
fn services_start_and_stop_with_a_check_or_a_role_and_runs_take_turns_at_them() {
    let world = world(
        r#"[checks]
test = 'kill -0 $$ && test -e "$TMPDIR/up" && sleep 0.3'
[checks.service.db]
run = 'mkdir -p data; mkdir $R/port || touch $R/clash; (trap "touch $TMPDIR/down; exit" TERM; sleep 0.2; touch "$TMPDIR/up"; sleep 600 & echo $! >> $R/pids; wait) &'
ready = 'test -e "$TMPDIR/up"'
stop = 'test -e "$TMPDIR/up" && rmdir $R/port'"#,
    );
    world.script("artist", r#"test -e "$TMPDIR/up"; touch data/rows; plain"#);
    for run in [world.start(), world.start()] {
        let run = world.json(&["wait", id(&run)], 0);
        assert_eq!(
            (&step(&run, "checks")["summary"], world.changed_on(&run)),
            (&json!("test: passed"), "work.txt".into())
        );
    }
    assert!(!world.path("agent/clash").exists() && !world.path("agent/port").exists());
    assert_eq!(world.read("agent/pids").lines().filter(|pid| !alive(pid)).count(), 5);
}

#[test]
fn checks_that_run_at_once_have_different_slots() {
    let world = world(
        "[checks]\ntest = '[ ! -e work.txt ] || { mkdir $R/slot-$ATTA_SLOT && until [ $(ls $R | grep -c slot-) = 2 ]; do sleep 0.1; done; }'\nretries = 0",
    );
    for run in [world.start(), world.start()] {
        world.json(&["wait", id(&run)], 0);
    }
    assert_eq!(world.calls().matches("artist").count(), 2);
}

#[test]
fn secrets_reach_only_those_who_need_them_and_copies_are_never_committed() {
    let mut world = world(
        "[checks]\nsetup = 'env > $R/setup; cat ~/.npmrc >> $R/setup'\nsetup_env = ['REGISTRY_TOKEN']\nsetup_files = ['~/.npmrc']\n\
         copy = ['config/.env.test']\ntest = 'env | cat - ~/.npmrc config/.env.test > $R/test'\n[sandbox]\nenv = ['*']",
    );
    world.configure_more("env = ['OWN_KEY']");
    for name in ["REGISTRY_TOKEN", "ANTHROPIC_API_KEY", "OWN_KEY", "ATTA_NATS_TOKEN", "GITHUB_TOKEN"] {
        world.set(name, format!("hush-{name}"));
    }
    world.put("home/.npmrc", "registry=http://mirror.test/\n//mirror.test/:_authToken=hush-npmrc-token\n");
    assert_has(&world.run(1)["message"], ".env.test (under `copy` in [checks]) cannot be copied");
    world.put("shop/config/.env.test", "MODE=test\n");
    world.script("artist", r#"env | cat - ~/.npmrc config/.env.test > "$here/artist"; echo '!*' > .gitignore; plain"#);
    assert_eq!(world.changed_on(&world.run(0)), ".gitignore work.txt");
    let seen = |file: &str| {
        let text = world.read(&format!("agent/{file}"));
        ["REGISTRY", "ANTHROPIC", "OWN", "ATTA", "GITHUB", "npmrc"]
            .into_iter()
            .filter(|name| text.contains(&format!("hush-{name}")))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(["setup", "test", "artist"].map(seen), ["REGISTRY npmrc", "", "OWN"]);
    assert_has(world.read("agent/test"), "registry=http://mirror.test/\nMODE=test");
}

#[test]
fn doctor_tries_the_checks_in_the_sandbox_and_says_what_would_fix_them() {
    let world = World::new("");
    let file = world.path("home/shared.txt").display().to_string();
    world.put("home/shared.txt", "");
    world.configure(&format!("[checks]\nsetup = \"cat '{file}'\"\ntest = 'false'"));
    assert_has(world.atta(&["doctor"]).exit(2).out, &format!("`read = [\"{file}\"]` under [sandbox] would allow"));
    world.configure(&format!("[checks]\nsetup = \"cat '{file}'\"\ntest = 'false'\n[sandbox]\nread = ['{file}']"));
    assert_has(world.atta(&["doctor"]).exit(0).out, "check test: failed on the base");
    world.configure("[checks]\ntest = 'true'\nservice.db = { run = 'echo no such port; exit 3', ready = 'false' }");
    assert_has(world.atta(&["doctor"]).exit(2).out, "its service `db` exited with status 3\nno such port");
    assert_eq!((world.json(&["ls"], 0), world.calls()), (json!([]), String::new()));
}

#[test]
fn each_run_of_a_check_starts_from_the_commit_and_an_empty_temporary_folder() {
    let world = world(
        "[checks]\ntest = 'true'\nnamed.fix.run = '! { grep -q bad README.md && echo good > README.md; }'\n\
         service.db = { run = 'mkdir \"$TMPDIR/db\" && touch \"$TMPDIR/up\"', ready = 'rm \"$TMPDIR/up\"' }",
    );
    world.script("artist-1", "echo bad > README.md; plain");
    world.script("artist-2", "echo fine > README.md; plain");
    assert_has(world.prompt(&world.run(0), "artist-2"), "fix: failed");
}
