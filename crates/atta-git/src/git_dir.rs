//! Writes the `.git` inside a checkout. It exists for agents and checks to use.

use std::fs;
use std::path::Path;

use anyhow::Result;
use atta_sandbox::files;
use atta_wire::{Base, CommitId, Submodule};

use crate::checkout::Checkout;

/// Returns the path and content of each ref's file. If a name of atta's clashes with one of the base, the base wins.
fn refs(base: &Base, commit: &CommitId) -> Vec<(String, String)> {
    let is_free = |name: &str| !base.refs.iter().any(|own| Path::new(own).starts_with(name));
    let at = |name: &str, commit: &str| (name.to_owned(), format!("{commit}\n"));
    let link = |name: &str, target: &str| (name.to_owned(), format!("ref: {target}\n"));
    let work = if is_free("refs/heads/work") { "refs/heads/work" } else { "refs/heads/atta-work" };
    // Git looks for `refs/base` before `refs/heads/base`, so `git diff base` works beside a branch `base/x`.
    let alias =
        if base.refs.iter().any(|own| own.starts_with("refs/heads/base/")) { "refs/base" } else { "refs/heads/base" };
    let mut refs = vec![link("HEAD", work), at(work, commit), at(alias, &base.commit)];
    refs.extend(base.refs.iter().map(|name| at(name, &base.commit)));
    refs.push(match base.refs.iter().find(|name| name.starts_with("refs/remotes/origin/")) {
        Some(name) => link("refs/remotes/origin/HEAD", name),
        None => at("refs/remotes/origin/HEAD", &base.commit),
    });
    refs
}

/// Quotes a value for git's configuration file.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Checkout {
    /// Writes a `.git` in the checkout and in each submodule, so that agents and checks can run `git log`, `diff` and
    /// `status`.
    pub(crate) fn write_git_dir(&self, commit: &CommitId) -> Result<()> {
        self.write_one("", "index", refs(&self.base, commit))?;
        for (number, Submodule { path, commit, .. }) in self.base.submodules.iter().enumerate() {
            self.write_one(path, &format!("index-{number}"), vec![("HEAD".to_owned(), format!("{commit}\n"))])?;
        }
        Ok(())
    }

    /// `path` is the path of a submodule, or empty for the main repository.
    fn write_one(&self, path: &str, index: &str, refs: Vec<(String, String)>) -> Result<()> {
        let dot_git = files::make_way(self.path(), &Path::new(path).join(".git").to_string_lossy())?;
        for folder in ["info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(dot_git.join(folder))?;
        }
        let own = [
            ("objects/info/alternates".to_owned(), format!("{}\n", self.mirror.dir.join("objects").display())),
            ("config".to_owned(), self.settings(path)),
        ];
        for (name, text) in refs.into_iter().chain(own) {
            fs::write(files::make_way(&dot_git, &name)?, text)?;
        }
        for (from, to) in
            [(self.mirror.tag_list(&self.base, path), "packed-refs"), (self.mirror.dir.join("shallow"), "shallow")]
        {
            if from.exists() {
                fs::copy(from, dot_git.join(to))?;
            }
        }
        fs::copy(self.file("excludes"), dot_git.join("info/exclude"))?;
        fs::copy(self.file(index), dot_git.join("index"))?;
        // Git uses the index's modification time to detect files that changed while the index was written.
        let written = fs::metadata(self.file(index))?.modified()?;
        Ok(fs::File::options().write(true).open(dot_git.join("index"))?.set_modified(written)?)
    }

    fn settings(&self, path: &str) -> String {
        let mut text = "[core]\nrepositoryformatversion = 0\n[user]\nname = atta\nemail = atta@localhost\n".to_owned();
        if self.base.lfs_content {
            text += &format!("[lfs]\nstorage = {}\n", quoted(&self.mirror.dir.join("lfs").to_string_lossy()));
        }
        // Only the submodules that are checked out are active, so `git submodule update --init` fetches nothing.
        text += "[submodule]\nactive = \":(exclude)*\"\n";
        let all = &self.base.submodules;
        for (number, submodule) in all.iter().enumerate() {
            let parent = all[..number].iter().rfind(|other| Path::new(&submodule.path).starts_with(&other.path));
            if parent.map_or("", |parent| &parent.path) == path {
                text += &format!("[submodule {}]\nactive = true\n", quoted(&submodule.name));
            }
        }
        text
    }

    /// Returns true if hooks or settings were added to the checkout's `.git`. They have no effect on atta.
    pub fn has_added_git_settings(&self) -> bool {
        let hooks = fs::read_dir(self.path().join(".git/hooks")).into_iter().flatten().flatten();
        hooks.into_iter().any(|hook| hook.path().extension().is_none())
            || files::read(self.path(), ".git/config", 1 << 20).is_ok_and(|text| text != self.settings("").as_bytes())
    }
}
