//! Runs the `git` program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_sandbox::files::remove_pipes;
use atta_wire::Problem;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// 2.38 brought `merge-tree --write-tree`.
const OLDEST: (u32, u32) = (2, 38);

/// A hook or a user's shell may have set these for another repository or another command.
const INHERITED: [&str; 17] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
    "GIT_ATTR_SOURCE",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];
const SETTINGS: [&str; 9] = [
    // Runs that start together each lock the refs for a moment.
    "reftable.lockTimeout=2000",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
];
/// What looking at a base branch takes. In the user's repository, these do no harm if they outlive their worker.
const LOOKS: [&str; 13] = [
    "branch",
    "config",
    "rev-list",
    "show-ref",
    "var",
    "fetch",
    "log",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "remote",
    "rev-parse",
    "symbolic-ref",
];

const SLOW: Duration = Duration::from_secs(3);
const TREE_PATIENCE: Duration = Duration::from_secs(10 * 60);

/// A way to run git in one place.
#[derive(Clone)]
pub(crate) struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
    /// These settings may hold a credential, so they are in no argument.
    private: Vec<(String, String)>,
    /// None of the user's `GIT_` variables count.
    is_sealed: bool,
    /// `dir` is a checkout, in which an agent may have left anything.
    on_tree: bool,
    /// The commands that need not die with this process.
    harmless: &'static [&'static str],
}

impl Git {
    /// With the user's configuration, on which their credentials depend, but with no hooks.
    pub fn as_user(dir: &Path) -> Self {
        let env = [
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            // A graft would cut the history that workers get, as a replacement would.
            ("GIT_GRAFT_FILE", "/dev/null/none"),
            ("LC_ALL", "C"),
        ];
        Self {
            dir: dir.to_owned(),
            env: env.map(|(name, value)| (name, value.into())).into(),
            settings: SETTINGS.map(str::to_owned).into(),
            private: Vec::new(),
            is_sealed: false,
            on_tree: false,
            harmless: &LOOKS,
        }
    }

    /// In a repository of atta's own, with no configuration but atta's.
    pub fn sealed(git_dir: &Path) -> Self {
        let git = Self { harmless: &[], is_sealed: true, ..Self::as_user(git_dir) }
            .env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1");
        git.set("core.excludesFile=/dev/null").set("core.attributesFile=/dev/null")
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    pub fn set(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    pub fn set_privately(mut self, key: &str, value: &str) -> Self {
        self.private.push((key.to_owned(), value.to_owned()));
        self
    }

    pub fn on_tree(self, tree: &Path, index: &Path) -> Self {
        Self { dir: tree.to_owned(), on_tree: true, ..self }.env("GIT_WORK_TREE", tree).env("GIT_INDEX_FILE", index)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        // The standard library would fork to search a changed PATH.
        let program = which::which_in_global("git", absolute_folders("PATH")).ok().and_then(|mut found| found.next());
        let mut command = Command::new(program.unwrap_or_else(|| "git".into()));
        for name in INHERITED {
            command.env_remove(name);
        }
        if self.is_sealed {
            let is_gits = |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH";
            std::env::vars_os().map(|(name, _)| name).filter(is_gits).for_each(|name| _ = command.env_remove(name));
        }
        // These come after the settings that the user has passed in the same way.
        let passed = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_usize);
        for (number, (key, value)) in (passed..).zip(&self.private) {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
            command.env("GIT_CONFIG_COUNT", (number + 1).to_string());
        }
        command.envs(["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, absolute_folders(name)?))));
        command
            .envs(self.env.iter().cloned())
            .args(self.settings.iter().flat_map(|setting| ["-c", setting.as_str()]))
            .args(args);
        command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // A git that outlived a killed worker would go on writing in a checkout that another has taken. The guard
        // takes a fork, whose cost grows with the worker's memory, and so with the number of its repositories.
        if !self.harmless.contains(&args[0]) {
            #[cfg(target_os = "linux")]
            // SAFETY: the closure makes one system call and allocates nothing.
            unsafe {
                command.pre_exec(|| {
                    Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?)
                });
            }
        }
        command
    }

    pub async fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run(args, &mut self.command(args), &[]).await
    }

    pub async fn text(&self, args: &[&str]) -> Result<String> {
        Ok(trimmed(&self.bytes(args).await?))
    }

    /// `None` when git says no.
    pub async fn probe(&self, args: &[&str]) -> Option<String> {
        self.text(args).await.ok()
    }

    pub async fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(args, self.command(args).stdin(Stdio::piped()), input).await
    }

    async fn run(&self, args: &[&str], command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
        let unblock = async {
            tokio::time::sleep(SLOW).await;
            let tree = self.dir.clone();
            let _ = tokio::task::spawn_blocking(move || remove_pipes(&tree)).await;
            tokio::time::sleep(TREE_PATIENCE).await;
        };
        tokio::select! {
        output = finish(args, command, input) => output,
        () = unblock, if self.on_tree => bail!("git {} did not end", args[0]),
        }
    }

    /// For output that `-z` separates.
    pub async fn list(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(fields(&self.bytes(args).await?).map(|field| String::from_utf8_lossy(field).into_owned()).collect())
    }

    /// A partial clone would otherwise download each object that it is asked about. Git before 2.45 may know only
    /// the second variable.
    pub fn offline(&self) -> Self {
        self.clone().env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "")
    }

    pub async fn commit_of(&self, name: &str) -> Option<String> {
        let commit = format!("{name}^{{commit}}");
        self.offline().probe(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit]).await
    }

    /// The objects among `ids` that are not in this repository.
    pub async fn lacking(&self, ids: impl Iterator<Item = &str>) -> Result<BTreeSet<String>> {
        let asked: String = ids.map(|id| format!("{id}\n")).collect();
        if asked.is_empty() {
            return Ok(BTreeSet::new());
        }
        let answer = trimmed(&self.offline().feed(&["cat-file", "--batch-check", "--buffer"], asked.as_bytes()).await?);
        Ok(answer.lines().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
    }

    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        self.text(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{tree}}")]).await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.probe(&["merge-base", "--is-ancestor", older, newer]).await.is_some()
    }

    /// The objects of `commit` that `known` lacks.
    pub async fn pack(&self, commit: &str, known: &str) -> Result<Vec<u8>> {
        self.feed(&["pack-objects", "--quiet", "--revs", "--stdout"], format!("{commit}\n^{known}\n").as_bytes()).await
    }

    pub async fn unpack(&self, pack: &[u8]) -> Result<()> {
        // The base has none.
        if pack.is_empty() { Ok(()) } else { self.offline().feed(&["unpack-objects", "-q"], pack).await.map(drop) }
    }
}

/// A relative entry of a search path would lead to a program or library that an agent has written.
fn absolute_folders(variable: &str) -> Option<OsString> {
    let folders = std::env::var_os(variable)?;
    Some(
        std::env::join_paths(std::env::split_paths(&folders).filter(|folder| folder.is_absolute())).unwrap_or_default(),
    )
}

pub(crate) async fn finish(args: &[&str], command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let mut child = command.spawn().context("cannot run git")?;
    let stdin = child.stdin.take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // If git stops reading, its own message says why.
            let _ = stdin.write_all(input).await;
        }
    };
    let Output { status, stdout, stderr } = tokio::join!(write, child.wait_with_output()).1?;
    if !status.success() {
        bail!("git {}: {}", args[0], trimmed(&stderr));
    }
    Ok(stdout)
}

pub(crate) fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

pub(crate) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Gives git's version.
pub async fn check_version() -> Result<String, Problem> {
    let hint = format!("install git {}.{} or later", OLDEST.0, OLDEST.1);
    let said = Git::as_user(Path::new("/"))
        .probe(&["version"])
        .await
        .ok_or_else(|| Problem::new("git was not found", &hint))?;
    let version = said.trim_start_matches("git version ");
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let found = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    if found < OLDEST { Err(Problem::new(format!("git {version} is too old"), hint)) } else { Ok(version.to_owned()) }
}
