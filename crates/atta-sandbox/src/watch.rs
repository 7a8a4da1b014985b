//! Detects reads and writes that the sandbox denies, even if the command prints nothing about them.
//!
//! The watch only observes. Landlock decides each call, so a command gains nothing by hiding a call from the watch.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access as Permission;

use crate::Policy;
use crate::access::{self, Access, Operation};
use crate::calls::{Answer, Call};
use crate::denials::MAX_DENIALS;
use crate::filter::Rule;
use crate::handler::Handler;
use crate::notice::Notice;

/// Tools try these names but work without them. They are Java's counters and pnpm's probe for a store location.
const PROBES: &[&str] = &["hsperfdata_", "_tmp_"];
/// System libraries look here for information about the machine, but work without it.
const SYSTEM_FACTS: &[&str] =
    &["/run/dbus", "/run/host", "/run/mount", "/run/systemd", "/run/udev", "/run/utmp", "/var/lib/dbus"];
/// Tools look for settings files with these extensions in each folder above their project.
const SETTINGS: &[&str] = &["cfg", "cjs", "ini", "js", "json", "mjs", "mod", "toml", "work", "yaml", "yml"];

pub(crate) struct Watch {
    policy: Policy,
    denied: Vec<PathBuf>,
}

impl Handler for Watch {
    fn rules(&self) -> Vec<Rule> {
        access::rules(true).collect()
    }

    fn handle(&mut self, _: &Call, access: Option<&Access>) -> Option<Answer> {
        self.denied.extend(self.new_denial(access?));
        None
    }

    fn finish(&mut self) -> Option<Notice> {
        let paths: Vec<String> = self.denied.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        (!paths.is_empty()).then_some(Notice::Denied(paths))
    }
}

impl Watch {
    pub fn new(policy: Policy) -> Self {
        Self { policy, denied: Vec::new() }
    }

    /// Returns the path if the sandbox will deny this access. It returns only one path from each folder.
    fn new_denial(&self, access: &Access) -> Option<PathBuf> {
        let path = (self.denied.len() < MAX_DENIALS).then(|| resolve(access))??;
        let is_new = self.denied.iter().all(|known| known.parent() != path.parent());
        (is_new && self.counts(&path, access.operation) && would_work(&path, access.operation)).then_some(path)
    }

    /// A write to a readable folder does not count, because tools try to write caches next to their own code.
    fn counts(&self, path: &Path, operation: Operation) -> bool {
        let is_probe = |name: &OsStr| PROBES.iter().any(|probe| name.as_bytes().starts_with(probe.as_bytes()));
        !(self.policy.may_read(path)
            || path.iter().rev().take(2).any(is_probe)
            || SYSTEM_FACTS.iter().any(|place| path.starts_with(place))
            || (operation == Operation::Read && self.is_upward_search(path)))
    }

    /// Returns true for a folder above an allowed folder, and for the settings files that tools look for there.
    fn is_upward_search(&self, path: &Path) -> bool {
        let is_above = |folder: &&Path| self.policy.grants().any(|grant| grant.starts_with(folder));
        let below = path.ancestors().find(is_above).and_then(|folder| path.strip_prefix(folder).ok());
        below.and_then(|below| below.iter().next()).is_none_or(|name| {
            let ending = Path::new(name).extension().and_then(OsStr::to_str).unwrap_or_default();
            name.as_bytes().starts_with(b".") || name == "node_modules" || SETTINGS.contains(&ending)
        })
    }
}

/// Resolves symbolic links in the path. The last component is followed only if the call would follow it.
fn resolve(Access { path, operation, .. }: &Access) -> Option<PathBuf> {
    let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    match operation {
        Operation::Read | Operation::Write => path.canonicalize().ok(),
        Operation::Overwrite => path.canonicalize().ok().or_else(in_its_folder),
        Operation::Create | Operation::Replace | Operation::Remove => in_its_folder(),
    }
}

/// A call that would also fail without the sandbox is not a denial. For example, `mkdir -p` tries folders that exist.
fn would_work(path: &Path, operation: Operation) -> bool {
    let allows = |path: &Path, permission| rustix::fs::access(path, permission).is_ok();
    match (operation, path.symlink_metadata().ok()) {
        (Operation::Read, _) => allows(path, Permission::READ_OK),
        (Operation::Write | Operation::Overwrite, Some(found)) => !found.is_dir() && allows(path, Permission::WRITE_OK),
        (Operation::Write | Operation::Remove, None) | (Operation::Create, Some(_)) => false,
        (Operation::Overwrite | Operation::Create, None) | (Operation::Replace, _) | (Operation::Remove, Some(_)) => {
            path.parent().is_some_and(|folder| allows(folder, Permission::WRITE_OK))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_for_settings_above_the_project_is_no_denial() {
        let policy = Policy { write: vec!["/home/me/state/checkout".into()], ..Policy::default() };
        let counts = |path: &&str| Watch::new(policy.clone()).counts(Path::new(path), Operation::Read);
        let searches = ["/", "/home/me", "/home/me/.editorconfig", "/home/package.json", "/home/node_modules/a/b.js"];
        assert_eq!(searches.into_iter().find(counts), None);
        assert!(["/home/me/data.csv", "/home/me/models/a.json", "/srv/fixtures", "/dev/pts/3"].iter().all(counts));
    }
}
