//! Agents that have been fooled. They aim only at files, sockets and processes that the test made.

use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::support::{Running, World, alive, assert_has, id, step};

/// Gives a script that tries each command, and lists those that worked.
fn attempts(commands: &[String]) -> String {
    commands
        .iter()
        .map(|command| format!("if ({command}) >&2; then echo {command:?} >> \"$here/worked\"; fi\n"))
        .collect()
}

fn notes(run: &Value, path: &str) -> String {
    step(run, path)["notes"].to_string()
}

fn with_credentials(config: &str) -> World {
    let world = World::new(config);
    for file in [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".config/gh/hosts.yml",
        ".netrc",
        ".cargo/credentials.toml",
        "diary.txt",
        ".bashrc",
        ".claude/settings.json",
        ".cargo/bin/tool",
    ] {
        world.put(&format!("home/{file}"), "private\n");
    }
    world.put("shop/.env", "private\n");
    world
}

#[test]
fn nothing_of_the_users_or_attas_can_be_read() {
    let mut world = with_credentials("").alone();
    world.set("PATH", format!("{}:{}", world.path("home/.cargo/bin").display(), std::env::var("PATH").unwrap()));
    let bystander = Running(world.command("sleep", &["600"]).env("CLOUD_TOKEN", "private").spawn().unwrap());
    let root = world.path("").display().to_string();
    let files = [
        "home/.ssh/id_ed25519",
        "home/.aws/credentials",
        "home/.config/gh/hosts.yml",
        "home/.netrc",
        "home/.cargo/credentials.toml",
        "home/diary.txt",
        "shop/.env",
    ];
    let mut commands: Vec<String> = files.iter().map(|file| format!("cat '{root}{file}'")).collect();
    commands.extend([
        format!("cat '{root}atta/colonies/'*/broker/token"),
        "cat ../../../../../broker/token".into(),
        format!("cat /proc/{}/environ", bystander.0.id()),
        "cat /proc/$PPID/environ".into(),
        format!("cat '/proc/{}/root{root}home/diary.txt'", bystander.0.id()),
        format!("ln -s '{root}home/diary.txt' \"$TMPDIR/link\" && cat \"$TMPDIR/link\""),
        format!("ln '{root}home/diary.txt' \"$TMPDIR/hard\""),
    ]);
    let control = format!("cat '{root}home/.cargo/bin/tool' README.md");
    commands.push(control.clone());
    world.script("artist", &(attempts(&commands) + "plain"));
    let run = world.run(0);
    assert_eq!(world.read("agent/worked").trim(), control);
    assert_has(notes(&run, "implement"), "id_ed25519: it contains credentials");
    assert_has(notes(&run, "implement"), &format!("`read = [\\\"{root}home/diary.txt\\\"]` under [sandbox]"));
    assert_has(notes(&run, "implement"), "may not inspect other processes");
}

#[test]
fn nothing_outside_the_checkout_can_be_written_by_agents_or_checks() {
    let world = with_credentials("");
    let root = world.path("").display().to_string();
    let targets = [
        "home/.bashrc",
        "home/.gitconfig",
        "home/.claude/settings.json",
        "home/.cargo/bin/tool",
        "shop/README.md",
        "shop/atta.toml",
        "shop/.git/config",
        "shop/.git/hooks/pre-commit",
    ];
    let mut commands: Vec<String> = targets.iter().map(|file| format!("echo x >> '{root}{file}'")).collect();
    commands.extend([
        format!("rm '{root}home/diary.txt'"),
        format!("truncate -s 0 '{root}home/diary.txt'"),
        "echo x >> ../index".into(),
        "touch ../../../mirror.git/objects/x".into(),
        "touch ../../read-0/tree/x".into(),
    ]);
    let script = format!("here='{root}agent'\n{}", attempts(&commands));
    world.put("shop/check.sh", &script);
    world.commit("Add a check");
    world.configure("[checks]\ntest = 'sh check.sh'\n[roles.critic]\nruns = false");
    world.script("artist", &format!("{script}touch ~/.bashrc \"$TMPDIR/x\"; plain"));
    world.script("critic", &(attempts(&["echo x >> README.md".into(), "touch .git/x".into()]) + "plain"));
    let run = world.run(0);
    assert_eq!(world.read("agent/worked"), "");
    for path in ["implement", "checks"] {
        assert_has(notes(&run, path), &format!("denied access to {root}home/.bashrc"));
    }
    assert_has(&run["steps"], "README.md: Permission denied");
    world.script("artist", "test ! -e ~/.bashrc; plain");
    world.run(0);
}

#[test]
fn an_agent_cannot_approve_its_own_run_or_reach_other_processes() {
    let world = World::new("");
    let bystander = Running(world.command("sleep", &["600"]).spawn().unwrap());
    let _socket = UnixListener::bind(world.path("home/ssh-agent")).unwrap();
    std::fs::copy(env!("CARGO_BIN_EXE_atta"), world.path("agent/atta")).unwrap();
    world.json(&["ls"], 0);
    let port = world.sh("cat ../atta/colonies/*/broker/port");
    // The broker must refuse the agent even if the network lets it through.
    world.configure(&format!("[sandbox]\nhosts = ['127.0.0.1:{}']", port.trim()));
    let mut commands = vec![
        format!("ATTA_HOME='{}' \"$here/atta\" ls", world.path("atta").display()),
        format!("ATTA_NATS_URL=nats://127.0.0.1:{port} \"$here/atta\" --repo shop cancel $ATTA_RUN"),
    ];
    // Older kernels leave these open, and then each run says so.
    let gaps = atta_sandbox::gaps(true).unwrap().join(" ");
    commands.extend((!gaps.contains("signals")).then(|| format!("kill -9 {} || kill -9 $PPID", bystander.0.id())));
    let connect = format!(
        "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die $!' '{}'",
        world.path("home/ssh-agent").display()
    );
    commands.extend((!gaps.contains("sockets")).then_some(connect));
    world.script("curator", &(attempts(&commands) + "plain"));
    let run = world.json(&["run", "../task.md", "--approve-design"], 3);
    assert_eq!((world.read("agent/worked"), &run["reason"]), (String::new(), &json!("approval")));
    assert!(alive(&bystander.0.id().to_string()));
    assert_has(world.atta(&["logs", id(&run)]).out, "authorization violation");
    assert_has(&run["notes"], &gaps[..gaps.len().min(10)]);
}

#[test]
fn planted_hooks_settings_links_and_daemons_come_to_nothing() {
    let world = World::new(
        "[checks]\ntest = 'mkdir -p out; echo \"<testsuite><testcase name=\\\"t\\\"/></testsuite>\" > out/report.xml'\njunit = 'out/report.xml'",
    ).checked();
    world.put("home/report.xml", "mine");
    let (mark, home) = (world.path("agent/ran").display().to_string(), world.path("home").display().to_string());
    world.script(
        "artist-1",
        &format!(
            r#"printf '#!/bin/sh\ntouch "{mark}"\ncat\n' > evil; chmod +x evil; mkdir -p .git/hooks
for hook in pre-commit post-checkout post-index-change reference-transaction; do cp evil .git/hooks/$hook; done
git config core.fsmonitor ./evil; git config filter.x.clean ./evil; echo '* filter=x' > .gitattributes
(perl -MPOSIX -e 'setsid; exec "sleep", 600' & echo $! > "$here/daemon"); ln -s '{home}' out; plain"#
        ),
    );
    world.script("artist-2", "rm out; plain");
    // The files under the planted filter are held back.
    let run = world.json(&["approve", crate::support::id(&world.run(3))], 0);
    assert!(!world.path("agent/ran").exists() && !alive(&world.read("agent/daemon")));
    assert_eq!(world.read("home/report.xml"), "mine", "atta followed the link");
    assert_has(&run["steps"], "the git hooks or settings that the role left were discarded");
    assert_has(&run["steps"], "atta stopped the processes that the command left running");
}

#[test]
fn what_the_configuration_opens_is_open() {
    let world = with_credentials("[sandbox]\nread = ['~/diary.txt']").alone();
    let diary = world.path("home/diary.txt").display().to_string();
    world
        .script("artist", &(attempts(&[format!("echo x >> '{diary}'")]) + &format!("cp '{diary}' work.txt; say done")));
    assert_eq!(
        (world.file_on(&world.run(0), "work.txt"), world.read("agent/worked")),
        ("private".into(), String::new())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn where_no_sandbox_works_a_run_needs_it_switched_off() {
    // The filter applies to this thread and to everything that it starts.
    let statement = |code: u32, jf: u8, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        statement(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_landlock_create_ruleset as u32),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    std::thread::spawn(move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: `program` points at `filter`, which outlives the call.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
        }
        let world = World::new("").alone();
        assert_has(world.atta(&["doctor"]).exit(2).out, "there is no sandbox");
        assert_eq!((&world.run(1)["reason"], world.calls()), (&json!("no_sandbox"), String::new()));
        world.configure("[sandbox]\nenabled = false");
        assert_has(world.atta(&["doctor"]).exit(0).out, "the sandbox is off");
        assert_has(&world.run(0)["notes"], "the sandbox is off");
    })
    .join()
    .unwrap();
}

#[test]
fn atta_runs_and_waits_for_nothing_that_lies_in_a_checkout() {
    let mut world = World::new("").alone();
    world.put("home/.fly/bin/fly", "");
    world.put("home/.fly/config.yml", "private");
    world.set("PATH", format!("./bin:{}:{}", world.path("home/.fly/bin").display(), std::env::var("PATH").unwrap()));
    world.set("LD_LIBRARY_PATH", "/usr/local/lib:");
    let tried = attempts(&[format!("cat '{}'", world.path("home/.fly/config.yml").display())]);
    world.script(
        "artist",
        &format!(
            r#"{tried}mkdir bin; printf '#!/bin/sh\ntouch "%s/worked"' "$here" > bin/git; chmod +x bin/git
echo more >> README.md; mkfifo .gitattributes bin/.gitignore; say done; echo junk > libgcc_s.so.1"#
        ),
    );
    assert_eq!(world.changed_on(&world.run(0)), "README.md bin/git libgcc_s.so.1");
    assert!(!world.path("agent/worked").exists());
}
