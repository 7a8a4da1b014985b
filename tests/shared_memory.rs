//! Each step has its own `/dev/shm`, System V objects and message queues, and nothing in them outlives it.
#![cfg(target_os = "linux")]

use crate::support::{World, id, kill, until};

const ALL: &str = "found: file folder shm_open sem_open mq_open shm sem msg\n";
const NONE: &str = "found:\n";

/// The objects that the script makes under one random name.
struct Objects<'a> {
    world: &'a World,
    name: String,
}

impl<'a> Objects<'a> {
    fn new(world: &'a World, owner: &str) -> Self {
        world.put("agent/shared_memory.py", include_str!("support/shared_memory.py"));
        let random = world.path("").file_name().unwrap().to_string_lossy().replace(' ', "-");
        Self { world, name: format!("{random}-{owner}") }
    }

    fn command(&self, action: &str) -> String {
        format!(r#"python3 "{}" {action} {}"#, self.world.path("agent/shared_memory.py").display(), self.name)
    }

    /// Returns the command that adds the script's output to a file in the agent's folder.
    fn record(&self, action: &str, file: &str) -> String {
        format!(r#"{} >> "{}" 2>&1"#, self.command(action), self.world.path("agent").join(file).display())
    }

    /// Returns true if anything is left of the objects, given what `leave` printed.
    fn has_remains(&self, printed: &str) -> bool {
        let is_listed = |(kind, id): (&str, &str)| {
            let table = std::fs::read_to_string(format!("/proc/sysvipc/{kind}")).unwrap();
            table.lines().any(|row| row.split_whitespace().nth(1) == Some(id))
        };
        let mut names = std::fs::read_dir("/dev/shm").unwrap().flatten().map(|entry| entry.file_name());
        names.any(|name| name.to_string_lossy().contains(&self.name))
            || printed.split_whitespace().map(|object| object.split_once(':').unwrap()).any(is_listed)
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        let _ = self.world.command("sh", &["-c", &self.command("spoil")]).output();
    }
}

#[test]
fn a_check_shares_memory_with_its_services_but_not_with_the_user_another_step_or_a_later_try() {
    let world = World::new("").alone();
    let [users, agents, own] = ["user", "agent", "check"].map(|owner| Objects::new(&world, owner));
    world.sh(&users.command("leave"));
    let script = [agents.record("leave", "agents-ids"), "hold agent".into(), agents.record("find", "agents")];
    world.script("artist", &format!("{}; plain", script.join("; ")));
    let run = world.start();
    world.held("agent");

    let others =
        [&users, &agents].map(|other| format!("{}; {}", other.record("find", "others"), other.command("spoil")));
    let test = format!("{}; {}; {}; exit 1", own.record("find", "own"), own.record("use", "broken"), others.join("; "));
    let service =
        format!(r#"{}; {}; touch "$TMPDIR/ready""#, own.record("find", "earlier"), own.record("leave", "ids"));
    world.configure(&format!(
        "[checks.named.own]\nrun = '{test}'\nservices = ['db']\n\
         [checks.service.db]\nrun = '{service}'\nready = 'test -e \"$TMPDIR/ready\"'"
    ));
    let doctor = world.atta(&["doctor"]).out;
    let read = |file: &str| world.read(&format!("agent/{file}"));
    assert_eq!((read("broken"), read("own")), (String::new(), ALL.repeat(2)), "{doctor}");
    assert_eq!((read("earlier"), read("others")), (NONE.repeat(2), NONE.repeat(4)));
    assert!(!own.has_remains(&read("ids")) && agents.has_remains(&read("agents-ids")));
    assert_eq!(world.sh(&users.command("find")).trim(), ALL.trim());

    world.release("agent");
    world.json(&["wait", id(&run)], 0);
    assert!(read("agents") == ALL && !agents.has_remains(&read("agents-ids")), "{}", read("agents"));
}

#[test]
fn nothing_is_left_when_the_worker_is_killed() {
    let world = World::new("").alone();
    let objects = Objects::new(&world, "agent");
    world.script("artist", &format!("{}; hold agent", objects.record("leave", "ids")));
    world.start();
    world.held("agent");
    let ids = world.read("agent/ids");
    assert!(objects.has_remains(&ids));
    kill(&world.json(&["status"], 0)["workers"][0]["pid"]);
    until("the objects are gone", || !objects.has_remains(&ids));
}
