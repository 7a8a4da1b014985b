//! Opens the user's repository, and reads its settings, remotes and files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use atta_text::english;
use atta_wire::Problem;
use tokio::time::timeout;

use crate::git::{Git, GitError, check_version};
use crate::mirror::shallow_ends;

const REMOTE_TIMEOUT: Duration = Duration::from_secs(30);

/// These arguments fetch objects without changing any ref.
pub(super) const FETCH: [&str; 8] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-prune-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--refmap=",
];

#[derive(Clone)]
pub struct Origin {
    pub(super) root: PathBuf,
    pub(super) common_dir: PathBuf,
    pub(super) git: Git,
    /// If this URL is set, the branches of runs are pushed there instead of being created here.
    pub(super) forge: Option<String>,
}

fn git_with_variables(dir: &Path, variables: &[(&'static str, PathBuf)]) -> Git {
    variables.iter().fold(Git::as_user(dir), |git, (name, value)| git.env(name, value))
}

impl Origin {
    /// Finds the repository that contains `dir`.
    pub async fn discover(dir: &Path) -> Result<Self, Problem> {
        let args = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"];
        let (mut found, mut named) = (Git::as_user(dir).text(&args).await, Vec::new());
        // A checkout without a `.git` can only be found through these variables.
        if found.is_err() && std::env::var_os("GIT_DIR").is_some() {
            named.extend(
                ["GIT_DIR", "GIT_WORK_TREE"]
                    .into_iter()
                    .filter_map(|name| Some((name, dir.join(std::env::var_os(name)?)))),
            );
            found = git_with_variables(dir, &named).text(&args).await;
        }
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                check_version().await?;
                let fatal = error.downcast_ref::<GitError>().and_then(|error| error.stderr.strip_prefix("fatal: "));
                let cause = fatal.map_or_else(|| error.to_string(), str::to_owned);
                return Err(Problem::new(
                    english!("git.no_checkout", dir = dir.display(), cause),
                    english!("git.no_checkout_hint"),
                ));
            }
        };
        let (root, common_dir) = found.split_once('\n').unwrap_or_default();
        Ok(Self {
            root: root.into(),
            common_dir: common_dir.into(),
            git: git_with_variables(Path::new(root), &named),
            forge: None,
        })
    }

    /// Creates an empty repository for atta's own use, unless it already exists.
    pub async fn create(dir: &Path) -> Result<Self> {
        crate::mirror::create_atomically(&dir.join(".git"), async |fresh| {
            Git::as_user(fresh)
                .bytes(&["init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1"])
                .await?;
            Ok(fresh.join(".git"))
        })
        .await?;
        Ok(Self { root: dir.to_owned(), common_dir: dir.join(".git"), git: Git::as_user(dir), forge: None })
    }

    /// Fetches the forge's default branch into a ref, so that later fetches download only new commits. Call this only
    /// in atta's own repositories.
    pub async fn fetch_default_branch(&self) {
        if let Some(forge) = &self.forge {
            // An error is ignored here, because the next operation that needs the forge reports it.
            let _ = self.git.bytes(&[&FETCH[..], &["--", forge, "+HEAD:refs/remotes/origin/HEAD"]].concat()).await;
            // Relative URLs of submodules are resolved against this URL.
            let _ = self.git.bytes(&["config", "remote.origin.url", forge]).await;
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the git folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Returns true for a partial clone, where git downloads a missing object as soon as it is needed.
    pub(super) fn is_partial(&self) -> bool {
        let mut packs = self.common_dir.join("objects/pack").read_dir().into_iter().flatten().flatten();
        packs.any(|file| file.path().extension().is_some_and(|ending| ending == "promisor"))
    }

    /// Returns the commits at which the history of a shallow clone ends.
    pub(super) fn shallow_ends(&self) -> Vec<String> {
        shallow_ends(&self.common_dir)
    }

    pub async fn remote_url(&self) -> Option<String> {
        self.git.try_text(&["remote", "get-url", "--", &self.remote().await?]).await
    }

    pub(super) async fn current_branch(&self) -> Option<String> {
        self.git.try_text(&["branch", "--show-current"]).await.filter(|name| !name.is_empty())
    }

    /// Returns the remote to use: `origin`, or else the current branch's upstream remote, or else the first remote.
    pub(super) async fn remote(&self) -> Option<String> {
        let remotes = self.git.try_text(&["remote"]).await?;
        let mut wanted = "origin".to_owned();
        if remotes.contains('\n') && !remotes.lines().any(|name| name == wanted) {
            let key = format!("branch.{}.remote", self.current_branch().await.unwrap_or_default());
            wanted = self.setting(&key).await.unwrap_or_default();
        }
        remotes.lines().find(|name| *name == wanted).or(remotes.lines().next()).map(str::to_owned)
    }

    pub(super) async fn list_remote(&self, remote: &str, patterns: &[&str]) -> Result<String> {
        let args = [&["ls-remote", "--symref", "--", remote], patterns].concat();
        timeout(REMOTE_TIMEOUT, self.git.text(&args)).await.context("no answer")?
    }

    pub async fn setting(&self, name: &str) -> Option<String> {
        self.git.try_text(&["config", "--get", name]).await.filter(|value| !value.is_empty())
    }

    /// Lists the files with uncommitted changes. This avoids `git diff`, which would rewrite the user's index.
    pub(super) async fn uncommitted(&self, places: &[&str]) -> Vec<String> {
        let args =
            [&["status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules", "--"], places].concat();
        self.git
            .list(&args)
            .await
            .unwrap_or_default()
            .iter()
            .filter_map(|entry| Some(entry.get(3..)?.to_owned()))
            .collect()
    }
}
