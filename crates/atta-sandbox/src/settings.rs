//! The user's settings files that tools need: copies in the private home, and the files above a checkout.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

/// Tools look for these files in each folder above their project. Many tools fail if they may not read one.
const ABOVE_A_PROJECT: &str = ".browserslistrc .clippy.toml .editorconfig .eslintrc .eslintrc.json .golangci.yaml \
    .golangci.yml .node-version .npmrc .nvmrc .prettierrc .prettierrc.json .python-version .rubocop.yml .ruby-version \
    .ruff.toml .rustfmt.toml .tool-versions .yarnrc .yarnrc.yml clippy.toml package.json pyproject.toml ruff.toml \
    rust-toolchain rust-toolchain.toml rustfmt.toml setup.cfg tox.ini tsconfig.json uv.toml";
/// Cargo looks for these files in the `.cargo` of each such folder.
const FOR_CARGO: &str = "config config.toml";

/// The copy of one of the user's settings files that commands get in their private home. It has no secret.
#[derive(Debug, Clone)]
pub struct HomeFile {
    pub name: String,
    pub original: PathBuf,
    pub text: String,
}

/// Every change to a file, or to the names in a folder, changes its stamp.
type Stamp = (u64, u64, i64, i64);

/// Remembers what was worked out from each path, until the path changes.
struct Stamped<T>(Mutex<BTreeMap<PathBuf, (Stamp, T)>>);

impl<T: Clone> Stamped<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Returns `None` if the path does not exist.
    fn get(&self, path: &Path, work_out: impl FnOnce() -> T) -> Option<T> {
        let about = path.metadata().ok()?;
        let stamp = (about.ino(), about.size(), about.ctime(), about.ctime_nsec());
        let known = || self.0.lock();
        if let Some((_, value)) = known().get(path).filter(|(old, _)| *old == stamp) {
            return Some(value.clone());
        }
        let value = work_out();
        known().insert(path.to_owned(), (stamp, value.clone()));
        Some(value)
    }
}

/// The settings files above a checkout. Checkouts are usually below the user's home.
#[derive(Default)]
pub(crate) struct Above {
    pub harmless: Vec<PathBuf>,
    pub with_secrets: Vec<PathBuf>,
}

impl Above {
    /// Reads a folder or a file again only if it has changed since the last step.
    pub fn find(folder: &Path, has_secret: fn(&[u8]) -> bool) -> Self {
        static FILES: Stamped<Vec<PathBuf>> = Stamped::new();
        static IS_HARMLESS: Stamped<bool> = Stamped::new();
        let parents = folder.ancestors().skip(1);
        let mut above = Self::default();
        for (folder, names) in parents.flat_map(|own| [(own.into(), ABOVE_A_PROJECT), (own.join(".cargo"), FOR_CARGO)])
        {
            let list = || names.split(' ').map(|name| folder.join(name)).filter(|file| file.is_file()).collect();
            for file in FILES.get(&folder, list).into_iter().flatten() {
                match IS_HARMLESS.get(&file, || std::fs::read(&file).is_ok_and(|bytes| !has_secret(&bytes))) {
                    Some(true) => above.harmless.push(file),
                    Some(false) => above.with_secrets.push(file),
                    None => {}
                }
            }
        }
        above
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_file_above_is_read_again_only_after_a_change() {
        static READS: AtomicUsize = AtomicUsize::new(0);
        let root = tempfile::tempdir().unwrap();
        let file = crate::files::make_way(root.path(), ".cargo/config.toml").unwrap();
        let look = || {
            let above = Above::find(&root.path().join("a/home"), |text| {
                READS.fetch_add(usize::from(text.starts_with(b"# ours")), Ordering::Relaxed);
                text.ends_with(b"secret")
            });
            (above.harmless.contains(&file), above.with_secrets.contains(&file), READS.load(Ordering::Relaxed))
        };
        std::fs::write(&file, "# ours").unwrap();
        assert_eq!([look(), look()], [(true, false, 1); 2]);
        std::fs::write(&file, "# ours, with a secret").unwrap();
        assert_eq!([look(), look()], [(false, true, 2); 2]);
        std::fs::remove_file(&file).unwrap();
        assert_eq!(look(), (false, false, 2));
    }
}
