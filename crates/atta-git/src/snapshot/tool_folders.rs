//! Distinguishes ignored folders that tools fill from those where a role may have written files by hand.

use std::path::Path;

use atta_text::is_one_of;

/// Tools put one of these files in a folder that contains only their cache.
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "CMakeCache.txt"];
/// Installers put one of these entries next to the packages that they install.
const INSTALL_MARKS: [&str; 7] =
    ["pyvenv.cfg", ".bin", ".modules.yaml", ".package-lock.json", ".pnpm", ".yarn-integrity", ".yarn-state.yml"];
/// Installers fill these folders, but tests also use them as fixtures.
const INSTALLED: &str = "bower_components node_modules Pods site-packages venv";
const BUILT: &str = "__generated__ _build DerivedData generated htmlcov lcov-report .angular .astro .build .bundle \
    .cxx .dart_tool .docusaurus .eggs .expo .gradle .hypothesis .idea .ipynb_checkpoints .kotlin .netlify .next .nox \
    .npm .nuxt .nx .nyc_output .output .pixi .pnpm-store .serverless .stack-work .svelte-kit .swc .terraform .tox \
    .turbo .venv .vercel .vite .vitest .vs .vscode .vscode-test .wrangler .yarn";
const TESTS: &str = "__fixtures__ __mocks__ __tests__ fixture fixtures spec test testdata testing tests";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FolderKind {
    /// The folder never contains a role's own work.
    Cache,
    /// A change in the folder is not committed, and the step's notes name the folder.
    Tools,
    /// Each new file in the folder is classified separately.
    Ordinary,
}

/// `has` returns true if the folder contains an entry with that name.
pub(super) fn kind(folder: &Path, has: impl Fn(&str) -> bool) -> FolderKind {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_in_tests = || folder.iter().any(|part| is_one_of(&part.to_string_lossy(), TESTS));
    let is_hidden_cache = name.starts_with('.') && name.contains("cache");
    match () {
        () if name == "__pycache__" || name == ".git" || is_hidden_cache || CACHE_MARKS.iter().any(|own| has(own)) => {
            FolderKind::Cache
        }
        () if is_one_of(&name, BUILT) || name.ends_with(".egg-info") || name.ends_with(".dist-info") => {
            FolderKind::Tools
        }
        () if is_one_of(&name, INSTALLED) && !is_in_tests() => FolderKind::Tools,
        () if INSTALL_MARKS.iter().any(|own| has(own)) => FolderKind::Tools,
        () => FolderKind::Ordinary,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixture_or_an_unknown_hidden_folder_is_not_taken_for_a_tools() {
        for (folder, mark, expected) in [
            ("target", "CACHEDIR.TAG", FolderKind::Cache),
            ("node_modules/.cache", "", FolderKind::Cache),
            ("web/node_modules", "", FolderKind::Tools),
            ("tests/app/node_modules", ".package-lock.json", FolderKind::Tools),
            ("env", "pyvenv.cfg", FolderKind::Tools),
            ("web/.next", "", FolderKind::Tools),
            ("tests/fx/node_modules", "", FolderKind::Ordinary),
            (".scripts", "", FolderKind::Ordinary),
        ] {
            assert_eq!(kind(Path::new(folder), |name| name == mark), expected, "{folder}");
        }
    }
}
