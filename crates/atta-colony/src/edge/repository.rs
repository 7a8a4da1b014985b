//! A repository that the edge serves, and the release that a run in it would pin now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::Result;
use atta_config::{CONFIG_FILE, Config, Lfs, RELEASE_PLACES, Release, is_release_path, read_config, with_own_checks};
use atta_connectors::Error;
use atta_flow::text::slug;
use atta_git::origin::{Origin, Start};
use atta_wire::{Base, Problem, ReleaseFiles, digest};

use super::Outlets;
use crate::runtime::lock::lock;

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

pub struct Pinned {
    pub base: Base,
    /// The blob that `base.tags` names.
    pub tags: Vec<u8>,
    pub files: ReleaseFiles,
    pub release: Release,
    pub notes: Vec<String>,
}

pub(super) fn unless_down<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Down(_) | Error::Limited { .. })) => Ok(None),
        result => result.map(Some),
    }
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
        let mut split = lock(&SPLIT);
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

    /// Submodules' commits are kept under `dir`.
    pub async fn pin(&self, base: &str, dir: &Path, outlets: &Outlets) -> Result<Pinned> {
        let mut text = self.config_text()?;
        let config = Config::from_text(&text)?;
        let wanted = if base.is_empty() { &config.base } else { base };
        let origin = self.reach(outlets).await?.unwrap_or_else(|| self.origin.clone());
        if self.listed {
            origin.track().await;
        }
        let Start { base, tags, notes } =
            origin.base(wanted, config.git.lfs == Lfs::Content, &self.sources(dir)).await?;
        if self.listed {
            let committed = self.origin.files(&base.commit, &[CONFIG_FILE], |path| path == CONFIG_FILE).await?;
            text = with_own_checks(text, committed.get(CONFIG_FILE).map_or(&[], Vec::as_slice))?;
        }
        let own = self.origin.files(&base.commit, &RELEASE_PLACES, is_release_path).await?;
        let files = Release::assemble(own.into_iter().chain([(CONFIG_FILE.to_owned(), text.into_bytes())]))?;
        Ok(Pinned { base, tags, release: Release::parse(files.clone())?, files, notes })
    }

    /// The origin as runs use it. Gives `None` for a forge that is down, which delays a run later on.
    async fn reach(&self, outlets: &Outlets) -> Result<Option<Origin>> {
        match outlets.config.forge {
            Some(_) => unless_down(outlets.at_forge(&self.origin, false).await),
            None => Ok(Some(self.origin.clone())),
        }
    }

    /// Fails with what would keep a run's result from being delivered.
    pub async fn check_delivery(
        &self,
        base: &Base,
        config: &Config,
        outlets: &Outlets,
        opens_pull: bool,
    ) -> Result<()> {
        let Some(origin) = self.reach(outlets).await? else { return Ok(()) };
        origin.check_delivery(base, &config.branch_for(&atta_bus::random_id(10), None, "check"), opens_pull).await?;
        if opens_pull && outlets.config.forge.is_some() {
            unless_down(outlets.forge()?.recent_pulls(1).await.map_err(Into::into)).map_err(|error| {
                let hint = "switch pull requests on for the repository, and give the token access to them";
                Problem::new(format!("no pull request could be opened: {error}"), hint)
            })?;
        }
        Ok(())
    }

    /// A clone of atta's own goes with its pod, so the edge that carries a run on may never have seen its base.
    pub(super) async fn regain(&self, base: &Base, dir: &Path, outlets: &Outlets) -> Result<()> {
        if !self.listed {
            return Ok(());
        }
        outlets.at_forge(&self.origin, false).await?.regain(base, &self.sources(dir)).await
    }

    pub(crate) fn sources(&self, dir: &Path) -> PathBuf {
        dir.join("repos").join(&self.name).join("submodules.git")
    }
}
