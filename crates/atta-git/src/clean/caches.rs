//! Decides which files are caches. Only tools that validate their caches against the sources are listed here.

use std::collections::HashSet;

use super::disk::{Name, parent};
use super::listing::Listing;

/// Maven's `target` and Gradle's `build` are not caches, because they keep the output of deleted source files. uv's
/// cache is not listed either, because uv assumes that a project is unchanged if its manifest is unchanged.
const IN_HOME: &[&str] = &[
    ".cargo/registry",
    ".cargo/git",
    "go/pkg/mod",
    "go/pkg/sumdb",
    ".cache/go-build",
    "Library/Caches/go-build",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/wrapper",
    ".gradle/jdks",
    ".npm/_cacache",
    ".cache/node/corepack",
    ".local/share/pnpm/store",
    ".cache/pip",
    ".cache/pre-commit",
];

/// These folders in Cargo's target folder contain files that tests wrote.
const TEST_OUTPUT: &[&str] = &["tmp", "nextest"];

/// The cache folders of one checkout and its home.
pub(super) struct CacheFolders {
    roots: HashSet<Name>,
    above: HashSet<Name>,
    excluded: HashSet<Name>,
    /// These are folders such as `target/debug`. The programs in them are not cached: Cargo links them again, and a
    /// program whose source was deleted would otherwise stay.
    profiles: HashSet<Name>,
}

fn ancestors(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(name), |name| Some(parent(name)).filter(|parent| !parent.is_empty()))
}

fn join(folder: &[u8], name: &str) -> Name {
    [folder, b"/", name.as_bytes()].concat()
}

impl CacheFolders {
    pub fn find<'a>(listing: &Listing, untracked: impl Iterator<Item = &'a Name>) -> Self {
        let packages = listing.items.iter().filter_map(|(name, _)| name.strip_suffix(b"/Cargo.toml"));
        let mut targets: HashSet<Name> = packages.map(|package| join(package, "target")).collect();
        let mut profiles = HashSet::new();
        for name in untracked {
            // Cargo puts this file in its target folder, whatever the folder's name is.
            targets.extend(name.strip_suffix(b"/.rustc_info.json").filter(|own| own.contains(&b'/')).map(Vec::from));
            profiles.extend(name.strip_suffix(b"/.fingerprint").map(Vec::from));
        }
        let excluded = targets.iter().flat_map(|target| TEST_OUTPUT.iter().map(|name| join(target, name))).collect();
        let roots: HashSet<Name> = IN_HOME.iter().map(|name| join(b"home", name)).chain(targets).collect();
        let above = roots.iter().flat_map(|root| ancestors(root).skip(1)).map(Vec::from).collect();
        Self { roots, above, excluded, profiles }
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        let has_suffix = |own: &&str| name.ends_with(own.as_bytes());
        let is_program = self.profiles.contains(parent(name))
            && !["/.fingerprint", "/build", "/deps", "/incremental", "/examples"].iter().any(has_suffix);
        // Maven records a failed download in a `.lastUpdated` file, and then does not try again.
        !(is_program || name.ends_with(b".lastUpdated"))
            && ancestors(name).any(|folder| self.roots.contains(folder))
            && !ancestors(name).any(|folder| self.excluded.contains(folder))
    }

    /// Returns true if a cache may be somewhere below this folder.
    pub fn may_be_below(&self, folder: &[u8]) -> bool {
        self.above.contains(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clean::item::Item;

    #[test]
    fn only_what_a_tool_checks_against_the_sources_is_a_cache() {
        let listing = Listing { items: vec![("tree/a/Cargo.toml".into(), Item::Tracked(1))], ..Listing::default() };
        let caches = "tree/a/target/debug/.fingerprint tree/a/target/debug/deps/libx.rlib tree/out/.rustc_info.json \
            tree/out/x home/.cargo/registry/cache/x.crate home/go/pkg/mod/x home/.m2/repository/x.jar";
        let others = "tree/a/target/debug/tool tree/a/target/tmp/x tree/a/target/nextest/junit.xml tree/target/classes/X \
            tree/dist/x.js tree/a/targets home/.cargo/config.toml home/.cargo/bin/x home/.m2/repository/x.lastUpdated";
        let names: Vec<Name> = caches.split(' ').chain(others.split(' ')).map(Vec::from).collect();
        let folders = CacheFolders::find(&listing, names.iter());
        let held: Vec<_> = names.iter().filter(|name| folders.contains(name)).map(|name| name.escape_ascii()).collect();
        assert_eq!(held.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), caches);
    }
}
