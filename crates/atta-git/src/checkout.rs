//! A checkout of one commit. atta keeps its own index outside the checkout, and recreates the `.git` inside it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use atta_sandbox::files::remove;
use atta_text::{english, some_of};
use atta_wire::Base;

use crate::git::{Git, joined, paths};
use crate::mirror::Mirror;
use crate::pool::{CheckoutPool, LockedDir, Purpose, ensure_root_folders};

/// These files are never committed unless they are already tracked, even if the repository does not ignore them.
const ALWAYS_IGNORED: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n*.egg-info/\nnode_modules/\n.venv/\n.DS_Store\n.coverage\n/coverage.xml\n";

pub struct Checkout {
    pub(crate) mirror: Mirror,
    pub(crate) base: Base,
    pub(crate) git: Git,
    tree: PathBuf,
    /// A snapshot leaves out these untracked files.
    private: Vec<String>,
    pub(crate) locked: Arc<LockedDir>,
}

/// Returns a gitignore pattern that matches exactly this path.
fn pattern(path: &str) -> String {
    let escaped =
        path.chars().flat_map(|c| matches!(c, '*' | '?' | '[' | '\\' | ' ').then_some('\\').into_iter().chain([c]));
    format!("/{}", escaped.collect::<String>())
}

impl Checkout {
    /// Takes a free checkout from the pool. It contains whatever its last user left until `restore` is called.
    pub fn take(pool: &CheckoutPool, purpose: Purpose, mirror: &Mirror, base: &Base) -> Result<Self> {
        let locked = Arc::new(pool.take(purpose)?);
        ensure_root_folders(&locked.dir)?;
        let tree = locked.dir.join("tree");
        let mut git = mirror
            .git
            .clone()
            .on_tree(&tree, &locked.dir.join("index"))
            .set("checkout.workers=0")
            .set("index.skipHash=true");
        if base.lfs_content {
            git = git.set("filter.lfs.process=git-lfs filter-process").set("filter.lfs.required=true");
        }
        Ok(Self { mirror: mirror.clone(), base: base.clone(), git, tree, private: Vec::new(), locked })
    }

    pub fn path(&self) -> &Path {
        &self.tree
    }

    /// Creates an empty folder next to the checkout.
    pub fn fresh_scratch(&self) -> Result<PathBuf> {
        let scratch = self.file("scratch");
        remove(&scratch)?;
        fs::create_dir(&scratch)?;
        Ok(scratch)
    }

    /// Returns the folder that commands use instead of the user's home folder.
    pub fn home(&self) -> PathBuf {
        self.file("home")
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.locked.dir.join(name)
    }

    pub(crate) fn excludes(&self) -> Result<String> {
        let file = self.file("excludes");
        let private: Vec<String> = self.private.iter().map(|path| pattern(path)).collect();
        fs::write(&file, format!("{ALWAYS_IGNORED}{}", private.join("\n")))?;
        Ok(format!("--exclude-from={}", file.display()))
    }

    pub(crate) fn submodule(&self, index: usize) -> Git {
        self.mirror
            .git
            .clone()
            .on_tree(&self.tree.join(&self.base.submodules[index].path), &self.file(&format!("index-{index}")))
    }

    /// Lists the untracked files, except those that set-up created. A nested repository is listed as its folder, with a
    /// trailing slash.
    pub(crate) async fn untracked(&self, git: &Git) -> Result<Vec<PathBuf>> {
        let listed = git.bytes(&["ls-files", "-z", "--others", "--exclude-standard", &self.excludes()?]).await?;
        // A `.gitignore` can override the exclude patterns, so the paths are filtered again.
        let never_committed = self.never_committed();
        Ok(paths(&listed).filter(|path| !path.ancestors().any(|place| never_committed.contains(place))).collect())
    }

    /// Returns the private files, and the files that set-up created and the repository does not ignore.
    pub(crate) fn never_committed(&self) -> BTreeSet<PathBuf> {
        let setup_outputs = fs::read(self.file("products")).unwrap_or_default();
        paths(&setup_outputs).chain(self.private.iter().map(PathBuf::from)).collect()
    }

    /// Returns the same files as the lines of a gitignore file.
    pub fn never_committed_patterns(&self) -> String {
        self.never_committed().iter().map(|path| pattern(&path.to_string_lossy()) + "\n").collect()
    }

    /// Lists the untracked files that are not ignored. A folder without a tracked file stands for all that it has.
    pub async fn new_places(&self) -> Result<BTreeSet<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--directory", "--exclude-standard", &self.excludes()?];
        Ok(paths(&self.git.bytes(&args).await?).collect())
    }

    /// Keeps out of snapshots what services have made since `new_places` returned `before`. Returns a note about it.
    pub async fn never_commit_new_since(&self, before: &BTreeSet<PathBuf>) -> Result<Option<String>> {
        let made = Vec::from_iter(self.new_places().await?.difference(before).cloned());
        fs::write(self.file("products"), joined(self.never_committed().iter().chain(&made)))?;
        let names = Vec::from_iter(made.iter().map(|path| path.display().to_string()));
        Ok((!made.is_empty()).then(|| english!("team.made_by_services", paths = some_of(&names))))
    }

    /// Lists the untracked files that match a pattern such as `**/TEST-*.xml`. A plain path is returned as it is.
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
}
