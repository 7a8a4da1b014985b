//! The `.git` inside a checkout, which is there for agents and checks.

use std::fs;

use anyhow::Result;
use atta_sandbox::files;
use atta_wire::Base;

use crate::checkout::Checkout;

/// Each ref's file, with its text. The base's own names come first, so atta's names give way to them.
fn refs(base: &Base, commit: &str) -> Vec<(String, String)> {
    let is_free = |name: &str| !base.refs.iter().any(|own| std::path::Path::new(own).starts_with(name));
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

impl Checkout {
    /// Gives agents and checks a `.git` in which `git log`, `diff` and `status` work. atta never reads it.
    pub(crate) fn write_git_dir(&self, commit: &str) -> Result<()> {
        let dot_git = self.path().join(".git");
        fs::create_dir_all(dot_git.join("info"))?;
        let (alternates, tags) = (self.mirror.dir.join("objects"), self.mirror.tag_list(&self.base, ""));
        let own = [
            ("objects/info/alternates".to_owned(), format!("{}\n", alternates.display())),
            ("config".to_owned(), self.settings()),
        ];
        for (name, text) in refs(&self.base, commit).into_iter().chain(own) {
            fs::write(files::make_way(&dot_git, &name)?, text)?;
        }
        if tags.exists() {
            fs::copy(tags, dot_git.join("packed-refs"))?;
        }
        fs::copy(self.file("excludes"), dot_git.join("info/exclude"))?;
        fs::copy(self.file("index"), dot_git.join("index"))?;
        // The index's own time tells git which files may have changed in the moment it was written.
        fs::File::options()
            .write(true)
            .open(dot_git.join("index"))?
            .set_modified(fs::metadata(self.file("index"))?.modified()?)?;
        if self.mirror.dir.join("shallow").exists() {
            fs::copy(self.mirror.dir.join("shallow"), dot_git.join("shallow"))?;
        }
        Ok(())
    }

    fn settings(&self) -> String {
        let plain = "[core]\nrepositoryformatversion = 0\n[user]\nname = atta\nemail = atta@localhost\n";
        let lfs = format!("[lfs]\nstorage = \"{}\"\n", self.mirror.dir.join("lfs").display());
        format!("{plain}{}", if self.base.lfs_content { &lfs } else { "" })
    }

    /// Whether git hooks or settings have been put in the `.git`, where they have no effect on atta.
    pub fn is_rigged(&self) -> bool {
        let hooks = fs::read_dir(self.path().join(".git/hooks")).into_iter().flatten().flatten();
        hooks.into_iter().any(|hook| hook.path().extension().is_none())
            || files::read(self.path(), ".git/config", 1 << 20).is_ok_and(|text| text != self.settings().as_bytes())
    }
}
