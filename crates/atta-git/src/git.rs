//! Runs the `git` program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use atta_sandbox::files::remove_pipes;
use atta_text::english;
use atta_wire::{CommitId, Problem};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Git 2.38 added `merge-tree --write-tree`.
const MIN_VERSION: (u32, u32) = (2, 38);

/// These variables are removed, because a hook or the user's shell may have set them for another repository or command.
const REMOVED_VARIABLES: [&str; 17] = [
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
const SETTINGS: [&str; 11] = [
    // By default, git syncs neither loose objects nor refs, and a power cut leaves them as empty files.
    "core.fsync=committed,reference,pack-metadata",
    "core.fsyncMethod=batch",
    // Runs that start at the same time each lock the refs briefly.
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
/// Outside a checkout, these commands do no harm if they outlive the worker. They only read, or add whole objects.
const HARMLESS_COMMANDS: &str = "branch cat-file commit-tree config diff-tree fetch for-each-ref log ls-files ls-remote \
    ls-tree merge-base pack-objects remote rev-list rev-parse show-ref status symbolic-ref unpack-objects var";

const PIPE_CHECK_DELAY: Duration = Duration::from_secs(3);
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// A git command that exited with an error.
#[derive(Debug, thiserror::Error)]
#[error("git {subcommand}: {stderr}")]
pub(crate) struct GitError {
    subcommand: String,
    pub stderr: String,
}

/// The folder, environment and settings with which git is run.
#[derive(Clone)]
pub(crate) struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
    /// These settings may contain a credential, so they are passed in the environment and not as arguments.
    private: Vec<(String, String)>,
    /// If this is true, git gets none of the user's `GIT_` variables.
    is_isolated: bool,
    /// If this is true, `dir` is a checkout, where an agent may have left any kind of file.
    on_tree: bool,
}

impl Git {
    /// Runs git with the user's configuration, because their credentials depend on it. Hooks are disabled.
    pub fn as_user(dir: &Path) -> Self {
        let env = [
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            // A graft, like a replacement object, would shorten the history that workers get.
            ("GIT_GRAFT_FILE", "/dev/null/none"),
            ("LC_ALL", "C"),
        ];
        Self {
            dir: dir.to_owned(),
            env: env.map(|(name, value)| (name, value.into())).into(),
            settings: SETTINGS.map(str::to_owned).into(),
            private: Vec::new(),
            is_isolated: false,
            on_tree: false,
        }
    }

    /// Runs git in one of atta's own repositories, with only atta's configuration.
    pub fn isolated(git_dir: &Path) -> Self {
        let git = Self { is_isolated: true, ..Self::as_user(git_dir) }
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
        // With a changed PATH, the standard library would fork to search for the program.
        let program = which::which_in_global("git", absolute_folders("PATH")).ok().and_then(|mut found| found.next());
        let mut command = Command::new(program.unwrap_or_else(|| "git".into()));
        for name in REMOVED_VARIABLES {
            command.env_remove(name);
        }
        if self.is_isolated {
            let is_git_variable =
                |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH";
            std::env::vars_os()
                .map(|(name, _)| name)
                .filter(is_git_variable)
                .for_each(|name| _ = command.env_remove(name));
        }
        // These settings are numbered after any that the user passes in the same variables.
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
        // A git process that outlives a killed worker would keep writing in a checkout that another worker has taken.
        // Preventing that needs a fork. The fork's cost grows with the worker's memory, and so with its number of
        // repositories.
        let fetches_into_own = self.is_isolated && args[0] == "fetch";
        if self.on_tree || fetches_into_own || !HARMLESS_COMMANDS.split(' ').any(|name| name == args[0]) {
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

    /// Returns git's output, or `None` if git fails.
    pub async fn try_text(&self, args: &[&str]) -> Option<String> {
        self.text(args).await.ok()
    }

    pub async fn with_input(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(args, self.command(args).stdin(Stdio::piped()), input).await
    }

    async fn run(&self, args: &[&str], command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
        // If git is slow in a checkout, it may be blocked on a named pipe that an agent created.
        let unblock = async {
            tokio::time::sleep(PIPE_CHECK_DELAY).await;
            let tree = self.dir.clone();
            let _ = tokio::task::spawn_blocking(move || remove_pipes(&tree)).await;
            tokio::time::sleep(CHECKOUT_TIMEOUT).await;
        };
        tokio::select! {
        output = finish(args, command, input) => output,
        () = unblock, if self.on_tree => bail!(english!("git.timed_out", command = args[0])),
        }
    }

    /// Returns the entries of output that is separated by zero bytes (`-z`).
    pub async fn list(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(fields(&self.bytes(args).await?).map(|field| String::from_utf8_lossy(field).into_owned()).collect())
    }

    /// Disables downloads. A partial clone would otherwise download each object that it is asked about. Git before 2.45
    /// may support only the second variable.
    pub fn offline(&self) -> Self {
        self.clone().env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "")
    }

    pub async fn commit_of(&self, name: &str) -> Option<CommitId> {
        let commit = format!("{name}^{{commit}}");
        self.offline()
            .try_text(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit])
            .await
            .map(CommitId::from)
    }

    /// Returns those of `ids` that are not in this repository.
    pub async fn missing_objects(&self, ids: impl Iterator<Item = &str>) -> Result<BTreeSet<String>> {
        let asked: String = ids.map(|id| format!("{id}\n")).collect();
        if asked.is_empty() {
            return Ok(BTreeSet::new());
        }
        let answer =
            trimmed(&self.offline().with_input(&["cat-file", "--batch-check", "--buffer"], asked.as_bytes()).await?);
        Ok(answer.lines().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
    }

    /// Reads many objects with one command. Returns the content for each name, or `None` if git has no such object. No
    /// name may have a line end.
    pub async fn contents(&self, names: impl Iterator<Item = String>) -> Result<Vec<Option<Vec<u8>>>> {
        let asked: String = names.map(|name| name + "\n").collect();
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.with_input(&["cat-file", "--batch=%(objectsize)"], asked.as_bytes()).await?;
        let (mut rest, mut contents) = (&output[..], Vec::new());
        while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
            // Git answers with a line of words for an object that it does not have.
            let size = String::from_utf8_lossy(&rest[..end]).parse::<usize>();
            rest = &rest[end + 1..];
            contents.push(size.ok().and_then(|size| rest.split_at_checked(size)).map(|(content, after)| {
                rest = after.get(1..).unwrap_or_default();
                content.to_vec()
            }));
        }
        Ok(contents)
    }

    pub async fn tree_of(&self, commit: &CommitId) -> Result<String> {
        self.text(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{tree}}")]).await
    }

    pub async fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> bool {
        self.try_text(&["merge-base", "--is-ancestor", older, newer]).await.is_some()
    }

    /// Returns a pack with the objects of `commit` that are not in `known`.
    pub async fn pack(&self, commit: &CommitId, known: &CommitId) -> Result<Vec<u8>> {
        self.with_input(&["pack-objects", "--quiet", "--revs", "--stdout"], format!("{commit}\n^{known}\n").as_bytes())
            .await
    }

    pub async fn unpack(&self, pack: &[u8]) -> Result<()> {
        // The base commit has an empty pack.
        if pack.is_empty() {
            Ok(())
        } else {
            self.offline().with_input(&["unpack-objects", "-q"], pack).await.map(drop)
        }
    }
}

/// Returns a search path without its relative entries. They could lead to a program or library that an agent wrote.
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
            // If git stops reading its input, its error message explains why.
            let _ = stdin.write_all(input).await;
        }
    };
    let Output { status, stdout, stderr } = tokio::join!(write, child.wait_with_output()).1?;
    if !status.success() {
        return Err(GitError { subcommand: args[0].to_owned(), stderr: trimmed(&stderr) }.into());
    }
    Ok(stdout)
}

pub(crate) fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

pub(crate) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Turns the `wanted` files of a diff (`--raw -z`) into input for `update-index`, which then has the diff's new side.
pub(crate) fn index_entries(diff: &[u8], wanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let entry = |pair: &[&[u8]]| {
        let details: Vec<&[u8]> = pair[0].split(|byte| *byte == b' ').collect();
        [details[1], b" ", details[3], b"\t", pair[1], b"\0"].concat()
    };
    let listed = Vec::from_iter(fields(diff));
    listed.chunks_exact(2).filter(|pair| wanted(&String::from_utf8_lossy(pair[1]))).flat_map(entry).collect()
}

/// Parses paths that are separated by zero bytes.
pub(crate) fn paths(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    fields(listed).map(|path| PathBuf::from(OsStr::from_bytes(path)))
}

/// Writes each path with a zero byte after it.
pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

/// Returns git's version, or an error if git is missing or too old.
pub async fn check_version() -> Result<String, Problem> {
    let hint = english!("git.install_hint", major = MIN_VERSION.0, minor = MIN_VERSION.1);
    let printed = Git::as_user(Path::new("/"))
        .try_text(&["version"])
        .await
        .ok_or_else(|| Problem::new(english!("git.not_found"), &hint))?;
    let version = printed.trim_start_matches("git version ");
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let found = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    if found < MIN_VERSION { Err(Problem::new(english!("git.too_old", version), hint)) } else { Ok(version.to_owned()) }
}
