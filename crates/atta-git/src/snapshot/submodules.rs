//! Leaves out changes to submodules, because atta has nowhere to push their commits.

use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_sandbox::files;
use atta_text::english;

use super::draft::{Draft, Paths, note};
use crate::checkout::Checkout;
use crate::git::paths;

const GITMODULES: &str = ".gitmodules";

impl Checkout {
    /// `nested` lists the repositories that the role created in the checkout.
    pub(super) async fn leave_out_submodules(&self, draft: &mut Draft, mut nested: Paths) -> Result<()> {
        let mut pins = Paths::new();
        for (path, pin) in draft.before.iter().filter(|(_, entry)| entry.is_submodule) {
            let is_filled = self.base.submodules.iter().any(|own| Path::new(&own.path) == path);
            if !self.is_folder(path) || draft.staged.get(path).is_some_and(|staged| staged != pin) {
                pins.insert(path.clone());
            } else if !is_filled {
                let entries = self.path().join(path).read_dir()?.flatten();
                draft
                    .left_out
                    .extend(entries.map(|entry| (path.join(entry.file_name()), english!("git.inside_submodule"))));
            }
        }
        if draft.changes(GITMODULES) {
            let declared = self.declared().await;
            let is_new_pin = |path: &PathBuf| {
                nested.contains(path) || draft.staged.get(path).is_some_and(|staged| staged.is_submodule)
            };
            pins.extend(declared.into_iter().filter(|path| !draft.before.contains_key(path) && is_new_pin(path)));
            pins.extend((!pins.is_empty()).then(|| GITMODULES.into()));
        }
        for (index, submodule) in self.base.submodules.iter().enumerate() {
            let root = Path::new(&submodule.path);
            if self.is_folder(root) && !pins.iter().any(|pin| root.starts_with(pin)) {
                let git = self.submodule(index);
                let args = ["diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all"];
                let (edited, added) = tokio::try_join!(git.bytes(&args), self.untracked(&git))?;
                let changed = paths(&edited).chain(added);
                draft.left_out.extend(changed.map(|path| (root.join(path), english!("git.inside_submodule"))));
            }
        }
        // The files of a new submodule must not be committed as plain files.
        let is_outside = |path: &PathBuf| !path.ancestors().any(|folder| pins.contains(folder));
        draft.written.retain(is_outside);
        draft.deleted.retain(is_outside);
        nested.retain(is_outside);
        pins.into_iter().for_each(|path| draft.leave_out(path, english!("git.changes_submodule")));
        draft.notes.extend(note(&english!("git.nested_repository"), nested));
        Ok(())
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.ancestors()
            .all(|folder| self.path().join(folder).symlink_metadata().is_ok_and(|metadata| metadata.is_dir()))
    }

    /// Returns the paths that `.gitmodules` declares after the role's changes.
    async fn declared(&self) -> Paths {
        let text = files::read(self.path(), GITMODULES, 1 << 20).unwrap_or_default();
        let args = ["config", "-z", "--file", "-", "--no-includes", "--get-regexp", r"^submodule\..*\.path$"];
        let listed = self.git.with_input(&args, &text).await.unwrap_or_default();
        let entries = String::from_utf8_lossy(&listed);
        entries.split('\0').filter_map(|entry| Some(entry.split_once('\n')?.1.into())).collect()
    }
}
