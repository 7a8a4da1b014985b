//! The user's own repository. Its checkout, index and branches are only read; objects and `atta/…` are added.

mod append;
mod base;
mod branch;
mod delivery;
mod export;
mod merge;
mod remote;
mod settings;
mod submodules;
mod survey;
mod tags;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_wire::Problem;
pub use base::Start;
pub use branch::Publication;
pub use export::Exported;
pub use merge::{Adoption, Packed};
pub use remote::RemoteError;

use crate::git::{Git, check_version};
use crate::mirror::shallow_ends;

#[derive(Clone)]
pub struct Origin {
    root: PathBuf,
    common_dir: PathBuf,
    git: Git,
    /// The URL at which runs' branches live, instead of here.
    forge: Option<String>,
}

fn in_place(dir: &Path, variables: &[(&'static str, PathBuf)]) -> Git {
    variables.iter().fold(Git::as_user(dir), |git, (name, value)| git.env(name, value))
}

impl Origin {
    /// The repository that `dir` lies in.
    pub async fn discover(dir: &Path) -> Result<Self, Problem> {
        let args = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"];
        let (mut found, mut named) = (Git::as_user(dir).text(&args).await, Vec::new());
        // A checkout with no `.git` is known only by these variables.
        if found.is_err() && std::env::var_os("GIT_DIR").is_some() {
            named.extend(
                ["GIT_DIR", "GIT_WORK_TREE"]
                    .into_iter()
                    .filter_map(|name| Some((name, dir.join(std::env::var_os(name)?)))),
            );
            found = in_place(dir, &named).text(&args).await;
        }
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                check_version().await?;
                let cause = error.to_string().replace("git rev-parse: fatal: ", "");
                return Err(Problem::new(
                    format!("{} is not in a git checkout: {cause}", dir.display()),
                    "run atta in the repository that it should work on",
                ));
            }
        };
        let (root, common_dir) = found.split_once('\n').unwrap_or_default();
        Ok(Self {
            root: root.into(),
            common_dir: common_dir.into(),
            git: in_place(Path::new(root), &named),
            forge: None,
        })
    }

    /// An empty one of atta's own, unless it is there already.
    pub async fn create(dir: &Path) -> Result<Self> {
        crate::mirror::make_whole(&dir.join(".git"), async |fresh| {
            Git::as_user(fresh)
                .bytes(&["init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1"])
                .await?;
            Ok(fresh.join(".git"))
        })
        .await?;
        Ok(Self { root: dir.to_owned(), common_dir: dir.join(".git"), git: Git::as_user(dir), forge: None })
    }

    /// For one of atta's own: keeps a ref to what it has of the forge, so that the next fetch brings only what is new.
    pub async fn track(&self) {
        if let Some(forge) = &self.forge {
            // Whatever needs the forge next says what is wrong with it.
            let _ =
                self.git.bytes(&[&base::FETCH[..], &["--", forge, "+HEAD:refs/remotes/origin/HEAD"]].concat()).await;
            // Submodules' relative addresses start from it.
            let _ = self.git.bytes(&["config", "remote.origin.url", forge]).await;
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The same for all worktrees of the repository.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Whether this is a partial clone, in which git downloads an absent object as soon as it is needed.
    fn is_partial(&self) -> bool {
        let mut packs = self.common_dir.join("objects/pack").read_dir().into_iter().flatten().flatten();
        packs.any(|file| file.path().extension().is_some_and(|ending| ending == "promisor"))
    }

    /// The commits at which the history of a shallow clone ends.
    fn shallow_ends(&self) -> Vec<String> {
        shallow_ends(&self.common_dir)
    }

    pub async fn setting(&self, name: &str) -> Option<String> {
        self.git.probe(&["config", "--get", name]).await.filter(|value| !value.is_empty())
    }

    /// Not by `git diff`, which would rewrite the user's index.
    async fn uncommitted(&self, places: &[&str]) -> Vec<String> {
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

    /// The `wanted` files under `places`: those of `commit`, overlaid with what is not yet committed here.
    pub async fn files(
        &self,
        commit: &str,
        places: &[&str],
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let committed = [&["ls-tree", "-r", "-z", "--name-only", commit, "--"], places].concat();
        let untracked = [&["ls-files", "-z", "--others", "--"], places].concat();
        let (committed, edited, untracked) =
            tokio::join!(self.git.list(&committed), self.uncommitted(places), self.git.list(&untracked));
        let mut files = BTreeMap::new();
        for path in committed?.into_iter().filter(|path| wanted(path)) {
            let answer = self
                .git
                .feed(
                    &["cat-file", "--batch=%(objecttype)", "--follow-symlinks"],
                    format!("{commit}:{path}\n").as_bytes(),
                )
                .await?;
            if let Some(content) = answer.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n")) {
                files.insert(path, content.to_vec());
            }
        }
        for path in untracked?.into_iter().chain(edited).filter(|path| wanted(path)) {
            match std::fs::read(self.root.join(&path)) {
                Ok(content) => files.insert(path, content),
                Err(_) => files.remove(&path),
            };
        }
        Ok(files)
    }
}
