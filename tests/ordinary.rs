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
    world.configure(&format!("[checks]\ntest = '(python3 ordinary.py {terminal}; {java}) > \"{}\"'", broken.display()));
    // A shell starts its background jobs with interrupts ignored.
    let doctor = world.command("sh", &["-c", "trap '' INT; exec \"$0\" doctor", env!("CARGO_BIN_EXE_atta")]).output();
    let said = Said::from(doctor.unwrap());
    assert_eq!(world.read("agent/broken"), "another's terminal\n", "{}", said.out);
    assert_has(said.out, "a command may open only its own terminals");
}
