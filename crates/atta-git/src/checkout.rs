//! A checkout of one commit. atta keeps its own index outside the checkout, and recreates the `.git` inside it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use atta_sandbox::files::remove;
use atta_text::{english, some_of};
use atta_wire::Base;
use globset::{GlobBuilder, GlobSet};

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
    /// A snapshot leaves out these untracked files. An entry with `*` is a pattern.
    private: Vec<String>,
    pub(crate) locked: Arc<LockedDir>,
}

/// Returns a gitignore pattern that matches exactly this path.
fn pattern(path: &str) -> String {
    let escaped =
        path.chars().flat_map(|c| matches!(c, '*' | '?' | '[' | '\\' | ' ').then_some('\\').into_iter().chain([c]));
    format!("/{}", escaped.collect::<String>())
}

/// Returns the gitignore pattern for a path, or for a pattern such as `out/**`.
fn private_pattern(entry: &str) -> String {
    if entry.contains('*') { format!("/{entry}") } else { pattern(entry) }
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
        let private: Vec<String> = self.private.iter().map(|entry| private_pattern(entry)).collect();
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
        let is_never_committed = self.is_never_committed()?;
        Ok(paths(&listed).filter(|path| !is_never_committed(path)).collect())
    }

    /// Returns a test for the private files and for those that set-up created.
    pub(crate) fn is_never_committed(&self) -> Result<impl Fn(&Path) -> bool + use<>> {
        let globs = self.private.iter().filter(|entry| entry.contains('*'));
        let globs = GlobSet::new(globs.filter_map(|glob| GlobBuilder::new(glob).literal_separator(true).build().ok()))?;
        let places: BTreeSet<PathBuf> = self.products().chain(self.private.iter().map(PathBuf::from)).collect();
        Ok(move |path: &Path| path.ancestors().any(|place| places.contains(place) || globs.is_match(place)))
    }

    /// Returns the files that set-up and services have created, and that the repository does not ignore.
    fn products(&self) -> impl Iterator<Item = PathBuf> + use<> {
        Vec::from_iter(paths(&fs::read(self.file("products")).unwrap_or_default())).into_iter()
    }

    /// Returns all that is never committed, as the lines of a gitignore file.
    pub fn never_committed_patterns(&self) -> String {
        let products = self.products().map(|path| pattern(&path.to_string_lossy()));
        products.chain(self.private.iter().map(|entry| private_pattern(entry))).map(|line| line + "\n").collect()
    }

    /// Lists the untracked files that are not ignored. A folder without a tracked file stands for all that it has.
    pub async fn new_places(&self) -> Result<BTreeSet<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--directory", "--exclude-standard", &self.excludes()?];
        Ok(paths(&self.git.bytes(&args).await?).collect())
    }

    /// Keeps out of snapshots what services have made since `new_places` returned `before`. Returns a note about it.
    pub async fn never_commit_new_since(&self, before: &BTreeSet<PathBuf>) -> Result<Option<String>> {
        let made = Vec::from_iter(self.new_places().await?.difference(before).cloned());
        fs::write(self.file("products"), joined(&BTreeSet::from_iter(self.products().chain(made.iter().cloned()))))?;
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
