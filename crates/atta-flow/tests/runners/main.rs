//! Runs real test runners on the small projects in `projects/`, and checks what atta reads from their results.
//!
//! In a project, `== file PATH` starts a file and `== run COMMAND` starts a command. The lines under a command are the
//! expected result: the cases of `report.xml` sorted by name, why it stopped early, and why its tests did not load.

#![allow(clippy::disallowed_methods, reason = "these tests read what real programs write to files")]

mod samples;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use atta_flow::runner::{Settings, load_failure, read_report_with, stopped_early};
use atta_testbed::{have, tools};

/// These folders under `.tools/runners` contain programs.
const PROGRAMS: [&str; 5] =
    ["python/bin", "npm/node_modules/.bin", "npm/node_modules/bats/bin", "conda/bin", "debian/usr/bin"];

fn shell(command: &str, folder: &Path) -> Command {
    let runners = tools().join("runners");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = PROGRAMS.iter().map(|programs| runners.join(programs)).chain(std::env::split_paths(&path));
    let repository = runners.join("debian/usr/share/maven-repo");
    let kept = ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "JAVA_HOME"];
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(folder).stdin(Stdio::null());
    shell.env_clear().envs(kept.iter().filter_map(|key| Some((key, std::env::var_os(key)?))));
    shell.env("PATH", std::env::join_paths(path).unwrap()).env("RUNNERS", &runners).env("LC_ALL", "C.UTF-8");
    shell.env("TMPDIR", folder.with_file_name("tmp")).env("npm_config_update_notifier", "false");
    // Go's standard library takes seconds to compile, so its cache is kept between tests.
    shell.env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go"));
    shell.envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")]);
    shell.env("MAVEN_OPTS", format!("-XX:TieredStopAtLevel=1 -Dmaven.repo.local={}", repository.display()));
    shell
}

/// Runs the command. Returns what atta reads from its results, and its output.
fn observe(command: &str, folder: &Path) -> (String, String) {
    let ended = shell(command, folder).output().unwrap();
    let output = String::from_utf8_lossy(&ended.stdout).into_owned();
    let text = |path: &str| fs::read_to_string(folder.join(path)).ok();
    let report = folder.join("report.xml");
    let mut cases = fs::read(&report).map_or(Vec::new(), |xml| {
        fs::remove_file(&report).unwrap();
        read_report_with(std::io::Cursor::new(&xml), &[folder.to_str().unwrap()], &text).unwrap()
    });
    let settings = Settings::read(command, &text);
    let stopped = stopped_early(command, &settings, ended.status.code().unwrap(), &output, &cases);
    cases.sort();
    let lines = (cases.iter().map(|(name, outcome)| format!("{:9}{name}\n", format!("{outcome:?}"))))
        .chain([format!("stopped: {}\n", stopped.as_deref().unwrap_or("no"))])
        .chain([format!("load failure: {:?}\n", load_failure(&output))]);
    (lines.collect(), output)
}

/// `needs` lists programs on the PATH, or paths under `.tools/runners`.
fn check(project: &str, needs: &[&str]) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().canonicalize().unwrap().join("project");
    fs::create_dir_all(folder.join("node_modules")).unwrap();
    fs::create_dir(folder.with_file_name("tmp")).unwrap();
    let runners = tools().join("runners");
    let on_path = |program: &str| shell(&format!("command -v {program}"), &folder).output().unwrap().status.success();
    if !needs
        .iter()
        .all(|need| have(need, if need.contains('/') { runners.join(need).exists() } else { on_path(need) }))
    {
        return;
    }
    for package in ["vitest", "jest-junit", "mocha-junit-reporter"] {
        let package = Path::new("node_modules").join(package);
        std::os::unix::fs::symlink(runners.join("npm").join(&package), folder.join(&package)).unwrap();
    }
    let text = fs::read_to_string(format!("{}/tests/runners/projects/{project}.txt", env!("CARGO_MANIFEST_DIR")));
    let mut wrong = String::new();
    for section in format!("\n{}", text.unwrap().trim_end()).split("\n== ").skip(1) {
        let section = format!("{section}\n");
        let (head, body) = section.split_once('\n').unwrap();
        match head.split_once(' ').unwrap() {
            ("file", path) => {
                fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
                fs::write(folder.join(path), body).unwrap();
            }
            ("run", command) => {
                let (read, output) = observe(command, &folder);
                if read != body {
                    wrong += &format!("== run {command}\n{read}== expected\n{body}== output\n{output}\n");
                }
            }
            _ => panic!("`{head}` is neither a file nor a run"),
        }
    }
    assert!(wrong.is_empty(), "in {project}.txt, these runs were read differently:\n{wrong}");
}

macro_rules! projects {
    ($($project:ident needs $needs:expr;)*) => {$(
        #[test]
        fn $project() {
            check(stringify!($project), &$needs);
        }
    )*};
}

projects! {
    pytest needs ["python/pinned"];
    vitest needs ["npm/pinned", "conda/pinned"];
    jest needs ["npm/pinned", "conda/pinned"];
    mocha needs ["npm/pinned", "conda/pinned"];
    node needs ["conda/pinned", "node-20/pinned"];
    bats needs ["npm/pinned", "bash"];
    nextest needs ["conda/pinned"];
    gotestsum needs ["conda/pinned", "debian/pinned"];
    maven needs ["debian/pinned", "mvn", "javac"];
    launchers needs ["npm/pinned", "conda/pinned", "make"];
}
