//! Reads a file of settings that is laid over the repository's, with the `.atta/` beside it.

use std::path::Path;

use anyhow::Result;
use atta_config::{CONFIG_FILE, Config, Release, is_release_path, read_config, refuse_old_names};
use atta_text::english;
use atta_wire::{Problem, ReleaseFiles};

use crate::client::Client;

#[derive(Clone, Default)]
pub struct Overlay {
    pub files: ReleaseFiles,
    name: String,
    text: String,
}

impl Overlay {
    pub fn read(client: &Client, config: &Path) -> Result<Self> {
        let name = config.display().to_string();
        let file = config.canonicalize().map_err(|error| {
            Problem::new(english!("cli.cannot_read_file", config = name, error), english!("cli.correct_config_hint"))
        })?;
        let text = read_config(&file)?;
        refuse_old_names(&text).map_err(|problem| Problem { file: name.clone(), ..problem })?;
        let mut files = vec![(CONFIG_FILE.to_owned(), text.clone().into_bytes())];
        // The repository's own .atta/ belongs to the stable release.
        let beside = file
            .parent()
            .filter(|dir| client.place.repository().ok().is_none_or(|repository| *dir != repository.origin.root()));
        for (dir, folder) in beside
            .into_iter()
            .flat_map(|dir| ["flows", "roles", "review", "instructions"].map(|folder| (dir, format!(".atta/{folder}"))))
        {
            for entry in std::fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
                let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
                if is_release_path(&path) {
                    files.push((path, std::fs::read(entry.path())?));
                }
            }
        }
        Ok(Self { files: Release::assemble(files)?, name, text })
    }

    /// The line of a mistake is one of the merged settings, so it is looked up again in the given file.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast::<Problem>() {
            Ok(problem) if problem.file == CONFIG_FILE => {
                let own = Config::from_text(&self.text).err().filter(|own| own.message == problem.message);
                problem.at(&self.name, own.map_or(0, |own| own.line)).into()
            }
            Ok(problem) => problem.into(),
            Err(error) => error,
        }
    }

    /// Returns the files of the release that this makes of `stable`, if that is valid.
    pub fn over(&self, stable: &ReleaseFiles) -> Result<ReleaseFiles> {
        let files = Release::overlay(stable, &self.files, None).map_err(|problem| self.locate(problem.into()))?;
        Release::parse(files.clone()).map_err(|problem| self.locate(problem.into()))?;
        Ok(files)
    }
}
