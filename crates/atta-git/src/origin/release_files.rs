//! Reads the files that define a run, such as flows and rules. Their sizes are checked before any is read.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use atta_text::{check_settings_size, english};
use atta_wire::{CommitId, Problem};

use super::repository::Origin;
use crate::tree::Tree;

const MOST_FILES: usize = 2000;
const MOST_BYTES: u64 = 16 << 20;

impl Origin {
    pub async fn tree(&self, commit: &CommitId) -> Result<Tree> {
        Tree::list(&self.git, commit).await
    }

    /// Reads the `wanted` files under `places` from `commit`. Uncommitted changes in the checkout take precedence.
    pub async fn files(
        &self,
        commit: &CommitId,
        places: &[&str],
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let untracked = [&["ls-files", "-z", "--others", "--"], places].concat();
        let (committed, edited, untracked) =
            tokio::join!(self.paths_under(commit, places), self.uncommitted(places), self.git.list(&untracked));
        let on_disk = Vec::from_iter(untracked?.into_iter().chain(edited).filter(|path| wanted(path)));
        self.read_files(commit, committed?, on_disk, wanted).await
    }

    /// Works as [`Self::files`], but ignores the checkout.
    pub async fn committed_files(
        &self,
        commit: &CommitId,
        places: &[&str],
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        self.read_files(commit, self.paths_under(commit, places).await?, Vec::new(), wanted).await
    }

    async fn paths_under(&self, commit: &CommitId, places: &[&str]) -> Result<Vec<String>> {
        self.git.list(&[&["ls-tree", "-r", "-z", "--name-only", commit, "--"], places].concat()).await
    }

    async fn read_files(
        &self,
        commit: &CommitId,
        mut committed: Vec<String>,
        on_disk: Vec<String>,
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        committed.retain(|path| wanted(path) && !path.contains('\n') && !on_disk.contains(path));
        let blobs = self.git.blobs(commit, committed).await?;
        let size_on_disk =
            |path: &String| Some(self.root.join(path).metadata().ok().filter(|own| own.is_file())?.len());
        let on_disk = Vec::from_iter(on_disk.into_iter().filter_map(|path| Some((size_on_disk(&path)?, path))));
        let sizes =
            blobs.iter().map(|(path, _, size)| (path, *size)).chain(on_disk.iter().map(|(size, path)| (path, *size)));
        check_sizes(&Vec::from_iter(sizes))?;

        let contents = self.git.contents(blobs.iter().map(|(_, id, _)| id.clone())).await?;
        let mut files: BTreeMap<_, _> =
            blobs.into_iter().zip(contents).filter_map(|((path, ..), content)| Some((path, content?))).collect();
        let read = |(_, path): (u64, String)| std::fs::read(self.root.join(&path)).ok().map(|content| (path, content));
        files.extend(on_disk.into_iter().filter_map(read));
        Ok(files)
    }
}

fn check_sizes(files: &[(&String, u64)]) -> Result<()> {
    files.iter().try_for_each(|(path, size)| check_settings_size(path, *size))?;
    let too_many = || english!("config.too_many_files", most = MOST_FILES, mib = MOST_BYTES >> 20);
    ensure!(
        files.len() <= MOST_FILES && files.iter().map(|(_, size)| size).sum::<u64>() <= MOST_BYTES,
        Problem::new(too_many(), english!("config.too_many_files_hint"))
    );
    Ok(())
}
