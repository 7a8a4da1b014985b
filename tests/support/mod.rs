//! A repository, an atta home and a scripted agent in a folder of their own.

mod broker;
pub mod clis;
pub mod flows;
pub mod forge;
pub mod hosted;
pub mod model;
pub mod prometheus;
pub mod proxy;
pub mod serve;
pub mod team;
#[cfg(target_os = "linux")]
pub mod two_hosts;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use atta_testbed::have;
use serde_json::Value;

pub const TASK: &str =
    "# Add the work file\n\n## Goal\nThere is a work file.\n\n## Acceptance criteria\n- [ ] work.txt exists\n";

/// One grey pixel.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0:~\x9bU\
    \0\0\0\nIDATx\x9cch\0\0\0\x82\0\x81w\xcdr\xb6\0\0\0\0IEND\xaeB`\x82";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

pub fn nats_server() -> PathBuf {
    let program = std::env::var_os("ATTA_NATS_SERVER").map_or_else(|| project(".tools/bin/nats-server"), PathBuf::from);
    which::which(program).expect("these tests need nats-server, which `make test` installs")
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if holds() {
            return;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "it never came true that {what}");
        // Polling must not take the processor from the work that it waits for.
        let pause = (asked.elapsed() * 4).max(began.elapsed() / 10);
        std::thread::sleep(pause.clamp(Duration::from_millis(25), Duration::from_millis(700)));
    }
}

pub fn alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    String::from_utf8_lossy(&state).trim().starts_with(|state| state != 'Z')
}

pub fn kill(pid: impl ToString) {
    let pid = rustix::process::Pid::from_raw(pid.to_string().parse().unwrap()).unwrap();
    let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{}", atta_text::tail(&text, 6000));
}

/// A process of the test's own, which ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Said {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Said {
    #[track_caller]
    pub fn exit(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.err, atta_text::tail(&self.out, 6000));
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}", self.out))
    }
}

pub fn id(run: &Value) -> &str {
    run["id"].as_str().unwrap()
}

pub fn branch(run: &Value) -> &str {
    run["branch"].as_str().unwrap()
}

/// Gives the latest round of a step.
pub fn step<'a>(run: &'a Value, path: &str) -> &'a Value {
    run["steps"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|step| step["path"] == path)
        .unwrap_or_else(|| panic!("no {path} in {run}"))
}

pub struct World {
    dir: tempfile::TempDir,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
    /// The command that starts atta.
    pub program: Vec<String>,
}

impl World {
    /// `config` goes before the agent's own table.
    pub fn new(config: &str) -> Self {
        let dir = tempfile::Builder::new().prefix("atta e2e ").tempdir().unwrap();
        let program = vec![env!("CARGO_BIN_EXE_atta").to_owned()];
        let world = Self { repo: dir.path().join("shop"), dir, env: Vec::new(), program };
        world.put("agent/agent.sh", include_str!("agent.sh"));
        world.put("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
        world.put("task.md", TASK);
        world.put("shop/README.md", "A shop.\n");
        world.git(&["init", "-q"]);
        world.commit("Start");
        world.configure(config);
        world
    }

    pub fn configure(&self, config: &str) {
        let agent = self.path("agent");
        // The scripted agent keeps its records in its own folder.
        let sandbox = format!("[sandbox]\nwrite = ['{}']", agent.display());
        let config = if config.contains("[sandbox]") {
            config.replace("[sandbox]", &sandbox)
        } else {
            format!("{config}\n{sandbox}")
        };
        self.put(
            "shop/atta.toml",
            format!("{config}\n[agents.default]\nkind = 'command'\ncommand = ['sh', '{}/agent.sh']\n", agent.display()),
        );
    }

    /// Makes the repository a shell project with one test, for tests that need no real runner. Gives its `[checks]`.
    pub fn shell_project(&self) -> &'static str {
        self.put("shop/shop.sh", "old=1\n");
        self.put("shop/tests/test_old.sh", ". ./shop.sh; test \"$old\" = 1\n");
        self.put("shop/run-tests.sh", include_str!("run-tests.sh"));
        self.commit("Add the shop");
        "[checks]\ntest = 'sh run-tests.sh'\njunit = 'report.xml'\nretries = 0"
    }

    /// Makes the repository a Python project with one test. Gives its `[checks]`, unless pytest is missing.
    pub fn python(&mut self) -> Option<&'static str> {
        let bin = project(".tools/python/bin");
        self.set("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        self.put("shop/shop.py", "old = 1\n");
        self.put("shop/tests/test_old.py", "import shop\n\ndef test_old():\n    assert shop.old == 1\n");
        self.put("shop/pyproject.toml", "[project]\nname = 'shop'\n");
        self.commit("Add the shop");
        have("pytest", bin.join("pytest").exists()).then_some(
            "[checks]\ntest = 'python -m pytest -q --junitxml=report.xml'\njunit = 'report.xml'\nretries = 0",
        )
    }

    /// Adds to atta.toml. Keys before a heading are the default agent's.
    pub fn configure_more(&self, more: &str) {
        self.put("shop/atta.toml", self.read("shop/atta.toml") + more + "\n");
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.to_owned(), value.to_string()));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    /// Sets what the agent does as `role`, or as `role-round`.
    pub fn script(&self, turn: &str, script: &str) {
        self.put(&format!("agent/{turn}.sh"), script);
    }

    /// Makes the agent give this result as `role`, or as `role-round`.
    pub fn reply(&self, turn: &str, result: Value) {
        self.script(turn, &format!("cat <<'END'\n{result}\nEND\n"));
    }

    /// Waits until the agent is in `hold NAME`, and gives its process id.
    pub fn held(&self, name: &str) -> String {
        until("the agent is held", || self.path(&format!("agent/{name}.pid")).exists());
        self.read(&format!("agent/{name}.pid")).trim().to_owned()
    }

    pub fn release(&self, name: &str) {
        self.put(&format!("agent/{name}.go"), "");
    }

    /// Gives each session of the agent as `role-round`. Reviewers that ran in parallel are sorted.
    pub fn calls(&self) -> String {
        let calls = self.read("agent/calls");
        let mut calls: Vec<&str> = calls.lines().collect();
        let reviews = |call: &str| call.starts_with("critic") || call.starts_with("editor");
        calls.chunk_by_mut(|a, b| reviews(a) && reviews(b)).for_each(<[_]>::sort);
        calls.join(" ")
    }

    pub fn input(&self, run: &Value, turn: &str) -> Value {
        serde_json::from_str(&self.read(&format!("agent/input-{}-{turn}.json", id(run)))).unwrap()
    }

    pub fn prompt(&self, run: &Value, turn: &str) -> String {
        self.input(run, turn)["prompt"].as_str().unwrap().to_owned()
    }

    /// The command gets nothing of the developer's environment except where their tools are.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.repo).stdin(Stdio::null()).env_clear();
        command.envs(
            ["PATH", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command
            .env("HOME", self.path("home"))
            .env("ATTA_HOME", self.path("atta"))
            .env("ATTA_NATS_SERVER", nats_server());
        command.envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Said::from(self.command("git", args).output().unwrap()).exit(0).out.trim_end().to_owned()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Said::from(self.command("sh", &["-ec", script]).output().unwrap()).exit(0).out
    }

    /// Commits all files except atta.toml and a shortened relay.
    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all", ":!atta.toml", &format!(":!{}", flows::RELAY_FILE)]);
        self.git(&["commit", "-qm", message]);
    }

    pub fn atta_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.program[0], &[]);
        command.args(&self.program[1..]).args(args);
        command
    }

    pub fn atta(&self, args: &[&str]) -> Said {
        self.atta_command(args).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str], code: i32) -> Value {
        self.atta(&[&["--json"], args].concat()).exit(code).json()
    }

    #[track_caller]
    pub fn run(&self, code: i32) -> Value {
        self.json(&["run", "../task.md"], code)
    }

    pub fn start(&self) -> Value {
        self.json(&["run", "../task.md", "--detach"], 0)
    }

    pub fn file_on(&self, run: &Value, path: &str) -> String {
        self.git(&["show", &format!("{}:{path}", branch(run))])
    }

    pub fn changed_on(&self, run: &Value) -> String {
        self.git(&["diff", "--name-only", "--no-renames", run["base_commit"].as_str().unwrap(), branch(run)])
            .replace('\n', " ")
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.read("serve.log"));
            for colony in fs::read_dir(self.path("atta/colonies")).into_iter().flatten().flatten() {
                for log in ["worker.log", "broker/log"] {
                    eprintln!("{}", fs::read_to_string(colony.path().join(log)).unwrap_or_default());
                }
            }
        }
        let _ = self.atta_command(&["down"]).output();
    }
}
