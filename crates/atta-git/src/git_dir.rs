//! The `.git` inside a checkout, which is there for agents and checks.

use std::fs;

use anyhow::Result;
use atta_sandbox::files;

use crate::checkout::Checkout;

impl Checkout {
    /// Gives agents and checks a `.git` in which `git log`, `diff` and `status` work. atta never reads it.
    pub(crate) fn write_git_dir(&self, commit: &str) -> Result<()> {
        let dot_git = self.path().join(".git");
        for dir in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(dot_git.join(dir))?;
        }
        for (name, text) in [
            ("HEAD", "ref: refs/heads/work\n".to_owned()),
            ("refs/heads/work", format!("{commit}\n")),
            ("refs/heads/base", format!("{}\n", self.base.commit)),
            ("objects/info/alternates", format!("{}\n", self.mirror.dir.join("objects").display())),
            ("config", self.settings()),
        ] {
            fs::write(dot_git.join(name), text)?;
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
