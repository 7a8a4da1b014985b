//! Checks at the start of a run that its branch can be written at the end. The check changes no ref.

use std::path::{Path, PathBuf};
use std::time::Duration;

use atta_text::english;
use atta_wire::{Base, Problem};
use rustix::fs::{Access, access};

use super::forge::RemoteError;
use super::repository::Origin;

/// A forge that takes longer is treated as down. That only delays a run, so the check passes.
const TIMEOUT: Duration = Duration::from_secs(30);

/// For `team/atta/1`, this returns `team/atta` and `team`. Git cannot create the branch if a branch with one of these
/// names exists.
fn parent_names(branch: &str) -> impl Iterator<Item = &str> {
    branch.rmatch_indices('/').map(|(end, _)| &branch[..end])
}

fn name_conflict(branch: &str, on_forge: bool, hint: &str) -> Problem {
    Problem::new(english!("git.name_conflict", branch, on_forge), hint)
}

fn ensure_writable(folder: &Path) -> Result<(), Problem> {
    let refusal = match access(folder, Access::WRITE_OK) {
        Ok(()) if folder.is_dir() => return Ok(()),
        Ok(()) => english!("git.not_a_folder"),
        Err(error) => error.to_string(),
    };
    let message = english!("git.cannot_write", folder = folder.display(), refusal);
    Err(Problem::new(message, english!("git.cannot_write_hint")))
}

impl Origin {
    /// `branch` has the same form as the run's branch. `opens_pull` is true if a pull request will need the base branch
    /// on the forge.
    pub async fn check_can_publish(&self, base: &Base, branch: &str, opens_pull: bool) -> Result<(), Problem> {
        let objects = self.common_dir.join("objects");
        let inner = objects.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name().len() == 2);
        let mut folders = inner.map(|entry| entry.path()).chain([objects.clone()]);
        folders.try_for_each(|folder: PathBuf| ensure_writable(&folder))?;
        match &self.forge {
            Some(url) => {
                tokio::time::timeout(TIMEOUT, self.check_push(url, base, branch, opens_pull)).await.unwrap_or(Ok(()))
            }
            None => self.check_branch(base, branch).await,
        }
    }

    async fn check_branch(&self, base: &Base, branch: &str) -> Result<(), Problem> {
        // Git takes all the locks for this transaction, and then releases them.
        let transaction = format!("start\nupdate refs/heads/{branch} {}\nprepare\nabort\n", base.commit);
        if let Err(error) = self.git.with_input(&["update-ref", "--stdin"], transaction.as_bytes()).await {
            for name in parent_names(branch) {
                if self.git.commit_of(&format!("refs/heads/{name}")).await.is_some() {
                    return Err(name_conflict(name, false, &english!("git.rename_branch_hint", name)));
                }
            }
            let cause = atta_text::headline(&error.to_string(), 400);
            let hint = english!("git.cannot_create_branch_hint", branch);
            return Err(Problem::new(english!("git.cannot_create_branch", cause), hint));
        }
        // Git writes the reflog only when a transaction is committed.
        let log = self.common_dir.join("logs/refs/heads").join(branch);
        log.ancestors().skip(1).find(|folder| folder.exists()).map_or(Ok(()), ensure_writable)
    }

    async fn check_push(&self, url: &str, base: &Base, branch: &str, opens_pull: bool) -> Result<(), Problem> {
        let names: Vec<String> =
            parent_names(branch).chain([&*base.branch]).map(|name| format!("refs/heads/{name}")).collect();
        let commit = base.commit_id();
        let list: Vec<&str> = ["ls-remote", "--", url].into_iter().chain(names.iter().map(String::as_str)).collect();
        let listed = match tokio::try_join!(
            self.run_on_forge(&list),
            self.push(url, branch, &["--dry-run", "--force"], &commit)
        ) {
            Ok((listed, ())) => listed,
            Err(RemoteError::Down(_) | RemoteError::Moved) => return Ok(()),
            Err(error) => {
                let hint = english!("git.cannot_push_hint");
                return Err(Problem::new(english!("git.cannot_push", error), hint));
            }
        };
        let has = |name: &str| listed.lines().any(|line| line.ends_with(&format!("\trefs/heads/{name}")));
        if let Some(name) = parent_names(branch).find(|name| has(name)) {
            return Err(name_conflict(name, true, &english!("git.rename_forge_branch_hint")));
        }
        // A forge rejects a push from a shallow clone if it does not have the commits where the history ends.
        if !has(&base.branch) && (opens_pull || !self.shallow_ends().is_empty()) {
            return Err(Problem::new(
                english!("git.forge_lacks_base", branch = base.branch),
                english!("git.forge_lacks_base_hint"),
            ));
        }
        Ok(())
    }
}
