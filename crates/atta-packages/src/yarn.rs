//! Lets Yarn start although it may not read the user's own settings files, which are above its checkout.

use std::path::{Path, PathBuf};

use atta_sandbox::HomeFile;
use atta_sandbox::env::Env;

use crate::packages::Packages;

const SCRIPT: &str = ".atta/yarn.cjs";

impl Packages {
    /// Returns `None` unless the base uses Yarn and the user has a file that it would read.
    pub(crate) fn yarn_script(&self) -> Option<HomeFile> {
        let has_file = || [".npmrc", ".yarnrc", ".yarnrc.yml"].iter().any(|name| self.machine.home.join(name).exists());
        let script =
            || HomeFile { name: SCRIPT.into(), original: PathBuf::new(), text: include_str!("yarn.cjs").into() };
        (["yarn.lock", ".yarnrc.yml"].iter().any(|sign| self.signs.contains(sign)) && has_file()).then(script)
    }

    /// Makes Node load the script from the private `home`.
    pub fn load_yarn_script(&self, env: &mut Env, home: &Path) {
        if self.home_files.iter().any(|file| file.name == SCRIPT) {
            let path = serde_json::Value::from(home.join(SCRIPT).to_string_lossy());
            env.entry("NODE_OPTIONS".into()).or_default().push(format!(" --require {path}"));
        }
    }
}
