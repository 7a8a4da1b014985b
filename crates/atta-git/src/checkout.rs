//! A checkout at a commit. atta's index of it lies outside it, and the `.git` inside it is a throwaway.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use atta_sandbox::files::remove;
use atta_wire::Base;

use crate::clean::make_roots;
use crate::git::Git;
use crate::mirror::Mirror;
use crate::snapshot::paths;
use crate::warm::{Place, Purpose, Shelf};

/// Never committed unless tracked already, even where a repository forgot to ignore them.
const LITTER: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n*.egg-info/\nnode_modules/\n.venv/\n.DS_Store\n.coverage\n/coverage.xml\n";

pub struct Checkout {
    pub(crate) mirror: Mirror,
    pub(crate) base: Base,
    pub(crate) git: Git,
    tree: PathBuf,
    /// Untracked files that a snapshot leaves out.
    private: Vec<String>,
    pub(crate) place: Arc<Place>,
}

/// A gitignore pattern for exactly this path.
fn pattern(path: &str) -> String {
    let escaped =
        path.chars().flat_map(|c| matches!(c, '*' | '?' | '[' | '\\' | ' ').then_some('\\').into_iter().chain([c]));
    format!("/{}", escaped.collect::<String>())
}

impl Checkout {
    /// Takes a free checkout. It holds whatever its last user left, until it is restored.
    pub fn take(shelf: &Shelf, purpose: Purpose, mirror: &Mirror, base: &Base) -> Result<Self> {
        let place = Arc::new(shelf.take(purpose)?);
        make_roots(&place.dir)?;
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
        Ok(Self { mirror: mirror.clone(), base: base.clone(), git, tree, private: Vec::new(), place })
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

    /// Stands in for the user's home folder.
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
}
