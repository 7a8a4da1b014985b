//! A checkout at a commit. atta's index of it lies outside it, and the `.git` inside it is a throwaway.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files::remove;
use atta_wire::Base;

use crate::git::Git;
use crate::mirror::Mirror;
use crate::snapshot::{joined, paths};
use crate::warm::{Place, Purpose, Shelf};

/// Never committed unless tracked already, even where a repository forgot to ignore them.
const LITTER: &str =
    "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n*.egg-info/\nnode_modules/\n.venv/\n.DS_Store\n";

pub struct Checkout {
    pub(crate) mirror: Mirror,
    pub(crate) base: Base,
    pub(crate) git: Git,
    tree: PathBuf,
    /// Untracked files that a snapshot leaves out.
    private: Vec<String>,
    place: Place,
}

/// A gitignore pattern for exactly this path.
fn pattern(path: &str) -> String {
    let escaped =
        path.chars().flat_map(|c| matches!(c, '*' | '?' | '[' | '\\' | ' ').then_some('\\').into_iter().chain([c]));
    format!("/{}", escaped.collect::<String>())
}

impl Checkout {
    /// Takes a free checkout and makes it hold exactly `commit`, apart from ignored files and set-up's.
    pub async fn open(shelf: &Shelf, purpose: Purpose, mirror: &Mirror, base: &Base, commit: &str) -> Result<Self> {
        let place = shelf.take(purpose)?;
        let tree = place.dir.join("tree");
        let mut git = mirror
            .git
            .clone()
            .on_tree(&tree, &place.dir.join("index"))
            .set("checkout.workers=0")
            .set("index.skipHash=true");
        if base.lfs_content {
            git = git.set("filter.lfs.process=git-lfs filter-process").set("filter.lfs.required=true");
        }
        let checkout = Self { mirror: mirror.clone(), base: base.clone(), git, tree, private: Vec::new(), place };
        if let Err(error) = checkout.reset(commit).await {
            tracing::warn!("starting {} afresh: {error:#}", checkout.tree.display());
            remove(&checkout.place.dir)?;
            checkout.reset(commit).await?;
        }
        Ok(checkout)
    }

    pub fn path(&self) -> &Path {
        &self.tree
    }

    /// An empty folder beside the checkout.
    pub fn fresh_scratch(&self) -> Result<PathBuf> {
        let scratch = self.file("scratch");
        remove(&scratch)?;
        fs::create_dir(&scratch)?;
        Ok(scratch)
    }

    /// Stands in for the user's home folder, and lasts as long as the checkout.
    pub fn home(&self) -> PathBuf {
        self.file("home")
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.place.dir.join(name)
    }

    pub(crate) fn excludes(&self) -> Result<String> {
        let file = self.file("excludes");
        let private: Vec<String> = self.private.iter().map(|path| pattern(path)).collect();
        fs::write(&file, format!("{LITTER}{}", private.join("\n")))?;
        Ok(format!("--exclude-from={}", file.display()))
    }

    pub(crate) fn submodule(&self, index: usize) -> Git {
        self.mirror
            .git
            .clone()
            .on_tree(&self.tree.join(&self.base.submodules[index].path), &self.file(&format!("index-{index}")))
    }

    async fn reset(&self, commit: &str) -> Result<()> {
        // Files that are in place stay as they are, so they must have been written the same way.
        let paths: Vec<&str> = self.base.submodules.iter().map(|submodule| submodule.path.as_str()).collect();
        let layout = format!("{} {paths:?}", self.base.lfs_content);
        if fs::read_to_string(self.file("layout")).ok().as_ref() != Some(&layout) {
            remove(&self.place.dir)?;
        }
        fs::create_dir_all(&self.tree)?;
        fs::write(self.file("layout"), layout)?;
        remove(&self.tree.join(".git"))?;
        remove(&self.file("index.lock"))?;
        self.restore(commit).await?;
        self.sweep(&self.git, &self.tree).await?;
        for (index, submodule) in self.base.submodules.iter().enumerate() {
            let (git, dir) = (self.submodule(index), self.tree.join(&submodule.path));
            anyhow::ensure!(
                !dir.ancestors().take_while(|dir| *dir != self.tree).any(Path::is_symlink),
                "{} has become a link",
                submodule.path
            );
            fs::create_dir_all(&dir)?;
            git.bytes(&["read-tree", "--reset", "-u", &submodule.commit]).await?;
            self.sweep(&git, &dir).await?;
        }
        self.write_git_dir(commit)
    }

    /// Undoes what a command did to tracked files.
    pub async fn restore(&self, commit: &str) -> Result<()> {
        self.git.bytes(&["read-tree", "--reset", "-u", commit]).await.map(drop)
    }

    /// The tracked files whose content a command has changed or deleted.
    pub async fn rewritten(&self) -> Result<Vec<String>> {
        let git = self.git.clone().set("core.fileMode=false");
        git.list(&["diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all"]).await
    }

    /// What a command did to the first hundred of these tracked files.
    pub async fn diff_of(&self, files: &[String]) -> Result<Vec<u8>> {
        let args = ["diff", "--no-renames", "--"].into_iter().chain(files.iter().take(100).map(String::as_str));
        self.git.clone().env("GIT_LITERAL_PATHSPECS", "1").bytes(&args.collect::<Vec<_>>()).await
    }

    /// Removes untracked files, and the folders that this empties.
    async fn sweep(&self, git: &Git, root: &Path) -> Result<()> {
        loop {
            let untracked = self.untracked(git).await?;
            for path in untracked.iter().map(|path| root.join(path)) {
                remove(&path)?;
                path.ancestors().skip(1).take_while(|dir| *dir != root && fs::remove_dir(dir).is_ok()).for_each(drop);
            }
            // Such a file may have hidden others.
            if !untracked.iter().any(|path| path.ends_with(".gitignore")) {
                return Ok(());
            }
        }
    }

    /// But for what set-up made. A repository inside the checkout is listed as its folder, with a trailing slash.
    pub(crate) async fn untracked(&self, git: &Git) -> Result<Vec<PathBuf>> {
        let listed = git.bytes(&["ls-files", "-z", "--others", "--exclude-standard", &self.excludes()?]).await?;
        // A `.gitignore` outranks the patterns.
        let kept_out = self.kept_out();
        Ok(paths(&listed).filter(|path| !kept_out.contains(path)).collect())
    }

    /// The private files, and the products of set-up that the repository does not ignore.
    pub(crate) fn kept_out(&self) -> BTreeSet<PathBuf> {
        let products = fs::read(self.file("products")).unwrap_or_default();
        paths(&products).chain(self.private.iter().map(PathBuf::from)).collect()
    }

    /// The untracked files that a pattern such as `**/TEST-*.xml` stands for. A plain path stands for itself.
    pub async fn matching(&self, pattern: &str) -> Result<Vec<String>> {
        if !pattern.contains('*') {
            return Ok(vec![pattern.to_owned()]);
        }
        self.git.list(&["ls-files", "-z", "--others", "--", &format!(":(glob){pattern}")]).await
    }

    /// Keeps these files out of snapshots.
    pub fn never_commit<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        self.private.extend(paths.map(str::to_owned));
    }

    /// What set-up last succeeded for in this checkout.
    pub fn setup_key(&self) -> Option<String> {
        fs::read_to_string(self.file("setup")).ok()
    }

    /// Removes what an earlier set-up made, unless the repository ignores it.
    pub async fn forget_setup(&self) -> Result<()> {
        remove(&self.file("setup"))?;
        if self.file("products").exists() {
            remove(&self.file("products"))?;
            self.sweep(&self.git, &self.tree).await?;
        }
        Ok(())
    }

    /// Keeps what set-up made, out of commits and across steps, and undoes what it did to tracked files.
    pub async fn end_setup(&self, commit: &str, key: Option<&str>) -> Result<()> {
        fs::write(self.file("products"), joined(&self.untracked(&self.git).await?))?;
        self.reset(commit).await?;
        key.map_or(Ok(()), |key| Ok(fs::write(self.file("setup"), key)?))
    }
}
