//! A repository that atta works on, and its settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use atta_config::{CONFIG_FILE, Config, read_config};
use atta_flow::model::RepoName;
use atta_git::origin::Origin;
use atta_text::{english, slug};
use atta_wire::{Problem, digest};
use parking_lot::Mutex;

use crate::kept_settings::KeptSettings;

/// Holds a file's modification time and length.
type Stamp = Option<(SystemTime, u64)>;

#[derive(Clone)]
pub struct Repository {
    pub name: RepoName,
    pub origin: Origin,
    pub config_file: PathBuf,
    /// Is true for an entry of `[[repos]]`. atta keeps its own clone of those.
    pub listed: bool,
    last_valid_config: Arc<Mutex<Option<Config>>>,
    /// The last valid settings are kept in this folder, once it exists.
    pub state_dir: PathBuf,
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
        // A linked worktree lacks untracked files, so it uses the atta.toml of the main checkout.
        let files = [origin.root(), named].map(|dir| dir.join(CONFIG_FILE));
        let config_file = files.iter().find(|file| file.exists()).unwrap_or(&files[0]).clone();
        let (last_valid_config, state_dir) = Default::default();
        Ok(Self { name: name.into(), config_file, origin, listed: false, last_valid_config, state_dir })
    }

    /// Opens an entry of `[[repos]]`. Its clone is empty until an edge fetches it.
    pub async fn listed(name: &str, config_file: &Path, dir: &Path) -> Result<Self> {
        let origin = Origin::create(&dir.join("clones").join(name)).await?;
        Ok(Self {
            name: name.into(),
            origin,
            config_file: config_file.to_owned(),
            listed: true,
            last_valid_config: Arc::default(),
            state_dir: dir.to_owned(),
        })
    }

    fn kept_settings(&self) -> KeptSettings {
        // A path inside the checkout stays the same when that is moved.
        KeptSettings::new(
            &self.state_dir,
            self.config_file.strip_prefix(self.origin.root()).unwrap_or(&self.config_file),
        )
    }

    /// Returns true if the file is missing or empty, so that the last valid settings are used.
    pub fn lacks_config(&self) -> bool {
        let is_blank = || read_config(&self.config_file).is_ok_and(|text| text.trim().is_empty());
        !self.listed && is_blank() && self.kept_settings().read().is_some()
    }

    pub fn config_text(&self) -> Result<String, Problem> {
        /// Caches the file, split by repository. Each repository asks every second.
        static SPLIT: Mutex<(Stamp, BTreeMap<String, String>)> = Mutex::new((None, BTreeMap::new()));
        if !self.listed {
            return read_config(&self.config_file).map(|text| self.kept_settings().stand_in_for(text));
        }
        let stamp = self.config_file.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let mut split = SPLIT.lock();
        if split.0 != stamp || stamp.is_none() {
            *split = (stamp, atta_config::repos(&read_config(&self.config_file)?)?.into_iter().collect());
        }
        split.1.get(self.name.as_str()).cloned().ok_or_else(|| {
            Problem::new(english!("config.repo_removed", name = self.name), english!("config.repo_removed_hint"))
        })
    }

    pub fn config(&self) -> Result<Config, Problem> {
        Config::from_text(&self.config_text()?)
    }

    /// Returns the settings, or while atta.toml has a mistake, the last valid ones.
    /// Background work uses it. The edge reports the mistake, so callers need not.
    pub fn last_valid_config(&self) -> Option<Config> {
        let mut last = self.last_valid_config.lock();
        if let Ok(config) = self.config() {
            *last = Some(config);
        } else if last.is_none() && !self.listed {
            *last = self.kept_settings().read().and_then(|text| Config::from_text(&text).ok());
        }
        last.clone()
    }

    /// Returns the same repository with its runs under `name`, and with this machine's state for it in `state_dir`.
    pub fn stored_as(self, name: RepoName, state_dir: PathBuf) -> Self {
        Self { name, state_dir, ..self }
    }

    /// Returns the same repository with its settings in another file.
    pub fn with_config_file(&self, config_file: PathBuf) -> Self {
        Self { config_file, last_valid_config: Arc::default(), ..self.clone() }
    }

    /// Returns the git directory under `dir` that stores the commits of submodules.
    pub fn submodule_store(&self, dir: &Path) -> PathBuf {
        dir.join("repos").join(&self.name).join("submodules.git")
    }
}
