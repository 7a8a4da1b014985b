use serde_json::{Value, json};

use super::*;

const VITEST: &str = "--bail=0 --reporter=default --reporter=junit --outputFile.junit=";
const PYTEST: &str = "--maxfail=0 --continue-on-collection-errors --junitxml=report.xml";

fn with(missing: &[&str], files: &[(&str, &str)]) -> Proposal {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        std::fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(dir.path().join(path), text).unwrap();
    }
    let files = files.iter().map(|(path, _)| (*path).to_owned()).collect();
    propose(&Repository { root: dir.path(), files, installed: &|program| !missing.contains(&program) })
}

fn of(files: &[(&str, &str)]) -> Proposal {
    with(&[], files)
}

fn package(scripts: Value) -> String {
    json!({"scripts": scripts, "devDependencies": {"vitest": "4", "mocha": "11"}}).to_string()
}

#[track_caller]
fn run<'a>(proposal: &'a Proposal, name: &str) -> &'a str {
    &proposal.checks.iter().find(|check| check.name == name).unwrap_or_else(|| panic!("{proposal:#?}")).run
}

fn names(proposal: &Proposal) -> Vec<&str> {
    proposal.checks.iter().map(|check| check.name.as_str()).collect()
}

fn test_for(scripts: Value) -> String {
    run(&of(&[("package.json", &package(scripts))]), TEST).replace(VITEST, "VITEST=")
}

#[test]
fn a_justfile_or_a_taskfile_gives_its_steps_and_flags() {
    let justfile = "\u{feff}flags := '-race'\r\n# Run: the tests\r\n[group('dev')]\r\n@test *args pkg=\"./...\": gen # all\r\n    \
        go test {{ flags }} {{args}} {{pkg}}\r\n\r\n[windows]\r\ngen:\r\n  gen.exe\r\n[unix]\r\ngen:\r\n  ./gen $HOME\r\nlint:\r\n  ./lint\r\n";
    let taskfile = "vars: {FLAGS: -race}\ntasks:\n  gen: ./gen $HOME\n  lint: [./lint]\n  test:\n    cmds:\n      \
        - task: gen\n      - cmd: go test {{.FLAGS}} {{.CLI_ARGS}} ./...\n";
    for (program, file) in [("just", ("justfile", justfile)), ("task", ("Taskfile.yml", taskfile))] {
        let seen = |missing: &[&str]| {
            let proposal = with(missing, &[("go.mod", ""), file]);
            format!("{} / {}", run(&proposal, TEST), run(&proposal, "lint"))
        };
        let tests = "gotestsum --junitfile report.xml -- -race ./...";
        assert_eq!(seen(&[]), format!("{program} gen && {tests} / {program} lint"));
        assert_eq!(seen(&[program]), format!("./gen $HOME && {tests} / ./lint"));
    }
    for (file, expected) in [
        (("justfile", "test:\n  #!/bin/sh\n  go test ./...\n"), "just test"),
        (("justfile", "all := `./list`\ntest:\n  go test {{all}}\n"), "just test"),
        (("Taskfile.yml", "tasks:\n  test: {dir: sub, cmd: go test ./...}\n"), "task test"),
    ] {
        assert_eq!(run(&of(&[("go.mod", ""), file]), &format!("test-{}", &expected[..4])), expected);
    }
}

#[test]
fn a_noxfile_gives_its_requirements_flags_and_linters() {
    let noxfile = r#"import nox
@nox.session
def docs(session):
    session.install("sphinx")
    session.run("pytest", "docs")
@nox.session(python=["3.12"])
def tests(session: nox.Session) -> None:
    session.install("-e", ".[fast]", "-r", "pins.txt", "hypothesis>=6", *more)
    # session.run("pytest", "old")
    session.run(
        "pytest", "-W", "error",  # Don't miss warnings, (any).
        "--basetemp", folder, *session.posargs, env={"A": "b,c"},
    )
@nox.session
def lint(session):
    session.run('mypy', '--strict', 'src')
"#;
    let proposal = of(&[("noxfile.py", noxfile), ("pyproject.toml", "[project]"), ("tests/test_a.py", "")]);
    assert!(run(&proposal, TEST).ends_with(&format!("python3 -m pytest -W error {PYTEST}")), "{proposal:#?}");
    assert!(run(&proposal, "mypy").ends_with("mypy --strict src"));
    assert_eq!(proposal.setup[1], ".venv/bin/pip install -q -e '.[fast]' -r pins.txt 'hypothesis>=6'");
}

#[test]
fn the_package_manager_is_the_projects_own() {
    let seen = |missing: &[&str], field: Option<&str>, (lock, text): (&str, &str)| {
        let manifest = json!({"packageManager": field, "scripts": {"test": "./t"}}).to_string();
        let proposal = with(missing, &[("package.json", &format!("\u{feff}{manifest}\r\n")), (lock, text)]);
        format!("{} / {}", proposal.setup[0], run(&proposal, TEST))
    };
    assert_eq!(seen(&[], None, ("package-lock.json", "")), "npm ci / npm test");
    assert_eq!(seen(&[], None, ("pnpm-lock.yaml", "")), "pnpm install --frozen-lockfile / pnpm test");
    assert_eq!(seen(&[], None, ("yarn.lock", "")), "yarn install --frozen-lockfile / yarn test");
    assert_eq!(seen(&[], None, ("yarn.lock", "__metadata:")), "yarn install --immutable / yarn test");
    assert_eq!(seen(&[], None, ("bun.lock", "")), "bun install --frozen-lockfile / bun run test");
    assert_eq!(seen(&[], Some("yarn@4.1.0"), ("package-lock.json", "")), "yarn install --no-immutable / yarn test");
    let fetched = seen(&["pnpm"], Some("pnpm@9.1.0+sha512.ab"), ("pnpm-lock.yaml", ""));
    assert!(fetched.ends_with("/ npx --yes --package pnpm@9.1.0 pnpm test"), "{fetched}");
}

#[test]
fn the_build_is_in_the_check_once() {
    let own = "npm test -- VITEST=report.xml";
    assert_eq!(test_for(json!({"build": "tsc", "test": "vitest"})), format!("npm run build && {own}"));
    assert_eq!(test_for(json!({"prepare": "husky && tsc", "test": "vitest"})), format!("npm run prepare && {own}"));
    assert_eq!(test_for(json!({"prepare": "husky", "test": "vitest"})), own);
    assert_eq!(test_for(json!({"build": "tsc", "pretest": "npm run build", "test": "vitest"})), own);
    assert_eq!(test_for(json!({"build": "tsc", "test": "npm run build && vitest"})), own);
    assert_eq!(test_for(json!({"build": "tsc", "test": "tsc --noEmit && vitest"})), format!("npm run build && {own}"));
}

#[test]
fn a_script_is_written_out_so_that_no_step_is_lost_after_a_failure() {
    let scripts = json!({"pretest": "gen", "test": "run-s test:*", "test:a": "vitest", "test:b": "tsd"});
    assert_eq!(
        test_for(scripts),
        "npm run pretest && (tests=0; others=0; npm run test:a -- VITEST=report.xml || tests=1; npm run test:b || others=2; exit $((tests + others)))"
    );
    assert_eq!(
        test_for(json!({"test": "A=1 vitest run --bail 1 --coverage"})),
        r#"A=1 PATH="$PWD/node_modules/.bin:$PATH" vitest run --coverage VITEST=report.xml"#
    );
    assert_eq!(test_for(json!({"test": "npm run test:x", "test:x": "npm test"})), "npm test");
    let apart = of(&[("package.json", &package(json!({"test": "vitest", "test:e2e": "e2e", "test:watch": "w"})))]);
    assert_eq!(apart.left_out.iter().map(|left| left.run.as_str()).collect::<Vec<_>>(), ["npm run test:e2e"]);
    let piped = of(&[("package.json", &package(json!({"test": "vitest | tee log"})))]);
    assert_eq!((run(&piped, TEST), &piped.test().unwrap().junit, piped.warnings.len()), ("npm test", &None, 1));
}

#[test]
fn a_workspace_goes_on_after_a_failure_and_reports_for_each_package() {
    let seen = |script: &str, second: &str| {
        let proposal = of(&[
            ("package.json", &package(json!({"test": script}))),
            ("pnpm-workspace.yaml", "packages:\n  - 'p/*'\n  - '!p/old'\n"),
            ("p/a/package.json", &package(json!({"test": "vitest"}))),
            ("p/b/package.json", &package(json!({"test": second}))),
            ("p/old/package.json", "{}"),
        ]);
        assert_eq!(proposal.test().unwrap().junit.as_deref(), Some("**/atta-report-*.xml"));
        run(&proposal, TEST).replace(&format!("{VITEST}atta-report-1.xml"), "FLAGS")
    };
    assert_eq!(seen("pnpm -r test", "vitest run"), "pnpm --no-bail -r test FLAGS");
    assert_eq!(
        seen("turbo run test", "vitest"),
        "pnpm exec turbo run test --continue --force --env-mode=loose -- FLAGS"
    );
    assert_eq!(seen("nx run-many -t test", "vitest"), "pnpm exec nx run-many -t test --skip-nx-cache -- FLAGS");
    assert_eq!(
        seen("pnpm -r test", "./own"),
        "(tests=0; others=0; (cd p/a && pnpm test FLAGS) || tests=1; (cd p/b && pnpm test) || others=2; exit $((tests + others)))"
    );
}

#[test]
fn only_tools_that_the_project_configures_are_proposed() {
    let manifest = json!({
        "scripts": {"typecheck": "tsc", "format": "prettier --check .", "lint": "xo"},
        "devDependencies": {"typescript": "5", "eslint": "9", "prettier": "3"}, "prettier": {}, "lint-staged": {},
    });
    let hook = (
        ".husky/pre-commit",
        "#!/bin/sh\r\n. \"$(dirname -- \"$0\")/_/husky.sh\"\r\nnpm run lint\r\nnpx lint-staged\r\n",
    );
    let proposal = of(&[("package.json", &manifest.to_string()), ("tsconfig.json", "{}"), hook]);
    assert_eq!(names(&proposal), ["lint", "types", "format", "hooks"]);
    assert!(run(&proposal, "format").ends_with("prettier --write ."));
    assert!(run(&proposal, "hooks").starts_with("PATH=") && run(&proposal, "hooks").contains("lint-staged --diff="));
    for bare in ["Cargo.toml", "go.mod", "test_a.py"] {
        assert_eq!(names(&of(&[(bare, "")])), [TEST]);
    }
}

#[test]
fn python_gets_its_groups_and_the_flags_of_tox() {
    let pyproject = "[project]\noptional-dependencies = {test = ['pytest>=8'], docs = [], speed = []}\n[dependency-groups]\nlint = ['ruff']\n[tool.ruff]";
    let tox = "[testenv]\nextras = speed\nsetenv =\n  A = b c\n  py39: B = 1\ncommands =\n  {env:X:} pytest -x --basetemp {envtmpdir} -W error {posargs:tests}\n  cov: pytest --cov\n";
    let seen = |lock: &str| {
        let proposal = of(&[("pyproject.toml", pyproject), ("tox.ini", tox), (lock, "")]);
        assert_eq!(names(&proposal), [TEST, "ruff"]);
        (proposal.setup_command().unwrap(), run(&proposal, TEST).to_owned())
    };
    let (setup, test) = seen("uv.lock");
    assert_eq!(setup, "uv sync --frozen --group lint --extra test --extra speed");
    assert_eq!(test, format!("A='b c' uv run --no-sync python3 -m pytest -W error tests {PYTEST}"));
    let bare = of(&[("tests/test_a.py", "")]);
    assert_eq!((bare.setup_command(), run(&bare, TEST)), (None, format!("python3 -m pytest {PYTEST}").as_str()));
    assert!(seen("poetry.lock").0.ends_with("poetry install --extras test --extras speed"));
    assert_eq!(seen("pdm.lock").0, "pdm sync --group lint --group test --group speed");
    assert!(seen("requirements/dev.txt").0.ends_with("-e '.[speed,test]' --group lint -r requirements/dev.txt"));
}

#[test]
fn a_make_target_uses_the_virtual_environment_only_if_the_root_has_one() {
    let lint = |manifest| run(&of(&[manifest, ("Makefile", "lint:\n\t./lint\n")]), "lint").to_owned();
    let pyproject = "[project]\ndependencies = ['pytest']";
    assert_eq!(lint(("pyproject.toml", pyproject)), format!("{} make -k lint", python::PATH));
    assert_eq!(lint(("api/pyproject.toml", pyproject)), "make -k lint");
}

#[test]
fn the_pytest_on_the_path_is_tried_if_nothing_is_installed() {
    let commands = |missing: &[&str]| {
        let proposal = with(missing, &[("tests/test_a.py", ""), ("Makefile", "test:\n\tpytest -q\n")]);
        let checks = std::iter::successors(proposal.test(), |check| check.fallback.as_deref());
        checks.map(|check| check.run.replace(&format!(" {PYTEST}"), "")).collect::<Vec<_>>()
    };
    assert_eq!(
        commands(&[]),
        ["python3 -m pytest -q", "PYTHONPATH=. pytest -q", "python3 -m pytest", "PYTHONPATH=. pytest"]
    );
    assert_eq!(
        commands(&["pytest"]),
        ["python3 -m pytest -q", "python3 -m pytest"].map(|run| format!("{} {run}", python::PATH))
    );
}

#[test]
fn tools_that_hooks_pin_are_checks_of_their_own() {
    let hooks = "repos:\n- repo: r\n  rev: abc123  # frozen: v0.9.1\n  hooks:\n  - id: ruff-format\n- repo: m\n  rev: v1.2\n  hooks:\n  - id: mypy\n    additional_dependencies: [attrs>=19]\n  - id: pyright\n    stages: [manual]\n";
    let proposal = of(&[("setup.py", ""), (pinned::PRE_COMMIT, hooks)]);
    assert_eq!(names(&proposal), ["mypy", "format", "pre-commit"]);
    let setup = proposal.setup_command().unwrap();
    assert!(setup.contains("mypy==1.2 'attrs>=19'") && setup.contains("ruff==0.9.1"), "{setup}");
}

#[test]
fn cargo_keeps_the_projects_features_and_what_nextest_leaves_out() {
    let files = [
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("crates/a/Cargo.toml", "[[test]]\nname = 'ui'\nharness = false"),
        ("crates/a/src/lib.rs", ""),
        (
            ".github/workflows/ci.yml",
            "jobs:\n  a:\n    steps:\n    - run: cargo test --features x\n    - run: |\n        cargo clippy -- -D warnings\n        cargo fmt --check\n",
        ),
    ];
    let proposal = of(&files);
    assert_eq!(names(&proposal), [TEST, "doctests", "own-harness", "clippy", "format"]);
    assert!(run(&proposal, TEST).contains("--workspace --features x -E 'not binary(=ui)'"));
    assert_eq!(run(&proposal, "own-harness"), "cargo test --no-fail-fast --workspace --features x --test ui");
    assert_eq!(run(&proposal, "clippy"), "cargo clippy -- -D warnings");
    let from_makefile =
        of(&[("Cargo.toml", ""), ("Makefile", "test:\n\tcargo test --all\n\tcargo test --no-default-features\n")]);
    assert_eq!(run(&from_makefile, "test-variants"), "cargo test --no-default-features");
    let plain = with(&["cargo-nextest"], &files);
    assert_eq!(run(&plain, TEST), "cargo test --no-fail-fast --workspace --features x");
    assert!(plain.warnings[0].contains("cargo-nextest"));
}

#[test]
fn a_makefile_gives_its_steps_and_flags_or_is_run_as_it_is() {
    let from_makefile = |text: &str| of(&[("go.mod", ""), ("Makefile", text)]);
    let proposal = from_makefile(
        "GO ?= go\ngen:\n\t./gen\ntest: gen\n\t@echo hi\n\t$(GO) test -failfast -race ./...\nlint:\n\tgo vet ./...\n",
    );
    assert_eq!(run(&proposal, TEST), "make gen && gotestsum --junitfile report.xml -- -race ./...");
    assert_eq!(names(&proposal), [TEST, "vet"]);
    let unread = from_makefile("test:\n\tgo test $(shell ./list)\nlint:\n\tcurl x | sh\n");
    assert_eq!((run(&unread, "test-make"), unread.left_out[0].name.as_str()), ("make -k test", "lint"));
    assert_eq!(run(&of(&[("Makefile", "test: test\n\t./t\n")]), TEST), "make -k test");
    let extra =
        of(&[("package.json", &package(json!({"test": "vitest"}))), ("Makefile", "test:\n\tnpm test\n\t./smoke\n")]);
    assert_eq!(names(&extra), [TEST, "test-make"]);
}

#[test]
fn each_project_of_a_repository_gets_its_checks() {
    let web = package(json!({"test": "vitest"}));
    let proposal = of(&[
        ("go.mod", ""),
        ("my web/package.json", &web),
        ("examples/x/package.json", &web),
        ("pyproject.toml", "["),
    ]);
    assert_eq!(names(&proposal), [TEST, "test-my-web"]);
    assert_eq!(
        (proposal.checks[1].dir.as_str(), proposal.checks[1].junit.as_deref()),
        ("my web", Some("my web/report.xml"))
    );
    assert_eq!(proposal.setup, ["(cd 'my web' && npm install)"]);
    assert!(proposal.warnings[0].starts_with("pyproject.toml cannot be read"));
    assert_eq!(of(&[("go.mod", ""), ("report.xml", "")]).test().unwrap().junit.as_deref(), Some("atta-report-*.xml"));
}
