//! The Gitea program, in a folder of its own.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::caller::WATCHED;

const NOBODY: u32 = 65534;

pub struct Process {
    pub url: String,
    program: PathBuf,
    child: Option<Child>,
    folder: TempDir,
}

impl Process {
    pub fn spawn(program: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("atta-gitea-").tempdir().unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (settings, mut program) = (folder.path().join("app.ini"), program.canonicalize().unwrap());
        fs::write(&settings, configuration(folder.path(), port)).unwrap();
        if as_root() {
            if program.ancestors().any(|path| path.metadata().unwrap().permissions().mode() & 1 == 0) {
                let copy = folder.path().join("gitea");
                // Another process writes the copy, so that none of our threads has it open when it is run.
                assert!(Command::new("install").args([&program, &copy]).status().unwrap().success());
                program = copy;
            }
            [folder.path(), &settings].iter().for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
        }
        let mut process = Self { url: format!("http://127.0.0.1:{port}"), program, child: None, folder };
        let log = File::create(process.folder.path().join("output")).unwrap();
        let mut shell = process.command(Path::new("sh"));
        shell.args(["-c", WATCHED, "sh"]).arg(&process.program).arg("--config").arg(settings).arg("web");
        // The server gets its own process group, so that Ctrl-C does not kill the watcher first.
        shell.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        process.child = Some(shell.spawn().unwrap());
        process
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("output")).unwrap_or_default()
    }

    pub fn admin(&self, arguments: &str) {
        let mut gitea = self.command(&self.program);
        gitea.arg("--config").arg(self.folder.path().join("app.ini")).arg("admin").args(arguments.split(' '));
        let output = gitea.output().unwrap();
        assert!(output.status.success(), "gitea admin failed: {output:?}");
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path()).env("USER", "gitea");
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        if as_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes stdin.
        let _ = self.child.as_mut().map(Child::wait);
    }
}

fn as_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// For a quick start there is no RSA key, index or costly password hash. Pages are small, so that every test uses
/// paging.
fn configuration(folder: &Path, port: u16) -> String {
    let folder = folder.display();
    format!(
        "WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[webhook]
ALLOWED_HOST_LIST = loopback
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = true
JWT_SIGNING_ALGORITHM = HS256
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"
    )
}
