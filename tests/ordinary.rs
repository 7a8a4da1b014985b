//! What ordinary tests use works in the sandbox.
#![cfg(target_os = "linux")]

use std::os::fd::AsRawFd;

use crate::support::{Said, World, assert_has, have, project};

const JAVA: &str = r#"class Files { public static void main(String[] none) throws Exception {
    java.io.File.createTempFile("test", "");
    new java.io.File(System.getProperty("user.home"), ".m2").createNewFile();
    if (!System.getProperty("user.home").equals(System.getenv("HOME"))) System.exit(1);
}}"#;

#[test]
fn terminals_sockets_signals_and_java_work_but_the_users_terminal_stays_closed() {
    let mut world = World::new("");
    let (users, mut number) = (std::fs::File::open("/dev/ptmx").unwrap(), 0u32);
    // SAFETY: the descriptor is open, and the request writes one number.
    unsafe {
        assert_eq!(libc::unlockpt(users.as_raw_fd()), 0);
        assert_eq!(libc::ioctl(users.as_raw_fd(), libc::TIOCGPTN, &mut number), 0);
    }
    let terminal = format!("/dev/pts/{number}");
    let long = "long".repeat(20);
    world.put(&format!("{long}/file"), "");
    world.set("TMPDIR", world.path(&long).display());
    world.put("shop/ordinary.py", include_str!("support/ordinary.py"));
    world.put("shop/Files.java", JAVA);
    world.commit("Add the tests");
    let (python, broken) = (project(".tools/python/bin"), world.path("agent/broken"));
    world.set("PATH", format!("{}:{}", python.display(), std::env::var("PATH").unwrap()));
    let java = if have("java", which::which("javac").is_ok()) { "java Files.java || echo Java" } else { "" };
    world.put(".cargo/config.toml", "[build]\njobs = 1\n");
    world.put(".yarnrc.yml", "npmAuthToken: made-up\n");
    let arguments = format!("{terminal} \"{}\"", world.path("").display());
    world
        .configure(&format!("[checks]\ntest = '(python3 ordinary.py {arguments}; {java}) > \"{}\"'", broken.display()));
    // A shell starts its background jobs with interrupts ignored.
    let doctor = world.command("sh", &["-c", "trap '' INT; exec \"$0\" doctor", env!("CARGO_BIN_EXE_atta")]).output();
    let said = Said::from(doctor.unwrap());
    assert_eq!(world.read("agent/broken"), "a token above the project\nanother's terminal\n", "{}", said.out);
    assert_has(said.out, "a command may open only its own terminals");
}

/// Each script runs with its output captured, in a folder that the sandbox closes.
const QUIET: &str = r#"import subprocess, sys, pytest

def quietly(script):
    start = f"import os, socket; os.chdir('CLOSED'); {script}"
    return subprocess.run([sys.executable, "-Ic", start], capture_output=True).returncode

def test_what_fails_anyway_or_is_only_a_probe():
    assert quietly("os.openpty(); open('/dev/stderr', 'w')") == 0
    for script in ["os.mkdir('file')", "open('absent/x', 'w')", "open('absent', 'r+')", "os.remove('absent')",
                   "os.mkdir('hsperfdata_me')", "open('_tmp_1_ab', 'w')", "os.mkdir('tools/__pycache__')",
                   "open('absent')", "open('.editorconfig')", "os.listdir('.')"]:
        assert quietly(script) == 1

@pytest.mark.parametrize("script", [
    "open('CLOSED/file/x', 'w')", "os.mkdir('x', dir_fd=os.open('folder', os.O_PATH))",
    "socket.socket(socket.AF_UNIX).bind('socket/x')", "os.symlink('y', 'link/x')",
    "open('data/x')", "os.execv('program/x', ['x'])",
])
def test_denied(script):
    assert quietly(script) == 0
"#;

#[test]
fn a_denied_read_or_write_that_nothing_prints_is_not_excused_as_a_known_failure() {
    let (mut world, closed) = (World::new(""), tempfile::tempdir_in("/tmp").unwrap());
    let (kinds, place) = (["file", "folder", "socket", "link"], closed.path().display().to_string());
    let read = ["data", "program"];
    kinds.iter().chain(&read).chain(&["tools"]).for_each(|name| std::fs::create_dir(closed.path().join(name)).unwrap());
    for file in ["data/x", "program/x", ".editorconfig"] {
        std::fs::copy("/bin/true", closed.path().join(file)).unwrap();
    }
    world.put("shop/tests/test_quiet.py", QUIET.replace("CLOSED", &place));
    let Some(checks) = world.python() else { return };
    world.configure(&format!("{}\n[sandbox]\nread = ['{place}/tools']", checks.replace("retries = 0", "")));
    let run = world.json(&["run", "../task.md"], 3);
    assert_eq!((run["reason"].as_str(), world.calls().as_str()), (Some("unproven"), ""));
    let remedy = |kind| {
        let allow = format!(r#"`write = ["{place}/{kind}"]` under [sandbox] would allow it"#);
        format!("the sandbox denied access to {place}/{kind}/x: use $TMPDIR instead, or else {allow}")
    };
    let notes = run["notes"].as_array().unwrap().iter().filter_map(|note| note.as_str());
    let denials = Vec::from_iter(notes.filter(|note| note.starts_with("the sandbox denied")));
    assert_eq!(denials.len(), kinds.len() + read.len(), "{denials:?}");
    kinds.iter().for_each(|kind| assert_has(denials.join("\n"), &remedy(kind)));
    read.iter().for_each(|kind| assert_has(denials.join("\n"), &format!(r#"`read = ["{place}/{kind}/x"]`"#)));
    let doctor = world.atta(&["doctor"]).out;
    assert!(doctor.contains("test_denied") && !doctor.contains("only_a_probe"), "{doctor}");
}
