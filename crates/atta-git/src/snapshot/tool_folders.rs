//! Tells the ignored folders that tools fill from those in which a role may have written by hand.

use std::path::Path;

/// Tools put one of these in a folder that holds nothing but their cache.
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "CMakeCache.txt"];
/// Installers put one of these beside the packages that they install.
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
pub(super) enum Folder {
    /// Nothing in it is ever a role's own work.
    Cache,
    /// A change in it is not committed, and the step's notes name the folder.
    Tools,
    /// Each new file in it is judged.
    Ordinary,
}

fn among(list: &str, name: &str) -> bool {
    list.split(' ').any(|own| own == name)
}

/// `has` says whether the folder holds an entry of that name.
pub(super) fn kind(folder: &Path, has: impl Fn(&str) -> bool) -> Folder {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_in_tests = || folder.iter().any(|part| among(TESTS, &part.to_string_lossy()));
    let is_hidden_cache = name.starts_with('.') && name.contains("cache");
    match () {
        () if name == "__pycache__" || name == ".git" || is_hidden_cache || CACHE_MARKS.iter().any(|own| has(own)) => {
            Folder::Cache
        }
        () if among(BUILT, &name) || name.ends_with(".egg-info") || name.ends_with(".dist-info") => Folder::Tools,
        () if among(INSTALLED, &name) && !is_in_tests() => Folder::Tools,
        () if INSTALL_MARKS.iter().any(|own| has(own)) => Folder::Tools,
        () => Folder::Ordinary,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixture_or_an_unknown_hidden_folder_is_not_taken_for_a_tools() {
        for (folder, mark, expected) in [
            ("target", "CACHEDIR.TAG", Folder::Cache),
            ("node_modules/.cache", "", Folder::Cache),
            ("web/node_modules", "", Folder::Tools),
            ("tests/app/node_modules", ".package-lock.json", Folder::Tools),
            ("env", "pyvenv.cfg", Folder::Tools),
            ("web/.next", "", Folder::Tools),
            ("tests/fx/node_modules", "", Folder::Ordinary),
            (".scripts", "", Folder::Ordinary),
        ] {
            assert_eq!(kind(Path::new(folder), |name| name == mark), expected, "{folder}");
        }
    }
}
