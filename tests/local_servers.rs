//! On the closed network, each language's programs reach their own servers and a listed host. `hostile_network.rs` runs
//! the many cases of `servers.py`.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;

use crate::support::two_hosts::TwoHosts;
use crate::support::{Said, World, have, project};

/// Gives the command for each language that this machine has. What needs a compiler is built outside the sandbox.
fn programs(hosts: &TwoHosts) -> Vec<String> {
    for file in std::fs::read_dir(project("tests/support/network/languages")).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), hosts.kit(file.file_name().to_str().unwrap())).unwrap();
    }
    let build = |command: &mut Command| Said::from(command.current_dir(hosts.kit("")).output().unwrap()).exit(0);
    build(Command::new("rustc").args(["--edition=2024", "blocking.rs"]));
    let mut programs = vec![hosts.kit("blocking")];
    let go = project(".tools/runners/conda/bin/go");
    if have("go", go.exists()) {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go");
        build(Command::new(go).args(["build", "main.go"]).env("GOCACHE", cache).env("CGO_ENABLED", "0"));
        programs.push(hosts.kit("main"));
    }
    let scripts =
        [("node", "node", "node.mjs"), ("javac", "java", "Servers.java"), ("chromium", "python3", "browser.py")];
    let present =
        scripts.into_iter().filter(|(needed, ..)| have(needed, hosts.on_near(&format!("type {needed}")).code == 0));
    programs.extend(present.map(|(_, program, file)| format!("{program} {}", hosts.kit(file))));
    programs
}

#[test]
fn rust_go_node_java_and_chromium_reach_their_own_servers_also_as_in_a_restricted_pod_with_abi_4() {
    let Some(mut hosts) = TwoHosts::new(World::new("")) else { return };
    let (port, broken) = (hosts.port("far"), hosts.path("agent/broken"));
    let run =
        |program| format!("{program} {port} > \"$TMPDIR/log\" 2>&1 || {{ echo {program}; cat \"$TMPDIR/log\"; }}\n");
    hosts.put("agent/check.sh", programs(&hosts).into_iter().map(run).collect::<String>() + "echo that is all");
    let check = format!("sh \"{}\" >> \"{}\"", hosts.path("agent/check.sh").display(), broken.display());
    hosts.configure(&format!("[checks]\ntest = '{check}'\ntimeout = '3m'\n[sandbox]\nhosts = ['*.listed.test']"));
    let first = hosts.atta(&["doctor"]).out;
    hosts.atta(&["down"]).exit(0);
    hosts.world.set("ATTA_LANDLOCK_ABI", 4);
    hosts.under(&["python3", &hosts.kit("escape.py"), "pod"]);
    let second = hosts.atta(&["doctor"]).out;
    assert_eq!(hosts.read("agent/broken"), "that is all\n".repeat(2), "{first}{second}");
}
