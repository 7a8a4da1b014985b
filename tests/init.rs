//! What `atta init` proposes, with real package managers and runners.

use serde_json::{Value, json};

use crate::support::{World, assert_has, have, project, step};

const BUILD: &str = "mkdir -p dist && cp src/sum.js dist/";

/// Gives a package whose test reads a build of its source.
fn sums(scripts: Value) -> World {
    let world = World::new("");
    world.put("shop/package.json", json!({"name": "sums", "scripts": scripts}).to_string());
    world.put("shop/.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\npackage-lock=false\n");
    world.put("shop/.gitignore", "dist/\n");
    world.put("shop/src/sum.js", "module.exports = (a, b) => a + b;\n");
    let test = "require('node:test')('adds', () => require('node:assert').equal(require('../dist/sum.js')(2, 3), 5));";
    world.put("shop/test/sum.test.js", test);
    world.sh("rm atta.toml");
    world.commit("Add sums");
    world
}

#[test]
fn the_proposal_tests_a_fresh_build_and_leaves_out_what_cannot_judge() {
    if !have("npm", which::which("npm").is_ok()) {
        return;
    }
    let world = sums(json!({
        "prepare": BUILD, "pretest": BUILD, "test": "node --test test/*.js",
        "lint": "echo untidy && exit 1", "typecheck": "node --check src/sum.js", "format": "no-such-formatter",
    }));
    // This second project cannot be installed.
    world.put("shop/web/package.json", r#"{"scripts": {"preinstall": "exit 1", "lint": "true"}}"#);
    world.sh("cp .npmrc web/");
    world.commit("Add a web site");
    let said = world.atta(&["init"]).exit(0);
    assert_has(&said.err, "Trying set-up and test, lint, types, format, lint-web on the base");
    assert_has(
        &said.out,
        "Left out lint-web (`(cd web && npm run lint)`), because its dependencies cannot be installed",
    );
    assert_has(&said.out, "test (passed on the base)");
    assert_has(&said.out, "Left out lint (`npm run lint`), because it fails on the base, and no report");
    assert_has(&said.out, "      untidy\n");
    assert_has(&said.out, "Left out format (`npm run format`), because it cannot run on the base");
    assert_eq!(
        world.git(&["status", "--porcelain", "--ignored"]).trim(),
        "?? .atta/\n?? .claude/\n?? .mcp.json\n?? atta.toml"
    );

    let written = world.read("shop/atta.toml");
    assert_has(&written, "# Left out: lint");
    let checks = &written[written.find("[checks]").unwrap()..written.find("[limits]").unwrap()];
    world.configure(&format!("{}[limits]\nreview_rounds = 1", checks.replace("[checks]", "[checks]\nretries = 0")));
    world.script("artist", "echo 'module.exports = () => null;' > src/sum.js; say done");
    let run = world.json(&["run", "../task.md"], 4);
    let results = &step(&run, "checks")["checks"];
    assert_eq!((&results[0]["name"], &results[0]["status"]), (&json!("types"), &json!("passed")));
    assert_has(&results[1]["failed_tests"], "adds");
}

#[test]
fn the_test_check_is_kept_and_the_file_is_written_whatever_the_trial_shows() {
    let mut world = World::new("");
    world.put("shop/Makefile", "test:\n\texit 1\n");
    world.commit("Add a failing test");
    let init = |world: &World, flags: &[&str]| {
        world.sh("rm -f atta.toml");
        let said = world.json(&[&["init"], flags].concat(), 0);
        assert_has(world.read("shop/atta.toml"), "\ntest = \"make -k test\"");
        said
    };
    assert_eq!(init(&world, &["--quick"])["trial"]["runs"], json!([]));
    let red = init(&world, &[]);
    assert_eq!(red["trial"]["blocks_runs"], true);
    assert_has(&red["warnings"], "each run will wait as `unproven`");
    world.sh("git update-ref -d HEAD");
    assert_has(&init(&world, &[])["trial"]["not_made"], "commit");
    world.atta(&["down"]).exit(0);
    world.set("ATTA_NATS_SERVER", "/no/such/broker");
    assert_has(&init(&world, &[])["trial"]["not_made"], "/no/such/broker");
}

#[test]
fn each_runner_of_a_workspace_reports_all_its_tests_though_the_project_stops_at_a_failure() {
    let packages = project(".tools/runners/npm/node_modules");
    if !have("the JavaScript runners", packages.join(".bin/pnpm").exists()) {
        return;
    }
    let mut world = World::new("");
    let folders = [packages.join(".bin"), project(".tools/runners/conda/bin")];
    world.set("PATH", format!("{}:{}:{}", folders[0].display(), folders[1].display(), std::env::var("PATH").unwrap()));
    world.set("CI", "true");
    let runners = json!({"jest": "*", "jest-junit": "*", "mocha": "*", "vitest": "*"});
    world
        .put("shop/package.json", json!({"scripts": {"test": "pnpm -r test"}, "devDependencies": runners}).to_string());
    world.put("shop/pnpm-workspace.yaml", "packages: ['p/*']\nverifyDepsBeforeRun: false\n");
    world.put("shop/.gitignore", "node_modules\n");
    std::os::unix::fs::symlink(&packages, world.path("shop/node_modules")).unwrap();
    let members = [
        ("jest", "jest --bail -i", ""),
        ("mocha", "mocha", ""),
        ("node", "node --test", "const { it } = require('node:test');"),
        ("vitest", "vitest --globals --bail 1", ""),
    ];
    for (name, script, start) in members {
        world.put(
            &format!("shop/p/{name}/package.json"),
            json!({"name": name, "scripts": {"test": script}}).to_string(),
        );
        for file in ["a", "b"] {
            let tests = format!("{start} it('red', () => {{ throw Error('no') }}); it('green', () => {{}});");
            world.put(&format!("shop/p/{name}/test/{file}.test.js"), tests);
        }
    }
    world.put("shop/p/mocha/.mocharc.json", r#"{"bail": true}"#);
    let proposal = world.json(&["init", "--dry-run"], 0);
    assert_eq!(proposal["junit"], "**/atta-report-*.xml");
    let ran = world.command("sh", &["-c", proposal["test"].as_str().unwrap()]).output().unwrap();
    assert_eq!(ran.status.code(), Some(1));
    for (number, (name, ..)) in members.iter().enumerate() {
        let report = world.read(&format!("shop/p/{name}/atta-report-{}.xml", number + 1));
        assert_eq!(report.matches("<testcase").count(), 4, "{name}: {}", String::from_utf8_lossy(&ran.stdout));
    }
}
