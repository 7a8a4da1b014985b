use serde_json::json;

use crate::support::{World, assert_has, id};

#[test]
fn a_failed_check_goes_to_the_artist_with_an_excerpt() {
    let world = World::new("[checks]\ntest = 'if [ -e bad ]; then seq 1 900000; echo the cause; exit 1; fi'").checked();
    world.script("artist-1", "touch bad; plain");
    world.script("artist-2", r#"log=$(grep -o '/[^"]*check-1.log' "$here"/input-*-artist-2.json | sed 's/.*is in //'); wc -l < "$log" > lines; rm bad; plain"#);
    let run = world.run(0);
    assert_eq!(world.calls(), "artist-1 artist-2");
    let prompt = world.prompt(&run, "artist-2");
    assert!(prompt.len() < 50_000 && prompt.contains("This is an excerpt") && prompt.contains("900000\nthe cause"));
    assert_eq!(world.file_on(&run, "lines").trim(), "900001");
}

#[test]
fn the_base_is_checked_once_and_its_failures_are_not_the_artists() {
    let world = World::new("[checks]\ntest = 'sh test.sh'\njunit = 'report.xml'").reviewed();
    let script = r#"echo run
new=; [ -e bad ] && new='<testcase name="new"><failure/></testcase>'
echo "<testsuite><testcase name='old'><failure/></testcase><testcase name='fine'/>$new</testsuite>" > report.xml; exit 1"#;
    world.put("shop/test.sh", script);
    world.commit("Add a red test");
    world.script("artist-1", "touch bad; sh test.sh >&2 || true; plain");
    world.script("artist-2", "rm bad; plain");
    let (first, second) = (world.run(0), world.run(0));
    assert_has(&first["notes"], "`test` already fails on the base (failing: old)");
    assert_has(world.prompt(&first, "artist-2"), "failing: new");
    assert_has(world.prompt(&first, "critic-1"), "fail on the base too: old");
    assert_eq!(world.changed_on(&first), "work.txt", "the report is never committed");
    let on_base = |run| world.json(&["logs", id(run), "--step", "(baseline)"], 0).as_array().unwrap().len();
    assert_eq!((on_base(&first), on_base(&second), &second["notes"]), (1, 0, &first["notes"]));
    world.put(
        "shop/atta.toml",
        world.read("shop/atta.toml").replace("[checks]", "[checks]\nnamed.lint.run = 'echo linted'"),
    );
    let base = world.atta(&["logs", id(&world.run(0)), "--step", "(baseline)"]).out;
    assert!(base.contains("linted") && !base.contains("test.sh"), "only the new check runs there: {base}");
}

#[test]
fn what_cannot_run_on_the_base_stops_the_run_before_any_model_call() {
    let world = World::new("").checked();
    for (checks, reason, cause) in [
        ("setup = 'echo no registry; exit 3'", "setup_failed", "no registry"),
        ("test = 'no-such-runner'", "check_unrunnable", "no-such-runner"),
        ("test = 'sh no-such-script'", "check_unrunnable", "no-such-script"),
        ("test = 'true'\njunit = 'report.xml'", "check_unrunnable", "wrote no report"),
        ("named.slow = { run = 'sleep 60', timeout = '1s' }", "check_unrunnable", "still running"),
    ] {
        world.configure(&format!("[checks]\n{checks}"));
        let run = world.run(1);
        assert_eq!((&run["reason"], world.calls()), (&json!(reason), String::new()));
        assert_has(&run["message"], cause);
    }
    world.configure("[checks]\ntest = 'true'");
    world.json(&["resume", id(&world.json(&["ls"], 0)[0]), "--reload"], 0);
}

#[test]
fn set_up_is_kept_warm_and_out_of_commits_until_its_manifest_changes() {
    let world = World::new(
        "[checks]\nsetup = 'mkdir -p deps && cp package.json deps/ && echo x >> README.md'\ntest = 'cmp package.json deps/package.json'",
    ).checked();
    world.put("shop/package.json", "{}");
    world.commit("Add a manifest");
    world.script("artist", "test -e deps/package.json; plain");
    let run = world.run(0);
    assert_eq!(world.changed_on(&run), "work.txt");
    assert!(!world.atta(&["logs", id(&run), "--step", "checks"]).out.contains("mkdir"));

    world.script("artist", "echo '{ }' > package.json; plain");
    let run = world.run(0);
    assert_has(world.atta(&["logs", id(&run), "--step", "checks"]).out, "mkdir");
}

#[test]
fn checks_see_only_what_is_committed_and_only_those_concerned_run() {
    let world = World::new(
        "[checks]\ntest = 'test ! -e cache/pass'\n[checks.named.web]\nrun = 'test -e app.js'\ndir = 'web'\npaths = ['web/**']\n\
         [checks.named.api]\nrun = 'true'\npaths = ['api/**']",
    ).checked();
    world.put("shop/web/app.js", "");
    world.put("shop/.gitignore", "cache/\n");
    world.commit("Add the web");
    world.script("artist", "mkdir -p cache; touch cache/pass; echo 1 > web/app.js; printf '[checks]\\ntest = \"false\"' > atta.toml; say done");
    let run = world.run(3);
    let checks = run["steps"].as_array().unwrap().iter().find(|step| step["step"] == "checks").unwrap();
    assert_eq!((&checks["summary"], &checks["role"]), (&json!("web: passed; test: passed"), &json!(null)));
}

#[test]
fn a_base_that_failed_only_once_excuses_no_later_run() {
    let world = World::new("").checked();
    world.configure(&format!(
        "[checks]\ntest = \"test -e '{}' && test ! -e work.txt\"",
        world.path("agent/up").display()
    ));
    let waiting = world.run(3);
    assert_eq!((&waiting["reason"], world.calls()), (&json!("unproven"), String::new()));
    assert_has(&world.json(&["approve", id(&waiting)], 0)["steps"], "inherited");
    world.put("agent/up", "");
    world.script("artist-2", "mv work.txt fine.txt; say done");
    assert_has(world.prompt(&world.run(0), "artist-2"), "test: failed (exit status 1)");
    // The approval has ended, since the check passed on the base.
    std::fs::remove_file(world.path("agent/up")).unwrap();
    world.put("shop/README.md", "A newer base.\n");
    world.commit("Move on");
    assert_eq!(world.run(3)["reason"], "unproven");
}

#[test]
fn a_folder_that_set_up_made_takes_the_artists_files_too() {
    let world = World::new("[checks]\nsetup = 'mkdir -p config && touch config/local.env'").checked();
    world.script("artist", "touch config/defaults.yml; say done");
    assert_eq!(world.changed_on(&world.run(0)), "config/defaults.yml");
    world.configure("");
    world.script("artist", "test ! -e config; plain");
    world.run(0);
}
