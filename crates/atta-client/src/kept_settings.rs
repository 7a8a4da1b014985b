//! A copy of the last valid `atta.toml`. Checking out an old commit removes that file, and must not loosen any limit.

use std::path::{Path, PathBuf};

use atta_config::Config;
use atta_sandbox::durable::write_private;
use atta_wire::digest;

/// This is `None` until the colony has a folder.
pub(crate) struct KeptSettings(Option<PathBuf>);

impl KeptSettings {
    pub fn new(dir: &Path, file: &Path) -> Self {
        Self(
            dir.is_dir()
                .then(|| dir.join(format!("last-valid-{:.8}.toml", digest(file.as_os_str().as_encoded_bytes())))),
        )
    }

    pub fn read(&self) -> Option<String> {
        std::fs::read_to_string(self.0.as_ref()?).ok()
    }

    /// Returns the kept settings if the file's `text` is blank. Other settings are kept if they are valid.
    pub fn stand_in_for(&self, text: String) -> String {
        let kept = self.read();
        if text.trim().is_empty() {
            return kept.unwrap_or(text);
        }
        if let Some(file) = self.0.as_ref().filter(|_| kept.as_ref() != Some(&text) && Config::from_text(&text).is_ok())
        {
            // A full disk must not keep the real settings from being read.
            let _ = write_private(file, &text);
        }
        text
    }
}
