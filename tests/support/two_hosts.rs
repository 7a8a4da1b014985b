//! A world on one of two hosts that have only each other. The far host is also the name server, and gives each name
//! its own address. Both hosts have the listeners of `escape.py`, which send back what they get.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Running, Said, World, have, nats_server, project};

/// An ordinary user cannot run a program in root's home.
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
const NOBODY: &str = "65534";

pub struct TwoHosts {
    /// The world stops its colony first, while the hosts still exist.
    pub world: World,
    _holder: Holder,
    far: String,
    /// The command that runs another on the near host.
    launcher: Vec<String>,
    /// This has the scripts, the programs and the listeners' files. Commands may read it, but not write it.
    kit: tempfile::TempDir,
}

/// The hosts exist until this process's input ends.
struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--net", "--mount"]).args((!is_root()).then_some("--map-root-user"));
    command.env_clear().env("PATH", SYSTEM_PATH);
    command
}

/// Gives the command that runs another in the namespaces of a process, in the world's repository.
fn entering(process: &str, world: &World) -> Vec<String> {
    let user: &[&str] = if is_root() { &[] } else { &["--user", "--preserve-credentials"] };
    let folder = ["env", "--chdir", world.repo.to_str().unwrap()];
    [&["nsenter", "--target", process, "--net", "--mount"], user, &folder]
        .concat()
        .into_iter()
        .map(Into::into)
        .collect()
}

impl TwoHosts {
    pub fn new(mut world: World) -> Option<Self> {
        let tried = unshare().args(["sh", "-c", "ip link add type veth && type python3 nsenter setpriv"]).output();
        have("a network namespace with veth", tried.is_ok_and(|tried| tried.status.success())).then_some(())?;
        let kit = tempfile::Builder::new().prefix("atta-kit-").tempdir_in("/tmp").unwrap();
        std::fs::set_permissions(kit.path(), PermissionsExt::from_mode(0o755)).unwrap();
        for name in ["escape.py", "servers.py", "two-hosts.sh"] {
            std::fs::copy(project("tests/support/network").join(name), kit.path().join(name)).unwrap();
        }
        let mut start = unshare();
        start.arg("sh").arg(kit.path().join("two-hosts.sh")).arg(kit.path());
        let mut holder = Holder(start.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let far = BufReader::new(holder.0.stdout.take().unwrap()).lines().next().expect("the hosts start").unwrap();
        let launcher = entering(&holder.0.id().to_string(), &world);
        world.set("PATH", SYSTEM_PATH);
        world.program.splice(..0, launcher.clone());
        let hosts = Self { world, _holder: holder, far, launcher, kit };
        hosts.configure("");
        Some(hosts)
    }

    /// Runs all later commands under this one.
    pub fn under(&mut self, command: &[&str]) {
        let (at, words) = (self.launcher.len(), command.iter().map(ToString::to_string));
        self.world.program.splice(at..at, words.clone());
        self.launcher.extend(words);
    }

    /// Until this is called, commands run as root, of the machine or of a user namespace.
    pub fn become_ordinary_user(&mut self) {
        if !is_root() {
            return self.under(&["unshare", "--map-user", NOBODY, "--map-group", NOBODY]);
        }
        let atta = self.world.program.pop().unwrap();
        self.world.program.push(self.lend(atta));
        let broker = self.lend(nats_server());
        self.world.set("ATTA_NATS_SERVER", broker);
        self.world.sh(&format!("chown -R {NOBODY}:{NOBODY} .."));
        self.under(&["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
    }

    /// Makes a program appear in the kit, on the near host.
    fn lend(&self, program: impl AsRef<std::path::Path>) -> String {
        let place = self.kit(program.as_ref().file_name().unwrap().to_str().unwrap());
        std::fs::write(&place, "").unwrap();
        self.on_near(&format!("mount --bind '{}' {place}", program.as_ref().display())).exit(0);
        place
    }

    /// Like `World::configure`, but commands may also read the kit.
    pub fn configure(&self, config: &str) {
        let config = if config.contains("[sandbox]") { config.to_owned() } else { format!("{config}\n[sandbox]") };
        self.world.configure(&config.replace("[sandbox]", &format!("[sandbox]\nread = ['{}']", self.kit(""))));
    }

    pub fn kit(&self, name: &str) -> String {
        self.kit.path().join(name).display().to_string()
    }

    /// Gives the command that runs `escape.py` against the listeners of both hosts.
    pub fn escape(&self, mode: &str) -> String {
        format!("python3 {} {mode} {} {}", self.kit("escape.py"), self.kit("near"), self.kit("far"))
    }

    /// Gives the TCP and UDP port of the listener `near` or `far`.
    pub fn port(&self, host: &str) -> u64 {
        let targets = std::fs::read(self.kit(&format!("{host}/targets"))).unwrap();
        serde_json::from_slice::<Value>(&targets).unwrap()[1].as_u64().unwrap()
    }

    /// Gives a line for each message and each look-up that has reached the listener `near` or `far`.
    pub fn arrived(&self, host: &str) -> String {
        std::fs::read_to_string(self.kit(&format!("{host}/arrived"))).unwrap()
    }

    fn start_with(&self, words: &[String]) -> Command {
        let mut command = self.command(&words[0], &[]);
        command.args(&words[1..]);
        command
    }

    /// Runs a script on the near host, outside the sandbox.
    pub fn on_near(&self, script: &str) -> Said {
        self.start_with(&self.launcher).args(["sh", "-ec", script]).output().unwrap().into()
    }

    pub fn start_on_near(&self, script: &str) -> Running {
        Running(self.start_with(&self.launcher).args(["sh", "-ec", script]).spawn().unwrap())
    }

    pub fn start_on_far(&self, script: &str) -> Running {
        Running(self.start_with(&entering(&self.far, self)).args(["sh", "-ec", script]).spawn().unwrap())
    }
}

impl Deref for TwoHosts {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
