//! The real package managers install a branch's new dependency from a private registry, and then build and test.

use atta_testbed::tools;
use serde_json::json;

use super::registry::{Place, Registry, SECRET};
use crate::support::{World, assert_has, have, step};

struct Tool {
    name: &'static str,
    /// A folder of `.tools/runners`, and programs on the `PATH`.
    needs: (&'static str, &'static [&'static str]),
    /// A name is a file in the user's home, or `$VARIABLE`.
    settings: &'static [(&'static str, &'static str)],
    project: &'static [(&'static str, &'static str)],
    install: &'static str,
    test: &'static str,
}

const NPM: Tool = Tool {
    name: "npm",
    needs: ("conda", &[]),
    settings: &[(".npmrc", "\u{feff}registry = ADDRESS/npm/\r\n\r\n//HOST/npm/:_authToken=SECRET\r\n")],
    project: &[(
        "package.json",
        r#"{"name": "shop", "version": "1.0.0", "dependencies": {"greet": "1.0.0"},
            "scripts": {"test": "node -e \"assert.equal(require('greet'), 'hello')\""}}"#,
    )],
    install: "npm install",
    test: "npm test",
};
const PNPM: Tool = Tool { name: "pnpm", needs: ("npm", &[]), install: "pnpm install", test: "pnpm test", ..NPM };
const YARN: Tool = Tool { name: "yarn", needs: ("yarn", &[]), install: "yarn install", test: "yarn test", ..NPM };
const YARN_BERRY: Tool = Tool {
    name: "berry",
    needs: ("yarn-berry", &[]),
    settings: &[(".yarnrc.yml", "npmRegistryServer: ADDRESS/npm\nnpmAuthToken: SECRET\nenableTelemetry: false\n")],
    install: "touch yarn.lock && node RUNNERS/yarn-berry/node_modules/.bin/yarn install --no-immutable",
    test: "node RUNNERS/yarn-berry/node_modules/.bin/yarn test",
    ..NPM
};

const PIP: Tool = Tool {
    name: "pip",
    needs: ("python", &[]),
    settings: &[("$PIP_INDEX_URL", "LOGIN/pypi/simple")],
    project: &[("requirements.txt", "greet==1.0\n")],
    install: "python -m pip install --disable-pip-version-check --target deps -r requirements.txt",
    test: "PYTHONPATH=deps python -c 'import greet; assert greet.WORD'",
};
const UV: Tool = Tool {
    name: "uv",
    needs: ("uv", &[]),
    settings: &[(".config/uv/uv.toml", "[[index]]\nurl = 'ADDRESS/SECRET/pypi/simple'\ndefault = true\n")],
    project: &[("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['greet']\n")],
    install: "uv sync",
    test: "uv run python -c 'import greet; assert greet.WORD'",
};

const CARGO: Tool = Tool {
    name: "cargo",
    needs: ("python", &["cargo"]),
    settings: &[
        (
            ".cargo/config.toml",
            "[registries.corp]\nindex = 'sparse+ADDRESS/cargo/'\ncredential-provider = 'cargo:token'",
        ),
        (".cargo/credentials.toml", "[registries.corp]\ntoken = 'SECRET'"),
    ],
    project: &[
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\ngreet = { version = '1', registry = 'corp' }",
        ),
        ("src/lib.rs", "#[test] fn greets() { assert_eq!(greet::WORD, \"hello\") }"),
    ],
    install: "cargo fetch",
    test: "cargo test --lib",
};

const GO: Tool = Tool {
    name: "go",
    needs: ("conda", &[]),
    settings: &[("$GOPROXY", "LOGIN/go"), (".config/go/env", "GOSUMDB=off\nGOFLAGS=-mod=mod\nCGO_ENABLED=0\n")],
    project: &[
        ("go.mod", "module shop\n\ngo 1.21\n\nrequire shop.test/greet v1.0.0\n"),
        ("main.go", "package main\nimport \"shop.test/greet\"\nfunc main() { println(greet.Word) }\n"),
        (
            "main_test.go",
            "package main\nimport (\"testing\"; \"shop.test/greet\")\nfunc TestWord(t *testing.T) { if greet.Word != \"hello\" { t.Fail() } }\n",
        ),
    ],
    install: "go mod download shop.test/greet",
    test: "GOCACHE='KEPT' go test -vet=off .",
};

const MAVEN: Tool = Tool {
    name: "maven",
    needs: ("debian", &["mvn", "javac"]),
    settings: &[(
        ".m2/settings.xml",
        "<?xml version='1.0' encoding='UTF-8'?><settings>
         <servers><server><id>corp</id><username>me</username><password>SECRET</password></server></servers>
         <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>ADDRESS/maven</url></mirror></mirrors></settings>",
    )],
    project: &[
        (
            "pom.xml",
            "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
             <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
             <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
             <build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
             <plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin></plugins></build></project>",
        ),
        (
            "src/test/java/HomeTest.java",
            r#"public class HomeTest { @org.junit.Test public void isPrivate() {
                org.junit.Assert.assertEquals(System.getenv("HOME"), System.getProperty("user.home"));
                org.junit.Assert.assertEquals(System.getenv("HOME") + "/.gradle", System.getenv("GRADLE_USER_HOME"));
            } }"#,
        ),
    ],
    install: "true",
    test: "MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B -q compiler:testCompile surefire:test -DfailIfNoTests && ls ~/.m2/repository/junit",
};

fn is_there(tool: &Tool) -> bool {
    let (folder, programs) = tool.needs;
    have(folder, tools().join("runners").join(folder).join("pinned").exists())
        && programs.iter().all(|program| have(program, which::which(program).is_ok()))
}

/// The base uses no registry. The agent adds a project for each tool, looks for the login, and then runs `more`.
fn install(place: Place, wanted: &[Tool], more: &str) -> Option<(World, Registry)> {
    wanted.iter().all(is_there).then_some(())?;
    let mut world = World::new("").checked();
    let (registry, runners) = (Registry::start(&mut world, place), tools().join("runners").canonicalize().unwrap());
    // Go's standard library takes seconds to compile, so its cache is kept between tests.
    let cache = format!("{}/go", env!("CARGO_TARGET_TMPDIR"));
    let (mut setup, mut test) = (String::from("set -e\n"), String::from("set -e\n"));
    for tool in wanted {
        for (name, text) in tool.settings {
            match name.strip_prefix('$') {
                Some(variable) => world.set(variable, registry.fill(text)),
                None => world.put(&format!("home/{name}"), registry.fill(text)),
            }
        }
        tool.project.iter().for_each(|(name, text)| world.put(&format!("agent/new/{}/{name}", tool.name), text));
        for (script, command) in [(&mut setup, tool.install), (&mut test, tool.test)] {
            let command = command.replace("RUNNERS", runners.to_str().unwrap()).replace("KEPT", &cache);
            *script += &format!("test ! -d {0} || (cd {0} && {command})\n", tool.name);
        }
    }
    let more_of_the_sandbox = format!("read = ['{}']\nwrite = ['{cache}', ", runners.join("yarn-berry").display());
    world.configure(&format!("[checks]\nsetup = {setup:?}\ntest = {test:?}\nretries = 0\n[limits]\nreview_rounds = 1"));
    world.put("shop/atta.toml", world.read("shop/atta.toml").replace("write = [", &more_of_the_sandbox));
    world.put("shop/old/yarn.lock", "");
    world.commit("Use Yarn");
    let look = r#"env > "$here/seen"; grep -rs '' ~ "$here/../home/".[a-km-z]* >> "$here/seen" || true"#;
    world.script("artist", &format!("{look}\ncp -R \"$here\"/new/* .\n{more}\nsay done"));

    let run = world.atta(&["--json", "run", "../task.md"]).json();
    let logs = || world.atta(&["logs", crate::support::id(&run)]).out;
    assert_eq!((&run["state"], &step(&run, "checks")["verdict"]), (&json!("done"), &json!("pass")), "{}", logs());
    assert!(!world.read("agent/seen").contains(SECRET) && !logs().contains(SECRET));
    assert_has(world.read("agent/seen"), registry.address.split_once("://").unwrap().1);
    assert!(!registry.paths().is_empty() && registry.paths().iter().all(|line| !line.starts_with('P')));
    Some((world, registry))
}

#[test]
fn npm_and_pnpm_install_and_nothing_can_be_published() {
    // The registry would accept this token.
    let publish = format!(r#"cd npm; ! npm publish --//registry.test/npm/:_authToken={SECRET} 2> "$here/published""#);
    let Some((world, _)) = install(Place::Remote, &[NPM, PNPM], &publish) else { return };
    assert_has(world.read("agent/published"), "atta refused registry.test: only downloads are allowed");
}

#[test]
fn both_yarns_install() {
    install(Place::Remote, &[YARN, YARN_BERRY], "");
}

#[test]
fn pip_and_uv_install_from_an_index_whose_files_are_on_another_host() {
    let other = r#"curl -s https://files.test/public/other-1.0-py3-none-any.whl > "$here/other""#;
    let Some((world, _)) = install(Place::Remote, &[PIP, UV], other) else { return };
    assert_has(world.read("agent/other"), "atta refused files.test");
}

#[test]
fn cargo_installs() {
    install(Place::Remote, &[CARGO], "");
}

#[test]
fn go_installs() {
    install(Place::Remote, &[GO], "");
}

#[test]
fn maven_installs_into_the_private_home() {
    install(Place::Remote, &[MAVEN], "");
}

#[test]
fn a_registry_on_loopback_works_too() {
    install(Place::Loopback, &[NPM, UV, CARGO], "");
}
