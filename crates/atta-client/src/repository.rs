//! A repository that the edge serves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::Result;
use atta_config::{CONFIG_FILE, Config, read_config};
use atta_git::origin::Origin;
use atta_text::slug;
use atta_wire::{Problem, digest};

/// When a file was written, and its length.
type Stamp = Option<(SystemTime, u64)>;

#[derive(Clone)]
pub struct Repository {
    pub name: String,
    pub origin: Origin,
    pub config_file: PathBuf,
    /// It is one of the file's `[[repos]]`, and atta keeps the clone.
    pub listed: bool,
}

impl Repository {
    pub async fn discover(dir: &Path) -> Result<Self, Problem> {
        let origin = Origin::discover(dir).await?;
        let git_dir = origin.common_dir();
        let named = if git_dir.ends_with(".git") { git_dir.parent().unwrap_or(git_dir) } else { git_dir };
        let folder = named.file_name().unwrap_or_default().to_string_lossy();
        let name = match slug(folder.trim_end_matches(".git"), 40) {
            name if name.is_empty() => format!("repo-{}", &digest(folder.as_bytes())[..6]),
            name => name,
        };
        // An untracked file is not in a linked worktree, which then goes by the main checkout's.
        let files = [origin.root(), named].map(|dir| dir.join(CONFIG_FILE));
        let config_file = files.iter().find(|file| file.exists()).unwrap_or(&files[0]).clone();
        Ok(Self { name, config_file, origin, listed: false })
    }

    /// One of `[[repos]]`. Its clone is empty until an edge fetches it.
    pub async fn listed(name: &str, config_file: &Path, dir: &Path) -> Result<Self> {
        let origin = Origin::create(&dir.join("clones").join(name)).await?;
        Ok(Self { name: name.to_owned(), origin, config_file: config_file.to_owned(), listed: true })
    }

    pub fn config_text(&self) -> Result<String, Problem> {
        /// The last file that was split. Each of its repositories asks every second, so it is not read each time.
        static SPLIT: Mutex<(Stamp, BTreeMap<String, String>)> = Mutex::new((None, BTreeMap::new()));
        if !self.listed {
            return read_config(&self.config_file);
        }
        let stamp = self.config_file.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let mut split = SPLIT.lock().unwrap_or_else(PoisonError::into_inner);
        if split.0 != stamp || stamp.is_none() {
            *split = (stamp, atta_config::repos(&read_config(&self.config_file)?)?.into_iter().collect());
        }
        split
            .1
            .get(&self.name)
            .cloned()
            .ok_or_else(|| Problem::new(format!("`{}` is no longer under [[repos]]", self.name), "restart the worker"))
    }

    pub fn config(&self) -> Result<Config, Problem> {
        Config::from_text(&self.config_text()?)
    }

    pub fn sources(&self, dir: &Path) -> PathBuf {
        dir.join("repos").join(&self.name).join("submodules.git")
    }
}
